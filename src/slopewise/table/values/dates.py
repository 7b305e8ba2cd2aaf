"""Dates and times as people write them, as days since 1970-01-01. Polars' formats do the reading."""

import re
from collections.abc import Callable
from typing import Literal

import numpy as np
import polars as pl

from slopewise.support.arrays import Array

SECONDS_A_DAY = 86_400
MICROSECONDS_A_DAY = SECONDS_A_DAY * 10**6
_WEEKDAY = r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
# Only the outline of a date, which spares Polars most columns and every cell of the layout step.
_DAY = r"(?:(?:\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+){2}\d{1,4}"
# Months and quarters stand for their first days. Each is a pattern, and the day that it is rewritten as.
_NAMED_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_MONTH, _YEAR = r"(?:0[1-9]|1[0-2])", r"(?:1[6-9]|2[01])\d\d"
_PERIODS = {
    rf"({_YEAR})(?:[-/]({_MONTH})|[- ]?m(0?[1-9]|1[0-2])|[-/ ]({_NAMED_MONTH}))": "${1} ${2}${3}${4} 1",
    rf"({_MONTH}|[1-9])[-/]({_YEAR})": "${2} ${1} 1",
    rf"({_NAMED_MONTH})[-/., ']+({_YEAR}|\d\d)": "1 ${1} ${2}",
    rf"({_YEAR})[-/ ]?(q[1-4])": "${1} ${2} 1",
    rf"(q[1-4])[-/ ]?({_YEAR})": "${2} ${1} 1",
}
_PERIOD = re.sub(r"\((?!\?)", "(?:", "|".join(_PERIODS))
_CLOCK = r"(?:[t ,]+(\d\d?:\d\d[-+\d:. acgmptuz]*))?$"
_OUTLINE = f"{_WEEKDAY}({_DAY}|{_PERIOD}){_CLOCK}"
_HAS_OUTLINE = re.compile(_WEEKDAY + _DAY + _CLOCK)  # no periods, since columns are often named for them
_UNAMBIGUOUS = ("%Y %m %d", "%d %B %Y", "%B %d %Y", "%Y %B %d")
_FORMATS = {"day": ("%d %m %Y", *_UNAMBIGUOUS), "month": ("%m %d %Y", *_UNAMBIGUOUS)}


def looks_like_date(cell: str) -> bool:
    return len(cell) < 60 and _HAS_OUTLINE.match(cell.lower()) is not None


def any_look_like_dates(values: pl.Series) -> bool:
    return bool(values.str.contains("(?i)" + _OUTLINE).any())


def days(values: pl.Series) -> pl.Series:
    """A column of dates, times or durations as days."""
    if values.dtype == pl.Date:
        return values.to_physical().cast(pl.Float64)
    micro = values.dt.total_microseconds() if values.dtype == pl.Duration else values.dt.epoch("us")
    if values.dtype == pl.Duration("ns"):
        micro = micro + (values.to_physical() - 1_000 * micro) / 1_000
    # NumPy divides exactly; Polars would multiply by a rounded reciprocal.
    return pl.Series(micro.to_numpy() / MICROSECONDS_A_DAY, nan_to_null=True)


def ahead_in_zone(values: pl.Series) -> Array | None:
    """How many days ahead of UTC each time's clock is."""
    if not isinstance(values.dtype, pl.Datetime) or values.dtype.time_zone is None:
        return None
    if values.dtype.time_zone == "UTC":
        return np.zeros(len(values))
    offsets = values.dt.replace_time_zone(None).dt.epoch("us") - values.dt.epoch("us")
    return np.asarray(offsets.fill_null(0).to_numpy() / MICROSECONDS_A_DAY)


def ahead_as_written(values: pl.Series) -> Array | None:
    """The same, from the offsets that end times such as 09:30-05:00."""
    zones = values.str.extract(r"(?i):\d\d[\d.]*[ acgmptu]*([-+]\d[\d:]*)\s*$")
    if zones.null_count() == len(zones):
        is_utc = values.drop_nulls().head(1).str.contains(r"(?i)(?:z|utc|gmt)\s*$").any()
        return np.zeros(len(values)) if is_utc else None
    midnights = _each_once(zones, lambda each: _times("0:00" + each))
    return np.asarray(midnights.fill_null(0).to_numpy() / -MICROSECONDS_A_DAY)


def with_format(values: pl.Series, date_format: str) -> pl.Series:
    return days(values.str.to_datetime(date_format, time_unit="us", strict=False))


def parsed(values: pl.Series, first: Literal["day", "month"]) -> pl.Series:
    """Days, or null. `first` settles only those dates in which a year or a name does not."""
    date, clock = values.str.to_lowercase().str.extract_groups(_OUTLINE).struct.unnest()
    moments = _each_once(date, lambda dates: _midnights(dates, first)) + _each_once(
        clock.fill_null("0:00"), _times
    )
    return days(moments.cast(pl.Datetime("us")))


def _each_once(values: pl.Series, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
    distinct = values.drop_nulls().unique()
    return values.replace_strict(distinct, read(distinct), default=None, return_dtype=pl.Int64)


def _midnights(dates: pl.Series, first: str) -> pl.Series:
    if dates.str.contains(f"^(?:{_PERIOD})$").any():
        for pattern, day in _PERIODS.items():
            dates = dates.str.replace(f"^{pattern}$", day)
        dates = dates.str.replace_many(["q1", "q2", "q3", "q4"], ["1", "4", "7", "10"])
    dates = dates.str.replace_all(r"(\d)(?:st|nd|rd|th)|[-/., ]+", "${1} ").str.replace_all(" +", " ")
    dates = dates.str.replace(r"\b(janu|febr|marc|apri|augu|sept|octo|nove|dece)\b", "${1}\0").str.replace(
        ".\0", ""
    )
    # Polars would take a year of any length, and with %y it puts 69 in this century.
    for ending, century in ((r"69|[7-9]\d", "19"), (r"\d\d", "20")):
        dates = dates.str.replace(rf"^((?:\d{{1,3}}|[a-z]+) \S+) ({ending})$", f"${{1}} {century}${{2}}")
    year_first, has_year = dates.str.contains(r"^\d{4}"), dates.str.contains(r"^\d{4} | \d{4}$")
    readings = [
        pl.when(has_year & (year_first == form.startswith("%Y"))).then(dates.str.to_date(form, strict=False))
        for form in _FORMATS[first]
    ]
    return pl.select(pl.coalesce(readings).cast(pl.Int64) * MICROSECONDS_A_DAY).to_series()


def _times(clocks: pl.Series) -> pl.Series:
    """Microseconds from midnight in UTC."""
    parts = clocks.str.replace_all(" ", "").str.extract_groups("^(.*?)([ap]m)?(?:z|utc|gmt|([-+].*?):?)?$")
    clock, half, zone = parts.struct.unnest()
    # Polars has no hour 24, no leap second and no 0:30 am.
    usual = clock.str.replace("^24", "0").str.replace(r"(:\d\d):60", "${1}:59")
    readings = [usual.str.to_time(form, strict=False) for form in ("%H:%M:%S%.f", "%H:%M")]
    time = (pl.select(pl.coalesce(readings)).to_series().to_physical() + 500) // 1000
    for mark, extra in (("^24", MICROSECONDS_A_DAY), (r":\d\d:60", 1_000_000)):
        time += clock.str.contains(mark).cast(pl.Int64) * extra
    halves = (half == "pm").cast(pl.Int64) - clock.str.extract(r"^\d+", 0).cast(pl.Int64) // 12
    time += halves.fill_null(0) * (MICROSECONDS_A_DAY // 2)
    midnight = ("1970-01-01 0:00" + zone.fill_null("+00")).str.to_datetime("%F %R%#z", strict=False)
    return time + midnight.dt.epoch("us")


def formats_like(example: str, *orders: str) -> list[str]:
    """Formats with this date's own separators and time of day, one for each order, such as "dmy"."""
    template = re.sub(r"(:\d\d(?:\.\d+)? ?)[-+][\d:]+$", r"\1%#z", example)
    template = re.sub("(?i)[ap]m", "%p", re.sub(r"(?<=:\d\d)\.\d+", "%.f", template))
    year, hour = "Y" if re.search(r"\d{4}", template) else "y", "I" if "%p" in template else "H"
    template = re.sub(r"\d+", "%{}", re.sub("^[A-Za-z]+", "%A", template))
    return [template.format(*order.replace("y", year), hour, "M", "S") for order in orders]
