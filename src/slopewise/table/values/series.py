"""A Polars series whose type is known, as numbers or as levels."""

import datetime
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from slopewise.support.arrays import Array
from slopewise.support.level import Level, level_label
from slopewise.table.batch import Labels, Role, labels_of
from slopewise.table.values import dates, numbers

_WIDER_THAN_NUMPY = (pl.Int128, pl.UInt128, pl.Decimal)
_FRACTION = re.compile(r":\d\d:\d\d\.(\d+)")


def tidy_level(level: str) -> str:
    if not level.isascii():
        level = unicodedata.normalize("NFC", level).replace("\xa0", " ")
    return level.strip()


def date_level(day: float, tick: int = 1_000) -> str:
    """As ISO text, to the nearest `tick` microseconds. NumPy writes the date, since its years have no end."""
    whole, part = divmod(day, 1)
    carry, micro = divmod(round(part * dates.MICROSECONDS_A_DAY / tick) * tick, dates.MICROSECONDS_A_DAY)
    clock = (datetime.datetime.min + datetime.timedelta(microseconds=micro)).time()
    return f"{np.datetime64(int(whole) + carry, 'D')} {clock}".removesuffix(" 00:00:00")


def date_label(day: float, written: str = "") -> str:
    """With every digit of the seconds as `written`: a count of days in float64 would merge close times."""
    if found := _FRACTION.search(written):
        return _time_label(round(day * dates.SECONDS_A_DAY - float(f"0.{found[1]}")), found[1])
    return date_level(day, 1) if abs(day) < 2**16 else date_level(day)


def _time_label(seconds: int, fraction: str) -> str:
    whole, fraction = date_level(seconds / dates.SECONDS_A_DAY, 10**6), fraction.rstrip("0")
    return f"{whole}{'' if ' ' in whole else ' 00:00:00'}.{fraction:0<6}" if fraction else whole


def _time_labels(values: pl.Series, digits: int) -> Labels:
    ticks = from_typed(values.to_physical(), "raw level")
    assert isinstance(ticks, Labels)
    parts = (divmod(int(each), 10**digits) for each in ticks.listed)
    return ticks.renamed([_time_label(seconds, f"{rest:0{digits}}") for seconds, rest in parts])


def numbers_as(values: Array, role: Role) -> Array | Labels:
    if role == "number":
        return values
    labels = labels_of(values)
    if values.dtype == bool and role in ("text", "raw text"):
        return labels.renamed(["true" if level else "false" for level in labels.listed])
    return as_text(labels) if role == "text" else labels


def as_text(labels: Labels) -> Labels:
    if not isinstance(labels.levels, np.ndarray) and set(map(type, labels.levels)) <= {str}:
        return labels
    return labels.renamed([level_label(level) for level in labels.listed])


def from_typed(values: pl.Series, role: Role) -> Array | Labels:
    """`role` is "number" or a raw one."""
    dtype = values.dtype
    if role != "number":
        if dtype == pl.Boolean and role == "raw text":
            return text_labels(values, ())
        if isinstance(dtype, pl.Datetime):
            return _time_labels(values, {"ms": 3, "us": 6, "ns": 9}[dtype.time_unit])
        if dtype in _WIDER_THAN_NUMPY:
            labels = text_labels(values, ())
            return labels.renamed([_exact(str(level)) for level in labels.listed])
        if dtype.is_integer() and values.has_nulls():
            known, codes = labels_of(values.drop_nulls().to_numpy()), np.full(len(values), -1, np.int32)
            codes[values.is_not_null().to_numpy()] = known.codes
            return Labels(codes, known.levels)
    if dtype.is_temporal():
        values = dates.days(values)
    elif dtype in _WIDER_THAN_NUMPY or not (
        dtype in (pl.Float64, pl.Float32) or (dtype.is_integer() and not values.has_nulls())
    ):
        values = values.cast(pl.Float64)
    if role != "number" and dtype == pl.Date:
        labels = labels_of(values.to_numpy())
        return labels.renamed([date_label(float(day)) for day in labels.listed])
    return numbers_as(values.to_numpy(), role)


def _exact(decimal: str) -> Level:
    """A whole number, or else a numeral with every digit."""
    whole, _, fraction = decimal.partition(".")
    return decimal.rstrip("0") if fraction.strip("0") else int(whole)


def text_labels(values: pl.Series, blanks: Iterable[str]) -> Labels:
    if isinstance(values.dtype, pl.Enum):
        levels = values.dtype.categories.to_list()
    elif isinstance(values.dtype, pl.Categorical):  # its categories may be shared with any other column
        used = from_typed(values.to_physical(), "raw level")
        assert isinstance(used, Labels)
        names = pl.Series(used.levels).cast(values.to_physical().dtype).cat.to(values.dtype).cast(pl.String)
        return _tidied(Labels(used.codes, names.to_list()), blanks)
    else:
        categories = pl.Categories.random()
        values = values.cast(pl.String).cast(pl.Categorical(categories))
        levels = categories.to_series().to_list()
    codes = values.to_physical()
    known = (codes.cast(pl.Int32).fill_null(-1) if codes.has_nulls() else codes).to_numpy()
    return _tidied(
        Labels(known.view(np.int32) if known.itemsize == 4 else known.astype(np.int32), levels), blanks
    )


def _tidied(labels: Labels, blanks: Iterable[str]) -> Labels:
    blank = {"", *numbers.ERROR_CELLS, *blanks}
    tidy = [tidy_level(str(level or "")) for level in labels.levels]
    return labels.renamed([None if name in blank else name for name in tidy])


def series_of(name: str, column: Array | Labels) -> pl.Series:
    if isinstance(column, Labels):
        return series_of_levels(name, column.listed).extend_constant(None, 1).gather(column.codes)
    return pl.Series(name, column)


def series_of_levels(name: str, levels: Sequence[Level]) -> pl.Series:
    """As numbers where one type holds them all exactly, and otherwise as text."""
    sorts = set(map(type, levels))
    largest = max((abs(level) for level in levels if isinstance(level, int)), default=0)
    if sorts == {int} and largest < 2**127:
        return pl.Series(name, levels, pl.Int64 if largest < 2**63 else pl.Int128)
    if str not in sorts and largest < 2**53:
        return pl.Series(name, levels, pl.Float64)
    return pl.Series(name, list(map(level_label, levels)), pl.String)
