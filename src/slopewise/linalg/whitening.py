"""Passes over rows in whitened coordinates, where even a hard design is well conditioned."""

from dataclasses import dataclass

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended, joined
from slopewise.linalg.factorisation import Factorisation
from slopewise.linalg.moments import Moments, centre_of, cross_products
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import PLAIN, balanced_product
from slopewise.support.arrays import Array


def residuals(rows: Rows, coefficients: ExtendedArray, precision: int) -> Array:
    """The response less the fitted values."""
    return rows.times(joined([-coefficients, as_extended(np.ones(1))], np.concatenate), precision).high


@dataclass(frozen=True, slots=True, eq=False)
class Whitening:
    """Z = (1, X)·matrix, formed only where float64 could not apply the matrix afterwards."""

    matrix: ExtendedArray
    precision: int
    moments: Moments

    @staticmethod
    def of(factor: Factorisation) -> "Whitening":
        return Whitening(factor.whitener, factor.row_precision, factor.moments)

    @property
    def extended(self) -> bool:
        return self.precision > PLAIN

    def rows(self, rows: Rows) -> Array:
        return rows.times(self.matrix, self.precision).high

    def coefficients(self, whitened: Array) -> ExtendedArray:
        """The coefficients that give the same fitted values as Z·whitened."""
        return balanced_product(
            self.matrix, as_extended(whitened), np.ones(len(whitened)), self.precision
        ).padded(2)

    def products(self, rows: Rows, weights: Array, response: Array) -> Array:
        """Zᵀ·diag(weights)·[Z, response]."""
        if self.extended:
            whitened = self.rows(rows)
            formed: Array = (whitened.T * weights) @ np.column_stack([whitened, response])
            return formed
        summed = cross_products(rows.reweighted(weights, response), centre_of(self.moments, rows))
        matrix = self.matrix.high.copy()
        matrix[0] += summed.shift[:-1] @ matrix
        half = matrix.T @ summed.gram.high[:-1]
        return np.column_stack([half[:, :-1] @ matrix, half[:, -1]])

    def project(self, rows: Rows, values: Array) -> Array:
        """Zᵀ·values."""
        projected: Array = values @ self.rows(rows) if self.extended else rows.sums(values) @ self.matrix.high
        return projected
