"""Fits judged on rows that they have not seen."""

from dataclasses import replace
from numbers import Real
from typing import Any, Unpack

from slopewise.api.fits import table_for
from slopewise.fitting import validation
from slopewise.fitting.pipeline import fit_model
from slopewise.fitting.request import request_for
from slopewise.model.scoring import Score, score
from slopewise.options import (
    FIT_OPTIONS,
    ModelOptions,
    read_options,
    share,
    whole_number,
)
from slopewise.result import Fit
from slopewise.support.declarations import taking
from slopewise.support.notes import warn_of
from slopewise.support.phrases import as_flags
from slopewise.table.sources.opening import as_table


@taking(FIT_OPTIONS)
def fit_and_score(
    formula: str,
    data: Any,
    test: Any = None,
    folds: int | None = None,
    seed: int = 0,
    **options: Unpack[ModelOptions],
) -> Fit:
    """A fit that carries `scores` on rows it has not seen, and shows them wherever it is shown.

    `test` is a share of the rows to hold out, such as 0.2, or other data. `folds` cross-validates on all
    of `data`. `seed` fixes both splits, and whatever else is random.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [3, 5, 7, 9, 11, 13, 15, 18]}
    >>> judged = fit_and_score("y ~ x", rows, test=0.25, folds=4)
    >>> judged.n, judged.scores["test"].n, judged.scores["cv"].n
    (6, 2, 8)
    """
    held_out = share("test", test) if isinstance(test, Real) else None
    other = None if test is None or held_out else as_table(test)
    seed, folds = whole_number("seed", seed), None if folds is None else whole_number("folds", folds, 2)
    is_split = bool(held_out or folds)
    # A split has a use for the seed even where the solver has none, and would refuse it.
    chosen, table = read_options({**options, "seed": None if is_split else seed}), table_for(formula, data)
    request = request_for(formula, table, replace(chosen, seed=seed))
    scores = {}
    if held_out:
        model, scores["test"] = validation.fit_and_test(request, table, held_out, seed)
    else:
        model = fit_model(request, table)
    if other is not None:
        scores["test"] = score(model, other)
    if folds:
        for_prediction = read_options({**options, **dict.fromkeys(validation.ONLY_FOR_INFERENCE)})
        predicting = replace(request_for(formula, table, for_prediction), formula=request.formula)
        scores["cv"] = validation.cross_validate(predicting, table, folds, seed)
    warn_of(model.notes)
    asked = {
        "test": held_out if other is None else other.arguments[:1],
        "folds": folds,
        "seed": is_split and seed,
    }
    flags = as_flags({name: value for name, value in asked.items() if value and table.arguments})
    return Fit(
        model, table.paths + (() if other is None else other.paths), (*table.arguments, *flags), scores
    )


@taking(FIT_OPTIONS)
def cross_validate(
    formula: str, data: Any, folds: int = 5, seed: int = 0, **options: Unpack[ModelOptions]
) -> Score:
    """The score of each row's prediction by a fit to the other folds, with each fold's own in `folds`.

    `seed` fixes how the rows are dealt, and whatever else is random.
    """
    chosen, table = read_options(options), table_for(formula, data)
    score = validation.cross_validate(request_for(formula, table, chosen), table, folds, seed)
    warn_of(score.notes)
    return score
