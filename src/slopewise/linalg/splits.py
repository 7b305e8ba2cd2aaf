"""Seeded splits of rows that depend only on each row's place, and so not on how rows are batched."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from slopewise.support.arrays import Array

PATTERN_ROWS = 2**16


@dataclass(frozen=True, slots=True)
class Folds:
    """Every `count` consecutive rows are dealt at random to the `count` folds, so sizes are even."""

    count: int
    seed: int

    def of(self, places: range | Array) -> Array:
        pattern = _dealt(self.count, self.seed)
        if isinstance(places, range):
            return np.resize(np.roll(pattern, -places.start), len(places))
        return pattern.take(places % len(pattern))

    def positions(self, places: range | Array) -> list[Array]:
        """Where each fold's rows lie among these."""
        dealt = self.of(places)
        return [(dealt == fold).nonzero()[0] for fold in range(self.count)]


@lru_cache(maxsize=8)
def _dealt(count: int, seed: int) -> Array:
    hands = np.tile(np.arange(count, dtype=np.int16), (PATTERN_ROWS // count + 1, 1))
    return np.random.default_rng(seed).permuted(hands, axis=1).ravel()


@dataclass(frozen=True, slots=True)
class Holdout:
    """A share of `total` rows, drawn at random from each long stretch of them."""

    share: float
    total: int
    seed: int

    def of(self, places: Array) -> Array:
        held = np.empty(len(places), dtype=bool)
        stretches = places // PATTERN_ROWS
        for stretch in np.unique(stretches):
            size = min(PATTERN_ROWS, self.total - stretch * PATTERN_ROWS)
            drawn = np.random.default_rng([self.seed, stretch]).permutation(size) < round(self.share * size)
            held[stretches == stretch] = drawn[places[stretches == stretch] % PATTERN_ROWS]
        return held
