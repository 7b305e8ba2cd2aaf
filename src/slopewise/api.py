"""The functions that users call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Unpack

import numpy as np
import polars as pl

from slopewise.fitting import targets, validation
from slopewise.fitting.pipeline import fit_model
from slopewise.fitting.request import Request, request_for, request_for_arrays
from slopewise.formula.tree import backticked
from slopewise.model import files
from slopewise.model.model import Model
from slopewise.model.scoring import Score, score
from slopewise.options import (
    FIT_OPTIONS,
    READ_OPTIONS,
    FitOptions,
    ModelOptions,
    ReadOptions,
    checked,
    column_names,
    read_options,
    share,
    whole_number,
)
from slopewise.present.description import Description
from slopewise.present.export import tables
from slopewise.present.group_fits import GroupFits
from slopewise.present.text.comparison import Comparison, comparison_of
from slopewise.questions.overview import overview
from slopewise.result import Fit
from slopewise.support.declarations import COLUMN, taking
from slopewise.support.errors import SlopewiseError
from slopewise.support.forks import require_polars
from slopewise.support.notes import warn_of
from slopewise.support.output import PathLike
from slopewise.support.phrases import as_flags, unused_name
from slopewise.table.base import Table
from slopewise.table.source import Source
from slopewise.table.sources.columns import library_of
from slopewise.table.sources.files import is_paths, open_files
from slopewise.table.sources.opening import as_table, columns_of, has_named_columns, of_arrays
from slopewise.table.sources.overrides import LAYOUT, Overrides
from slopewise.table.sources.typed import TypedTable

_NAMING_COLUMNS = [name for name, option in FIT_OPTIONS.items() if option.values is COLUMN]


@taking(FIT_OPTIONS)
def fit(formula: str, data: Any, **options: Unpack[FitOptions]) -> Fit:
    """Fit a formula such as "price ~ area + C(rooms)" to a file, files, a frame or a dict of columns.

    >>> fit("y ~ x", {"x": [1, 2, 3], "y": [3, 5, 7]}).equation
    'y = 1 + 2 × x'
    """
    chosen, table = read_options(options), _table_for(formula, data)
    return _fitted(fit_model(request_for(formula, table, chosen), table), table)


@taking(FIT_OPTIONS)
def fit_xy(
    X: Any, y: Any, intercept: bool = True, names: Sequence[str] | None = None, **options: Unpack[FitOptions]
) -> Fit:
    """Fit arrays or lists. `weights`, `cluster` and `absorb` take an array, or names in a frame X.

    The terms take their names from a frame's columns, or from `names`, or are x1, x2...

    >>> fit_xy([1, 2, 3], [3, 5, 7]).coef
    {'Intercept': 1.0, 'x1': 2.0}
    """
    (request,), table = _requests_for_arrays(X, [y], intercept, names, options)
    return _fitted(fit_model(request, table), table)


@taking(FIT_OPTIONS)
def fit_targets(
    X: Any, Y: Any, intercept: bool = True, names: Sequence[str] | None = None, **options: Unpack[FitOptions]
) -> list[Fit]:
    """As `fit_xy` for each column of the array or frame Y, in little more than the time of one fit.

    >>> [each.coef["x1"] for each in fit_targets([1, 2, 3], [[3, 1], [5, 0], [7, -1]])]
    [2.0, -1.0]
    """
    named = columns_of(Y) if has_named_columns(Y) else None
    if named is None and (Y := np.asarray(Y)).ndim != 2:
        raise SlopewiseError(f"Y must have a column for each response, but has shape {Y.shape}.")
    requests, table = _requests_for_arrays(
        X, [*(Y.T if named is None else named.values())], intercept, names, options
    )
    return [_fitted(model, table) for model in targets.fit_targets(requests, table)] if requests else []


@taking(FIT_OPTIONS)
def fit_by(formula: str, data: Any, by: str | Sequence[str], **options: Unpack[FitOptions]) -> pl.DataFrame:
    """A fit for every group of the `by` columns: one row for each group and term, with a `status`."""
    return fit_groups(formula, data, by, **options).table()


@taking(FIT_OPTIONS)
def fit_groups(formula: str, data: Any, by: str | Sequence[str], **options: Unpack[FitOptions]) -> GroupFits:
    """As `fit_by`, but the table comes with its notes, and prints for reading."""
    require_polars()
    from slopewise.fitting import groups

    chosen, table = read_options(options), _table_for(formula, data)
    results, notes = groups.fit_by(formula, table, chosen, column_names("by", by))
    warn_of(notes)
    return GroupFits(results, tuple(notes))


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
    chosen, table = read_options({**options, "seed": None if is_split else seed}), _table_for(formula, data)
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
    chosen, table = read_options(options), _table_for(formula, data)
    score = validation.cross_validate(request_for(formula, table, chosen), table, folds, seed)
    warn_of(score.notes)
    return score


def compare(*fits: Fit) -> Comparison:
    """Models side by side, each tested against the one before where they nest."""
    require_polars()
    if len(fits) < 2 or not all(isinstance(each, Fit) for each in fits):
        raise SlopewiseError("compare takes two or more fits, as in compare(small, large).")
    comparison = comparison_of([each._model for each in fits])
    warn_of(comparison.notes)
    return comparison


def describe(data: Any) -> Description:
    """Each column's type, blanks and range, and the correlations of the numbers."""
    require_polars()
    table = as_table(data)
    return Description(overview(table), table.paths)


@taking(READ_OPTIONS)
def read(path: Any, **options: Unpack[ReadOptions]) -> Source:
    """Data with some of its layout given rather than found, to pass wherever data is taken.

    `path` is a path, a glob or a list of paths. It may also be a frame or a dict whose numbers and dates
    are still text.

    >>> fit("y ~ x", read({"x": ["0,5", "1,5", "2,5"], "y": [2, 4, 6]}, decimal=",")).equation
    'y = 1 + 2 × x'
    """
    require_polars()
    overrides = Overrides(**checked(options, READ_OPTIONS))
    if is_paths(path):
        return open_files(path, overrides)
    table = as_table(path)
    if table is path or not isinstance(table, TypedTable) or library_of(path) == "dask":
        raise SlopewiseError("read takes a path, a glob, a list of paths, or a frame or a dict in memory.")
    overrides.refuse(LAYOUT, "values that are not in a file")
    table.conventions = overrides.conventions
    return table


def write(table: pl.DataFrame, to: tables.Target) -> None:
    """Save a frame as .csv, .tsv or .parquet, whole or not at all; or as CSV to a binary stream.

    Text that a spreadsheet would run as a formula gains a leading apostrophe.
    """
    if not isinstance(table, pl.DataFrame):
        raise SlopewiseError(
            "write takes a Polars frame and then a path, as in write(fit.table(), 'terms.csv')."
        )
    tables.write_table([table], to, ())


def quote_name(column: str) -> str:
    """A column's name as a formula must spell it.

    >>> quote_name("area"), quote_name("floor area")
    ('area', '`floor area`')
    """
    return backticked(column)


def load(path: PathLike) -> Fit:
    """A fit that was saved with `Fit.save` or `--save`."""
    return Fit(files.load(path))


def _table_for(formula: Any, data: Any) -> Table:
    if isinstance(data, str) and "~" in data[1:] and not (isinstance(formula, str) and "~" in formula):
        raise SlopewiseError("The formula comes first and the data second, as in fit('y ~ x', 'data.csv').")
    return as_table(data)


def _requests_for_arrays(
    X: Any, responses: Sequence[Any], intercept: bool, names: Sequence[str] | None, options: Mapping[str, Any]
) -> tuple[list[Request], Table]:
    own = getattr(X, "column_names", None) or getattr(X, "columns", X if isinstance(X, dict) else ())
    if names is not None and has_named_columns(X):
        raise SlopewiseError("X has column names of its own, so names does not apply. Leave it out.")
    taken, others, by_name = set(map(str, own if names is None else names)), dict[str, Any](), dict(options)
    for at, y in enumerate(responses, 1):
        name = getattr(y, "name", None)
        name = name if isinstance(name, str) and name and taken else f"y{at}" if responses[1:] else "y"
        others[unused_name(name, taken | others.keys())] = y
    response_names = list(others)
    for option, value in options.items():
        if option in _NAMING_COLUMNS and value is not None and not _is_names(value, taken):
            by_name[option] = unused_name(option, taken | others.keys())
            others[by_name[option]] = value
    chosen = read_options(by_name)
    table, columns = of_arrays(X, others, names)
    special = {
        name for option in _NAMING_COLUMNS for name in column_names(option, chosen.given.get(option, ()))
    }
    predictors = tuple([name for name in columns if name not in special] if special else columns)
    return [
        request_for_arrays(name, predictors, bool(intercept), table, chosen) for name in response_names
    ], table


def _fitted(model: Model, table: Table) -> Fit:
    warn_of(model.notes)
    return Fit(model, table.paths, table.arguments)


def _is_names(value: Any, columns: set[str]) -> bool:
    return isinstance(value, str) or (
        isinstance(value, list | tuple) and all(isinstance(each, str) and each in columns for each in value)
    )
