"""The one summary of rows that nearly everything is computed from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended, distil, two_sum
from slopewise.linalg.kernels import choice, precise
from slopewise.linalg.kernels.blas import Sums
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import PLAIN, TRIPLE, congruence, product
from slopewise.support.arrays import Array, stacked

SMALL_CELLS = 20_000
LONG_RUN = 64


@dataclass(frozen=True, slots=True, eq=False)
class Moments:
    """Weighted cross-products of the columns (1, X, y) of some rows, and their ranges.

    The products are not of the columns as given but of (1, X, y)·residualiser − shift. Both changes can
    be undone exactly, and they remove before rounding what would otherwise cancel after it.
    """

    count: int
    log_weights: float
    gram: ExtendedArray
    shift: Array
    low: Array
    high: Array
    rounding: float  # the error of a cross-product, relative to the lengths of its two columns
    precision: int = PLAIN  # bits to which the products were summed
    residualiser: Array | None = None  # the identity, but for columns replaced by their residuals

    @property
    def weight(self) -> float:
        return float(self.gram.high[0, 0])

    @property
    def is_small(self) -> bool:
        """Small data are promised more digits, since reading them again costs nothing."""
        return self.count * (len(self.shift) - 1) <= SMALL_CELLS

    def as_given(self, combinations: Array) -> Array:
        """Combinations of the columns as summed, rewritten for the columns as given."""
        given = combinations.copy()
        if self.residualiser is not None:
            changed, change = _changes(self.residualiser)
            given += change @ combinations[changed]
        given[0] -= self.shift @ combinations
        return given

    def without_residuals(self) -> "Moments":
        """The same summary with no column replaced by its residual."""
        return self if self.residualiser is None else self.raw()

    def raw(self) -> "Moments":
        """The same summary for the columns as given, with words enough to lose nothing."""
        gram = self.gram
        if self.shift.any():
            unshift = np.eye(len(self.shift))
            unshift[0] += self.shift
            gram = congruence(gram, as_extended(unshift), TRIPLE)
        if self.residualiser is not None:
            gram = congruence(gram, as_extended(_undoing(self.residualiser)), TRIPLE)
        return replace(
            self,
            gram=gram.padded(3),
            shift=0 * self.shift,
            rounding=_rounding(TRIPLE),
            precision=TRIPLE,
            residualiser=None,
        )

    def means(self) -> ExtendedArray:
        if self.residualiser is not None:
            shifted = replace(self, residualiser=None).means()
            return product(shifted[None], as_extended(_undoing(self.residualiser)), TRIPLE)[0]
        if self.precision == PLAIN:
            return ExtendedArray(two_sum(self.shift, self.gram.high[0] / self.weight))
        gaps = self.gram[0] / self.gram[0, :1]
        return gaps + as_extended(self.shift) if self.shift.any() else gaps

    def scatter(self) -> Array:
        """Cross-products about the means, rounded to float64."""
        if self.precision == PLAIN:
            gram = self.gram.high
            centred: Array = gram - np.outer(gram[0] / gram[0, 0], gram[0])
        else:
            centre = np.eye(len(self.shift))
            centre[0, 1:] -= self.gram.high[0, 1:] / self.weight
            near = congruence(self.gram, as_extended(centre), self.precision).high
            centred = near - np.outer(near[0] / near[0, 0], near[0])
        if self.residualiser is not None:
            back = _undoing(self.residualiser)
            centred = back.T @ centred @ back
        constant = self.low == self.high
        centred[constant], centred[:, constant] = 0.0, 0.0
        return centred

    def variation(self) -> Array:
        """Each column's sum of squares about its mean."""
        if self.precision > PLAIN or self.residualiser is not None:
            return self.scatter().diagonal()
        gram = self.gram.high
        return np.where(self.low == self.high, 0.0, gram.diagonal() - gram[0] / gram[0, 0] * gram[0])

    def sizes(self) -> Array:
        """The length of each column as given, roughly."""
        gram = self.gram.high
        squares = gram.diagonal() + self.shift * (2 * gram[0] + self.shift * gram[0, 0])
        if self.residualiser is not None:
            changed = _changes(self.residualiser)[0]
            back = _undoing(self.residualiser)[:, changed]
            back[0] += self.shift @ back
            squares[changed] = (back * (gram @ back)).sum(axis=0)
        sizes: Array = np.sqrt(np.maximum(squares, 0.0))
        return sizes

    def take(self, columns: Array) -> "Moments":
        """Some of the columns, in any order. An index of -1 gives a column of zeros."""
        present = columns >= 0
        takes_residuals = (
            self.residualiser is not None
            and np.count_nonzero(self.residualiser[:, columns[present]]) > present.sum()
        )
        source = self.raw() if takes_residuals else replace(self, residualiser=None)
        gram = source.gram.each(lambda word: _square_of(word, columns))
        if not present.all():
            gram = gram.each(lambda word: word * np.outer(present, present))
        shift, low, high = (
            np.where(present, each[columns], 0.0) for each in (source.shift, self.low, self.high)
        )
        return replace(source, gram=gram, shift=shift, low=low, high=high)


def _square_of(matrix: Array, columns: Array) -> Array:
    """Long runs of neighbours are copied as blocks, which is several times as quick."""
    starts = np.flatnonzero(np.diff(columns, prepend=-3) != 1) if len(columns) > LONG_RUN else ()
    if not 0 < LONG_RUN * len(starts) < len(columns) or columns.min() < 0:
        return np.asarray(matrix.take(columns, axis=0).take(columns, axis=1))
    runs = [
        (slice(a, b), slice(columns[a], columns[b - 1] + 1)) for a, b in pairwise([*starts, len(columns)])
    ]
    square = np.empty((len(columns), len(columns)))
    for down, rows in runs:
        for across, own in runs:
            square[down, across] = matrix[rows, own]
    return square


def _changes(residualiser: Array) -> tuple[Array, Array]:
    """The few columns that are replaced, and what is added to each."""
    changed = np.flatnonzero(np.count_nonzero(residualiser, axis=0) > 1)
    return changed, residualiser[:, changed] - (np.arange(len(residualiser))[:, None] == changed)


def _undoing(residualiser: Array) -> Array:
    """The exact inverse: it adds back what was taken from each column."""
    inverse: Array = 2 * np.eye(len(residualiser)) - residualiser
    return inverse


def merge(a: Moments, b: Moments) -> Moments:
    """Summarise the rows of `a` and `b` together."""
    if a.count == 0 or b.count == 0:
        return b if a.count == 0 else a
    if not (np.array_equal(a.shift, b.shift) and np.array_equal(a.residualiser, b.residualiser)):  # type: ignore[arg-type]
        a, b = a.raw(), b.raw()
    precision, rounding = max(a.precision, b.precision), max(a.rounding, b.rounding)
    # One spare word keeps the rounding of a billion rows at that of one batch.
    gram = distil(a.gram.words + b.gram.words, 2 if precision == PLAIN else 3)
    low, high = np.minimum(a.low, b.low), np.maximum(a.high, b.high)
    count, log_weights = a.count + b.count, a.log_weights + b.log_weights
    return Moments(count, log_weights, gram, a.shift, low, high, rounding, precision, a.residualiser)


def provisional_centre(rows: Rows) -> Array:
    """A middling value of each dense column and of the response, to shift by."""
    step = rows.count // 32 + 1
    parts = [part[::step] for part in rows.rounded_parts]
    values = stacked(parts, -(-rows.count // step))
    values.sort(axis=1)
    return values[:, values.shape[1] // 2] if rows.count else np.zeros(len(values))


def centre_of(moments: Moments, rows: Rows) -> Array:
    """The centre that `moments` was summed about, with 0 for the response, to sum `rows` about."""
    return np.append(moments.shift[rows.dense_columns[1:]], 0.0)


def summarise(rows: Rows, centre: Array, responses: int = 1) -> Moments:
    """The fast summary, about a `centre` that all batches share.

    The products of several `responses`, the last columns, with each other may be left at zero.
    """
    moments = cross_products(rows, centre, responses)
    return moments if rows.weights is None else replace(moments, log_weights=_log_sum(rows.weights))


def summarise_parts(rows: Rows, centre: Array, parts: Sequence[Array]) -> list[Moments]:
    """A fast summary for each of some sets of positions among the rows."""
    shift, filled = np.concatenate(([0.0], centre)), [part for part in parts if len(part)]
    sums = iter(choice.cross_products(rows, shift, filled) if filled else ())

    def of(part: Array) -> Moments:
        log_weights = _log_sum(None if rows.weights is None else rows.weights[part])
        return replace(_from_sums(next(sums), shift, rows), count=len(part), log_weights=log_weights)

    return [of(part) if len(part) else _empty(rows.width) for part in parts]


def cross_products(rows: Rows, centre: Array, responses: int = 1) -> Moments:
    """As `summarise`, without the weights' logs: the working weights of a solver may be zero."""
    if not rows.count:
        return _empty(rows.width)
    shift = np.concatenate(([0.0], centre))
    return _from_sums(choice.cross_products(rows, shift, None, responses)[0], shift, rows)


def _from_sums(sums: Sums, shift: Array, rows: Rows) -> Moments:
    gram, low, high, rounding = sums
    if spans := [block.span() for _, block in rows.scattered()]:
        shift = np.concatenate([shift, np.zeros(rows.width - len(shift))])
        low = np.concatenate([low, *[least for least, _ in spans]])
        high = np.concatenate([high, *[greatest for _, greatest in spans]])
    return _in_column_order(Moments(rows.count, 0.0, as_extended(gram), shift, low, high, rounding), rows)


def summarise_precisely(rows: Rows, precision: int, like: Moments) -> Moments:
    """The summary in extended precision, of rows whose ranges are known from `like`."""
    if rows.count == 0:
        return _empty(rows.width)
    zeros = np.zeros(rows.width)
    gram = precise.cross_products(rows, precision)
    moments = Moments(
        rows.count, _log_sum(rows.weights), gram, zeros, zeros, zeros, _rounding(precision), precision
    )
    return replace(_in_column_order(moments, rows), low=like.low, high=like.high)


def _in_column_order(moments: Moments, rows: Rows) -> Moments:
    """Kernels put the scattered columns after the response."""
    if not (scattered := rows.scattered()):
        return moments
    return moments.take(
        np.argsort(np.r_[rows.dense_columns, rows.width - 1, *[each for each, _ in scattered]])
    )


def _rounding(precision: int) -> float:
    return 2.0 ** (4 - precision)


def _log_sum(weights: Array | None) -> float:
    return 0.0 if weights is None else float(np.log(weights).sum())


def _empty(width: int) -> Moments:
    return Moments(
        0, 0.0, as_extended(np.zeros((width, width))), np.zeros(width), np.zeros(width), np.zeros(width), 0.0
    )
