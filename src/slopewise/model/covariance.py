"""How a model's coefficients would vary from one sample to the next."""

from dataclasses import dataclass, replace

import numpy as np

from slopewise.linalg.rows import Rows
from slopewise.linalg.whitening import Whitening
from slopewise.support.arrays import Array

OUT_OF_SIGHT = 1e-16  # the share of a combination's squared length that may lie in `blind` directions


@dataclass(frozen=True, slots=True, eq=False)
class Covariance:
    """Of the whitened coefficients: `scale`² times `middle`, or times the identity.

    Rounded to float64 for the columns as given, it would lose all its digits on a hard design.
    """

    scale: float
    df: int | None  # of tests and intervals; None for the normal distribution
    middle: Array | None = None
    blind: Array | None = None  # directions along which the variance is unknown
    rounding: float = 0.0  # of `middle`, if along some direction that is all there is

    def deviations(self, whitened: Array) -> Array:
        """The standard deviation of each whitened combination of coefficients; NaN where undefined."""
        squares = np.vecdot(whitened, whitened, dtype=float)
        if self.middle is None:
            return self._judged(squares, None, None)
        variances = np.einsum("ji,ij->i", self.middle @ whitened.T, whitened)
        return self._judged(variances, squares, None if self.blind is None else whitened @ self.blind)

    def of_rows(self, rows: Rows, whitening: Whitening) -> Array:
        """The same for each row's linear predictor, without filling its blocks in."""
        whitening = replace(whitening, centred=None) if rows.count < whitening.rank else whitening
        variances = whitening.quadratic_form(self.middle)(rows)
        if self.blind is None and not self.rounding:
            return self._judged(variances, None, None)
        unseen = (
            None
            if self.blind is None
            else rows.times(whitening.coefficients(self.blind), whitening.precision).high
        )
        return self._judged(variances, whitening.quadratic_form(None)(rows), unseen)

    def _judged(self, variances: Array, squares: Array | None, unseen: Array | None) -> Array:
        variances[variances < (0 if squares is None else self.rounding * squares)] = np.nan
        if unseen is not None and squares is not None:
            variances[np.square(unseen).sum(axis=1) > OUT_OF_SIGHT * squares] = np.nan
        deviations: Array = self.scale * np.sqrt(variances)
        return deviations


def exceeds(matrix: Array, least: float) -> bool:
    """Whether every eigenvalue does."""
    try:
        np.linalg.cholesky(matrix - least * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        return False
    return True
