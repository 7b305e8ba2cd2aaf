"""Bring a fitted model to rows again: to add them to it, or to plot and measure them."""

from dataclasses import replace
from typing import NoReturn

import numpy as np

from slopewise.design import levels
from slopewise.design.first_pass import FirstPass, first_pass
from slopewise.design.observations import Reader
from slopewise.design.screening import on_unmet_levels
from slopewise.fitting.assembly import model_from
from slopewise.fitting.pipeline import omissions_for, projection_for, start_of
from slopewise.fitting.request import Request
from slopewise.formula.tree import Column, label
from slopewise.linalg.moments import Moments
from slopewise.linalg.summary import Summary
from slopewise.model.matching import matched
from slopewise.model.model import Model, TrainingData
from slopewise.options import read_options
from slopewise.solvers.protocol import Problem
from slopewise.solvers.registry import SOLVERS
from slopewise.support import limits
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note, on_dropped_rows
from slopewise.support.phrases import counted, listed, unused_name
from slopewise.table.base import Table, rereading


def _first_pass_as(model: Model, reader: Reader, table: Table) -> FirstPass:
    design = model.design
    dense = [*[block.start for block in design.blocks if not block.categories], -1]
    centre = model.moments.shift[dense] if isinstance(model.moments, Moments) else None
    return first_pass(reader, matched(model, table, reader.roles), None, design.levels, centre)


@rereading
def training_in(model: Model, table: Table) -> TrainingData:
    """Some rows, read as the model read its own."""
    options = model.options
    groups, is_wide = (*options.absorb, *options.cluster), not isinstance(model.moments, Moments)
    reader = Reader(model.design, omissions_for(options), groups, is_wide=is_wide)
    found = _first_pass_as(model, reader, table)
    if found.design.levels != model.design.levels:
        raise SlopewiseError(
            f"There are levels in {table.title} that the fit never saw. Give the rows that it was fitted on."
        )
    return TrainingData(found.observations, found.sample, projection_for(options, found, found.observations))


def with_weights(model: Model) -> Model:
    """The same model, ready for weighted rows. Its old rows each had weight 1."""
    if model.design.weights:
        return model
    name = unused_name("weights", model.design.kinds)
    formula = replace(model.design.formula, weights=Column(name, name))
    design = replace(model.design, formula=formula, kinds={**model.design.kinds, name: "number"})
    return replace(model, design=design, options=read_options({**model.options.given, "weights": name}))


def _refuse(why: str) -> NoReturn:
    raise SlopewiseError(
        f"This fit cannot be updated without its old rows: {why}. Fit again on all the rows."
    )


def _old_summary(model: Model) -> Moments:
    """A fit with more columns than rows has kept none, but may still be able to read its rows."""
    if isinstance(model.moments, Moments):
        return model.moments
    if model.training is not None and model.design.width - 2 <= limits.DESIGN_COLUMNS:
        observations = model.training.observations
        moments = first_pass(replace(observations.reader, is_wide=False), observations.table).moments
        if moments.count == model.moments.count and np.allclose(
            moments.sizes(), model.moments.sizes(), 1e-10, 0
        ):
            return moments
    _refuse("a fit with more columns than rows keeps no summary of them")


@rereading
def update(model: Model, table: Table) -> Model:
    options, solver, design = model.options, SOLVERS[model.kind], model.design
    if solver.needs_rows:
        _refuse(f"{solver.title} reads them at every step")
    if solver.folds(options):
        _refuse("choosing alpha by cross-validation needs them")
    if options.absorb or options.cluster or options.cov != "classical":
        _refuse("absorbed effects and robust errors need them")
    old, found = _old_summary(model), _first_pass_as(model, Reader(design), table)
    summary = Summary.of(found.moments, found.design.columns, found.observations)
    summary = summary.after(levels.carried(old, design, found.design))
    message = (
        f"Updated with {counted(found.moments.count, 'more row')}. "
        "The old rows are gone, so the residuals were not checked."
    )
    if design.learned:
        message += f" What {listed([label(call) for call in design.learned])} learned from them is kept."
    unmet = on_unmet_levels(found.notes)
    return model_from(
        Request(model.formula, design.formula, options, solver),
        found.design,
        Problem(summary, options, start=start_of(options, found.design)),
        [
            *on_dropped_rows(model.notes),
            *[each for each in found.notes if each not in unmet],
            Note("updated", message),
        ],
    )
