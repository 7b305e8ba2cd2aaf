"""Several fits at a time."""

from collections.abc import Sequence
from typing import Any, Unpack

import polars as pl

from slopewise.api.fits import table_for
from slopewise.options import (
    FIT_OPTIONS,
    FitOptions,
    column_names,
    read_options,
)
from slopewise.present.group_fits import GroupFits
from slopewise.present.text.comparison import Comparison, comparison_of
from slopewise.result import Fit
from slopewise.support.declarations import taking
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


def compare(*fits: Fit) -> Comparison:
    """Models side by side, each tested against the one before where they nest."""
    require_polars()
    if len(fits) < 2 or not all(isinstance(each, Fit) for each in fits):
        raise SlopewiseError("compare takes two or more fits, as in compare(small, large).")
    comparison = comparison_of([each._model for each in fits])
    warn_of(comparison.notes)
    return comparison
