"""The levels of a column of groups, of which there may be millions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slopewise.support.arrays import Array
from slopewise.support.calendar import calendar_order
from slopewise.support.level import Level
from slopewise.table.batch import Labels
from slopewise.table.values.labels import in_numeric_order


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Numbers stay in a sorted array, where looking them up takes no Python loop."""

    found: Array | set[Level]

    @staticmethod
    def of(labels: Labels) -> "Vocabulary":
        if isinstance(labels.levels, np.ndarray):
            return Vocabulary(labels.levels[labels.counts() > 0])
        return Vocabulary(set(labels.present()))

    def __len__(self) -> int:
        return len(self.found)

    def __or__(self, other: "Vocabulary") -> "Vocabulary":
        """This takes over its own set, since copying it would make a pass quadratic in the levels."""
        a, b = self.found, other.found
        if isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and _compare_exactly(a, b):
            if not (len(a) and len(b)):  # an empty one must not lend its type
                return self if len(a) else other
            both = np.sort(np.concatenate([a, b]), kind="stable")
            return Vocabulary(both[np.append(True, both[1:] != both[:-1])])
        merged = a if isinstance(a, set) else set(a.tolist())
        merged.update(b if isinstance(b, set) else b.tolist())
        return Vocabulary(merged)

    @cached_property
    def levels(self) -> list[Level]:
        if isinstance(self.found, np.ndarray):
            return list(self.found.tolist())
        texts = [level for level in self.found if isinstance(level, str)]
        return [*sorted(self.found.difference(texts)), *(calendar_order(texts) or in_numeric_order(texts))]

    @cached_property
    def _codes(self) -> dict[Level, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def codes_of(self, labels: Labels) -> Array:
        """For rows whose levels are all in the vocabulary."""
        known, own = self.found, labels.levels
        if isinstance(known, np.ndarray) and isinstance(own, np.ndarray) and _compare_exactly(known, own):
            if len(own) == len(known) and (own == known).all():
                return labels.codes
            return known.searchsorted(own).astype(np.int32).take(labels.codes)
        return labels.recoded(self._codes)


def _compare_exactly(a: Array, b: Array) -> bool:
    """Sorted arrays of two types meet in float64, which runs long identifiers together."""
    ends = [end for each in (a, b) if len(each) for end in each[[0, -1]].tolist()]
    return a.dtype.kind == b.dtype.kind or all(abs(end) < 2**53 for end in ends)
