"""The factorisation of a summary: least squares, rank, and the whitening of rows."""

from dataclasses import dataclass, replace

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.moments import Moments
from slopewise.linalg.orthogonal import Orthogonalised, advance, in_extended_precision, in_float64
from slopewise.linalg.slices import PLAIN, balanced_product
from slopewise.support.arrays import EPSILON, Array

# What is left of an aliased column is within this share of the columns that explain it.
INPUT_ROUNDING = 16 * EPSILON
# Rows times coefficients may cancel this much in float64 before extended precision takes over.
MOST_CANCELLATION = 1000.0
LEEWAY_WHEN_LARGE = 30.0  # for residuals, of which large data are promised fewer digits
EXTENDED_ROWS = 104  # bits


@dataclass(frozen=True, slots=True, eq=False)
class Factorisation:
    """Every column of (1, X, y) regressed on the kept columns before it.

    Column j of `residuals` is the combination of the columns as given that leaves column j's
    residual. For the response, that is least squares; for an aliased column, a null direction.
    """

    moments: Moments
    intercept: bool
    residuals: ExtendedArray
    summed: Array  # the same combinations, of the columns as summed
    left: Array  # each residual's sum of squares
    kept: Array  # the columns that have a coefficient
    undecided: Array  # the columns that may or may not be aliased, at this precision
    effects: Array  # the response's length along each whitened column
    spans_constant: bool
    row_precision: int  # what multiplying rows by coefficients takes
    residual_precision: int  # and what subtracting the result from the response takes

    @property
    def rank(self) -> int:
        return len(self.kept)

    @property
    def rss(self) -> float:
        return float(self.left[-1])

    @property
    def aliased(self) -> Array:
        dropped = np.ones(len(self.left) - 1, dtype=bool)
        dropped[self.kept], dropped[0] = False, False
        return np.flatnonzero(dropped)

    @property
    def coefficients(self) -> ExtendedArray:
        return self.residuals[:-1, -1].each(lambda word: 0.0 - word)

    @property
    def whitener(self) -> ExtendedArray:
        """W, such that the columns (1, X)·W are orthonormal under the weights."""
        words = self.residuals if self.row_precision > PLAIN else as_extended(self.residuals.high)
        columns = words.each(lambda word: word[:-1].take(self.kept, axis=1))
        return columns * as_extended(1 / np.sqrt(self.left[self.kept]))


def factorise(moments: Moments, intercept: bool, blur: Array | None = None) -> Factorisation:
    """Factorise in the precision of the summary. `blur` is any error that the columns came with."""
    sizes = moments.sizes()
    tolerance = INPUT_ROUNDING * sizes if blur is None else INPUT_ROUNDING * sizes + blur
    combinations, left, strong, aliased = _orthogonalised(moments, tolerance, intercept)
    kept = (strong & ~aliased)[:-1].nonzero()[0]
    kept = kept if intercept else kept[kept > 0]
    effects = _effects(moments, combinations, left, kept)
    left[-1] = 0.0 if len(kept) >= moments.count else max(left[-1], 0.0)

    residuals = as_extended(moments.as_given(combinations.high))
    summed_squares = np.square(sizes[:, None] * residuals.high).sum(axis=0)
    allowed = MOST_CANCELLATION**2 * left
    allowed[-1] *= 1 if moments.is_small else LEEWAY_WHEN_LARGE**2
    cancels = (summed_squares[kept] > allowed[kept]).any()
    response_cancels = cancels or summed_squares[-1] > allowed[-1]
    if moments.precision > PLAIN:
        residuals = _without_noise(moments, combinations, left, kept)
    elif response_cancels:
        needed = slice(0 if cancels else -1, None)
        basis = as_extended(moments.as_given(np.eye(len(sizes))))
        careful = advance(basis, combinations.high[:, needed], sizes, EXTENDED_ROWS)
        residuals = residuals.padded(2)
        residuals.words[0][:, needed], residuals.words[1][:, needed] = careful.words
    return Factorisation(
        moments,
        intercept,
        residuals,
        combinations.high,
        left,
        kept,
        undecided=~strong & ~aliased,
        effects=effects,
        spans_constant=intercept or bool(aliased[0]),
        row_precision=EXTENDED_ROWS if cancels else PLAIN,
        residual_precision=EXTENDED_ROWS if response_cancels else PLAIN,
    )


def _orthogonalised(moments: Moments, tolerance: Array, intercept: bool) -> Orthogonalised:
    size = len(tolerance)
    orthogonalise = in_float64 if moments.precision == PLAIN else in_extended_precision
    if intercept:
        return orthogonalise(moments, tolerance, np.arange(size) == size - 1)
    # The ones go after the predictors, only to see whether these explain them.
    order = np.r_[1 : size - 1, 0, size - 1]
    square, back = np.ix_(order, order), np.argsort(order)
    residualiser = None if moments.residualiser is None else moments.residualiser[square]
    reordered = replace(moments, gram=moments.gram[square], residualiser=residualiser)
    found = orthogonalise(reordered, tolerance[order], np.arange(size) >= size - 2)
    return Orthogonalised(
        found.combinations[np.ix_(back, back)], found.left[back], found.strong[back], found.aliased[back]
    )


def _effects(moments: Moments, combinations: ExtendedArray, left: Array, kept: Array) -> Array:
    response = moments.gram[:, -1]
    if moments.residualiser is not None:
        share = -moments.residualiser[:, -1]
        share[0], share[-1] = 0.0, 1.0
        response = as_extended(moments.gram.high @ share)
    if moments.precision == PLAIN:
        along = (response.high @ combinations.high)[kept]
    else:
        lengths = np.sqrt(moments.gram.high.diagonal())
        along = balanced_product(response[None], combinations[:, kept], lengths, moments.precision).high[0]
    effects: Array = along / np.sqrt(left[kept])
    return effects


def _without_noise(moments: Moments, combinations: ExtendedArray, left: Array, kept: Array) -> ExtendedArray:
    """A coefficient smaller than its own rounding error is zero."""
    lengths = np.sqrt(moments.gram.high.diagonal())
    whitener = np.abs(combinations.high[:, kept]) / np.sqrt(left[kept])
    noise = moments.rounding * np.outer(whitener @ (lengths @ whitener), lengths @ np.abs(combinations.high))
    real = (np.abs(combinations.high) > noise) | np.eye(len(left), dtype=bool)
    real[:, kept] = True
    return combinations.each(lambda word: np.where(real, word, 0.0))
