"""Fits judged on rows that they have not seen."""

import re
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Unpack

from slopewise.api.fits import fit, table_for
from slopewise.fitting.request import request_for
from slopewise.model.scoring import Score, score
from slopewise.options import FIT_OPTIONS, ModelOptions, read_options, share, whole_number
from slopewise.present.divergence import keeping_first_steps
from slopewise.result import Fit
from slopewise.support.advice import Advice
from slopewise.support.declarations import COLUMN, taking
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import warn_of
from slopewise.support.phrases import as_flags
from slopewise.table.base import Table
from slopewise.table.sources.opening import as_table

if TYPE_CHECKING:
    from slopewise.fitting.splitting import Scheme


@taking(FIT_OPTIONS)
def fit_and_score(
    formula: str,
    data: Any,
    test: Any = None,
    folds: int | None = None,
    seed: int = 0,
    groups: str | None = None,
    order: str | None = None,
    **options: Unpack[ModelOptions],
) -> Fit:
    """A fit that carries `scores` on rows it has not seen, and shows them wherever it is shown.

    `test` is a share of the rows to hold out, such as 0.2 or "last:20%", or other data. `folds`
    cross-validates on all of `data`. Both splits keep each level of the column `groups` together, and
    predict only rows that are later by the column `order`. `seed` fixes whatever is random.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [3, 5, 7, 9, 11, 13, 15, 18]}
    >>> judged = fit_and_score("y ~ x", rows, test=0.25, folds=4)
    >>> judged.n, judged.scores["test"].n, judged.scores["cv"].n
    (6, 2, 8)
    """
    if all(each is None for each in (test, folds, groups, order)):
        return fit(formula, data, seed=seed, **options)
    from slopewise.fitting import validation

    last = isinstance(test, str) and test.startswith("last:")
    held_out = _share_in(test)
    other = None if test is None or held_out else as_table(test)
    seed, folds = _seed(seed), None if folds is None else whole_number("folds", folds, 2)
    is_split = bool(held_out or folds)
    # A split has a use for the seed even where the solver has none, and would refuse it.
    chosen, table = read_options({**options, "seed": None if is_split else seed}), table_for(formula, data)
    scheme = _scheme(seed, groups, order, table)
    request = request_for(formula, table, replace(chosen, seed=seed), _not_predictors(scheme))
    if scheme.columns and not (is_split or request.solver.folds(request.options)):
        raise SlopewiseError(
            Advice("groups" if groups else "order"),
            " says how to split the rows, so it needs ",
            Advice("folds"),
            " or a share to test on. Add one, or leave it out.",
        )
    scores = {}
    with keeping_first_steps(table):
        if held_out:
            model, scores["test"] = validation.fit_and_test(request, table, held_out, last, scheme)
        else:
            model = validation.fit_respecting(request, table, scheme)
    if other is not None:
        scores["test"] = score(model, other)
    if folds:
        for_prediction = read_options({**options, **dict.fromkeys(validation.ONLY_FOR_INFERENCE)})
        predicting = replace(request_for(formula, table, for_prediction), formula=request.formula)
        scores["cv"] = validation.cross_validate(predicting, table, folds, scheme)
        said = {note.code for note in model.notes}
        more = [note for note in scores["cv"].notes if note.code in {"looks_ahead", "dropped_no_key"} - said]
        model = replace(model, notes=(*model.notes, *more))
    warn_of(model.notes)
    asked = {
        "test": test if last else held_out if other is None else other.arguments[:1],
        "folds": folds,
        "groups": scheme.groups,
        "order": scheme.order,
        "seed": is_split and seed,
    }
    flags = as_flags({name: value for name, value in asked.items() if value and table.arguments})
    return Fit(
        model, table.paths + (() if other is None else other.paths), (*table.arguments, *flags), scores
    )


@taking(FIT_OPTIONS)
def cross_validate(
    formula: str,
    data: Any,
    folds: int = 5,
    seed: int = 0,
    groups: str | None = None,
    order: str | None = None,
    **options: Unpack[ModelOptions],
) -> Score:
    """The score of each row's prediction by a fit to the other folds, with each fold's own in `folds`.

    `groups` names a column whose levels each stay in one fold. With `order`, a column of dates or numbers,
    each fold is predicted from earlier rows alone. `seed` fixes whatever is random.
    """
    from slopewise.fitting import validation

    chosen, table = read_options(options), table_for(formula, data)
    scheme = _scheme(_seed(seed), groups, order, table)
    request = request_for(formula, table, chosen, _not_predictors(scheme))
    score = validation.cross_validate(request, table, folds, scheme)
    warn_of(score.notes)
    return score


def _scheme(seed: int, groups: str | None, order: str | None, table: Table) -> "Scheme":
    from slopewise.fitting.keys import order_column
    from slopewise.fitting.splitting import Scheme

    return Scheme(
        seed,
        None if groups is None else table.resolve(COLUMN("groups", groups)),
        None if order is None else order_column(COLUMN("order", order), table),
    )


def _not_predictors(scheme: "Scheme") -> list[str]:
    """A new group's label predicts nothing, so `.` leaves it out. A later date may, so that stays."""
    return [] if scheme.groups is None else [scheme.groups]


def _seed(seed: int | None) -> int:
    return 0 if seed is None else whole_number("seed", seed)


def _share_in(test: object) -> float | None:
    """None if `test` is other data, or nothing."""
    if not (isinstance(test, str) and test.startswith("last:")):
        return share("test", test) if isinstance(test, Real) else None
    if not (found := re.fullmatch(r"last: *(\d*\.?\d+) *(%?)", test)):
        raise SlopewiseError("Write the last share of the rows as in ", Advice("test", "last:20%"), ".")
    return share("test", float(found[1]) / (100 if found[2] else 1))
