"""Least squares in closed form: the coefficients that solve XᵀX·b = Xᵀy."""

from slopewise.arrays import Array
from slopewise.core.factor import Factor
from slopewise.core.rows import Rows
from slopewise.core.solvers.protocol import STANDARD_ERRORS, Inference, Problem, Solution, Solver
from slopewise.core.whitened import residuals


def solve(problem: Problem) -> Solution:
    factor = problem.factorise()
    return Solution(
        factor.coefficients, factor, rss=factor.rss, inference=inference(factor), least_squares=True
    )


def inference(factor: Factor) -> Inference:
    def pulls(rows: Rows) -> tuple[Array, Array]:
        weights = rows.w
        return weights * residuals(rows, factor.coefficients, factor.residual_precision), weights

    # Whitened coefficients are uncorrelated, and each has the variance of the errors.
    return Inference(None, pulls)


SOLVER = Solver("least_squares", "least squares", solve, {}, STANDARD_ERRORS | {"absorb", "level"})
