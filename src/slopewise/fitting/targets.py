"""Several responses on the same predictors, from one summary of all their columns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from slopewise.design.first_pass import FirstPass
from slopewise.fitting.pipeline import fit_model, read_through, reader_for, solved, with_spread
from slopewise.fitting.request import Request
from slopewise.formula.tree import Formula
from slopewise.linalg.accuracy import safety
from slopewise.linalg.factorisation import factorise
from slopewise.linalg.moments import SMALL_CELLS
from slopewise.linalg.slices import PLAIN
from slopewise.model.model import Model
from slopewise.support import limits
from slopewise.support.arrays import Array
from slopewise.table.base import Table, rereading


def joined(formulas: Sequence[Formula]) -> Formula:
    """One formula with the columns of them all: every term, and then each response."""
    distinct = {id(each.terms): each.terms for each in formulas}.values()  # targets share one long tuple
    terms = [term for each in distinct for term in each]
    others = [(each.response,) for each in formulas if each.response != formulas[-1].response]
    return replace(formulas[-1], terms=tuple(dict.fromkeys(terms + others)))


class Targets(NamedTuple):
    """Where there are `lines`, no model needs the rows again, and so each can wait until it is wanted."""

    models: Sequence[Callable[[], Model]]
    lines: Array | None = None  # the coefficients of (1, X), in a row for each


@rereading
def fit_targets(requests: Sequence[Request], table: Table) -> Targets:
    """Each equals its own fit, so responses that lose different rows are fitted one by one."""
    last, terms = requests[-1], requests[-1].formula.terms
    is_shared = (
        len(requests) > 1
        and not last.solver.needs_rows
        and last.options.missing == "drop"
        and last.formula.offset is None
        and len(terms) + len(requests) <= min(table.size or 0, limits.DESIGN_COLUMNS)
    )
    if is_shared:
        joint = replace(last, formula=joined([each.formula for each in requests]))
        reader = reader_for(joint, table)
        reader = replace(reader, design=replace(reader.design, responses=len(requests)))
        found = read_through(joint, reader, table) if reader.design.bare_columns else None
        if found and found.observations.reader.has_no_blanks:
            models = [partial(_model, found, each, at) for at, each in enumerate(requests)]
            if (lines := _lines(last, found)) is not None:
                return Targets(models, lines)
            return _made([each() for each in models])
    return _made([fit_model(each, table) for each in requests])


def _made(models: Sequence[Model]) -> Targets:
    return Targets([partial(replace, model) for model in models])


def _lines(request: Request, found: FirstPass) -> Array | None:
    """By one factorisation, if the summary is enough for all of them with digits to spare."""
    moments, columns = found.moments, found.design.columns
    is_small = moments.count * (len(request.formula.terms) + 1) <= SMALL_CELLS
    if is_small or request.options.given.keys() - {"weights", "level"}:
        return None
    factor = factorise(replace(moments, rounding=2 * moments.rounding), columns)
    is_full = factor.rank == len(request.formula.terms) + columns.intercept
    is_plain = is_full and factor.residual_precision == PLAIN and not factor.undecided.any()
    return factor.lines if is_plain and safety(factor, None)[1] else None


def _model(found: FirstPass, request: Request, at: int) -> Model:
    shared = np.arange(1 + len(request.formula.terms))
    return with_spread(
        solved(request, _narrowed(found, request.formula, np.append(shared, len(shared) + at)))
    )


def _narrowed(found: FirstPass, formula: Formula, columns: Array) -> FirstPass:
    reader = replace(found.observations.reader, design=replace(found.design, formula=formula, responses=1))
    return replace(
        found,
        observations=replace(found.observations, reader=reader),
        whole=(found.moments.take(columns),),
        folds=tuple([fold.take(columns) for fold in found.folds]),
    )
