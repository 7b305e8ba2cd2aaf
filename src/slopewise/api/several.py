"""Several fits at a time."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack

import polars as pl

from slopewise.api.fits import fitted, table_for
from slopewise.fitting.request import request_for
from slopewise.options import FIT_OPTIONS, FitOptions, column_names, read_options, whole_number
from slopewise.present.group_fits import GroupFits
from slopewise.present.text.comparison import Comparison, comparison_of
from slopewise.present.text.comparison_rows import Style
from slopewise.result import Fit
from slopewise.support.advice import Advice
from slopewise.support.declarations import COLUMN, SWITCH, taking
from slopewise.support.errors import SlopewiseError
from slopewise.support.forks import require_polars
from slopewise.support.notes import warn_of
from slopewise.support.phrases import quoted

MOST_DECIMALS = 15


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


def compare(
    *fits: Fit,
    names: Sequence[str] | None = None,
    keep: str | Sequence[str] | None = None,
    digits: int | None = None,
    stars: bool = False,
) -> Comparison:
    """Models side by side, each tested against the one before where they nest, with any `scores`.

    `names` head the columns. `keep` lists the terms to show, in order; the name of a category or a spline
    stands for all its terms. `digits` is the number of decimal places. `stars` marks p below 0.05, 0.01
    and 0.001. Each column always states its kind of standard error, its absorbed effects and its n.
    """
    require_polars()
    if len(fits) < 2 or not all(isinstance(each, Fit) for each in fits):
        raise SlopewiseError("compare takes two or more fits, as in compare(small, large).")
    heads = [f"({at + 1})" for at in range(len(fits))] if names is None else _texts("names", names)
    if len(heads) != len(fits) or len(set(heads)) < len(heads):
        raise SlopewiseError(Advice("names"), f" takes a different name for each of the {len(fits)} models.")
    if digits is not None and (digits := whole_number("digits", digits)) > MOST_DECIMALS:
        raise SlopewiseError(Advice("digits"), f" must be at most {MOST_DECIMALS}, not {digits}.")
    stars = stars is not None and SWITCH("stars", stars)
    style = Style(None if keep is None else _texts("keep", keep), digits, stars)
    inputs = tuple(path for each in fits for path in each._inputs)
    comparison = comparison_of(
        [each._model for each in fits], [each.scores for each in fits], heads, style, inputs
    )
    warn_of(comparison.notes)
    return comparison


def _texts(option: str, given: object) -> list[str]:
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]
    if not all(isinstance(each, str) and each for each in texts):
        raise SlopewiseError(Advice(option), f" takes a list of names, not {quoted(given)}.")
    return list(map(str, texts))
