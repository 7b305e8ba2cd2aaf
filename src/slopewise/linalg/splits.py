"""Splits of rows that depend only on each row's place, and so not on how rows are batched."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from slopewise.support.arrays import Array, spelled_out

PATTERN_ROWS = 2**16


@dataclass(frozen=True, slots=True, eq=False)
class Folds:
    """Every `count` consecutive rows are dealt at random to the `count` folds, so sizes are even."""

    count: int
    seed: int

    def of(self, places: range | Array) -> Array:
        pattern = _dealt(self.count, self.seed)
        if isinstance(places, range):
            return np.resize(np.roll(pattern, -places.start), len(places))
        return pattern.take(places % len(pattern))

    def trains(self, fold: int, places: range | Array) -> Array:
        """Which rows a fit may learn from, if it is to predict that fold."""
        others: Array = self.of(places) != fold
        return others

    def positions(self, places: range | Array) -> list[Array]:
        """Where each fold's rows lie among these."""
        dealt = self.of(places)
        order = np.argsort(dealt, kind="stable")
        return np.split(order, dealt[order].searchsorted(np.arange(self.count + 1)))[1:-1]


@lru_cache(maxsize=8)
def _dealt(count: int, seed: int) -> Array:
    hands = np.tile(np.arange(count, dtype=np.int16), (PATTERN_ROWS // count + 1, 1))
    return np.random.default_rng(seed).permuted(hands, axis=1).ravel()


@dataclass(frozen=True, slots=True, eq=False)
class AssignedFolds(Folds):
    """Each row's fold by its group, by its period, or by both. The earliest period is -1, and in no fold.

    With both, a fold is some groups in one period, and is predicted from the other groups' earlier rows.
    """

    groups: Array | None
    periods: Array | None

    def of(self, places: range | Array) -> Array:
        first, *other = [
            each[spelled_out(places)] for each in (self.groups, self.periods) if each is not None
        ]
        return np.where(first == other[0], first, -1) if other else first

    def trains(self, fold: int, places: range | Array) -> Array:
        at, chosen = spelled_out(places), np.ones(len(places), bool)
        if self.groups is not None:
            chosen &= self.groups[at] != fold
        if self.periods is not None:
            chosen &= self.periods[at] < fold
        return chosen


@dataclass(frozen=True, slots=True, eq=False)
class SomeFolds(Folds):
    """The folds of `whole` from `first` on, between one part for all before and one for all after."""

    whole: Folds
    first: int

    def of(self, places: range | Array) -> Array:
        return np.asarray(np.clip(self.whole.of(places) - (self.first - 1), 0, self.count - 1))


@dataclass(frozen=True, slots=True)
class Holdout:
    """A random share of the rows. Past `PATTERN_ROWS` of them, their `total` need not be known."""

    share: float
    total: int
    seed: int

    def of(self, places: Array) -> Array:
        if self.total <= PATTERN_ROWS:
            shuffled = np.random.default_rng([self.seed, 0]).permutation(self.total)
            held: Array = shuffled[places] < round(self.share * self.total)
            return held
        if not len(places):
            return np.zeros(0, bool)
        # One row is drawn from each run of about 1 / share, so the count is right wherever the rows end.
        first, last, draws = int(places.min()), int(places.max()), _uniform(self.seed)
        runs = np.arange(max(int(first * self.share) - 1, 0), int((last + 1) * self.share) + 2)
        starts, ends = (np.floor(each / self.share) for each in (runs, runs + 1))
        drawn = (starts + draws.take(runs % len(draws)) * (ends - starts)).astype(np.int64) - first
        held = np.zeros(last - first + 1, bool)
        held[drawn[(drawn >= 0) & (drawn < len(held))]] = True
        return held.take(places - first)


@lru_cache(maxsize=1)
def _uniform(seed: int) -> Array:
    return np.random.default_rng(seed).random(PATTERN_ROWS + 1)
