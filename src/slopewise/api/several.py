"""Several fits at a time."""

from collections.abc import Iterable, Sequence
from typing import Any, Unpack

import polars as pl

from slopewise.api.fits import fitted, table_for
from slopewise.fitting.request import request_for
from slopewise.options import (
    FIT_OPTIONS,
    FitOptions,
    column_names,
    read_options,
    whole_number,
)
from slopewise.present.group_fits import GroupFits
from slopewise.present.text.comparison import Comparison, comparison_of
from slopewise.result import Fit
from slopewise.support.declarations import COLUMN, taking
from slopewise.support.errors import SlopewiseError
from slopewise.support.forks import require_polars
from slopewise.support.notes import warn_of


@taking(FIT_OPTIONS)
def fit_by(formula: str, data: Any, by: str | Sequence[str], **options: Unpack[FitOptions]) -> pl.DataFrame:
    """A fit for every group of the `by` columns: one row for each group and term, with a `status`."""
    return fit_groups(formula, data, by, **options).table()


@taking(FIT_OPTIONS)
def fit_groups(formula: str, data: Any, by: str | Sequence[str], **options: Unpack[FitOptions]) -> GroupFits:
    """As `fit_by`, but the table comes with its notes, and prints for reading."""
    require_polars()
    from slopewise.fitting import groups

    chosen, table = read_options(options), table_for(formula, data)
    results, notes = groups.fit_by(formula, table, chosen, column_names("by", by))
    warn_of(notes)
    return GroupFits(results, tuple(notes))


@taking(FIT_OPTIONS)
def fit_many(formulas: Iterable[str], data: Any, **options: Unpack[FitOptions]) -> list[Fit]:
    """As `fit` for each formula, from one reading of the data. Each drops only its own rows.

    >>> small, large = fit_many(["y ~ 1", "y ~ x"], {"x": [1, 2, 3, None], "y": [3, 5, 7, 1]})
    >>> small.n, large.n
    (4, 3)
    """
    from slopewise.fitting import many

    if isinstance(formulas, str) or not isinstance(formulas, Iterable):
        raise SlopewiseError(
            "fit_many takes a list of formulas first, as in fit_many(['y ~ x', 'y ~ z'], data)."
        )
    texts = list(formulas)
    chosen, table = read_options(options), table_for(texts[0] if texts else "~", data)
    models = many.fit_many([request_for(each, table, chosen) for each in texts], table)
    return [fitted(model, table) for model in models]


@taking(FIT_OPTIONS)
def fit_rolling(
    formula: str,
    data: Any,
    window: int | None,
    order: str | None = None,
    by: str | Sequence[str] | None = None,
    **options: Unpack[FitOptions],
) -> pl.DataFrame:
    """A fit to every run of `window` rows, or with None to all the rows so far: a row for each and each term.

    The rows are taken by the column `order`, and within each group of `by`. `row` is a window's last row,
    counted from 0. The columns used are held in memory.

    >>> fit_rolling("y ~ x - 1", {"x": [1, 1, 1], "y": [1, 3, 7]}, 2)["coef"].round(9).to_list()
    [2.0, 5.0]
    """
    return fit_windows(formula, data, window, order, by, **options).table()


@taking(FIT_OPTIONS)
def fit_windows(
    formula: str,
    data: Any,
    window: int | None,
    order: str | None = None,
    by: str | Sequence[str] | None = None,
    **options: Unpack[FitOptions],
) -> GroupFits:
    """As `fit_rolling`, but the table comes with its notes, and prints for reading."""
    require_polars()
    from slopewise.fitting import windows

    chosen, table = read_options(options), table_for(formula, data)
    results, notes = windows.fit_rolling(
        formula,
        table,
        chosen,
        None if window is None else whole_number("window", window, 1),
        None if order is None else COLUMN("order", order),
        () if by is None else column_names("by", by),
    )
    warn_of(notes)
    return GroupFits(results, tuple(notes))


def compare(*fits: Fit) -> Comparison:
    """Models side by side, each tested against the one before where they nest, with any `scores`."""
    require_polars()
    if len(fits) < 2 or not all(isinstance(each, Fit) for each in fits):
        raise SlopewiseError("compare takes two or more fits, as in compare(small, large).")
    comparison = comparison_of([each._model for each in fits], [each.scores for each in fits])
    warn_of(comparison.notes)
    return comparison
