"""From a formula and a table to a model: bind, learn, survey, solve, assemble."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from slopewise.design.binding import bind
from slopewise.design.design import Design
from slopewise.design.first_pass import FirstPass, first_pass
from slopewise.design.learning import with_outcomes, with_standards
from slopewise.design.observations import Reader
from slopewise.design.screening import Omission
from slopewise.fitting.assembly import Request, assemble
from slopewise.formula.parser import parse
from slopewise.formula.tree import Column, Formula, backticked
from slopewise.linalg.splits import Folds
from slopewise.model.model import Model, TrainingData
from slopewise.options import Options
from slopewise.solvers.protocol import ColumnsAtFault, Problem
from slopewise.solvers.registry import solver_for
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import on_dropped_rows
from slopewise.support.phrases import counted, did_you_mean, named, quoted
from slopewise.table.base import Table, rereading


def request_for(text: str, table: Table, options: Options, by: Sequence[str] = ()) -> Request:
    """Parse a formula against a table. `.` leaves out the columns that options name."""
    solver, options = solver_for(options), _with_resolved_names(options, table)
    special = {options.weights, *options.cluster, *options.absorb, *by}
    formula = parse(text, table.resolve, [name for name in table.variables if name not in special])
    return Request(text, formula, options, solver)


def request_for_arrays(
    response: str, predictors: tuple[str, ...], intercept: bool, table: Table, options: Options
) -> Request:
    text, formula = _additive(response, predictors, intercept)
    return Request(text, formula, _with_resolved_names(options, table), solver_for(options), from_arrays=True)


@lru_cache(maxsize=8)
def _additive(response: str, predictors: tuple[str, ...], intercept: bool) -> tuple[str, Formula]:
    text = (
        f"{backticked(response)} ~ "
        f"{' + '.join(map(backticked, predictors)) or 1}{'' if intercept else ' - 1'}"
    )
    return text, Formula(
        Column(response, response), tuple((Column(name, name),) for name in predictors), intercept
    )


def _with_resolved_names(options: Options, table: Table) -> Options:
    if not (options.weights or options.cluster or options.absorb):
        return options
    if len(options.cluster) > 2:
        raise SlopewiseError(f"cluster takes one or two columns, not {len(options.cluster)}.")
    if len(options.absorb) > 1 and options.cov in ("hc2", "hc3"):
        raise SlopewiseError(
            f"cov={options.cov!r} needs leverages, which cannot be had with several absorbed columns. "
            "Use 'hc1', or cluster."
        )
    names = {
        key: tuple(dict.fromkeys(map(table.resolve, getattr(options, key)))) for key in ("cluster", "absorb")
    }
    resolved = replace(
        options,
        weights=options.weights and table.resolve(options.weights),
        cluster=names["cluster"],
        absorb=names["absorb"],
    )
    return replace(resolved, given={key: getattr(resolved, key) for key in options.given})


def omissions_for(options: Options) -> tuple[Omission, ...]:
    if not options.exclude:
        return ()
    return (
        Omission(
            "excluded", "as asked by exclude", partial(np.isin, test_elements=np.array(options.exclude))
        ),
    )


def reader_for(
    request: Request, table: Table, omissions: tuple[Omission, ...] = (), by: tuple[str, ...] = ()
) -> Reader:
    options, formula = request.options, request.formula
    if options.absorb and not formula.intercept:
        raise SlopewiseError(
            "Absorbed effects include a constant, so the intercept cannot be removed. Drop the - 1 or + 0."
        )
    groups = (*options.absorb, *options.cluster, *by)
    yes_or_no = options.family == "logistic"
    reader = Reader(
        bind(formula, table, options.weights, groups, yes_or_no, request.from_arrays),
        omissions_for(options) + omissions,
        groups,
    )
    reader = with_standards(reader, table)
    return with_outcomes(reader, table) if yes_or_no else reader


def surveyed(request: Request, reader: Reader, table: Table, folds: Folds | None) -> FirstPass:
    found = first_pass(reader, table, folds)
    if beyond := [row for row in request.options.exclude if row >= found.rows_read]:
        raise SlopewiseError(
            f"exclude names row {beyond[0]:,}, but there are only {counted(found.rows_read, 'row')}, "
            "counted from 0."
        )
    if found.design.outcomes is not None and found.moments.low[-1] == found.moments.high[-1]:
        dropped = "".join(f" {note.message}" for note in on_dropped_rows(found.notes))
        raise SlopewiseError(
            f"A logistic fit needs both outcomes, but {quoted(found.design.response_name)} is the same in "
            f"every row used.{dropped}"
        )
    return found


@rereading
def fit_model(request: Request, table: Table, omissions: tuple[Omission, ...] = ()) -> Model:
    options, solver = request.options, request.solver
    folds = solver.folds(options)
    found = surveyed(
        request, reader_for(request, table, omissions), table, Folds(folds, options.seed) if folds else None
    )
    design, observations = found.design, found.observations
    problem = Problem(
        found.moments,
        observations,
        design.columns,
        options,
        found.folds,
        start_of(options, design),
        lambda: observations.reader.encoded(found.sample.batch(), True),
    )
    if options.absorb:
        from slopewise.fitting.absorption import fit_absorbed  # SciPy's sparse matrices are slow to import

        return fit_absorbed(request, found, problem)
    try:
        solution = solver.solve(problem)
    except ColumnsAtFault as error:
        raise SlopewiseError(
            str(error).format(columns=named([design.names[at] for at in error.columns if at], 4))
        ) from None
    return assemble(
        request,
        design,
        found.moments,
        solution,
        found.notes,
        TrainingData(observations, found.sample, observations),
    )


def start_of(options: Options, design: Design) -> Array | None:
    if isinstance(options.start, str):
        return None
    terms = design.terms(bool(options.absorb))
    for name in options.start:
        if name not in terms:
            raise SlopewiseError(
                f"start names {quoted(name)}, which is not a term.{did_you_mean(name, terms)} The terms are "
                f"{named(terms)}."
            )
    return np.array([options.start.get(name, 0.0) for name in design.names])
