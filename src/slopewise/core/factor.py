"""The factorisation of a summary: least squares, rank, and the whitening of rows."""

from dataclasses import dataclass, replace

import numpy as np

from slopewise.arrays import EPSILON, Array
from slopewise.core.moments import Moments
from slopewise.core.slices import PLAIN, balanced_product, congruence
from slopewise.core.sweep import sweep
from slopewise.core.wide import Wide, wide
from slopewise.errors import SlopewiseError

# What is left of an aliased column is within this share of the columns that explain it.
INPUT_ROUNDING = 16 * EPSILON
# A column that keeps less of its sum of squares than this is too blurred to regress others on.
WEAK = 1e-10
# Rows times coefficients may cancel this much in float64 before extended precision takes over.
MOST_CANCELLATION = 1000.0
EXTENDED_ROWS = 104  # bits


@dataclass(frozen=True, slots=True, eq=False)
class Factor:
    """Every column of (1, X, y) regressed on the kept columns before it.

    Column j of `residuals` is the combination of the columns as given that leaves column j's
    residual. For the response, that is least squares; for an aliased column, a null direction.
    """

    moments: Moments
    intercept: bool
    residuals: Wide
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
    def coefficients(self) -> Wide:
        return self.residuals[:-1, -1].each(lambda word: 0.0 - word)

    @property
    def whitener(self) -> Wide:
        """W, such that the columns (1, X)·W are orthonormal under the weights."""
        words = self.residuals if self.row_precision > PLAIN else wide(self.residuals.high)
        columns = words.each(lambda word: word[:-1].take(self.kept, axis=1))
        return columns * wide(1 / np.sqrt(self.left[self.kept]))


def factorise(moments: Moments, intercept: bool, blur: Array | None = None) -> Factor:
    """Factorise in the precision of the summary. `blur` is any error that the columns came with."""
    size = len(moments.shift)
    sizes = moments.sizes()
    tolerance = INPUT_ROUNDING * sizes if blur is None else INPUT_ROUNDING * sizes + blur
    orthogonalise = _in_float64 if moments.precision == PLAIN else _in_extended_precision
    if intercept:
        combinations, left, strong, aliased = orthogonalise(moments, tolerance, np.arange(size) == size - 1)
    else:
        # The ones go after the predictors, only to see whether these explain them.
        order = np.r_[1 : size - 1, 0, size - 1]
        found = orthogonalise(_reordered(moments, order), tolerance[order], np.arange(size) >= size - 2)
        back = np.argsort(order)
        combinations, (left, strong, aliased) = (
            found[0][np.ix_(back, back)],
            (each[back] for each in found[1:]),
        )
    kept = (strong & ~aliased)[:-1].nonzero()[0]
    kept = kept if intercept else kept[kept > 0]
    summed = combinations.high
    effects = _effects(moments, combinations, left, kept)
    left[-1] = 0.0 if len(kept) >= moments.count else max(left[-1], 0.0)

    residuals = wide(moments.as_given(summed))
    reach = np.square(sizes[:, None] * residuals.high).sum(axis=0)
    cancels = (reach[kept] > MOST_CANCELLATION**2 * left[kept]).any()
    response_cancels = (
        cancels or reach[-1] > (MOST_CANCELLATION * (1 if moments.is_small else 30)) ** 2 * left[-1]
    )
    if moments.precision > PLAIN:
        residuals = _without_noise(moments, combinations, left, kept)
    elif response_cancels:
        needed = slice(0 if cancels else -1, None)
        careful = _advance(wide(moments.as_given(np.eye(size))), summed[:, needed], sizes, EXTENDED_ROWS)
        residuals = residuals.widened(2)
        residuals.words[0][:, needed], residuals.words[1][:, needed] = careful.words
    return Factor(
        moments,
        intercept,
        residuals,
        summed,
        left,
        kept,
        ~strong & ~aliased,
        effects,
        intercept or bool(aliased[0]),
        EXTENDED_ROWS if cancels else PLAIN,
        EXTENDED_ROWS if response_cancels else PLAIN,
    )


def _reordered(moments: Moments, order: Array) -> Moments:
    square = np.ix_(order, order)
    swept = None if moments.swept is None else moments.swept[square]
    return replace(moments, gram=moments.gram[square], swept=swept)


def _in_float64(moments: Moments, tolerance: Array, passive: Array) -> tuple[Wide, Array, Array, Array]:
    """One sweep. A column is called aliased only if it is so whatever the rounding did."""
    gram = moments.gram.high
    squares = gram.diagonal()
    if moments.swept is not None:  # a residual that is only rounding
        passive = passive | (np.sqrt(squares) <= tolerance @ np.abs(moments.swept))
    while True:
        combinations, left, regressors = sweep(gram, np.where(passive, np.inf, WEAK * squares))
        doubt = moments.rounding * np.square(np.sqrt(squares)[:, None] * combinations).sum(axis=0)
        aliased = np.sqrt(np.abs(left) + doubt) <= tolerance @ np.abs(moments.as_given(combinations))
        if not (aliased & regressors).any():
            return wide(combinations), left, left > WEAK * squares, aliased
        # Later columns were regressed on the first of these, so even their aliasing means nothing yet.
        passive = passive | (np.arange(len(gram)) == (aliased & regressors).argmax())


def _in_extended_precision(
    moments: Moments, tolerance: Array, passive: Array
) -> tuple[Wide, Array, Array, Array]:
    """Sweep in float64, recompute the new columns' cross-products accurately, and repeat.

    Each round gains about ten digits (after Ogita and Oishi's inverse Cholesky factorisation, 2012).
    """
    size, precision = len(tolerance), moments.precision
    identity = np.eye(size)
    combinations, gram = wide(identity), moments.gram.high
    lengths = np.sqrt(gram.diagonal())
    aliased = lengths == 0
    for _ in range(size + 20):
        step, _, _ = sweep(gram, np.where(aliased | passive, np.inf, WEAK * np.abs(gram.diagonal())))
        combinations = _advance(combinations, step, lengths, precision)
        gram = congruence(moments.gram, combinations, precision).high
        left = np.abs(gram.diagonal())
        found = ~aliased & (np.sqrt(left) <= tolerance @ np.abs(combinations.high))
        # A column regressed on one that proves aliased starts again.
        tainted = ((combinations.high - identity)[found & ~passive] != 0).any(axis=0)
        aliased = (aliased | found) & ~tainted
        if tainted.any():
            combinations = Wide(
                tuple(
                    np.where(tainted, identity * (i == 0), word) for i, word in enumerate(combinations.words)
                )
            )
            gram = congruence(moments.gram, combinations, precision).high
            continue
        noise = moments.rounding * (lengths @ np.abs(combinations.high)) ** 2
        regressors = ~aliased & ~passive
        roots = np.sqrt(np.maximum(left, noise))[regressors, None]
        overlap, slack = (
            np.abs(np.triu(gram, 1)[regressors]) / roots,
            np.sqrt(noise)[regressors, None] / roots,
        )
        is_settled = (overlap <= 1e-20 * np.sqrt(left) + slack * np.sqrt(noise)).all()
        if is_settled or (left <= noise)[regressors].any():  # the latter takes more precision to decide
            return combinations, np.where(left <= noise, 0.0, left), left > noise, aliased
    raise SlopewiseError(
        "The columns are too nearly collinear to tell apart. Remove or combine some of them."
    )


def _advance(combinations: Wide, step: Array, lengths: Array, precision: int) -> Wide:
    """combinations @ step, with each new column measured by the largest thing that it sums."""
    return balanced_product(combinations, wide(step), lengths @ np.abs(combinations.high), precision)


def _effects(moments: Moments, combinations: Wide, left: Array, kept: Array) -> Array:
    response = moments.gram[:, -1]
    if moments.swept is not None:
        share = -moments.swept[:, -1]
        share[0], share[-1] = 0.0, 1.0
        response = wide(moments.gram.high @ share)
    if moments.precision == PLAIN:
        along = (response.high @ combinations.high)[kept]
    else:
        lengths = np.sqrt(moments.gram.high.diagonal())
        along = balanced_product(response[None], combinations[:, kept], lengths, moments.precision).high[0]
    effects: Array = along / np.sqrt(left[kept])
    return effects


def _without_noise(moments: Moments, combinations: Wide, left: Array, kept: Array) -> Wide:
    """A coefficient smaller than its own rounding error is zero."""
    lengths = np.sqrt(moments.gram.high.diagonal())
    whitener = np.abs(combinations.high[:, kept]) / np.sqrt(left[kept])
    noise = moments.rounding * np.outer(whitener @ (lengths @ whitener), lengths @ np.abs(combinations.high))
    real = (np.abs(combinations.high) > noise) | np.eye(len(left), dtype=bool)
    real[:, kept] = True
    return combinations.each(lambda word: np.where(real, word, 0.0))
