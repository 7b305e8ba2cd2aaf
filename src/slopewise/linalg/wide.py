"""Rows with more columns than there are of them, kept whole, and worked on a stretch of columns at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended, joined
from slopewise.linalg.marginals import Marginals
from slopewise.linalg.rows import Rows
from slopewise.support.arrays import Array, as_dense, stacked

STRETCH_CELLS = 2**18


@dataclass(frozen=True, eq=False)
class WideRows:
    places: Array
    matrix: Any  # the predictors less `shift`: an array, or SciPy's CSC array
    shift: Array
    y: Array
    weights: Array

    @staticmethod
    def of(batches: Sequence[Rows]) -> "WideRows":
        places, y, weights = (
            np.concatenate(each)
            for each in zip(*[(rows.numbers, rows.y, rows.w) for rows in batches], strict=True)
        )
        matrix, shift = _sparse(batches) if batches[0].sparse else _dense(batches, len(y))
        return WideRows(places, matrix, shift, y, weights)

    def columns(self, which: slice | Array) -> Array:
        if isinstance(self.matrix, np.ndarray) and not isinstance(which, slice):
            return self.matrix.take(which, axis=1)
        return as_dense(self.matrix[:, which])

    def stretches(self) -> Iterator[slice]:
        size = max(256, STRETCH_CELLS // len(self.y))
        return (slice(at, at + size) for at in range(0, len(self.shift), size))

    def moments(self, weights: Array) -> tuple[Array, Array]:
        """The mean and variance of each column of `matrix`."""
        return self._own_moments if weights is self.weights else self._moments(weights)

    @cached_property
    def _own_moments(self) -> tuple[Array, Array]:
        return self._moments(self.weights)

    def _moments(self, weights: Array) -> tuple[Array, Array]:
        shares = weights / weights.sum()
        means = shares @ self.matrix
        if isinstance(self.matrix, np.ndarray):
            squares = np.concatenate(
                [shares @ np.square(self.matrix[:, each]) for each in self.stretches()], axis=-1
            )
        else:
            squares = shares @ self.matrix.power(2)
        variances = squares - means**2
        return means, np.where(variances > 1e-13 * squares, variances, 0.0)

    def marginals(self) -> Marginals:
        (means, variances), weight = self.moments(self.weights), float(self.weights.sum())
        low, high = (
            as_dense(end).ravel() + self.shift for end in (self.matrix.min(axis=0), self.matrix.max(axis=0))
        )
        centre, errors = self.response_about_mean(self.weights)
        centres = joined(
            [as_extended(np.ones(1)), as_extended(self.shift).padded(2) + as_extended(means), centre],
            np.concatenate,
        )
        squares = np.r_[0.0, weight * variances, self.weights @ errors**2]
        return Marginals(
            len(self.y),
            weight,
            centres,
            squares,
            np.r_[1.0, low, self.y.min()],
            np.r_[1.0, high, self.y.max()],
        )

    def response_about_mean(self, weights: Array, y: Array | None = None) -> tuple[ExtendedArray, Array]:
        y = self.y if y is None else y
        first = np.array([weights @ y / weights.sum()])
        second = np.array([weights @ (y - first) / weights.sum()])
        return as_extended(first).padded(2) + as_extended(second), y - first - second


def _dense(batches: Sequence[Rows], count: int) -> tuple[Array, Array]:
    """The predictors less their first row, and that row."""
    width = batches[0].width - 2
    matrix, shift, start = np.empty((count, width)), np.zeros(width), 0
    for rows in batches:
        parts = [block.filled_in().high for block in rows.blocks]
        own = parts[0].reshape(rows.count, -1) if len(parts) == 1 else stacked(parts, rows.count).T
        shift = shift if start else own[0].astype(np.float64)
        np.subtract(own, shift, out=matrix[start : (start := start + rows.count)])
    return matrix, shift


def _sparse(batches: Sequence[Rows]) -> tuple[Any, Array]:
    """Only a column with no zero can lie far from zero beside its spread, and so only those are shifted."""
    from scipy import sparse

    matrix = sparse.vstack([rows.sparse[0].matrix for rows in batches], "csc")
    matrix.sum_duplicates()
    lengths, shift = np.diff(matrix.indptr), np.zeros(matrix.shape[1])
    if len(full := np.flatnonzero(lengths == matrix.shape[0])):
        shift[full] = matrix.data[matrix.indptr[full]]
        matrix.data = matrix.data - shift.repeat(lengths)
    return matrix, shift
