"""Several responses on the same predictors, from one summary of all their columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from slopewise.design.first_pass import FirstPass
from slopewise.fitting.pipeline import fit_model, read_through, reader_for, solved, with_spread
from slopewise.fitting.request import Request
from slopewise.formula.tree import Formula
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


@rereading
def fit_targets(requests: Sequence[Request], table: Table) -> list[Model]:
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
        if (
            reader.design.bare_columns
            and (found := read_through(joint, reader, table)).observations.reader.has_no_blanks
        ):
            shared = np.arange(1 + len(terms))
            return [
                with_spread(solved(each, _narrowed(found, each.formula, np.append(shared, len(shared) + at))))
                for at, each in enumerate(requests)
            ]
    return [fit_model(each, table) for each in requests]


def _narrowed(found: FirstPass, formula: Formula, columns: Array) -> FirstPass:
    reader = replace(found.observations.reader, design=replace(found.design, formula=formula))
    return replace(
        found,
        observations=replace(found.observations, reader=reader),
        whole=(found.moments.take(columns),),
        folds=tuple([fold.take(columns) for fold in found.folds]),
    )
