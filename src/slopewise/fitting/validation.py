"""Judge a formula on rows that its fit has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add

import numpy as np

from slopewise.design.observations import Reader
from slopewise.design.screening import Omission
from slopewise.fitting.assembly import model_from
from slopewise.fitting.pipeline import fit_model, omissions_for, read_through, reader_for, start_of
from slopewise.fitting.request import Request
from slopewise.linalg.splits import Folds, Holdout
from slopewise.linalg.summary import Summary
from slopewise.model.model import Model
from slopewise.model.scoring import Score, Tallied, score_of, scored, tally_usable
from slopewise.options import whole_number
from slopewise.solvers.protocol import Problem
from slopewise.support import limits
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.table.base import Table, rereading
from slopewise.table.batch import Batch

ONLY_FOR_INFERENCE = ("cov", "lags", "cluster", "level")


@rereading
def fit_and_test(request: Request, table: Table, share: float, seed: int) -> tuple[Model, Score]:
    """Fit on most of the rows, and score on a seeded share of them."""
    held = Holdout(share, table.count_rows(), seed).of
    model = fit_model(request, table, (Omission("held_out", "for the test", held),))
    reader = Reader(model.design, omissions_for(request.options), request.options.absorb)
    (tallied,) = _held_out([model], reader, table, lambda batch: [np.flatnonzero(held(batch.numbering))])
    return model, scored(tallied, table)


@rereading
def cross_validate(request: Request, table: Table, count: int, seed: int) -> Score:
    if whole_number("folds", count, 2) > limits.FOLDS:
        raise SlopewiseError(
            Advice("folds"), f" must be at most {limits.FOLDS:,}, which is the limit, not {count:,}."
        )
    if unused := [name for name in ONLY_FOR_INFERENCE if name in request.options.given]:
        raise SlopewiseError(
            Advice(unused[0]),
            " changes standard errors, not predictions, so it does not apply to cross-validation. "
            "Leave it out.",
        )
    folds = Folds(count, whole_number("seed", seed))
    request = replace(request, options=replace(request.options, seed=seed))
    reader, solver = reader_for(request, table), request.solver
    # Whatever is learned from the rows, even which levels there are, is learned within each fold.
    learns = (
        reader.design.learned
        or request.options.missing == "fill"
        or (reader.design.categories and not solver.is_invariant)
    )
    from_summaries = not (
        learns
        or reader.is_wide
        or solver.needs_rows
        or solver.folds(request.options)
        or request.options.absorb
    )
    found = read_through(request, reader, table, folds if from_summaries else Folds(1, seed))
    if found.observations.count < count:
        raise SlopewiseError(
            f"{found.observations.count:,} rows cannot fill {count:,} folds. Ask for fewer folds."
        )
    if from_summaries:
        summary = Summary.of(found.moments, found.design.columns, found.observations)
        start = start_of(request.options, found.design)
        rests = (_not_empty(rest) for _, rest in summary.folds(found.folds, folds))
        models = [
            model_from(request, found.design, Problem(rest, request.options, start=start)) for rest in rests
        ]
    else:
        omissions = [
            Omission("held_out", "for a fold", partial(_in_fold, folds, fold)) for fold in range(count)
        ]
        models = [fit_model(request, table, (omission,)).without_training for omission in omissions]
    tallies = _held_out(models, found.observations.reader, table, lambda batch: folds.positions(batch.places))
    whole = scored(reduce(add, tallies), table)
    return replace(whole, folds=tuple(map(score_of, tallies)), notes=(*found.notes, *whole.notes))


def _in_fold(folds: Folds, fold: int, places: Array) -> Array:
    chosen: Array = folds.of(places) == fold
    return chosen


def _not_empty(rest: Summary) -> Summary:
    if not rest.moments.count:
        raise SlopewiseError("There are too few usable rows to cross-validate.")
    return rest


def _held_out(
    models: Sequence[Model], reader: Reader, table: Table, positions: Callable[[Batch], list[Array]]
) -> list[Tallied]:
    """One pass scores each model on its own share of the rows that a fit could have used."""
    portable = [model.without_training for model in models]

    def work(batch: Batch) -> list[Tallied]:
        usable = reader.design.filling.emptied(reader.usable(batch))
        return [
            tally_usable(model, usable.take(held))
            for model, held in zip(portable, positions(usable), strict=True)
        ]

    return table.fold(reader.roles, work, lambda a, b: list(map(add, a, b)))
