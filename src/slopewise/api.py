"""The functions that users call."""

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from slopewise.fitting import groups, validation
from slopewise.fitting.assembly import Request
from slopewise.fitting.pipeline import fit_model, request_for, request_for_arrays
from slopewise.model import files
from slopewise.model.scoring import Score
from slopewise.options import column_names, read_options
from slopewise.present.text.comparison import Comparison, comparison_of
from slopewise.questions.overview import overview
from slopewise.result import Description, Fit
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import warn_of
from slopewise.support.output import PathLike
from slopewise.support.phrases import unused_name
from slopewise.table.base import Table
from slopewise.table.sources.files import is_paths, open_files
from slopewise.table.sources.opening import as_table, has_named_columns, of_arrays
from slopewise.table.sources.overrides import Overrides


def fit(formula: str, data: Any, **options: Any) -> Fit:
    """Fit a formula such as "price ~ area + C(rooms)" to a file, files, a frame or a dict of columns.

    >>> fit("y ~ x", {"x": [1, 2, 3], "y": [3, 5, 7]}).equation
    'y = 1 + 2 × x'
    """
    checked, table = read_options(options), _table_for(formula, data)
    return _fitted(request_for(formula, table, checked), table)


def fit_xy(X: Any, y: Any, intercept: bool = True, names: Sequence[str] | None = None, **options: Any) -> Fit:
    """Fit arrays or lists. `weights`, `cluster` and `absorb` take an array, or names in a frame X.

    The terms take their names from a frame's columns, or from `names`, or are x1, x2...

    >>> fit_xy([1, 2, 3], [3, 5, 7]).coef
    {'Intercept': 1.0, 'x1': 2.0}
    """
    own = getattr(X, "column_names", None) or getattr(X, "columns", X if isinstance(X, dict) else ())
    if names is not None and has_named_columns(X):
        raise SlopewiseError("X has column names of its own, so names does not apply. Leave it out.")
    taken = set(map(str, own if names is None else names))
    name = getattr(y, "name", None)
    response = unused_name(name if isinstance(name, str) and name and taken else "y", taken)
    others = {response: y}
    for option in ("weights", "cluster", "absorb"):
        value = options.get(option)
        if value is not None and not _is_names(value, taken):
            options[option] = unused_name(option, taken | {response})
            others[options[option]] = value
    checked = read_options(options)
    table, columns = of_arrays(X, others, names)
    special = {checked.weights, *checked.cluster, *checked.absorb}
    return _fitted(
        request_for_arrays(
            response,
            tuple([name for name in columns if name not in special]),
            bool(intercept),
            table,
            checked,
        ),
        table,
    )


def fit_by(formula: str, data: Any, by: str | Sequence[str], **options: Any) -> pl.DataFrame:
    """A fit for every group: one row for each group and term, with a `status`."""
    checked, table = read_options(options), _table_for(formula, data)
    results, notes = groups.fit_by(formula, table, checked, column_names("by", by))
    warn_of(notes)
    return results


def cross_validate(formula: str, data: Any, folds: int = 5, seed: int = 0, **options: Any) -> Score:
    """The score of each row's prediction by a fit to the other folds, with each fold's own in `folds`."""
    checked, table = read_options(options), _table_for(formula, data)
    return validation.cross_validate(request_for(formula, table, checked), table, folds, seed)


def compare(*fits: Fit) -> Comparison:
    """Models side by side, each tested against the one before where they nest."""
    if len(fits) < 2 or not all(isinstance(each, Fit) for each in fits):
        raise SlopewiseError("compare takes two or more fits, as in compare(small, large).")
    comparison = comparison_of([each._model for each in fits])
    warn_of(comparison.notes)
    return comparison


def describe(data: Any) -> Description:
    """Each column's type, blanks and range, and the correlations of the numbers."""
    table = as_table(data)
    return Description(overview(table), table.paths)


def read(
    path: PathLike | Sequence[PathLike],
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    date_format: str | None = None,
    thousands: str | None = None,
    blanks: str | Iterable[object] | None = None,
    skip_footer: int | None = None,
    exact_levels: bool | None = None,
) -> Table:
    """A file with some of its layout given rather than found, to pass wherever data is taken.

    `header_row` and a numbered `sheet` count from 1, and `header_row=0` says that there is no header.
    """
    if not is_paths(path):
        raise SlopewiseError(
            "read takes a path, a glob or a list of paths. A frame can be passed to fit as it is."
        )
    return open_files(
        path,
        Overrides(
            separator,
            decimal,
            encoding,
            header_row,
            sheet,
            date_format,
            thousands,
            blanks,
            skip_footer,
            exact_levels,
        ),
    )


def load(path: PathLike) -> Fit:
    """A fit that was saved with `Fit.save` or `--save`."""
    return Fit(files.load(path))


def _table_for(formula: Any, data: Any) -> Table:
    if isinstance(data, str) and "~" in data[1:] and not (isinstance(formula, str) and "~" in formula):
        raise SlopewiseError("The formula comes first and the data second, as in fit('y ~ x', 'data.csv').")
    return as_table(data)


def _fitted(request: Request, table: Table) -> Fit:
    model = fit_model(request, table)
    warn_of(model.notes)
    return Fit(model, table.paths, table.arguments)


def _is_names(value: Any, columns: set[str]) -> bool:
    return isinstance(value, str) or (
        isinstance(value, list | tuple) and all(isinstance(each, str) and each in columns for each in value)
    )
