"""Bring a fitted model to rows again: to add them to it, or to plot and measure them."""

from dataclasses import replace
from typing import NoReturn

from slopewise.design import levels
from slopewise.design.first_pass import FirstPass, first_pass
from slopewise.design.observations import Reader
from slopewise.fitting.assembly import Request, assemble
from slopewise.fitting.pipeline import omissions_for, start_of
from slopewise.linalg.accuracy import rounding_noise, safety
from slopewise.linalg.moments import Moments, merge, summarise_precisely
from slopewise.linalg.slices import PLAIN, TRIPLE
from slopewise.linalg.sources import RowsInMemory
from slopewise.model.matching import matched
from slopewise.model.model import Model, TrainingData
from slopewise.options import read_options
from slopewise.solvers.protocol import Problem
from slopewise.solvers.registry import SOLVERS
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note, on_dropped_rows
from slopewise.support.phrases import counted, unused_name
from slopewise.table.base import Table, rereading


@rereading
def training_in(model: Model, table: Table) -> TrainingData:
    """Some rows, read as the model read its own."""
    reader = Reader(
        model.design, omissions_for(model.options), (*model.options.absorb, *model.options.cluster)
    )
    found = first_pass(
        reader, matched(model, table, reader.roles), earlier=(model.design, model.moments.shift)
    )
    if found.design.levels != model.design.levels:
        raise SlopewiseError(
            f"There are levels in {table.title} that the fit never saw. Give the rows that it was fitted on."
        )
    if not model.effects:
        return TrainingData(found.observations, found.sample, found.observations)
    from slopewise.fitting.absorption import absorbed_training

    return absorbed_training(found, model.options.absorb)


def with_weights(model: Model) -> Model:
    """The same model, ready for weighted rows. Its old rows each had weight 1."""
    if model.design.weights:
        return model
    name = unused_name("weights", model.design.kinds)
    design = replace(model.design, weights=name, kinds={**model.design.kinds, name: "number"})
    return replace(model, design=design, options=read_options({**model.options.given, "weights": name}))


def _refuse(why: str) -> NoReturn:
    raise SlopewiseError(
        f"This fit cannot be updated without its old rows: {why}. Fit again on all the rows."
    )


@rereading
def update(model: Model, table: Table) -> Model:
    options, solver, design = model.options, SOLVERS[model.kind], model.design
    if solver.needs_rows:
        _refuse(f"{solver.title} reads them at every step")
    if solver.folds(options):
        _refuse("choosing alpha by cross-validation needs them")
    if options.absorb or options.cluster or options.cov != "classical":
        _refuse("absorbed effects and robust errors need them")
    reader = Reader(design)
    found = first_pass(reader, matched(model, table, reader.roles), earlier=(design, model.moments.shift))
    old = levels.carried(model.moments, design, found.design)
    columns = found.design.columns
    factor = None
    if old.precision == PLAIN and old.residualiser is None:
        factor = columns.factorise(merge(old, found.moments))
    if factor is None or not safety(factor, rounding_noise(factor.moments, columns))[1]:
        # The old summary was good enough for the old rows, so adding exact sums to it loses nothing.
        factor = columns.factorise(merge(old.raw(), _precisely(found)))
    problem = Problem(
        factor.moments,
        RowsInMemory(()),
        columns,
        options,
        start=start_of(options, found.design),
        settled=factor,
    )
    kept = on_dropped_rows(model.notes)
    message = (
        f"Updated with {counted(found.moments.count, 'more row')}. "
        "The old rows are gone, so the residuals were not checked."
    )
    if design.standards:
        message += " center and scale keep their first means."
    notes = [*kept, *found.notes, Note("updated", message)]
    return assemble(
        Request(model.formula, design.formula, options, solver),
        found.design,
        factor.moments,
        solver.solve(problem),
        notes,
        None,
    )


def _precisely(found: FirstPass) -> Moments:
    like = found.moments
    return found.observations.fold(lambda rows: summarise_precisely(rows, TRIPLE, like), merge, extended=True)
