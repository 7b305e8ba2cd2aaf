"""A fit with more columns than rows, which keeps the rows in place of their summary."""

from operator import add

from slopewise.design.first_pass import FirstPass, check_magnitudes
from slopewise.fitting.assembly import assembled
from slopewise.fitting.request import Request
from slopewise.linalg.wide import WideRows
from slopewise.model.model import Model, TrainingData
from slopewise.solvers.protocol import WideProblem
from slopewise.support.errors import SlopewiseError


def solved_on_rows(request: Request, found: FirstPass) -> Model:
    design, solve = found.design, request.solver.solve_wide
    rows = WideRows.of(found.observations.fold(lambda rows: [rows], add))
    marginals = rows.marginals()
    check_magnitudes(marginals, design)
    if lack := design.family.lack_in(design.response, marginals):
        raise SlopewiseError(lack)
    assert solve is not None
    solution = solve(WideProblem(rows, marginals, design.formula.intercept, request.options))
    return assembled(
        request, design, None, solution, found.notes, TrainingData(found.observations, found.sample)
    )
