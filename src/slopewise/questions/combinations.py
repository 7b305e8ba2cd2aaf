"""Estimate L·b, and test L·b = c. Every question about coefficients only builds its L.

L has a row for each combination, over the columns (1, X) as the design forms them. The work is done
in whitened coordinates, where the classical covariance is a multiple of the identity.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended, joined
from slopewise.model.covariance import OUT_OF_SIGHT, Covariance, exceeds
from slopewise.model.distributions import f_tail
from slopewise.model.model import Model
from slopewise.model.predictor import LinearPredictor, times_exactly
from slopewise.support.arrays import EPSILON, Array

MOST_ROUNDS = 6


@dataclass(frozen=True, slots=True, eq=False)
class Estimate:
    """NaN for a combination that is not estimable, and for an error that is not known."""

    value: Array
    se: Array


@dataclass(frozen=True, slots=True)
class Test:
    df: int
    squares: float  # by how much the hypothesis raises the residual sum of squares
    f: float | None = None  # chi-squared over `df`, where the covariance has no degrees of freedom
    p: float | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Restriction:
    """That the whitened coefficients are less by `effects` along some orthonormal `directions`."""

    directions: Array
    effects: Array

    def test(self, model: Model) -> Test:
        return wald(self.effects, self.directions, model.covariance)


def is_estimable(model: Model, combinations: ExtendedArray) -> Array:
    """Whether each would be the same, whichever aliased term had been dropped."""
    if model.predictor.null is None:
        return np.ones(len(combinations.high), dtype=bool)
    unseen, reach = _along_null(model, combinations)
    return np.asarray((np.abs(unseen) <= (1e-7 if model.effects else 1e-9) * reach).all(axis=1))


def _along_null(model: Model, combinations: ExtendedArray) -> tuple[Array, Array]:
    """Each combination of each null direction, and the size that it would have if nothing cancelled."""
    null, sizes = model.predictor.null, _sizes(model)
    assert null is not None
    reach = np.outer(np.abs(combinations.high / sizes).max(axis=1), sizes @ np.abs(null.high))
    return times_exactly(combinations, null).high, reach


def _sizes(model: Model) -> Array:
    return np.where((sizes := model.moments.sizes()[:-1]) > 0, sizes, 1.0)


def estimate(model: Model, combinations: ExtendedArray, constants: ExtendedArray | None = None) -> Estimate:
    """Of L·b, or of L·b + c."""
    both = _whitened_and_estimated(model.predictor, combinations)
    values = both[:, -1] if constants is None else both[:, -1] + constants
    known = np.where(is_estimable(model, combinations), 1.0, np.nan)
    errors = np.nan if model.covariance is None else model.covariance.deviations(both.high[:, :-1])
    return Estimate(values.high * known, errors * known)


def test(model: Model, combinations: ExtendedArray, values: ExtendedArray | Array | None = None) -> Test:
    """Wald's test, for combinations of which none repeats the others."""
    values = as_extended(values) if isinstance(values, np.ndarray) else values
    return restriction_of(model, combinations, values).test(model)


def restriction_of(
    model: Model, combinations: ExtendedArray, values: ExtendedArray | None = None
) -> Restriction:
    """As much of L·b = c as is estimable."""
    both = _whitened_and_estimated(model.predictor, combinations)
    if values is not None:
        both = joined([both[:, :-1], (both[:, -1] - values)[:, None]], np.hstack)
    if model.predictor.null is not None and not is_estimable(model, combinations).all():
        unseen, reach = _along_null(model, combinations)
        lengths = np.abs(combinations.high / _sizes(model)).max(axis=1)
        shares = _estimable_in_turn(unseen / reach)[0] / lengths
        both = times_exactly(as_extended(shares), both) if len(shares) else both[:0]
    return _in_turn(model, both, [len(both.high)])[0]


def tests_of_dropping(model: Model, groups: Sequence[Sequence[int]]) -> list[Test]:
    return [restriction.test(model) for restriction in dropping(model, groups)]


def dropping(model: Model, groups: Sequence[Sequence[int]]) -> list[Restriction]:
    """Each group of columns is dropped from the model that already lacks the groups before it."""
    columns = np.array([column for group in groups for column in group], np.intp)
    both, counts = _side_by_side(model.reported, columns), list(map(len, groups))
    if model.reported.null is not None and len(columns):
        sizes = _sizes(model)
        null = model.reported.null.high * sizes[:, None]
        combinations, last = _estimable_in_turn(null[columns] / np.abs(null[1:]).max(axis=0))
        both = times_exactly(as_extended(combinations * sizes[columns]), both) if len(last) else both[:0]
        counts = np.diff(last.searchsorted([0, *accumulate(counts)])).tolist()
    return _in_turn(model, both, counts)


def as_formed(model: Model, written: ExtendedArray) -> ExtendedArray:
    """Combinations of the coefficients as they are reported, rewritten for the columns as formed."""
    centring = model.design.centring
    return written if centring is None else times_exactly(written, centring.conversion)


def wald(
    effects: Array, directions: Array | slice | None, covariance: Covariance | None, df: int | None = None
) -> Test:
    """The test that the `effects` along some orthonormal whitened `directions` are all zero.

    A slice picks whitened columns. A classical covariance needs no directions, and then one effect may stand
    for `df` of them.
    """
    df, squares = len(effects) if df is None else df, float(effects @ effects)
    if covariance is None or not df or covariance.scale == 0:
        return Test(df, squares)
    statistic = squares
    if covariance.middle is not None:
        assert directions is not None

        def along(matrix: Array) -> Array:
            return np.asarray(matrix[directions] if isinstance(directions, slice) else directions.T @ matrix)

        if covariance.blind is not None and np.square(along(covariance.blind)).sum() > OUT_OF_SIGHT:
            return Test(df, squares)
        middle = along(along(covariance.middle).T)
        if not exceeds(middle, max(covariance.rounding, 1e-12 * middle.diagonal().max())):
            return Test(df, squares)
        statistic = float(effects @ np.linalg.solve(middle, effects))
    f = statistic / df / covariance.scale**2
    return Test(df, squares, f, f_tail(f, df, covariance.df))


def _side_by_side(predictor: LinearPredictor, columns: Array) -> ExtendedArray:
    """Some rows of [W, b]: a combination of them is that combination whitened, and then its estimate."""
    whitener = [] if predictor.whitener is None else [predictor.whitener[columns]]
    return joined([*whitener, predictor.coefficients[columns, None]], np.hstack)


def _whitened_and_estimated(predictor: LinearPredictor, combinations: ExtendedArray) -> ExtendedArray:
    """At the cost of the columns that they use."""
    used = np.union1d([0], np.flatnonzero(combinations.high.any(axis=0)))
    return times_exactly(
        combinations.each(lambda word: word.take(used, axis=1)), _side_by_side(predictor, used)
    )


def _in_turn(model: Model, both: ExtendedArray, counts: Sequence[int]) -> list[Restriction]:
    """What successive rows say, each beyond the rows before it."""
    if not len(both.high):
        return [Restriction(both.high[:, :-1].T, np.zeros(0)) for _ in counts]
    for _ in range(MOST_ROUNDS):
        lengths = np.linalg.norm(both.high[:, :-1], axis=1)
        directions, triangle = np.linalg.qr(both.high[:, :-1].T / lengths)
        np.fill_diagonal(
            triangle, np.copysign(np.maximum(np.abs(triangle.diagonal()), EPSILON), triangle.diagonal())
        )
        inverse = np.tril(np.linalg.inv(triangle).T)
        if np.abs(inverse).max() < (30 if model.solved_moments.is_small else 1e4):
            break
        both = times_exactly(as_extended(inverse / lengths), both)  # nearly parallel rows: again, less so
    effects = inverse @ (both.high[:, -1] / lengths)
    spans = [slice(*ends) for ends in pairwise([0, *accumulate(counts)])]
    return [Restriction(directions[:, span], effects[span]) for span in spans]


def _estimable_in_turn(null: Array) -> tuple[Array, Array]:
    """Combinations of the rows of `null` that are zero, and the last row in each, by elimination."""
    left, combinations, is_pivot = null.copy(), np.eye(len(null)), np.zeros(len(null), dtype=bool)
    while len(real := np.flatnonzero(~is_pivot & (np.abs(left).max(axis=1) > 1e-7))):
        row, column = real[0], np.abs(left[real[0]]).argmax()
        shares = left[row + 1 :, column, None] / left[row, column]
        left[row + 1 :] -= shares * left[row]
        combinations[row + 1 :] -= shares * combinations[row]
        is_pivot[row] = True
    return combinations[~is_pivot], np.flatnonzero(~is_pivot)
