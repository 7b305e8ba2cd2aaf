"""Least squares: the coefficients b that make the residuals y − X·b as short as they can be.

They solve the normal equations XᵀX·b = Xᵀy. Factorising the summary does that by regressing each
column on those before it, and the response last.
"""

from slopewise.linalg.factorisation import Factorisation
from slopewise.linalg.projection import Projection
from slopewise.linalg.rows import Rows
from slopewise.solvers.protocol import STANDARD_ERRORS, Inference, Problem, Solution, Solver


def solve(problem: Problem) -> Solution:
    factor = problem.least_squares()
    return Solution(
        problem.projection.restored(factor.coefficients),
        factor.moments,
        factor,
        rss=factor.rss,
        inference=inference(factor, problem.projection),
        least_squares=True,
    )


def inference(factor: Factorisation, projection: Projection) -> Inference:
    """Whitened coefficients are uncorrelated, and each has the variance of the errors."""
    b, precision = factor.coefficients, factor.residual_precision

    def scores(rows: Rows) -> Rows:
        rows = projection.in_blocks(rows)
        e = projection.residuals(rows, b, precision)
        return rows.reweighted(rows.weights, e if rows.weights is None else rows.weights * e)

    return Inference(None, scores)


SOLVER = Solver("least_squares", "least squares", solve, {}, STANDARD_ERRORS | {"absorb"}, is_invariant=True)
