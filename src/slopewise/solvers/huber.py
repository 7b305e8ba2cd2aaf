"""Huber regression: squared loss for ordinary residuals, absolute loss for far ones.

Rows are reweighted and summarised until the line stays put. The scale is median(|residual|)/0.6745,
found afresh at every step, which takes one number for each row in memory.
"""

import math
from functools import partial
from operator import add

import numpy as np

from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.factorisation import Factorisation
from slopewise.linalg.projection import Coefficients
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import PLAIN
from slopewise.linalg.sources import RowSource, gathered
from slopewise.linalg.whitening import Whitening, residuals
from slopewise.solvers.protocol import STANDARD_ERRORS, Inference, Problem, Solution, Solver
from slopewise.support.arrays import EPSILON, Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note

TUNING = 1.345  # 95% as efficient as least squares when the errors are normal
NORMAL_MEDIAN = 0.6745
MOST_STEPS = 2_000
QUICK_ROWS_PER_TERM = 500


def solve(problem: Problem) -> Solution:
    factor = problem.least_squares()
    whitening = Whitening.of(factor)
    count = problem.summary.moments.count
    source = problem.source.cached()
    line, sizes = factor.coefficients, problem.summary.moments.sizes()[:-1]
    last_move, is_quick = math.inf, count > QUICK_ROWS_PER_TERM * factor.rank
    for _ in range(MOST_STEPS):
        errors = gathered(source, partial(_errors, coefficients=line, factor=factor), True)
        distances = np.abs(errors)
        scale = float(np.median(distances, overwrite_input=True)) / NORMAL_MEDIAN
        rounding = 4 * EPSILON * float(np.abs(line.high) @ sizes) / math.sqrt(count)
        if scale <= rounding:
            note = Note(
                "perfect_fit", "Most rows lie exactly on the line, so there are no standard errors.", True
            )
            return Solution(Coefficients(line), factor.moments, factor, {"scale": 0.0}, notes=(note,))
        bend = TUNING * scale
        if is_quick:
            # With many rows the curvature is nearly the share of rows inside the bend, in every direction.
            step = _total_pull(source, whitening, factor, line, bend) / np.mean(distances <= bend)
            is_quick = bool(np.linalg.norm(step) < last_move / 2)
        if not is_quick:
            step = _reweighted_step(source, whitening, factor, line, bend)
        line, last_move = line + whitening.coefficients(step), float(np.linalg.norm(step))
        noise = rounding if factor.residual_precision == PLAIN else 0.0
        if last_move <= math.sqrt(count) * (1e-12 * scale + noise):
            inference = _inference(source, whitening, factor, line, errors, bend)
            return Solution(Coefficients(line), factor.moments, factor, {"scale": scale}, inference=inference)
    raise SlopewiseError(f"The Huber fit did not converge in {MOST_STEPS:,} steps. Try loss='quantile'.")


def _scores(line: ExtendedArray, factor: Factorisation, bend: float, rows: Rows) -> Rows:
    errors, weights = _errors(rows, line, factor), rows.w
    return rows.reweighted(
        weights * (np.abs(errors) <= bend), np.sqrt(weights) * np.clip(errors, -bend, bend)
    )


def _total_pull(
    source: RowSource, whitening: Whitening, factor: Factorisation, line: ExtendedArray, bend: float
) -> Array:
    pull: Array = source.fold(
        lambda rows: whitening.sums(rows, _scores(line, factor, bend, rows).y), add, True
    )
    return pull


def _errors(rows: Rows, coefficients: ExtendedArray, factor: Factorisation) -> Array:
    """Residuals on the scale where every row has the same variance."""
    errors = residuals(rows, coefficients, factor.residual_precision)
    return errors if rows.weights is None else errors * np.sqrt(rows.weights)


def _reweighted_step(
    source: RowSource, whitening: Whitening, factor: Factorisation, line: ExtendedArray, bend: float
) -> Array:
    def work(rows: Rows) -> Array:
        errors = residuals(rows, line, factor.residual_precision)
        weights = rows.w
        return whitening.products(
            rows.reweighted(weights * bend / np.maximum(np.abs(errors) * np.sqrt(weights), bend), errors)
        )

    products = source.fold(work, add, True)
    return np.linalg.solve(products[:, :-1], products[:, -1])


def _inference(
    source: RowSource,
    whitening: Whitening,
    factor: Factorisation,
    line: ExtendedArray,
    errors: Array,
    bend: float,
) -> Inference | None:
    """Huber's (1981) covariance with his small-sample correction, and the pieces of a sandwich."""
    count, rank = len(errors), factor.rank
    if count <= rank:
        return None
    inside = float(np.mean(np.abs(errors) <= bend))
    correction = 1 + rank / count * (1 - inside) / inside
    clipped = np.clip(errors, -bend, bend)
    variance = correction**2 * float(clipped @ clipped) / (count - rank) / inside**2

    scores = partial(_scores, line, factor, bend)
    curvature = source.fold(lambda rows: whitening.products(scores(rows)), add, True)[:, :-1]
    # A level whose rows are all far out has no curvature of its own; it gets the average.
    bread = np.linalg.inv(curvature) if np.linalg.matrix_rank(curvature) == rank else np.eye(rank) / inside
    return Inference(variance * np.eye(rank), scores, bread)


SOLVER = Solver(
    "huber",
    "Huber regression",
    solve,
    {"loss": ("huber",)},
    STANDARD_ERRORS,
    needs_rows=True,
    is_invariant=True,
)
