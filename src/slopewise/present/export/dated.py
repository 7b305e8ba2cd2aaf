"""Rows of an input with their dates as dates, where `augment` passes them on as the text that they were."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from slopewise.support.errors import SlopewiseError
from slopewise.table.base import Table
from slopewise.table.values.dates import MICROSECONDS_A_DAY


def with_dates(frames: Iterable[pl.DataFrame], table: Table) -> Iterator[pl.DataFrame]:
    """Each frame begins with the table's own columns."""
    dates = {
        at: found for at, name in enumerate(table.names) if (found := _dates_in(table, name)) is not None
    }
    start = 0
    for frame in frames:
        texts = [at for at in dates if frame.dtypes[at] == pl.String]
        yield frame.with_columns(
            dates[at].slice(start, frame.height).alias(frame.columns[at]) for at in texts
        )
        start += frame.height


def _dates_in(table: Table, name: str) -> pl.Series | None:
    """On their own clock. A column stays text if it is in doubt, such as whether the day comes first."""
    try:
        if table.kind(name) != "date":
            return None
        table.settle([name])
        if table.kind(name) != "date":
            return None
        days = np.concatenate([batch.clock(name) for batch in table.batches({name: "number"})])
    except SlopewiseError:
        return None
    times = pl.Series(np.round(days * MICROSECONDS_A_DAY), nan_to_null=True).cast(pl.Int64).cast(pl.Datetime)
    return times if (days % 1 > 0).any() else times.dt.date()
