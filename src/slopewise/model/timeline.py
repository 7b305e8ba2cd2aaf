"""How far apart the dates of a series are, where they end, and which come next."""

from dataclasses import dataclass

import numpy as np

from slopewise.support.arrays import Array
from slopewise.support.phrases import counted
from slopewise.table.values.dates import SECONDS_A_DAY

DAYS_A_MONTH = 365.2425 / 12
EVERY_DAY, WORKING_DAYS = 0b1111111, 0b0011111  # a bit for each weekday, from Monday
MONTH_END, FIRST_WORKING_DAY, LAST_WORKING_DAY = 31, 32, 33
_NAMES = {
    "month": {12: "year", 3: "quarter"},
    "second": {604_800: "week", 86_400: "day", 3_600: "hour", 60: "minute"},
}


@dataclass(frozen=True, slots=True)
class Spacing:
    """Some months on a `day` of the month, or else some seconds, on these `weekdays`."""

    months: int = 0
    day: int = 0
    seconds: int = 0
    weekdays: int = EVERY_DAY

    @property
    def days(self) -> float:
        """The average from one date to the next."""
        return self.months * DAYS_A_MONTH + self.seconds / SECONDS_A_DAY * 7 / self.weekdays.bit_count()

    @property
    def name(self) -> str:
        if self.weekdays != EVERY_DAY:
            return "working day"
        unit, count = ("month", self.months) if self.months else ("second", self.seconds)
        size, unit = next((each for each in _NAMES[unit].items() if count % each[0] == 0), (1, unit))
        return unit if count == size else counted(count // size, unit)

    def after(self, last: float, count: int) -> Array:
        """The next times, to the second. `last` is in days."""
        moment, steps = np.datetime64(round(last * SECONDS_A_DAY), "s"), np.arange(1, count + 1)
        date = moment.astype("M8[D]")
        if self.months:
            dates = _on_day(date.astype("M8[M]") + self.months * steps, self.day)
        elif self.weekdays != EVERY_DAY:
            dates = np.busday_offset(date, steps, "backward", [self.weekdays >> at & 1 for at in range(7)])
        else:
            return np.asarray(moment + self.seconds * steps)
        return np.asarray(dates + (moment - date))


@dataclass(frozen=True, slots=True)
class Timeline:
    spacing: Spacing
    last: float  # in days, on the dates' own clock
    ahead: float  # of UTC, as that clock then was
    correlation: float  # of each period's residual with the next, or 0 where that could be chance


def spacing_of(days: Array, are_all: bool) -> Spacing | None:
    """Of times in any order, with repeats and gaps. Unless these `are_all`, most may be missing."""
    seconds = np.unique(np.round(days * SECONDS_A_DAY).astype(np.int64))
    if len(seconds) < 2:
        return None
    dates = seconds.view("M8[s]").astype("M8[D]")
    are_daily = not (np.diff(seconds) % SECONDS_A_DAY).any()
    if are_daily:
        months = dates.astype("M8[M]")
        latest = int((dates - months).astype(int).max()) + 1
        for day in (MONTH_END, latest, FIRST_WORKING_DAY, LAST_WORKING_DAY):
            if (_on_day(months, day) == dates).all():
                step = _usual_step(months.view(np.int64), are_all)
                return Spacing(step, day) if step else None
    if not (step := _usual_step(seconds, are_all)):
        return None
    seen = sum(1 << each for each in set(((dates.view(np.int64) + 3) % 7).tolist()))
    weeks = (seconds[-1] - seconds[0]) / SECONDS_A_DAY / 7
    # Only a long series shows which days are never worked. A short one can show a weekend passed over.
    if step == SECONDS_A_DAY and weeks >= 3:
        return Spacing(seconds=step, weekdays=seen)
    passes_weekend = step == SECONDS_A_DAY and not seen & ~WORKING_DAYS and weeks >= 5 / 7
    return Spacing(seconds=step, weekdays=WORKING_DAYS if passes_weekend else EVERY_DAY)


def _usual_step(places: Array, are_all: bool) -> int:
    """The gap of which all are multiples, if it is a common one. Otherwise 0."""
    gaps = np.diff(places)
    step = int(np.gcd.reduce(gaps))
    return step if (gaps == step).mean() > (0.45 if are_all else 0.0) else 0


def _on_day(months: Array, day: int) -> Array:
    first, last = months.astype("M8[D]"), (months + 1).astype("M8[D]") - 1
    if day == FIRST_WORKING_DAY:
        return np.asarray(np.busday_offset(first, 0, "forward"))
    return np.asarray(
        np.busday_offset(last, 0, "backward")
        if day == LAST_WORKING_DAY
        else np.minimum(first + day - 1, last)
    )
