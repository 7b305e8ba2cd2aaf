"""Find the one solver that some options ask for."""

from dataclasses import replace

from slopewise.families.protocol import Likelihood
from slopewise.families.registry import FAMILIES
from slopewise.options import Options
from slopewise.solvers import huber, least_squares, quantile, reweighted
from slopewise.solvers.descent import gradient, step_search, stochastic
from slopewise.solvers.penalised import positive, summarised
from slopewise.solvers.penalised import reweighted as penalised_reweighted
from slopewise.solvers.protocol import Solver
from slopewise.support.advice import Advice, Message, between
from slopewise.support.errors import SlopewiseError

_OF_A_LINE = (least_squares, step_search, gradient, stochastic, summarised, positive, huber, quantile)
# Each of its stages is least squares. The formula chooses it, and so no option does.
TWO_STAGE = replace(
    least_squares.SOLVER,
    kind="two_stage",
    title="two-stage least squares",
    chosen_by={"instruments": (True,)},
    needs_rows=True,
    is_invariant=False,
)
_OF_A_FAMILY = (reweighted, penalised_reweighted)
SOLVERS: dict[str, Solver] = {
    solver.kind: solver
    for solver in (
        *[module.SOLVER for module in _OF_A_LINE],
        TWO_STAGE,
        *[
            module.solver(each)
            for each in FAMILIES.values()
            if isinstance(each, Likelihood)
            for module in _OF_A_FAMILY
        ],
    )
}
CHOOSING = frozenset(name for solver in SOLVERS.values() for name in solver.chosen_by)
ALWAYS_OBEYED = frozenset({"weights", "exclude", "where", "missing"})


def solver_for(options: Options) -> Solver:
    """The solver, once it is sure that no option will be ignored."""
    chosen = {name: value for name, value in options.given.items() if name in CHOOSING}
    for solver in SOLVERS.values():
        if solver.chosen_by.keys() == chosen.keys() and all(chosen[k] in solver.chosen_by[k] for k in chosen):
            break
    else:
        asked = between(" and ", [Advice(name, value) for name, value in chosen.items()])
        raise SlopewiseError(asked, " cannot be combined: slopewise has no solver for that. Leave one out.")
    for name in sorted(options.given.keys() - chosen.keys() - solver.accepts - ALWAYS_OBEYED):
        others = [other for other in SOLVERS.values() if name in other.accepts]
        ways = between(" or ", map(_how_chosen, others if others[0].chosen_by else others[:1]))
        raise SlopewiseError(
            Advice(name), f" does not apply to {solver.title}. Leave it out, or use it with ", ways, "."
        )
    solver.check(options)
    return solver


def _how_chosen(solver: Solver) -> str:
    ways = [Advice(name, None if values[1:] else values[0]) for name, values in solver.chosen_by.items()]
    return Message(f"{solver.title} (", between(", ", ways), ")") if ways else solver.title
