"""What is done to one partition of a Dask table, wherever it lies."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from slopewise.support.errors import SlopewiseError
from slopewise.support.forks import require_polars
from slopewise.table.batch import Batch, Wanted, place_in_memory
from slopewise.table.sources.lazy.checksums import Checksum, checksums_of
from slopewise.table.sources.memory import MemoryTable
from slopewise.table.values.spelling import Evidence, Spelling

CHANGED = (
    "The Dask collection's rows changed after they were first read: a file was rewritten, or a step is "
    "random. Start again once its files are complete, or call .persist() on it first."
)


@dataclass(frozen=True, slots=True)
class Agreement:
    """What the whole table holds of its text columns, so that no partition decides for itself."""

    spellings: Mapping[str, Spelling]
    surveyed: Mapping[str, Evidence]
    kinds_told: frozenset[str]


@dataclass(frozen=True, slots=True, eq=False)
class Outcome:
    """The work on some partitions, unless they have columns that contradict what was agreed."""

    value: Any = None
    checksums: tuple[tuple[range, Mapping[str, Checksum]], ...] = ()
    contradicted: frozenset[str] = frozenset()


class _Contradiction(Exception):
    pass


class _Partition(MemoryTable):
    def __init__(self, table: MemoryTable, places: range, agreed: Agreement) -> None:
        texts = {name: _as_type(table.series(name), pl.String()) for name in agreed.spellings}
        super().__init__({**table._given, **texts}, table._matrix, list(table._matrix_columns))
        self._places = places
        self._spellings, self._surveyed = dict(agreed.spellings), dict(agreed.surveyed)
        self._kinds_told = set(agreed.kinds_told)

    def settle(self, names: Sequence[str]) -> None:
        if unsettled := [name for name in names if name not in self._surveyed]:
            raise _Contradiction(*unsettled)

    def locate(self, place: int) -> str:
        return place_in_memory(self._places.start + place)


def _placed(as_table: Callable[[Any], MemoryTable], part: Any, places: range) -> MemoryTable:
    table = as_table(part)
    if table.size != len(places):
        raise SlopewiseError(CHANGED)
    return table


def worked(
    as_table: Callable[[Any], MemoryTable],
    agreed: Agreement,
    wanted: Wanted,
    work: Callable[[Batch], Any],
    part: Any,
    places: range,
) -> Outcome:
    table = _Partition(_placed(as_table, part, places), places, agreed)
    try:
        batch = replace(table.loader(wanted)(range(table.size)), places=places)
    except _Contradiction as contradiction:
        return Outcome(contradicted=frozenset(contradiction.args))
    columns = {name: table.column(name) for name in table.outside_matrix(wanted)}
    if batch.matrix is not None:
        columns["\0matrix"] = batch.matrix
    return Outcome(work(batch), ((places, checksums_of(columns, table.size)),))


def fetched(
    as_table: Callable[[Any], MemoryTable],
    dtypes: Mapping[str, pl.DataType | None],
    rows: int | None,
    part: Any,
    places: range,
) -> pl.DataFrame:
    """The columns in `dtypes`, with the types that they have in the whole table."""
    frame = frame_of(_placed(as_table, part, places), list(dtypes))[:rows]
    return pl.DataFrame({each.name: _as_type(each, dtypes[each.name] or each.dtype) for each in frame})


def merged(combine: Callable[[Any, Any], Any], a: Outcome, b: Outcome) -> Outcome:
    if contradicted := a.contradicted | b.contradicted:
        return Outcome(contradicted=contradicted)
    return Outcome(combine(a.value, b.value), a.checksums + b.checksums)


def frame_of(table: MemoryTable, names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame({name: _series(table, name) for name in names})


def _series(table: MemoryTable, name: str) -> pl.Series:
    """A column that cannot be read is refused only if it is used, so a nested one stands in for it."""
    try:
        return table.series(name)
    except SlopewiseError:
        require_polars()
        return pl.Series(name, np.zeros((table.size, 1), bool))


def dtype_in(table: MemoryTable, name: str) -> pl.DataType:
    with suppress(SlopewiseError):
        if isinstance(column := table.column(name), np.ndarray):
            return pl.Series(column[:0]).dtype
    return _series(table, name).dtype


def _as_type(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    if values.dtype.is_float() and dtype == pl.String:
        values = values.fill_nan(None)
    return (values.cast(pl.String) if isinstance(dtype, pl.Enum) else values).cast(dtype)
