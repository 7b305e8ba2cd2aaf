"""The factorisation of a summary: least squares, rank, and the whitening of rows."""

from dataclasses import dataclass, replace

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.marginals import Marginals
from slopewise.linalg.moments import Moments
from slopewise.linalg.orthogonal import (
    Orthogonalised,
    advance,
    in_extended_precision,
    in_float64,
)
from slopewise.linalg.slices import PLAIN, balanced_product
from slopewise.linalg.squares import summed_squares
from slopewise.support.arrays import EPSILON, Array

# What is left of an aliased column is within this share of the columns that explain it.
INPUT_ROUNDING = 16 * EPSILON
# Rows times coefficients may cancel this much in float64 before extended precision takes over.
MOST_CANCELLATION = 1000.0
LEEWAY_WHEN_LARGE = 30.0  # for residuals, of which large data are promised fewer digits
EXTENDED_ROWS = 104  # bits


@dataclass(frozen=True, slots=True, eq=False)
class Columns:
    """What the mathematics must know of a design's columns."""

    intercept: bool
    rounded: Array | None = None  # which are products or powers, rounded unless read extended
    tolerance: Array | None = None  # any error that the columns come with, as a length
    has_full_category: bool = False  # whose columns sum to a constant, which rounding could not show
    giving_way: tuple[int, ...] = ()  # those to drop first, if any are aliased
    # For products that are formed about a centre: the matrix that gives the coefficients as they are
    # reported, and how many times its own rounding each column inherits from its inputs.
    conversion: ExtendedArray | None = None
    magnified: Array | None = None
    responses: int = 1  # the last columns; where there are several, only `lines` and `safety` answer for all


@dataclass(frozen=True, slots=True, eq=False)
class Factorisation:
    """Every column of (1, X, y) regressed on the kept columns before it.

    Column j of `residuals` is the combination of the columns as given that leaves column j's
    residual. For the response, that is least squares; for an aliased column, a null direction.
    """

    moments: Moments
    columns: Columns
    residuals: ExtendedArray
    summed: Array  # the same combinations, of the columns as summed
    left: Array  # each residual's sum of squares
    sizes: Array  # each column's length
    kept: Array  # the columns that have a coefficient
    undecided: Array  # the columns that may or may not be aliased, at this precision
    effects: Array  # the response's length along each whitened column
    spans_constant: bool
    row_precision: int  # what multiplying rows by coefficients takes
    residual_precision: int  # and what subtracting the result from the response takes

    @property
    def intercept(self) -> bool:
        return self.columns.intercept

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
    def lines(self) -> Array:
        """The coefficients of each response, in a row."""
        return 0.0 - self.residuals.high[: -self.columns.responses, -self.columns.responses :].T

    @property
    def whitener(self) -> ExtendedArray:
        """W, such that the columns (1, X)·W are orthonormal under the weights."""
        words = self.residuals if self.row_precision > PLAIN else as_extended(self.residuals.high)
        is_run = self.rank and self.kept[-1] - self.kept[0] == self.rank - 1
        columns = (
            words[:-1, self.kept[0] : self.kept[-1] + 1]
            if is_run
            else words.each(lambda word: word[:-1].take(self.kept, axis=1))
        )
        return columns * as_extended(1 / np.sqrt(self.left[self.kept]))


def factorise(moments: Moments, columns: Columns) -> Factorisation:
    """In the precision of the summary, whether or not that is enough."""
    sizes, intercept, responses = moments.sizes(), columns.intercept, slice(-columns.responses, None)
    tolerance = INPUT_ROUNDING * sizes * (1 if columns.magnified is None else 1 + columns.magnified)
    tolerance = tolerance if columns.tolerance is None else tolerance + columns.tolerance
    combinations, left, strong, aliased = _orthogonalised(moments, tolerance, columns)
    kept = (strong & ~aliased)[: responses.start].nonzero()[0]
    kept = kept if intercept else kept[kept > 0]
    effects = _effects(moments, combinations, left, kept)
    left[responses] = 0.0 if len(kept) >= moments.count else np.maximum(left[responses], 0.0)
    undecided, spans_constant = ~strong & ~aliased, intercept or columns.has_full_category
    undecided[0] &= not spans_constant

    residuals = as_extended(moments.as_given(combinations.high))
    added_up = summed_squares(sizes, residuals.high)
    allowed = MOST_CANCELLATION**2 * left
    allowed[responses] *= 1 if moments.is_small else LEEWAY_WHEN_LARGE**2
    cancels = bool((added_up[kept] > allowed[kept]).any())
    cancels = cancels or (columns.conversion is not None and moments.is_small)
    response_cancels = cancels or bool((added_up > allowed)[responses].any())
    if moments.precision > PLAIN:
        residuals = _without_noise(moments, combinations, left, kept)
    elif response_cancels or columns.conversion is not None:
        needed = slice(None) if cancels else responses
        basis = as_extended(moments.as_given(np.eye(len(sizes))))
        careful = advance(basis, combinations.high[:, needed], sizes, EXTENDED_ROWS)
        residuals = residuals.padded(2)
        residuals.words[0][:, needed], residuals.words[1][:, needed] = careful.words
    return Factorisation(
        moments,
        columns,
        residuals,
        combinations.high,
        left,
        sizes,
        kept,
        undecided=undecided,
        effects=effects,
        spans_constant=spans_constant or bool(aliased[0]),
        row_precision=EXTENDED_ROWS if cancels else PLAIN,
        residual_precision=EXTENDED_ROWS if response_cancels else PLAIN,
    )


def precision_for(coefficients: Array, moments: Moments | Marginals, length: float) -> int:
    """What multiplying rows by coefficients takes, for results of about that `length`."""
    summed = float(np.linalg.norm(coefficients * moments.sizes()[:-1]))
    return EXTENDED_ROWS if summed > MOST_CANCELLATION * length else PLAIN


def _orthogonalised(moments: Moments, tolerance: Array, columns: Columns) -> Orthogonalised:
    """Rank is decided from left to right, except that the columns which give way go last."""
    size = len(tolerance)
    orthogonalise = in_float64 if moments.precision == PLAIN else in_extended_precision
    passive = np.arange(size) >= size - columns.responses - (not columns.intercept)
    if columns.intercept and not columns.giving_way:
        return orthogonalise(moments, tolerance, passive)
    # Without an intercept the ones go after the predictors, only to see whether these explain them.
    lateness = np.zeros(size)
    lateness[list(columns.giving_way)], lateness[0] = 1, 0 if columns.intercept else 2
    lateness[-columns.responses :] = 3
    order = np.argsort(lateness, kind="stable")
    square, back = np.ix_(order, order), np.argsort(order)
    residualiser = None if moments.residualiser is None else moments.residualiser[square]
    reordered = replace(
        moments, gram=moments.gram[square], shift=moments.shift[order], residualiser=residualiser
    )
    found = orthogonalise(reordered, tolerance[order], passive)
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
    summed = lengths @ np.abs(combinations.high)
    noise = moments.rounding * np.outer(whitener @ (lengths @ whitener), summed)
    # Weighted columns are held in two words, whose rounding is all that an exact fit leaves.
    noise += 2.0 ** (2 - EXTENDED_ROWS) * np.outer(whitener.sum(axis=1), summed * (left == 0))
    real = (np.abs(combinations.high) > noise) | np.eye(len(left), dtype=bool)
    real[:, kept] = True
    return combinations.each(lambda word: np.where(real, word, 0.0))
