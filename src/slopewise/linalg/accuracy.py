"""Estimate how many digits a factorisation has."""

from typing import NamedTuple

import numpy as np

from slopewise.linalg.factorisation import INPUT_ROUNDING, Factorisation
from slopewise.linalg.slices import DOUBLE
from slopewise.linalg.squares import squares_by_row
from slopewise.support.arrays import Array

SMALL_ERROR, LARGE_ERROR = 1e-13, 1e-10
FIRST_ORDER = 1e-6  # a covariance that nobody reads need only be right enough for the other bounds to hold
MANY_COLUMNS = 50
UNRELATED = 0.15  # the share of the usual rounding that a product of unrelated columns has


class _Verdict(NamedTuple):
    """What has its digits."""

    covariance: bool
    rank_and_residuals: bool
    coefficients: Array


def safety(factor: Factorisation, noise: Array | None, scores_only: bool = False) -> tuple[bool, bool]:
    """Whether the kept columns' covariance has its digits, and whether the whole fit has.

    First-order error propagation, with each cross-product wrong by up to `rounding` times the lengths of
    its columns, and each column wrong by a vector of length `noise`, all independently.
    With `scores_only`, the coefficients are wanted only to predict with.
    """
    gram, kept = factor.moments.gram.high, factor.kept
    lengths, doubtful = np.sqrt(gram.diagonal()), kept
    can_be_squared = len(gram) > MANY_COLUMNS and (np.abs(np.log10(lengths[lengths > 0])) < 30).all()
    if can_be_squared and factor.columns.conversion is None:
        doubtful = kept[~_surely_safe(factor, noise, scores_only)]
        if len(kept) and not len(doubtful):
            return True, True
    inverse_roots = np.zeros(len(gram))
    inverse_roots[kept] = 1 / np.sqrt(factor.left[kept])
    whitener = as_reported(factor, factor.residuals.high, doubtful) * inverse_roots
    spread = lengths_of(whitener)
    pull = (whitener / spread[:, None] * inverse_roots @ factor.summed.T * lengths).take(kept, axis=1)
    relative = np.abs(gram[kept])
    relative /= lengths[kept, None]
    relative /= np.maximum(lengths, 1e-300)
    relative += UNRELATED
    spoiled = np.square(_fits(factor) * lengths) @ np.square(relative, out=relative).T
    safe = _judged(factor, doubtful, np.square(pull), spread, spoiled, noise, scores_only)
    return safe.covariance, safe.rank_and_residuals and bool(safe.coefficients.all())


def _fits(factor: Factorisation) -> Array:
    return factor.summed[:, -factor.columns.responses :].T


def _surely_safe(factor: Factorisation, noise: Array | None, scores_only: bool) -> Array:
    """Which coefficients are, by a bound without a product of matrices: no column pulls past its spread."""
    gram, kept, fits = factor.moments.gram.high, factor.kept, _fits(factor)
    lengths, shares = np.sqrt(gram.diagonal()), np.zeros(len(factor.left))
    shares[kept] = 1 / factor.left[kept]
    own, given, related = (
        squares_by_row(matrix, weights)[kept].T
        for matrix, weights in ((factor.summed, shares), (factor.residuals.high, shares), (gram, fits.T**2))
    )
    spoiled = np.sqrt(related) / lengths[kept] + UNRELATED * lengths_of(fits * lengths)[:, None]
    pull = own * gram.diagonal()[kept]
    safe = _judged(factor, kept, pull[None], np.sqrt(given), np.square(spoiled), noise, scores_only)
    return safe.coefficients & safe.rank_and_residuals


def _judged(
    factor: Factorisation,
    among: Array,
    pull: Array,
    spread: Array,
    spoiled: Array,
    noise: Array | None,
    scores_only: bool,
) -> _Verdict:
    """For the fit as a whole, and for each of the coefficients `among`.

    `pull` is what a relative error in each kept column does to those coefficients, in units of their
    `spread`. `spoiled` is the error of each response's residual along each kept column. Both come squared.
    """
    moments, fits, responses = factor.moments, _fits(factor), factor.columns.responses
    small, lengths = moments.is_small and not scores_only, np.sqrt(moments.gram.high.diagonal())
    target, rss = SMALL_ERROR if small else LARGE_ERROR, factor.left[-responses:]
    variance_error = moments.rounding * pull.sum(axis=1)
    error = moments.rounding * np.sqrt(spoiled @ pull.T)
    rss_error, misfit = moments.rounding * np.square(fits * lengths).sum(axis=1), np.sqrt(rss)
    if noise is not None:
        noisy_pull = np.sqrt(pull @ np.square(noise[factor.kept] / lengths[factor.kept]))
        noisy_fit = lengths_of(fits * noise)
        variance_error += 2 * noisy_pull
        error += noisy_fit[:, None] + noisy_pull * misfit[:, None]
        rss_error += noisy_fit * (2 * misfit + noisy_fit)
    if not variance_error.max(initial=0.0) <= (FIRST_ORDER if scores_only else target):
        return _Verdict(False, False, np.zeros(len(among), bool))
    if factor.undecided[:-responses].any() or (moments.precision == DOUBLE and _rank_in_doubt(factor)):
        return _Verdict(True, False, np.zeros(len(among), bool))
    allowed = allowed_errors(factor, among, spread, small)
    if scores_only:
        return _Verdict(True, True, (error <= np.maximum(allowed, target * misfit[:, None])).all(axis=0))
    is_exact = factor.rank >= moments.count
    return _Verdict(True, is_exact or bool((rss_error <= target * rss).all()), (error <= allowed).all(axis=0))


def as_reported(factor: Factorisation, combinations: Array, among: Array) -> Array:
    """Some columns' part in some combinations, as their coefficients are reported."""
    conversion = factor.columns.conversion
    reported: Array = combinations if conversion is None else conversion.high @ combinations[:-1]
    return reported[among]


def allowed_errors(factor: Factorisation, among: Array, spread: Array, small: bool) -> Array:
    """For each response and coefficient, in units of its `spread`: its standard error if sigma were 1."""
    responses = slice(-factor.columns.responses, None)
    sizes: Array = np.abs(as_reported(factor, factor.residuals.high[:, responses], among)).T / spread
    if small:
        return SMALL_ERROR * sizes
    sigmas = np.sqrt(factor.left[responses, None] / max(factor.moments.count - factor.rank, 1))
    return np.asarray(LARGE_ERROR * np.maximum(sizes, sigmas))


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
