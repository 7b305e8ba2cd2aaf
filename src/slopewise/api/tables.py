"""Reading, describing and writing data."""

from typing import Any, Unpack

import polars as pl

from slopewise.formula.tree import backticked
from slopewise.options import READ_OPTIONS, ReadOptions, checked
from slopewise.present.description import Description
from slopewise.present.export import tables
from slopewise.present.text.comparison import Comparison
from slopewise.questions.overview import overview
from slopewise.support.declarations import taking
from slopewise.support.errors import SlopewiseError
from slopewise.support.forks import require_polars
from slopewise.table.source import Source
from slopewise.table.sources.columns import library_of
from slopewise.table.sources.files import is_paths, open_files
from slopewise.table.sources.opening import as_table
from slopewise.table.sources.overrides import LAYOUT, Overrides
from slopewise.table.sources.typed import TypedTable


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


def write(table: pl.DataFrame | Comparison, to: tables.Target) -> None:
    """Save a frame as .csv, .tsv, .parquet or .xlsx, whole or not at all; or as CSV to a binary stream.

    In a text file, text that a spreadsheet would run as a formula gains a leading apostrophe.
    """
    if isinstance(table, Comparison):
        table.write(to)
        return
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
    return backticked(str(column))
