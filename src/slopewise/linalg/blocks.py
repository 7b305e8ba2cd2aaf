"""The kinds of columns that lie side by side in some rows: dense, coded and sparse.

Dense blocks are worked on together, by BLAS. The other two kinds are scattered: each does its
products in its own way, at the cost of its non-zero entries and never of its width.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.kernels import library
from slopewise.linalg.slices import PLAIN, balanced_product
from slopewise.support.arrays import Array


@dataclass(frozen=True, slots=True, eq=False)
class Dense:
    """One column or several. They may be a view of the user's own array."""

    values: ExtendedArray  # (n,) or (n, width)

    @property
    def width(self) -> int:
        high = self.values.words[0]
        return 1 if high.ndim == 1 else high.shape[1]

    def take(self, index: slice | Array) -> "Dense":
        return Dense(self.values[index])

    def filled_in(self) -> ExtendedArray:
        return self.values


@dataclass(frozen=True, slots=True, eq=False)
class Coded:
    """`width` columns, of which each row has at most one that is not zero."""

    codes: Array  # that column; `width` where there is none
    width: int
    values: ExtendedArray | None = None  # its value, if not 1

    def take(self, index: slice | Array) -> "Coded":
        return Coded(self.codes[index], self.width, None if self.values is None else self.values[index])

    def filled_in(self) -> ExtendedArray:
        chosen = self.codes[:, None] == np.arange(self.width)
        if self.values is None:
            return as_extended(chosen)
        return self.values.each(lambda word: word[:, None] * chosen)

    def dummies(self) -> Array:
        """`filled_in`, transposed and in float64, as BLAS takes it."""
        chosen = self.codes == np.arange(self.width, dtype=self.codes.dtype)[:, None]
        return np.asarray(chosen * (1.0 if self.values is None else self.values.high))

    def scaled(self, values: Array) -> Array:
        """Each row's entry times its own one of `values`, along their last axis."""
        return values if self.values is None else values * self.values.high

    def times(self, transposed: Array) -> Array:
        """(X·B)ᵀ, given Bᵀ."""
        table = np.zeros((*transposed.shape[:-1], self.width + 1))
        table[..., :-1] = transposed
        return self.scaled(table.take(self.codes, axis=-1))

    def times_precisely(self, matrix: ExtendedArray, precision: int) -> ExtendedArray:
        """X·B."""
        table = matrix.each(lambda word: np.concatenate([word, np.zeros((1, *word.shape[1:]))]))
        picked = table[self.codes].padded(2)
        return picked if self.values is None else (picked.T * self.values).T

    def sums(self, values: Array) -> Array:
        """Xᵀ·values."""
        return np.bincount(self.codes, self.scaled(values), self.width + 1)[:-1]

    def entries(self) -> tuple[Array, Array, Array]:
        """The row, column and value of each entry."""
        rows = np.flatnonzero(self.codes < self.width)
        return rows, self.codes[rows], np.ones(len(rows)) if self.values is None else self.values.high[rows]

    def span(self) -> tuple[Array, Array]:
        """Bounds on each column's values."""
        values = np.ones(1) if self.values is None else self.values.high
        return np.full(self.width, values.min(initial=0.0)), np.full(self.width, values.max(initial=0.0))


@dataclass(frozen=True, slots=True, eq=False)
class Sparse:
    """Columns that are mostly zero."""

    matrix: Any  # SciPy's CSR array, of float64

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])

    def take(self, index: slice | Array) -> "Sparse":
        return Sparse(self.matrix[index])

    def filled_in(self) -> ExtendedArray:
        return as_extended(self.matrix.toarray())

    def times(self, transposed: Array) -> Array:
        product: Array = (self.matrix @ transposed.T).T
        return product

    def times_precisely(self, matrix: ExtendedArray, precision: int) -> ExtendedArray:
        given, lengths = self.matrix, np.diff(self.matrix.indptr)
        if matrix.high.ndim > 1 or precision > 2 * PLAIN or 8 * lengths.max(initial=0) > self.width:
            columns = self.filled_in()
            return balanced_product(columns, matrix, np.abs(columns.high).max(axis=0, initial=0), precision)
        terms, total = matrix[given.indices].padded(2) * as_extended(given.data), np.zeros((2, len(lengths)))
        for place in range(lengths.max(initial=0)):
            rows = np.flatnonzero(lengths > place)
            total[:, rows] = (ExtendedArray(tuple(total[:, rows])) + terms[given.indptr[rows] + place]).words
        return ExtendedArray(tuple(total))

    def sums(self, values: Array) -> Array:
        sums: Array = values @ self.matrix
        return sums

    def entries(self) -> tuple[Array, Array, Array]:
        listed = self.matrix.tocoo()
        return *listed.coords, listed.data

    def tallies(self) -> Array:
        """Each column's number of entries, the least of them and the greatest."""
        matrix, found = self.matrix, np.full((self.width, 3), [0.0, np.inf, -np.inf])
        if library.is_loaded():
            columns = np.ascontiguousarray(matrix.indices, np.int32)
            values = np.ascontiguousarray(matrix.data, np.float64)
            library.call("tally_columns", columns, values, matrix.nnz, found)
        else:
            found[:, 0] = np.bincount(matrix.indices, minlength=self.width)
            np.minimum.at(found[:, 1], matrix.indices, matrix.data)
            np.maximum.at(found[:, 2], matrix.indices, matrix.data)
        return found.T

    def span(self) -> tuple[Array, Array]:
        counts, low, high = self.tallies()
        has_zero = (counts < self.matrix.shape[0]) | (not self.matrix.has_canonical_format)
        return np.where(has_zero, np.minimum(low, 0.0), low), np.where(has_zero, np.maximum(high, 0.0), high)


Scattered: TypeAlias = Coded | Sparse
Block: TypeAlias = Dense | Scattered
