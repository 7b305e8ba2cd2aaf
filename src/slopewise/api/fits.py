"""One fit, to a formula or to arrays."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np

from slopewise.api.targets import Fits
from slopewise.fitting import targets
from slopewise.fitting.pipeline import fit_model
from slopewise.fitting.request import Request, request_for, request_for_arrays
from slopewise.model import files
from slopewise.model.model import Model
from slopewise.options import (
    FIT_OPTIONS,
    FitOptions,
    column_names,
    read_options,
)
from slopewise.present.divergence import keeping_first_steps
from slopewise.result import Fit
from slopewise.support.declarations import COLUMN, taking
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import warn_of
from slopewise.support.output import PathLike
from slopewise.support.phrases import unused_name
from slopewise.table.base import Table
from slopewise.table.sources.opening import as_table, columns_of, has_named_columns, of_arrays

_NAMING_COLUMNS = [name for name, option in FIT_OPTIONS.items() if option.values is COLUMN]


@taking(FIT_OPTIONS)
def fit(formula: str, data: Any, **options: Unpack[FitOptions]) -> Fit:
    """Fit a formula such as "price ~ area + C(rooms)" to a file, files, a frame or a dict of columns.

    >>> fit("y ~ x", {"x": [1, 2, 3], "y": [3, 5, 7]}).equation
    'y = 1 + 2 × x'
    """
    chosen, table = read_options(options), table_for(formula, data)
    with keeping_first_steps(table):
        return fitted(fit_model(request_for(formula, table, chosen), table), table)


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
    with keeping_first_steps(table):
        return fitted(fit_model(request, table), table)


@taking(FIT_OPTIONS)
def fit_targets(
    X: Any, Y: Any, intercept: bool = True, names: Sequence[str] | None = None, **options: Unpack[FitOptions]
) -> Fits:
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
    models, lines = targets.fit_targets(requests, table) if requests else ((), None)
    fits = Fits([partial(_on_demand, model, table) for model in models], lines)
    warn_of(fits.notes)
    return fits


def _on_demand(model: Callable[[], Model], table: Table) -> Fit:
    return Fit(model(), table.paths, table.arguments)


def load(path: PathLike) -> Fit:
    """A fit that was saved with `Fit.save` or `--save`."""
    return Fit(files.load(path))


def table_for(formula: Any, data: Any) -> Table:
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


def fitted(model: Model, table: Table) -> Fit:
    warn_of(model.notes)
    return Fit(model, table.paths, table.arguments)


def _is_names(value: Any, columns: set[str]) -> bool:
    return isinstance(value, str) or (
        isinstance(value, list | tuple) and all(isinstance(each, str) and each in columns for each in value)
    )
