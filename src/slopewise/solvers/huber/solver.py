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
NOT_UNIQUE = Note(
    "not_unique",
    "Some level has only outliers, which balance each other, so a range of values fits it equally well.",
    serious=True,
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
    inference, notes = _inference(estimate), [] if estimate.point else [NO_SCALE]
    if inference and inference.flat is not None:
        notes.append(NOT_UNIQUE)
    return Solution(
        Coefficients(estimate.b),
        factor.moments,
        factor,
        {"scale": estimate.point.c / TUNING if estimate.point else 0.0},
        inference=inference,
        notes=tuple(notes),
    )


def _is_better_kept(sample: Rows, factor: Factorisation) -> bool:
    """A sample with few rows for each column marks out no band, but scattered rows take little room."""
    cells = (2 + sample.dense_width + sample.scattered_entries / sample.count) * factor.moments.count
    return sample.count < FEW_IN_SAMPLE * factor.rank and cells <= MOST_CELLS


def _inference(estimate: Estimate) -> Inference | None:
    """Huber's (1981) covariance with his small-sample correction, and the pieces of a sandwich."""
    b, precision, point, equations = estimate.b, estimate.precision, estimate.point, estimate.equations
    if point is None or equations is None:
        return None
    beta, c, rest = point.beta, point.c, equations.rest
    n, p = equations.count, len(beta)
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

    # Any curvature serves where the loss is flat, since no variance is given there.
    bread = point.axes / np.where(point.curvatures, point.curvatures, share) @ point.axes.T
    return Inference(variance * np.eye(p), scores, bread, flat=equations.flat_directions(point))


SOLVER = Solver(
    "huber",
    "Huber regression",
    solve,
    {"loss": ("huber",)},
    STANDARD_ERRORS,
    needs_rows=True,
    is_invariant=True,
)
