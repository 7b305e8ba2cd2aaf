"""Huber regression: residuals count in full up to a bend of 1.345 scales, and no more beyond it.

The scale is median|residual|/0.6745, of the fit's own residuals.
"""

import numpy as np

from slopewise.linalg.factorisation import Factorisation
from slopewise.linalg.projection import Coefficients
from slopewise.linalg.rows import Rows
from slopewise.linalg.whitening import Whitening, residuals
from slopewise.solvers.huber.band import FEW_IN_SAMPLE, MOST_CELLS, estimate_by_band
from slopewise.solvers.huber.estimate import Estimate, estimate_from
from slopewise.solvers.huber.newton import TUNING
from slopewise.solvers.kept_rows import KeptRows
from slopewise.solvers.protocol import STANDARD_ERRORS, Inference, Problem, Solution, Solver
from slopewise.solvers.rounding import Rounding
from slopewise.support.notes import Note

FEW_ROWS = 50_000
NO_SCALE = Note(
    "perfect_fit", "Most rows lie exactly on the line, so there are no standard errors.", serious=True
)


def solve(problem: Problem) -> Solution:
    factor, estimate = problem.least_squares(as_a_start=True), None
    if factor.moments.count > FEW_ROWS and problem.sample and factor.rank:
        sample = problem.sample()
        if sample.count and not _is_better_kept(sample, factor):
            estimate = estimate_by_band(problem.source, factor, sample)
    if estimate is None:
        Z = KeptRows.all_of(problem.source, Whitening.of(factor))
        estimate = estimate_from(Z, factor.coefficients, Rounding.of(Z.rows, factor.moments))
    return Solution(
        Coefficients(estimate.b),
        factor.moments,
        factor,
        {"scale": estimate.point.c / TUNING if estimate.point else 0.0},
        inference=_inference(estimate),
        notes=() if estimate.point else (NO_SCALE,),
    )


def _is_better_kept(sample: Rows, factor: Factorisation) -> bool:
    """A sample with few rows for each column marks out no band, but scattered rows take little room."""
    entries = (
        2
        + sample.dense_width
        + len(sample.coded)
        + sum([each.matrix.nnz for each in sample.sparse]) / sample.count
    )
    return bool(sample.count < FEW_IN_SAMPLE * factor.rank and entries * factor.moments.count <= MOST_CELLS)


def _inference(estimate: Estimate) -> Inference | None:
    """Huber's (1981) covariance with his small-sample correction, and the pieces of a sandwich."""
    b, precision, point, rest = estimate.b, estimate.precision, estimate.point, estimate.rest
    if point is None or rest is None:
        return None
    beta, c, n, p = point.beta, point.c, len(point.r) + rest.rows, len(point.beta)
    if n <= p:
        return None
    near = point.r[point.sides == 0]
    inside = len(near) + rest.inside
    squares = near @ near + rest.squares + beta @ (rest.products @ beta - 2 * rest.sums) + (n - inside) * c**2
    share = inside / n
    correction = 1 + p / n * (1 - share) / share
    variance = correction**2 * float(squares) / (n - p) / share**2

    def scores(rows: Rows) -> Rows:
        roots = np.sqrt(rows.w)
        r = roots * residuals(rows, b, precision)
        return rows.reweighted(rows.w * (np.abs(r) <= c), roots * np.clip(r, -c, c))

    # A level whose rows are all far out has no curvature of its own; it gets the average.
    bread = point.axes / np.where(point.curvatures, point.curvatures, share) @ point.axes.T
    return Inference(variance * np.eye(p), scores, bread)


SOLVER = Solver(
    "huber",
    "Huber regression",
    solve,
    {"loss": ("huber",)},
    STANDARD_ERRORS,
    needs_rows=True,
    is_invariant=True,
)
