"""Estimate how many digits a factorisation has, and read the rows again until it has enough."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from slopewise.linalg.blocks import Dense
from slopewise.linalg.extended import as_extended
from slopewise.linalg.factorisation import EXTENDED_ROWS, INPUT_ROUNDING, Factorisation, factorise
from slopewise.linalg.moments import Moments, centre_of, merge, summarise, summarise_precisely
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import DOUBLE, PLAIN, TRIPLE
from slopewise.linalg.sources import RowSource
from slopewise.support.arrays import EPSILON, Array

SMALL_ERROR, LARGE_ERROR = 1e-13, 1e-10
UNRELATED = 0.15  # the share of the usual rounding that a product of unrelated columns has
ONE_SLICE = 76  # bits


@dataclass(frozen=True, slots=True, eq=False)
class Columns:
    """What the mathematics must know of a design's columns."""

    intercept: bool
    rounded: Array | None = None  # which are products or powers, rounded unless read extended
    blur: Array | None = None  # any error that the columns come with, as a length
    has_full_category: bool = False  # whose columns sum to a constant, which rounding could not show

    def factorise(self, moments: Moments) -> Factorisation:
        factor = factorise(moments, self.intercept, self.blur)
        if self.intercept or not self.has_full_category:
            return factor
        return replace(factor, spans_constant=True, undecided=np.append(False, factor.undecided[1:]))


def settle(moments: Moments, source: RowSource, columns: Columns) -> Factorisation:
    """The cheapest factorisation of these rows that has the promised digits."""
    factor = columns.factorise(moments)
    noise = rounding_noise(moments, columns)
    design_is_safe, fit_is_safe = safety(factor, noise)
    if fit_is_safe:
        return factor
    if design_is_safe and not factor.undecided[0]:  # the ones must stay as they are
        factor, noise = _with_residual_columns(factor, source, columns, noise)
        if safety(factor, noise)[1]:
            return factor
    for precision in (DOUBLE, TRIPLE) if design_is_safe or not moments.is_small else (TRIPLE,):
        work = partial(summarise_precisely, precision=precision, like=moments)
        factor = columns.factorise(source.fold(work, merge, extended=True))
        if precision == TRIPLE or safety(factor, None)[1]:
            break
    return factor


def rounding_noise(moments: Moments, columns: Columns) -> Array | None:
    return None if columns.rounded is None else EPSILON * columns.rounded * moments.sizes()


def safety(factor: Factorisation, noise: Array | None, scores_only: bool = False) -> tuple[bool, bool]:
    """Whether the kept columns' covariance has its digits, and whether the whole fit has.

    First-order error propagation, with each cross-product wrong by up to `rounding` times the lengths of
    its columns, and each column wrong by a vector of length `noise`, all independently.
    With `scores_only`, the coefficients are wanted only to predict with.
    """
    moments, kept = factor.moments, factor.kept
    small = moments.is_small and not scores_only
    target = SMALL_ERROR if small else LARGE_ERROR
    lengths = np.sqrt(moments.gram.high.diagonal())
    roots = np.sqrt(factor.left[kept])
    whitener = factor.residuals.high[kept][:, kept] / roots
    spread = _lengths(whitener)
    # How hard each column pulls on each coefficient, in units of that coefficient's spread.
    pull = (whitener / spread[:, None]) @ (factor.summed[:, kept] / roots).T
    fit, misfit = factor.summed[:, -1], factor.rss**0.5
    pulled, size = _lengths(pull * lengths), float(_lengths(fit * lengths))
    variance_error = moments.rounding * pulled**2
    relative = np.abs(moments.gram.high) / np.maximum(lengths, 1e-300)[:, None] + UNRELATED * lengths
    spoiled = _lengths(relative * fit)
    error = moments.rounding * _lengths(pull * lengths * spoiled)
    rss_error = moments.rounding * size**2
    if noise is not None:
        noisy_pull, noisy_fit = _lengths(pull * noise), float(_lengths(fit * noise))
        variance_error += 2 * noisy_pull
        error += noisy_fit + noisy_pull * misfit
        rss_error += noisy_fit * (2 * misfit + noisy_fit)
    if not variance_error.max(initial=0.0) <= target:
        return False, False
    if factor.undecided[:-1].any() or (moments.precision == DOUBLE and _rank_in_doubt(factor)):
        return True, False
    allowed = _allowed_errors(factor, spread, small)
    if scores_only:
        return True, bool((error <= np.maximum(allowed, target * misfit)).all())
    is_exact = len(kept) >= moments.count
    return True, bool((error <= allowed).all() and (is_exact or rss_error <= target * factor.rss))


def _allowed_errors(factor: Factorisation, spread: Array, small: bool) -> Array:
    """For each coefficient, in units of its `spread`: its standard error if sigma were 1."""
    sizes: Array = np.abs(factor.residuals.high[factor.kept, -1]) / spread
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


def _lengths(matrix: Array) -> Array:
    lengths: Array = np.sqrt(np.vecdot(matrix, matrix))
    return lengths


def _with_residual_columns(
    factor: Factorisation, source: RowSource, columns: Columns, noise: Array | None
) -> tuple[Factorisation, Array]:
    """Sum again with the response and any suspected alias replaced by their residuals.

    A near-perfect fit or a redundant column then costs one more fast pass, however wide the rows.
    """
    moments, size = factor.moments, len(factor.left)
    weak = np.append(factor.undecided[:-1].nonzero()[0], size - 1)
    residuals = factor.residuals.high[:, weak]
    reach = (1 + np.log2(size) / 4) * _lengths((moments.sizes()[:, None] * residuals).T)
    # The fewest bits that keep the residuals' own rounding below the last digit promised.
    for_coefficients = _allowed_errors(factor, _lengths(factor.whitener.high[factor.kept]), moments.is_small)
    for_sigma = (SMALL_ERROR if moments.is_small else LARGE_ERROR) * factor.rss**0.5 / 2
    allowed = 0.0 if factor.undecided[-1] else for_coefficients.min(initial=for_sigma) / 2
    precision = next(
        (bits for bits in (PLAIN, ONE_SLICE) if 2.0**-bits * reach[-1] <= allowed), EXTENDED_ROWS
    )
    work = _residual_summary(moments, weak, residuals, precision)
    summed = source.fold(work, merge, extended=precision > PLAIN)
    residualiser = np.eye(size)
    residualiser[:, weak] = residuals
    noise = np.zeros(size) if noise is None else noise.copy()
    noise[weak] = 2.0**-precision * reach
    summed = replace(summed, residualiser=residualiser, low=moments.low, high=moments.high)
    return columns.factorise(summed), noise


def _residual_summary(
    moments: Moments, weak: Array, residuals: Array, precision: int
) -> Callable[[Rows], Moments]:
    def work(rows: Rows) -> Moments:
        left = rows.times(as_extended(residuals), precision).high
        extra = len(weak) - 1
        centre = np.append(centre_of(moments, rows), np.zeros(extra))
        if not extra:
            return summarise(rows.reweighted(rows.weights, left[:, 0]), centre)
        # The residuals join the predictors, and then take the places of their originals.
        places = np.append(np.arange(rows.width - 1), rows.width - 1 + extra)
        places[weak[:-1]] = rows.width - 1 + np.arange(extra)
        longer = replace(rows, blocks=(*rows.blocks, Dense(as_extended(left[:, :-1]))))
        return summarise(longer.reweighted(rows.weights, left[:, -1]), centre).take(places)

    return work
