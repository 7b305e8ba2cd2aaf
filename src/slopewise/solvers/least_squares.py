"""Least squares in closed form: the coefficients that solve XᵀX·b = Xᵀy."""

from slopewise.linalg.factorisation import Factorisation
from slopewise.linalg.rows import Rows
from slopewise.linalg.whitening import residuals
from slopewise.solvers.protocol import STANDARD_ERRORS, Inference, Problem, Solution, Solver
from slopewise.support.arrays import Array


def solve(problem: Problem) -> Solution:
    factor = problem.factorise()
    return Solution(
        factor.coefficients, factor, rss=factor.rss, inference=inference(factor), least_squares=True
    )


def inference(factor: Factorisation) -> Inference:
    def scores(rows: Rows) -> tuple[Array, Array]:
        weights = rows.w
        return weights * residuals(rows, factor.coefficients, factor.residual_precision), weights

    # Whitened coefficients are uncorrelated, and each has the variance of the errors.
    return Inference(None, scores)


SOLVER = Solver("least_squares", "least squares", solve, {}, STANDARD_ERRORS | {"absorb", "level"})
