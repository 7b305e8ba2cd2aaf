"""From a request and a table to a model: bind, learn, make the first pass, project, solve."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from slopewise.design.binding import bind
from slopewise.design.centring import centres_for, with_centres
from slopewise.design.design import Design
from slopewise.design.first_pass import Beside, FirstPass, first_pass
from slopewise.design.learning import with_filling, with_learned_states, with_outcomes
from slopewise.design.observations import Reader
from slopewise.design.screening import Omission
from slopewise.design.uninformative import uninformative
from slopewise.families.registry import FAMILIES
from slopewise.fitting.assembly import model_from
from slopewise.fitting.request import Request
from slopewise.fitting.wide import solved_on_rows
from slopewise.formula.tree import Category
from slopewise.linalg.demeaning import demeaning_of
from slopewise.linalg.projection import NO_PROJECTION, Projection
from slopewise.linalg.sources import RowSource
from slopewise.linalg.splits import Folds
from slopewise.linalg.summary import Summary
from slopewise.linalg.whitening import residuals
from slopewise.model.model import Model, TrainingData
from slopewise.model.spread import spread_for_intervals
from slopewise.options import Options
from slopewise.solvers.protocol import Problem
from slopewise.support import limits
from slopewise.support.advice import Advice, Message, between
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level
from slopewise.support.notes import Note, on_dropped_rows
from slopewise.support.phrases import counted, did_you_mean, named, quoted
from slopewise.table.base import Table, rereading

FEWEST_WIDE_COLUMNS, FEWEST_WITHOUT_UPDATES = 500, 60


@rereading
def fit_model(request: Request, table: Table, omissions: tuple[Omission, ...] = ()) -> Model:
    found = read_through(request, reader_for(request, table, omissions), table)
    return with_spread(solved(request, found))


def omissions_for(options: Options) -> tuple[Omission, ...]:
    if not options.exclude:
        return ()
    reason = Message("as asked by ", Advice("exclude"))
    return (Omission("excluded", reason, partial(np.isin, test_elements=np.array(options.exclude))),)


def reader_for(
    request: Request, table: Table, omissions: tuple[Omission, ...] = (), by: tuple[str, ...] = ()
) -> Reader:
    options, formula = request.options, request.formula
    if options.absorb and not formula.intercept:
        raise SlopewiseError(
            "Absorbed effects include a constant, so the intercept cannot be removed. Drop the - 1 or + 0."
        )
    groups = (*options.absorb, *options.cluster, *by)
    design = bind(formula, table, groups, FAMILIES[options.family], request.from_arrays)
    reader = Reader(
        design, omissions_for(options) + omissions, groups, by=by, is_wide=_is_wide(request, table) and not by
    )
    reader = with_filling(reader, table) if options.missing == "fill" else reader
    return with_outcomes(with_learned_states(reader, table), table, options.event)


def _is_wide(request: Request, table: Table) -> bool:
    """The route, from the shape. A fit that could be updated keeps its summary while that is cheap."""
    terms, solver = len(request.formula.terms), request.solver
    can_update = not (solver.needs_rows or solver.folds(request.options))
    least = FEWEST_WIDE_COLUMNS if can_update else FEWEST_WITHOUT_UPDATES
    # Rows that are kept have no room for what a family adds to them.
    has_more = solver.needs_rows and bool(request.formula.offset or request.formula.trials)
    is_wide = solver.solve_wide is not None and not has_more and terms > least and terms > table.count_rows()
    if terms > (most := limits.WIDE_COLUMNS if is_wide else limits.DESIGN_COLUMNS):
        more = Message(
            " With ", Advice("penalty"), f" and fewer rows than that, it is {limits.WIDE_COLUMNS:,}."
        )
        raise SlopewiseError(
            f"There are {terms:,} predictors, and the limit is {most:,}.", "" if is_wide else more
        )
    return is_wide


def read_through(
    request: Request,
    reader: Reader,
    table: Table,
    folds: Folds | None = None,
    levels: Mapping[Category, Sequence[Level]] | None = None,
    beside: Beside | None = None,
) -> FirstPass:
    """The first pass, made again if it shows that some products should be formed about a centre."""
    options = request.options
    if folds is None and (count := request.solver.folds(options)):
        folds = Folds(count, options.seed)
    found = first_pass(reader, table, folds, levels, beside=beside)
    if options.absorb and not reader.by and (idle := uninformative(found, options.absorb)):
        reader = replace(reader, omissions=(*reader.omissions, idle))
        found = first_pass(reader, table, folds, levels, beside=beside)
    may_centre = request.solver.is_invariant and not reader.by
    centres = centres_for(found.design, found.moments) if may_centre else None
    if centres and (centring := with_centres(found.design, centres).centring) is not None:
        reader = replace(reader, design=replace(reader.design, centring=centring))
        found = first_pass(reader, table, folds, levels)
    if beyond := [row for row in options.exclude if row >= found.rows_read]:
        raise SlopewiseError(
            Advice("exclude"),
            f" names row {beyond[0]:,}, but there are only {counted(found.rows_read, 'row')}, "
            "counted from 0.",
        )
    if lack := found.whole and found.design.family.lack_in(found.design.response, found.moments):
        raise SlopewiseError(between(" ", [lack, *[note.message for note in on_dropped_rows(found.notes)]]))
    return found


def projection_for(options: Options, found: FirstPass, source: RowSource) -> Projection:
    if not options.absorb:
        return NO_PROJECTION
    sizes = [len(found.observations.reader.vocabularies[name]) for name in options.absorb]
    defers = not (found.moments.is_small or found.design.formula.instruments)
    return demeaning_of(source, sizes, found.moments.means().high[1:], defers)


def solved(request: Request, found: FirstPass) -> Model:
    if found.observations.reader.is_wide:
        return solved_on_rows(request, found)
    with found.observations.between_passes():
        return _solved_by_passes(request, found)


def _solved_by_passes(request: Request, found: FirstPass) -> Model:
    options, design, observations = request.options, found.design, found.observations
    source = observations.cached() if options.absorb or request.solver.needs_rows else observations
    projection, notes = projection_for(options, found, source), found.notes
    if not projection.rank_is_exact:
        message = (
            "With three or more large absorbed columns, redundant levels are found only pair by pair, so "
            "the degrees of freedom may be slightly too few."
        )
        notes = [*notes, Note("approximate_df", message)]
    problem = Problem(
        replace(Summary.of(found.moments, design.columns, source), scores_only=request.scores_only),
        options,
        projection,
        found.folds,
        start_of(options, design),
        lambda: observations.reader.encoded(found.sample.batch(), True),
    )
    training = TrainingData(observations, found.sample)
    if design.formula.instruments:
        from slopewise.fitting.instruments import instrumented_model

        return instrumented_model(request, design, problem, notes, training)
    return model_from(request, design, problem, notes, training)


def with_spread(model: Model) -> Model:
    """Robust errors allow for an unequal spread, and so must the interval for a new row."""
    covariance, training, predictor = model.covariance, model.training, model.predictor
    is_robust = covariance is not None and covariance.middle is not None and model.is_least_squares
    if training is None or not is_robust or model.effects:
        return model
    rows = training.rows_of(training.sample.batch())
    errors = residuals(rows, predictor.coefficients, predictor.residual_precision)
    errors *= np.sqrt(rows.w * model.moments.count / (model.statistics["df_resid"] or 1))
    return replace(model, spread=spread_for_intervals(rows, errors, predictor.coefficients.high))


def start_of(options: Options, design: Design) -> Array | None:
    if isinstance(options.start, str):
        return None
    terms = design.terms(bool(options.absorb))
    for name in options.start:
        if name not in terms:
            raise SlopewiseError(
                Advice("start"),
                f" names {quoted(name)}, which is not a term.{did_you_mean(name, terms)} The terms are "
                f"{named(terms)}.",
            )
    return np.array([options.start.get(name, 0.0) for name in design.names])
