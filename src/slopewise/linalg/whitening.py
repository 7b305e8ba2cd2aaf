"""Products of rows in whitened coordinates, where even a hard design is well conditioned.

With W from the factorisation, the columns of Z = (1, X)·W are orthonormal. Forming Z fills in every
block, so that is done only where applying W afterwards would cost digits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended, joined
from slopewise.linalg.factorisation import Factorisation
from slopewise.linalg.kernels.blas import products
from slopewise.linalg.moments import Moments, cross_products
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import PLAIN, balanced_product
from slopewise.support.arrays import Array

MOST_AMPLIFICATION = 1e5  # of a cross-product's rounding, on data that are promised ten digits


def residuals(rows: Rows, coefficients: ExtendedArray, precision: int) -> Array:
    """The response less the fitted values."""
    return rows.times(joined([-coefficients, as_extended(np.ones(1))], np.concatenate), precision).high


@dataclass(frozen=True, slots=True, eq=False)
class Whitening:
    matrix: ExtendedArray
    precision: int  # what multiplying rows by it takes
    centre: Array
    centred: Array | None  # the matrix for the columns about `centre`, unless Z must be formed

    @staticmethod
    def of(factor: Factorisation) -> "Whitening":
        return Whitening.about(factor.moments, factor.whitener, factor.row_precision)

    @staticmethod
    def about(moments: Moments, matrix: ExtendedArray, precision: int) -> "Whitening":
        centre = moments.shift[:-1]
        if moments.is_small:
            return Whitening(matrix, precision, centre, None)
        centred, shifted = matrix.high.copy(), np.append(1.0, centre[1:])
        centred[0] = balanced_product(as_extended(shifted[None]), matrix, np.abs(shifted), precision).high[0]
        amplification = moments.gram.high.diagonal()[:-1] @ np.square(centred)
        return Whitening(
            matrix, precision, centre, centred if (amplification <= MOST_AMPLIFICATION).all() else None
        )

    @property
    def rank(self) -> int:
        return int(self.matrix.high.shape[1])

    def rows(self, rows: Rows) -> Array:
        """Z itself."""
        return rows.times(self.matrix, self.precision).high

    def coefficients(self, whitened: Array) -> ExtendedArray:
        """The coefficients that give the same fitted values as Z·whitened."""
        return balanced_product(
            self.matrix, as_extended(whitened), np.ones(len(whitened)), self.precision
        ).padded(2)

    def products(self, rows: Rows) -> Array:
        """Zᵀ·diag(weights)·[Z, response], by the rows' own weights and response."""
        return self.finished(self.summed(rows))

    def summed(self, rows: Rows) -> Array:
        """What `products` is made from. Many batches can add theirs up, and have them `finished` once."""
        if self.centred is None:
            return reduce(add, map(self._formed_products, rows.chunks()))
        return cross_products(rows, np.append(self.centre[rows.dense_columns[1:]], 0.0)).gram.high[:-1]

    @property
    def summed_shape(self) -> tuple[int, int]:
        size = self.rank if self.centred is None else len(self.centred)
        return size, size + 1

    def finished(self, summed: Array) -> Array:
        if self.centred is None:
            return summed
        half = self.centred.T @ summed
        return np.column_stack([half[:, :-1] @ self.centred, half[:, -1]])

    def _formed_products(self, rows: Rows) -> Array:
        whitened = self.rows(rows).T
        weighted = whitened if rows.weights is None else whitened * rows.weights
        return np.column_stack([products(weighted, whitened), weighted @ rows.y])

    def sums(self, rows: Rows, values: Array) -> Array:
        """Zᵀ·values."""
        if self.precision == PLAIN:
            sums: Array = rows.sums(values) @ self.matrix.high
            return sums
        return reduce(add, (each.y @ self.rows(each) for each in rows.reweighted(None, values).chunks()))

    def quadratic_form(self, middle: Array | None) -> Callable[[Rows], Array]:
        """zᵀ·middle·z for each row, where None is the identity."""
        centre, centred, matrix = self.centre, self.centred, None
        if centred is not None:
            matrix = centred @ centred.T if middle is None else centred @ middle @ centred.T

        def formed(rows: Rows) -> Array:
            whitened = self.rows(rows).T
            forms: Array = np.einsum("ij,ij->j", whitened, whitened if middle is None else middle @ whitened)
            return forms

        def of(rows: Rows) -> Array:
            if matrix is None or (rows.sparse and centre.any()):  # sparse rows cannot be centred
                return np.concatenate([formed(each) for each in rows.chunks()])
            return rows.quadratic_form(matrix, centre)

        return of
