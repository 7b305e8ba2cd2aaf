"""Quantile regression: minimise Σ weight·e·(τ − [e < 0]) over the residuals e, a linear programme."""

from slopewise.linalg.projection import Coefficients
from slopewise.linalg.whitening import Whitening
from slopewise.options import Options
from slopewise.solvers.protocol import STANDARD_ERRORS, Problem, Solution, Solver
from slopewise.solvers.quantile.band import minimum
from slopewise.solvers.quantile.sandwich import bandwidth, loss_and_inference
from slopewise.support.advice import Advice
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note

NO_BANDWIDTH = Note(
    "no_standard_errors", "Too few rows lie off the line to estimate standard errors.", serious=True
)


def solve(problem: Problem) -> Solution:
    factor, tau, source = (
        problem.least_squares(as_a_start=True),
        problem.options.quantile or 0.5,
        problem.source,
    )
    plane, e, rounding = minimum(source, factor, tau)
    h = bandwidth(e, tau, rounding.of_inputs(plane.b))
    loss, inference = loss_and_inference(source, Whitening.of(factor), plane, tau, h)
    return Solution(
        Coefficients(plane.b),
        factor.moments,
        factor,
        {"quantile": tau, "quantile_loss": loss / factor.moments.weight},
        inference=inference,
        notes=() if inference else (NO_BANDWIDTH,),
    )


def check(options: Options) -> None:
    if options.cov in ("hc2", "hc3"):
        raise SlopewiseError(
            Advice("cov", options.cov),
            " needs leverages, which a quantile fit lacks. Use ",
            Advice("cov", "hc1"),
            ", or the default.",
        )


SOLVER = Solver(
    "quantile",
    "quantile regression",
    solve,
    {"loss": ("quantile",)},
    STANDARD_ERRORS | {"quantile"},
    needs_rows=True,
    is_invariant=True,
    check=check,
)
