"""Judge a formula on rows that its fit has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate
from operator import add

import numpy as np

from slopewise.design.first_pass import FirstPass
from slopewise.design.screening import Omission
from slopewise.fitting.assembly import Request
from slopewise.fitting.pipeline import fit_model, omissions_for, reader_for, surveyed
from slopewise.linalg.accuracy import Columns, rounding_noise, safety
from slopewise.linalg.extended import joined
from slopewise.linalg.factorisation import Factorisation
from slopewise.linalg.moments import Moments, merge, summarise_precisely
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import PLAIN, TRIPLE
from slopewise.linalg.splits import Folds, Holdout
from slopewise.linalg.whitening import residuals
from slopewise.model.model import Model
from slopewise.model.prediction import depends_on_aliasing
from slopewise.model.scoring import Score, Tally, score_of, scored, tally_errors, tally_table
from slopewise.options import whole_number
from slopewise.solvers import least_squares
from slopewise.support import limits
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.table.base import Table, rereading

ONLY_FOR_INFERENCE = ("cov", "lags", "cluster", "level")


def fit_and_test(request: Request, table: Table, share: float, seed: int) -> tuple[Model, Score]:
    """Fit on most of the rows, and score on a seeded share of them."""
    model, tally = _fit_without(request, table, Holdout(share, table.count_rows(), seed).of, "for the test")
    return model, scored(tally, table)


def _fit_without(
    request: Request, table: Table, held: Callable[[Array], Array], purpose: str
) -> tuple[Model, Tally]:
    model = fit_model(request, table, (Omission("held_out", purpose, held),))
    excluded = omissions_for(request.options)
    return model, tally_table(
        model, table, lambda places: held(places) & ~excluded[0].of(places) if excluded else held(places)
    )


@rereading
def cross_validate(request: Request, table: Table, count: int, seed: int) -> Score:
    if whole_number("folds", count, 2) > limits.FOLDS:
        raise SlopewiseError(f"folds must be at most {limits.FOLDS:,}, which is the limit, not {count:,}.")
    if unused := [name for name in ONLY_FOR_INFERENCE if name in request.options.given]:
        raise SlopewiseError(
            f"{unused[0]} changes standard errors, not predictions, so it does not apply to "
            "cross-validation. Leave it out."
        )
    folds = Folds(count, whole_number("seed", seed))
    request = replace(request, options=replace(request.options, seed=seed))
    if request.solver is least_squares.SOLVER and not request.options.absorb:
        found = surveyed(request, reader_for(request, table), table, folds)
        _check_enough(found.moments.count, count)
        tallies = _from_summaries(found, folds)
    else:
        _check_enough(table.count_rows(), count)
        tallies = [
            _fit_without(request, table, partial(_in_fold, folds, fold), "for a fold")[1]
            for fold in range(count)
        ]
    return replace(scored(reduce(add, tallies), table), folds=tuple(map(score_of, tallies)))


def _check_enough(rows: int, folds: int) -> None:
    if rows < folds:
        raise SlopewiseError(f"{rows:,} rows cannot fill {folds:,} folds. Ask for fewer folds.")


def _in_fold(folds: Folds, fold: int, places: Array) -> Array:
    chosen: Array = folds.of(places) == fold
    return chosen


def _from_summaries(found: FirstPass, folds: Folds) -> list[Tally]:
    """Least squares: every fold's fit comes from the first pass, and one more pass scores them all."""
    columns, like = found.design.columns, found.moments
    factors = _leaving_each_out(found.folds, columns)
    if not all(
        safety(factor, rounding_noise(factor.moments, columns), scores_only=True)[1] for factor in factors
    ):

        def precisely(rows: Rows) -> list[Moments]:
            return [
                summarise_precisely(rows.take(held), TRIPLE, like) for held in folds.positions(rows.places)
            ]

        factors = _leaving_each_out(
            found.observations.fold(precisely, lambda a, b: list(map(merge, a, b)), True), columns
        )
    are_plain = folds.count <= 16 and all(factor.residual_precision == PLAIN for factor in factors)
    lines = joined([factor.coefficients for factor in factors], np.column_stack)

    def work(rows: Rows) -> list[Tally]:
        actual, tallies = rows.y, []
        fitted = rows.times(lines).high if are_plain else None
        for fold, (factor, held) in enumerate(zip(factors, folds.positions(rows.places), strict=True)):
            errors = (
                residuals(rows.take(held), factor.coefficients, factor.residual_precision)
                if fitted is None
                else actual[held] - fitted[:, fold].take(held)
            )
            if len(factor.aliased) and len(held):
                errors[
                    depends_on_aliasing(
                        factor.residuals[:-1, factor.aliased], factor.moments, rows.take(held)
                    )
                ] = np.nan
            tallies.append(tally_errors(actual[held], errors))
        return tallies

    return found.observations.fold(work, lambda a, b: list(map(add, a, b)), not are_plain)


def _leaving_each_out(folds: Sequence[Moments], columns: Columns) -> list[Factorisation]:
    if sum(fold.count > 0 for fold in folds) < 2:
        raise SlopewiseError("There are too few usable rows to cross-validate.")
    before = list(accumulate(folds, merge))
    after = list(accumulate(folds[::-1], merge))[::-1]
    rests = [after[1], *map(merge, before[:-2], after[2:]), before[-2]]
    return [columns.factorise(rest) for rest in rests]
