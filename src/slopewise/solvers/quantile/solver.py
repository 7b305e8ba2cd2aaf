"""Quantile regression: minimise Σ weight·e·(τ − [e < 0]) over the residuals e, a linear programme."""

from slopewise.linalg.projection import Coefficients
from slopewise.linalg.whitening import Whitening
from slopewise.options import Options
from slopewise.solvers.protocol import STANDARD_ERRORS, Problem, Solution, Solver
from slopewise.solvers.quantile.band import minimum
from slopewise.solvers.quantile.sandwich import bandwidth, loss_and_inference
from slopewise.support.advice import Advice, Message
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, figure

NO_BANDWIDTH = Note(
    "no_standard_errors", "Too few rows lie off the line to estimate standard errors.", serious=True
)
FEW_BEYOND, TAIL = 5, 0.25  # rows expected beyond the line, and a quantile that is far from the median


def solve(problem: Problem) -> Solution:
    factor, tau = problem.least_squares(as_a_start=True), problem.options.quantile or 0.5
    plane, e, rounding = minimum(problem.source, factor, tau)
    h = bandwidth(e, tau, rounding.of_inputs(plane.b))
    tail = min(tau, 1 - tau)
    beyond = round(tail * len(e), 9)
    h = h if beyond >= 1 else 0.0
    loss, inference = loss_and_inference(problem.source, Whitening.of(factor), plane, tau, h)
    notes = () if inference else (NO_BANDWIDTH,)
    if tail < TAIL and (beyond < 1 or (inference and beyond < FEW_BEYOND)):
        notes = (_too_extreme(tau, len(e), beyond),)
    return Solution(
        Coefficients(plane.b),
        factor.moments,
        factor,
        {"quantile": tau, "quantile_loss": loss / factor.moments.weight},
        inference=inference,
        notes=notes,
    )


def _too_extreme(tau: float, rows: int, beyond: float) -> Note:
    harm = (
        "the line only follows the outermost rows, and has no standard errors"
        if beyond < 1
        else "the standard errors tend to be too small"
    )
    message = Message(
        f"Of {counted(rows, 'row')}, {figure(beyond, 2)} would be expected beyond ",
        Advice("quantile", tau),
        f", so {harm}. Use more rows, or a quantile nearer 0.5.",
    )
    return Note("extreme_quantile", message, serious=True)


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
