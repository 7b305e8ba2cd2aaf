"""Find the one solver that some options ask for."""

from slopewise.options import Options
from slopewise.solvers import (
    huber,
    least_squares,
    logistic,
    penalised,
    penalised_logistic,
    positive,
    quantile,
)
from slopewise.solvers.descent import gradient, step_search, stochastic
from slopewise.solvers.protocol import Solver
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import listed

SOLVERS: dict[str, Solver] = {
    module.SOLVER.kind: module.SOLVER
    for module in (
        least_squares,
        step_search,
        gradient,
        stochastic,
        penalised,
        positive,
        logistic,
        penalised_logistic,
        huber,
        quantile,
    )
}
CHOOSING = frozenset(name for solver in SOLVERS.values() for name in solver.chosen_by)
ALWAYS_OBEYED = frozenset({"weights", "exclude"})


def solver_for(options: Options) -> Solver:
    """The solver, once it is sure that no option will be ignored."""
    chosen = {name: value for name, value in options.given.items() if name in CHOOSING}
    for solver in SOLVERS.values():
        if solver.chosen_by.keys() == chosen.keys() and all(chosen[k] in solver.chosen_by[k] for k in chosen):
            break
    else:
        asked = listed([f"{name}={value!r}" for name, value in chosen.items()])
        raise SlopewiseError(f"{asked} cannot be combined: slopewise has no solver for that. Leave one out.")
    for name in sorted(options.given.keys() - chosen.keys() - solver.accepts - ALWAYS_OBEYED):
        others = [other for other in SOLVERS.values() if name in other.accepts]
        ways = [other.title + _how_chosen(other) for other in others]
        raise SlopewiseError(
            f"{name} does not apply to {solver.title}. Leave it out, or use it with "
            f"{listed(ways if others[0].chosen_by else ways[:1], last='or')}."
        )
    solver.check(options)
    return solver


def _how_chosen(solver: Solver) -> str:
    ways = [
        f"{name}={values[0]!r}" if len(values) == 1 else name for name, values in solver.chosen_by.items()
    ]
    return f" ({', '.join(ways)})" if ways else ""
