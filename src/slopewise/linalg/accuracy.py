"""Estimate how many digits a factorisation has."""

from collections.abc import Callable

import numpy as np

from slopewise.linalg.factorisation import INPUT_ROUNDING, Factorisation
from slopewise.linalg.slices import DOUBLE
from slopewise.support.arrays import Array

SMALL_ERROR, LARGE_ERROR = 1e-13, 1e-10
MANY_COLUMNS = 50
UNRELATED = 0.15  # the share of the usual rounding that a product of unrelated columns has


def safety(factor: Factorisation, noise: Array | None, scores_only: bool = False) -> tuple[bool, bool]:
    """Whether the kept columns' covariance has its digits, and whether the whole fit has.

    First-order error propagation, with each cross-product wrong by up to `rounding` times the lengths of
    its columns, and each column wrong by a vector of length `noise`, all independently.
    With `scores_only`, the coefficients are wanted only to predict with.
    """
    gram, kept = factor.moments.gram.high, factor.kept
    lengths = np.sqrt(gram.diagonal())
    can_be_squared = len(gram) > MANY_COLUMNS and (np.abs(np.log10(lengths[lengths > 0])) < 30).all()
    if can_be_squared and factor.columns.conversion is None and _is_surely_safe(factor, noise, scores_only):
        return True, True
    roots = np.sqrt(factor.left[kept])
    whitener = as_reported(factor, factor.residuals.high[:, kept]) / roots
    spread = lengths_of(whitener)
    # How hard each column pulls on each coefficient, in units of that coefficient's spread.
    pull = (whitener / spread[:, None]) @ (factor.summed[:, kept] / roots).T
    relative = np.abs(gram) / np.maximum(lengths, 1e-300)[:, None] + UNRELATED * lengths
    spoiled = lengths_of(relative * factor.summed[:, -1])
    return _judged(factor, lambda errors: lengths_of(pull * errors), spread, spoiled, noise, scores_only)


def _is_surely_safe(factor: Factorisation, noise: Array | None, scores_only: bool) -> bool:
    """By a bound that takes no product of matrices: no column pulls harder than its own spread."""
    gram, fit, shares = factor.moments.gram.high, factor.summed[:, -1], np.zeros(len(factor.left))
    shares[factor.kept], lengths = 1 / factor.left[factor.kept], np.sqrt(gram.diagonal())
    own, given, related = (
        np.sqrt(np.einsum("ij,ij,j->i", matrix, matrix, weights))
        for matrix, weights in ((factor.summed, shares), (factor.residuals.high, shares), (gram, fit * fit))
    )
    spoiled = related / np.maximum(lengths, 1e-300) + UNRELATED * lengths_of(fit * lengths)
    return _judged(
        factor, lambda errors: lengths_of(own * errors), given[factor.kept], spoiled, noise, scores_only
    )[1]


def _judged(
    factor: Factorisation,
    pulled: Callable[[Array], Array],
    spread: Array,
    spoiled: Array,
    noise: Array | None,
    scores_only: bool,
) -> tuple[bool, bool]:
    """`pulled` gives what errors of some sizes in the columns do to each coefficient."""
    moments, fit, misfit = factor.moments, factor.summed[:, -1], factor.rss**0.5
    small, lengths = moments.is_small and not scores_only, np.sqrt(moments.gram.high.diagonal())
    target = SMALL_ERROR if small else LARGE_ERROR
    variance_error = moments.rounding * pulled(lengths) ** 2
    error = moments.rounding * pulled(lengths * spoiled)
    rss_error = moments.rounding * float(lengths_of(fit * lengths)) ** 2
    if noise is not None:
        noisy_pull, noisy_fit = pulled(noise), float(lengths_of(fit * noise))
        variance_error += 2 * noisy_pull
        error += noisy_fit + noisy_pull * misfit
        rss_error += noisy_fit * (2 * misfit + noisy_fit)
    if not variance_error.max(initial=0.0) <= target:
        return False, False
    if factor.undecided[:-1].any() or (moments.precision == DOUBLE and _rank_in_doubt(factor)):
        return True, False
    allowed = allowed_errors(factor, spread, small)
    if scores_only:
        return True, bool((error <= np.maximum(allowed, target * misfit)).all())
    is_exact = factor.rank >= moments.count
    return True, bool((error <= allowed).all() and (is_exact or rss_error <= target * factor.rss))


def as_reported(factor: Factorisation, combinations: Array) -> Array:
    """The kept columns' part in some combinations, as their coefficients are reported."""
    conversion = factor.columns.conversion
    reported: Array = combinations if conversion is None else conversion.high @ combinations[:-1]
    return reported[factor.kept]


def allowed_errors(factor: Factorisation, spread: Array, small: bool) -> Array:
    """For each coefficient, in units of its `spread`: its standard error if sigma were 1."""
    sizes: Array = np.abs(as_reported(factor, factor.residuals.high[:, -1])) / spread
    if small:
        return SMALL_ERROR * sizes
    sigma: float = (factor.rss / max(factor.moments.count - factor.rank, 1)) ** 0.5
    return LARGE_ERROR * np.maximum(sizes, sigma)


def _rank_in_doubt(factor: Factorisation) -> bool:
    """Telling an aliased column from a nearly aliased one takes the square of the input's digits."""
    zero = factor.moments.gram.high.diagonal() == 0
    aliased = ~zero[factor.aliased]
    return factor.moments.rounding > INPUT_ROUNDING**2 and bool(
        aliased.any() or factor.spans_constant > factor.intercept
    )


def lengths_of(matrix: Array) -> Array:
    lengths: Array = np.sqrt(np.vecdot(matrix, matrix))
    return lengths
