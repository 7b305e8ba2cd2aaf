"""Dates and times as people write them, as days since 1970-01-01."""

import re
from typing import Literal

import polars as pl

MICROSECONDS_A_DAY = 86_400_000_000
_NAMES = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_MONTHS = {name[:size]: str(number) for number, name in enumerate(_NAMES, 1) for size in (3, 4, 9)}
_PART = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{_PART}[-/., ]+{_PART}[-/., ]+(\d{{1,4}})"
    r"(?:[t ,]+(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?(?:z|utc|gmt|([-+])(\d\d):?(\d\d)?)?)?$"
)
_FIELDS = ("a", "b", "c", "hour", "minute", "second", "half", "sign", "zone_hours", "zone_minutes")
_LOOKS_LIKE_DATE = re.compile(_DATE)


def looks_like_date(cell: str) -> bool:
    return len(cell) < 60 and _LOOKS_LIKE_DATE.match(cell.lower()) is not None


def any_look_like_dates(values: pl.Series) -> bool:
    return bool(values.str.contains("(?i)" + _DATE).any())


def days(values: pl.Series) -> pl.Series:
    """A column of dates, times or durations as days."""
    if values.dtype == pl.Date:
        return values.to_physical().cast(pl.Float64)
    micro = values.dt.total_microseconds() if values.dtype == pl.Duration else values.dt.epoch("us")
    # NumPy divides exactly; Polars would multiply by a rounded reciprocal.
    return pl.Series(micro.to_numpy() / MICROSECONDS_A_DAY, nan_to_null=True)


def with_format(values: pl.Series, date_format: str) -> pl.Series:
    return days(values.str.to_datetime(date_format, time_unit="us", strict=False))


def parsed(values: pl.Series, first: Literal["day", "month"]) -> pl.Series:
    """Days, or null. `first` settles only those dates in which a year or a name does not."""
    fields = values.str.to_lowercase().str.extract_groups(_DATE).struct.rename_fields(_FIELDS).struct.unnest()
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first = a.str.contains(r"^\d{4}$")
    month_first = a.str.contains("[a-z]") | (~b.str.contains("[a-z]") & (first == "month"))
    year = pl.when(year_first).then(a).when(c.str.len_chars() == 4).then(c).when(c.str.len_chars() == 2)
    month = pl.when(month_first & ~year_first).then(a).otherwise(b).replace(_MONTHS)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    full_year = year.then(pl.when(c < "69").then("20" + c).otherwise("19" + c))
    date = pl.concat_str(full_year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    hour = (
        pl.when(pl.col("half").is_null())
        .then(number("hour"))
        .otherwise(number("hour") % 12 + 12 * (pl.col("half") == "pm"))
    )
    zone = (number("zone_hours") * 60 + number("zone_minutes")) * pl.when(pl.col("sign") == "-").then(
        -1
    ).otherwise(1)
    clock = (((hour * 60 + number("minute") - zone) * 60 + number("second")) * 1e6).round().cast(pl.Int64)
    valid = (number("hour") <= 24) & (number("minute") < 60) & (number("second") < 61)
    moment = pl.when(valid).then(date.cast(pl.Int64) * MICROSECONDS_A_DAY + clock).cast(pl.Datetime("us"))
    return days(fields.select(moment).to_series())
