"""A model's coefficients, and what it takes to apply them to rows."""

from dataclasses import dataclass, replace

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.slices import PLAIN, TRIPLE, balanced_product
from slopewise.support.arrays import Array


@dataclass(frozen=True, slots=True, eq=False)
class LinearPredictor:
    """The coefficients, laid out for the columns (1, X), with 0 where a column has none."""

    coefficients: ExtendedArray
    kept: Array  # the columns that have one
    null: ExtendedArray | None = None  # for each aliased column, a combination that was zero on every row
    whitener: ExtendedArray | None = None  # makes the kept columns orthonormal
    precision: int = PLAIN  # what multiplying rows by these takes
    residual_precision: int = PLAIN

    def converted(self, conversion: ExtendedArray) -> "LinearPredictor":
        """For other columns with the same span, whose coefficients are `conversion` times these."""
        null = self.null and times_exactly(conversion, self.null)
        aliased = np.setdiff1d(np.arange(1, len(conversion.high)), self.kept)

        def of(combinations: ExtendedArray) -> ExtendedArray:
            result = times_exactly(conversion, combinations)
            for _ in range(2 if null else 0):  # an aliased column must stay without a coefficient
                assert null is not None
                shares = np.linalg.lstsq(null.high[aliased], result.high[aliased])[0]
                result = result - times_exactly(null, as_extended(shares))
            is_real = np.abs(result.high) > 2.0**-100 * (np.abs(conversion.high) @ np.abs(combinations.high))
            is_real[aliased] = False
            return result.each(lambda word: np.where(is_real, word, 0.0))

        return replace(
            self, coefficients=of(self.coefficients), null=null, whitener=self.whitener and of(self.whitener)
        )


def times_exactly(matrix: ExtendedArray, combinations: ExtendedArray) -> ExtendedArray:
    return balanced_product(matrix, combinations, np.abs(matrix.high).max(axis=0), TRIPLE)
