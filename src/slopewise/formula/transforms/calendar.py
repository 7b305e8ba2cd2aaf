"""The parts of a date, as its own clock shows them. Each is a number, and most stand as categories."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from slopewise.formula.transforms.protocol import Code, Evaluate, State, Transform
from slopewise.formula.tree import Call, Column, label
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.support.arrays import Array
from slopewise.support.calendar import MONTHS, WEEKDAYS
from slopewise.support.level import Level

# Of a day. It is more than float64 loses of a date, and less than a microsecond.
ROUNDING = 6e-12


@dataclass
class Part(Transform):
    name: str
    of_ticks: Callable[[Array], Array]  # from whole days, or whole parts of days, since 1970
    sql: str  # of the date's ISO text
    javascript: str  # a method of Date, and what to do to its result
    levels: tuple[Level, ...] = ()
    first_level: int = 1
    ticks_a_day: int = 1

    reads_clock = is_stepped = True

    def problem_with(self, call: Call) -> str:
        return "" if isinstance(call.arguments[0], Column) else f"{self.name}() takes a column of dates"

    def compute(self, call: Call, state: State, of: Evaluate, extended: bool) -> ExtendedArray:
        days = of(call.arguments[0], False).high
        first, last = days.min(initial=1e9), days.max(initial=-1e9)
        if not -1e9 < first <= last < 1e9:
            values, is_known = np.full(len(days), np.nan), np.abs(days) < 1e9
            if is_known.any():
                values[is_known] = self._of_known(days[is_known], days[is_known].min(), days[is_known].max())
            return as_extended(values)
        return as_extended(self._of_known(days, first, last))

    def _of_known(self, days: Array, first: float, last: float) -> Array:
        """Days repeat, so each is looked up in the calendar only once."""
        start, each = math.floor(first), self.ticks_a_day
        ticks = days + ROUNDING if each == 1 else (days - np.floor(days) + ROUNDING) * each
        ticks = np.floor(ticks, out=ticks)
        ticks += -start if each == 1 else (np.floor(days) - start) * each
        places, span = ticks.astype(np.intp), (math.floor(last) + 2 - start) * each
        if span >= len(days):
            return self.of_ticks(places + start * each).astype(np.float64)
        return self.of_ticks(np.arange(span) + start * each).astype(np.float64).take(places)

    def derivatives(self, call: Call, state: State, arguments: Sequence[Array]) -> Sequence[Array | float]:
        return (0.0,)

    def code(self, call: Call, state: State) -> Code:
        return Code(self.sql, self.javascript.replace("DATE", "new Date(Math.round({0} * 864e5))"))

    def step(self, call: Call) -> tuple[str, float]:
        return f"One {self.name} later in {label(call.arguments[0])}", 1.0


def _months(days: Array) -> Array:
    """Since 1970."""
    return days.astype("M8[D]").astype("M8[M]").view(np.int64)


def _digits(start: int, length: int, text: str = "{0}") -> str:
    return f"CAST(NULLIF(SUBSTR({text}, {start}, {length}), '') AS DOUBLE PRECISION)"


# Databases share no date functions, so everything is worked out from the ISO text.
_YEAR, _MONTH, _HOUR = _digits(1, 4), _digits(6, 2), _digits(12, 2)
_IS_EARLY = "SUBSTR({0}, 6, 2) < '03'"
_FROM_MARCH = f"({_YEAR} - CASE WHEN {_IS_EARLY} THEN 1 ELSE 0 END)"  # so that leap days come last
_DAY = (
    f"FLOOR(36525e-2 * {_FROM_MARCH}) - FLOOR(75e-2 * FLOOR({_FROM_MARCH} / 100 + 1)) + "
    f"FLOOR((153 * ({_MONTH} + CASE WHEN {_IS_EARLY} THEN 9 ELSE -3 END) + 2) / 5) + {_digits(9, 2)} - 719469"
)
# From here on `{1}` is the zone, which follows the seconds: nothing, Z, -05 or +05:30.
ZONE_IN_SQL = "LTRIM(SUBSTR({0}, 17, 40), ':.0123456789 ')"
_OFFSET = "REPLACE({1}, ':', '')"
_AHEAD = (
    "CASE SUBSTR({1}, 1, 1) WHEN '+' THEN 1 WHEN '-' THEN -1 END * "
    f"({_digits(2, 2, _OFFSET)} * 60 + COALESCE({_digits(4, 2, _OFFSET)}, 0))"
)
_MINUTE = f"COALESCE({_HOUR} * 60 + {_digits(15, 2)} - COALESCE({_AHEAD}, 0), 0)"
_SECOND = _digits(2, 40, "REPLACE(SUBSTR({0}, 17, 40), {1}, '')")
# Whole microseconds are divided once, so that a time is the very double that it was in the fit.
DAYS_IN_SQL = f"((({_DAY}) * 864e8 + {_MINUTE} * 6e7 + COALESCE(FLOOR({_SECOND} * 1e6 + 5e-1), 0)) / 864e8)"
IS_ISO_IN_SQL = (
    "(({0} LIKE '____-__-__' OR {0} LIKE '____-__-_____:__%') AND SUBSTR({0}, 6, 2) BETWEEN '01' AND '12' "
    "AND SUBSTR({0}, 9, 2) BETWEEN '01' AND '31' "
    "AND ({1} IN ('', 'Z') OR SUBSTR({1}, 1, 1) IN ('+', '-') AND LENGTH({1}) IN (3, 5, 6)))"
)

TRANSFORMS = (
    Part("year", lambda days: _months(days) // 12 + 1970, _YEAR, "DATE.getUTCFullYear()"),
    Part(
        "quarter",
        lambda days: _months(days) % 12 // 3 + 1,
        f"FLOOR(({_MONTH} + 2) / 3)",
        "Math.floor(DATE.getUTCMonth() / 3 + 1)",
        ("Q1", "Q2", "Q3", "Q4"),
    ),
    Part(
        "month",
        lambda days: _months(days) % 12 + 1,
        _MONTH,
        "(DATE.getUTCMonth() + 1)",
        tuple(name[:3] for name in MONTHS),
    ),
    Part(
        "weekday",
        lambda days: (days + 3) % 7 + 1,
        f"({_DAY} + 4 - 7 * FLOOR(({_DAY} + 3) / 7))",
        "((DATE.getUTCDay() + 6) % 7 + 1)",
        tuple(name[:3] for name in WEEKDAYS),
    ),
    Part(
        "hour",
        lambda hours: hours % 24,
        f"COALESCE({_HOUR}, 0 * {_YEAR})",
        "DATE.getUTCHours()",
        tuple(range(24)),
        first_level=0,
        ticks_a_day=24,
    ),
)
