"""The space that some columns span, to find what lies beyond it without a dummy for each level.

Here each column is a row of its array, and is already multiplied by the roots of the weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from slopewise.support.arrays import Array

# Several sets of dummies are taken out in turn, which leaves a little of them behind. Residuals have no
# part along what is left, so a test can only lose a little power by it.
SWEEPS = 3
# Taking one set out of a column costs as much as multiplying it by this many filled-in dummies.
LEVELS_FOR_A_SET, MOST_CELLS_FILLED = 10, 2**22


@dataclass(frozen=True, slots=True, eq=False)
class Dummies:
    """One column of length 1 for each level: row i has `entries[i]` in column `codes[i]`."""

    codes: Array
    entries: Array

    @staticmethod
    def of(codes: Array, values: Array) -> "Dummies":
        lengths = np.sqrt(np.bincount(codes, values * values))
        return Dummies(codes, values / np.where(lengths > 0, lengths, 1.0)[codes])

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    def filled_in(self) -> Array:
        filled: Array = (self.codes == np.arange(self.count)[:, None]) * self.entries
        return filled

    def sums(self, column: Array) -> Array:
        return np.bincount(self.codes, self.entries * column)

    def fitted(self, column: Array) -> Array:
        fitted: Array = self.entries * self.sums(column)[self.codes]
        return fitted


@dataclass(frozen=True, slots=True, eq=False)
class Span:
    basis: Array  # orthonormal, and without the dummies' part
    dummies: tuple[Dummies, ...]
    sweeps: int
    together: Array | None = None  # an orthonormal basis for all the dummies, in place of the sweeps

    @staticmethod
    def of(columns: Array, dummies: Sequence[Dummies] = (), sweeps: int = SWEEPS) -> "Span":
        levels, count = sum(each.count for each in dummies), columns.shape[-1]
        most = min(LEVELS_FOR_A_SET * len(dummies) * sweeps, MOST_CELLS_FILLED // max(count, 1))
        together = None
        if len(dummies) > 3 and levels <= most:  # with fewer sets, the basis costs more than it saves
            together = _orthonormal(np.vstack([each.filled_in() for each in dummies]))
        empty = Span(columns[:0], tuple(dummies), sweeps if len(dummies) > 1 else 1, together)
        return replace(empty, basis=empty.new_directions(columns))

    @property
    def rank(self) -> int:
        """With dummies it may be a little too high: each set is taken to share only the constant."""
        return len(self.basis) + sum(each.count - 1 for each in self.dummies) + bool(self.dummies)

    def beyond(self, columns: Array) -> Array:
        if self.together is not None:
            return _less(_less(columns, self.together), self.basis)
        left = columns.copy() if self.dummies else columns
        for dummies in self.dummies * self.sweeps:
            for column in np.atleast_2d(left):
                column -= dummies.fitted(column)
        return _less(left, self.basis)

    def new_directions(self, columns: Array) -> Array:
        """An orthonormal basis for what the columns add, leaving out what is only rounding."""
        lengths = np.sqrt(np.vecdot(columns, columns))
        return _orthonormal(self.beyond(columns / np.where(lengths > 0, lengths, 1.0)[:, None]))

    def extended(self, directions: Array) -> "Span":
        return replace(self, basis=np.vstack([self.basis, directions]))


def _less(columns: Array, basis: Array) -> Array:
    left: Array = columns - (columns @ basis.T) @ basis if len(basis) else columns
    return left


def _orthonormal(columns: Array) -> Array:
    """A basis for columns that began with a length of 1."""
    values, vectors = np.linalg.eigh(columns @ columns.T)
    real = values > 1e-11 * values.max(initial=1.0)
    directions: Array = (vectors[:, real] / np.sqrt(values[real])).T @ columns
    return directions


def about_their_means(columns: Array) -> Array:
    """Each scaled to a mean square of 1, or zero where it is constant but for rounding."""
    centred = columns - columns.mean(axis=-1, keepdims=True)
    spreads = np.sqrt(np.vecdot(centred, centred) / columns.shape[-1])
    centred /= np.where(spreads > 1e-13 * np.abs(columns[..., 0]), spreads, np.inf)[..., None]
    return np.asarray(centred)
