"""Periods, which pandas stores as a count of months, weeks or other units, as the moments they start."""

import re

import polars as pl

from slopewise.support.arrays import Array
from slopewise.support.calendar import MONTHS

_MONTHS = [name[:3].upper() for name in MONTHS]
_DAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
# pandas' names, old and new, where NumPy's differ.
_UNITS = {"H": "h", "T": "m", "min": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}


def period_starts(ordinals: pl.Series, frequency: str) -> pl.Series:
    starts = _starts(ordinals.fill_null(0).to_numpy(), frequency).astype("M8[us]")
    return pl.Series(ordinals.name, starts).set(ordinals.is_null(), None)


def _starts(ordinals: Array, frequency: str) -> Array:
    """A frequency is a multiple, a unit and where the unit ends, as in 2Q-MAR."""
    unit, _, end = re.sub(r"^\d+", "", frequency).partition("-")
    if unit in ("Y", "A", "Q"):
        ordinals, unit = ordinals * (3 if unit == "Q" else 12) + _MONTHS.index(end or "DEC") - 11, "M"
    elif unit == "W":
        ordinals, unit = ordinals * 7 + _DAYS.index(end or "SUN") - 10, "D"
    elif unit == "B":  # weekdays, counted from a Thursday
        ordinals, unit = ordinals + 2 * ((ordinals + 3) // 5), "D"
    return ordinals.view(f"M8[{_UNITS.get(unit, unit)}]")
