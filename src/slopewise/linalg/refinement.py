"""One step of iterative refinement, for a well-conditioned design whose fit alone lacks some digits."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended, two_sum
from slopewise.linalg.factorisation import Factorisation
from slopewise.linalg.moments import Moments
from slopewise.linalg.slices import DOUBLE, PLAIN, balanced_product

# Of the terms that the fit adds up. A coefficient or a residual below this may be an exact zero.
LEAST_SHARE = 1e-6


def refined(factor: Factorisation, precisely: Callable[[int], Moments]) -> Factorisation | None:
    """None where one step from a float64 factorisation may not be enough."""
    columns, kept, size = factor.columns, factor.kept, len(factor.left)
    is_simple = factor.row_precision == factor.moments.precision == PLAIN and columns.conversion is None
    if not is_simple or len(kept) < size - 2 + columns.intercept or factor.undecided.any():
        return None
    combinations, roots = factor.residuals.high, np.sqrt(factor.left[kept])
    whitener, fit = combinations[:, kept] / roots, combinations[:, -1]
    least = LEAST_SHARE * (np.abs(fit) @ factor.sizes)
    if factor.rss < least**2 or (np.square(fit) < least**2 * np.vecdot(whitener, whitener))[kept].any():
        return None
    moments, sides = precisely(DOUBLE), np.zeros((size, 2))
    sides[:, 0], sides[-1, 1] = fit, 1.0  # the residual, and the response about its mean
    sides[0, 1] = -moments.gram.high[0, -1] / moments.weight * columns.intercept
    half = balanced_product(moments.gram, as_extended(sides), factor.sizes, DOUBLE)
    along = balanced_product(half.T, as_extended(combinations), factor.sizes, DOUBLE).high
    (missed, effects), left = along[:, kept] / roots, factor.left.copy()
    left[-1] = along[0, -1] - missed @ missed
    if columns.intercept:
        effects[0] = factor.effects[0]
    high, low = combinations.copy(), np.zeros((size, size))
    high[:, -1], low[:, -1] = two_sum(fit, -whitener @ missed)
    residuals = ExtendedArray((high, low))
    return replace(factor, moments=moments, residuals=residuals, summed=high, left=left, effects=effects)
