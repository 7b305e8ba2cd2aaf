"""Logistic regression by Newton's method: each step is one weighted summary of the rows."""

import math
from dataclasses import dataclass
from operator import add

import numpy as np
from scipy.special import xlogy

from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.moments import Moments
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowsInMemory, RowSource
from slopewise.linalg.whitening import Whitening
from slopewise.solvers.protocol import (
    STANDARD_ERRORS,
    ColumnsAtFault,
    Inference,
    Problem,
    Solution,
    Solver,
)
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError

MOST_STEPS = 100
STEPS_BEFORE_SUSPICION = 8
ROWS_WORTH_A_REHEARSAL = 100_000


def working_values(rows: Rows, log_odds: Array) -> tuple[Array, Array, float]:
    """Each row's weight·(y − p) and weight·p·(1 − p), and the negative log-likelihood of all."""
    signs = 2 * rows.y - 1
    margin = signs * log_odds
    small = np.exp(-np.minimum(np.abs(margin), 400.0))
    large = 1 / (1 + small)
    losses = np.log1p(small) - np.minimum(margin, 0.0)
    pull = signs * large * np.where(margin > 0, small, 1.0)
    curvature = small * large * large
    if rows.weights is None:
        return pull, curvature, float(losses.sum())
    return rows.weights * pull, rows.weights * curvature, float(rows.weights @ losses)


def likelihood_measures(loss: float, moments: Moments) -> dict[str, float | None]:
    share = float(moments.means().high[-1])
    null_loss = -moments.weight * float(xlogy(share, share) + xlogy(1 - share, 1 - share))
    return {"pseudo_r2": 1 - loss / null_loss, "log_loss": loss / moments.weight}


@dataclass(frozen=True, slots=True, eq=False)
class _Point:
    coefficients: ExtendedArray
    loss: float
    curvature: Array
    gradient: Array


def solve(problem: Problem) -> Solution:
    factor = problem.factorise()
    whitening, moments = Whitening.of(factor), problem.moments
    start = whitening.coefficients(np.zeros(factor.rank))
    if moments.count >= ROWS_WORTH_A_REHEARSAL and problem.sample is not None:
        start = _rehearsed(RowsInMemory((problem.sample(),)), whitening, start)
    best = _newton(problem.source.cached(), whitening, start, 1e-13 if moments.is_small else 1e-10)

    def scores(rows: Rows) -> tuple[Array, Array]:
        return working_values(rows, rows.times(best.coefficients, whitening.precision).high)[:2]

    bread = np.linalg.inv(best.curvature)
    measures = likelihood_measures(best.loss, moments) | {
        "loglik": -best.loss,
        "aic": 2 * best.loss + 2 * factor.rank,
        "bic": 2 * best.loss + math.log(moments.count) * factor.rank,
    }
    return Solution(
        best.coefficients, factor, measures, inference=Inference(bread, scores, bread, normal=True)
    )


def _rehearsed(sample: RowSource, whitening: Whitening, start: ExtendedArray) -> ExtendedArray:
    """The fit to the sample, which saves the first few passes over all the rows."""
    try:
        return _newton(sample, whitening, start, 1e-2).coefficients
    except SlopewiseError:  # a sample can lack a level, or be separated, where the whole is not
        return start


def _newton(source: RowSource, whitening: Whitening, start: ExtendedArray, tolerance: float) -> _Point:
    """Step until the log odds move by less than `tolerance`, or by no more than their rounding."""
    point, last_move = _evaluate(source, whitening, start), math.inf
    for count in range(MOST_STEPS):
        try:
            whitened = np.linalg.solve(point.curvature, point.gradient)
        except np.linalg.LinAlgError:
            break
        step = whitening.coefficients(whitened)
        move = float(np.linalg.norm(whitened)) / math.sqrt(whitening.moments.weight)
        if move <= tolerance or last_move / 2 < move < 1e-9:
            return _Point(point.coefficients + step, point.loss, point.curvature, point.gradient)
        if count >= STEPS_BEFORE_SUSPICION:
            _refuse_if_separating(source, whitening, point.coefficients)
            _refuse_if_separating(source, whitening, step)
        for _ in range(50):
            trial = _evaluate(source, whitening, point.coefficients + step)
            if trial.loss <= point.loss * (1 + 1e-12):
                break
            step = step.each(lambda word: word / 2)
        point, last_move = trial, move
    raise SlopewiseError(
        "The logistic fit did not converge: the predictors come close to perfect separation of the outcomes. "
        "Remove a predictor, or add penalty='ridge'."
    )


def _evaluate(source: RowSource, whitening: Whitening, coefficients: ExtendedArray) -> _Point:
    def work(rows: Rows) -> Array:
        pull, curvature, loss = working_values(rows, rows.times(coefficients, whitening.precision).high)
        return np.append(whitening.products(rows, curvature, pull / curvature), loss)

    total = source.fold(work, add, whitening.extended)
    rank = whitening.matrix.high.shape[1]
    products = total[:-1].reshape(rank, rank + 1)
    return _Point(coefficients, float(total[-1]), products[:, :-1], products[:, -1])


def _refuse_if_separating(source: RowSource, whitening: Whitening, direction: ExtendedArray) -> None:
    """A direction that puts no row on the wrong side proves that the likelihood has no maximum."""

    def margins(rows: Rows) -> Array:
        margin = (2 * rows.y - 1) * rows.times(direction, whitening.precision).high
        return np.array([-margin.min(initial=0.0), margin.max(initial=0.0)])

    wrong, right = source.fold(margins, lambda a, b: np.maximum(a, b), whitening.extended)
    if right > 0 and wrong <= 1e-9 * right:
        moments = whitening.moments
        reach = np.abs(direction.high) * (moments.high - moments.low)[:-1]
        raise ColumnsAtFault(
            "Perfect separation: "
            "{columns} can tell the outcome with certainty for some or all rows, so the best "
            "coefficients are infinite. Remove or merge what gives the outcome away, or add penalty='ridge'.",
            np.argsort(-reach)[: np.count_nonzero(reach > 1e-3 * reach.max())],
        )


SOLVER = Solver(
    "logistic",
    "logistic regression",
    solve,
    {"family": ("logistic",)},
    STANDARD_ERRORS | {"level"},
    needs_rows=True,
)
