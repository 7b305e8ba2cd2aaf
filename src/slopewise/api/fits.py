"""One fit, to a formula or to arrays."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Unpack

from slopewise.api.targets import Fits
from slopewise.fitting.pipeline import fit_model
from slopewise.fitting.request import Request, request_for, request_for_arrays
from slopewise.model import files
from slopewise.model.model import Model
from slopewise.options import FIT_OPTIONS, FitOptions, column_names, read_options
from slopewise.present.divergence import keeping_first_steps
from slopewise.result import Fit
from slopewise.support.advice import Advice
from slopewise.support.declarations import COLUMN, SWITCH, taking
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import warn_of
from slopewise.support.output import PathLike
from slopewise.support.phrases import quoted, unused_name
from slopewise.table.base import Table
from slopewise.table.sources.opening import as_table, has_named_columns, names_in, of_arrays, responses_in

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
    from slopewise.fitting import targets

    requests, table = _requests_for_arrays(X, responses_in(Y), intercept, names, options)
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
    intercept, names = SWITCH("intercept", intercept), _checked_names(names, X)
    own = set(names_in(X) if names is None else names)
    taken, others = set(own), dict[str, Any]()

    def beside_x(name: str, values: Any) -> str:
        taken.add(name := unused_name(name, taken))
        others[name] = values
        return name

    response_names = []
    for at, y in enumerate(responses, 1):
        name = getattr(y, "name", None)
        if not (own and name and isinstance(name, str)):
            name = f"y{at}" if len(responses) > 1 else "y"
        response_names.append(beside_x(name, y))
    arrays = {
        option: beside_x(option, value)
        for option, value in options.items()
        if option in _NAMING_COLUMNS and value is not None and not _is_names(value, own)
    }
    chosen = read_options({**options, **arrays})
    table, columns = of_arrays(X, others, names)
    special = {
        name for option in _NAMING_COLUMNS for name in column_names(option, chosen.given.get(option, ()))
    }
    predictors = tuple([name for name in columns if name not in special] if special else columns)
    requests = [request_for_arrays(name, predictors, intercept, table, chosen) for name in response_names]
    return requests, table


def _checked_names(names: object, X: Any) -> list[str] | None:
    if names is None:
        return None
    if has_named_columns(X):
        raise SlopewiseError("X has column names of its own, so names does not apply. Leave it out.")
    if not isinstance(names, Iterable):
        raise SlopewiseError(Advice("names"), f" takes a name for each column of X, not {quoted(names)}.")
    return [names] if isinstance(names, str) else list(map(str, names))


def fitted(model: Model, table: Table) -> Fit:
    warn_of(model.notes)
    return Fit(model, table.paths, table.arguments)


def _is_names(value: Any, columns: set[str]) -> bool:
    return isinstance(value, str) or (
        isinstance(value, list | tuple) and all(isinstance(each, str) and each in columns for each in value)
    )
