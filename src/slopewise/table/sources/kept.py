"""Batches kept from one reading of a file, to spare the next."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from slopewise.table.base import Table
from slopewise.table.batch import Batch, ColumnType, Wanted

MOST_CELLS = 2**25


def is_worth_keeping(table: Table) -> bool:
    return not (table.in_memory or table.is_partitioned)


def only(batch: Batch, wanted: Wanted) -> Batch:
    """The batch as it would have been read for just these columns."""
    if not batch.matrix_columns.keys() <= wanted.keys():
        return batch.renamed({name: name for name in wanted})
    return replace(batch, columns=batch.columns_as({name: name for name in wanted}))


@dataclass(frozen=True, slots=True, eq=False)
class Kept:
    batches: tuple[Batch, ...]  # none once they are too many
    cells: int

    @staticmethod
    def of(batch: Batch) -> "Kept":
        return Kept((batch,), batch.count * (len(batch.columns) + len(batch.matrix_columns)))

    def __add__(self, other: "Kept") -> "Kept":
        cells = self.cells + other.cells
        return Kept(self.batches + other.batches if cells <= MOST_CELLS else (), cells)


class KeptTable(Table):
    """Some columns of another table, in the roles that they were read in."""

    def __init__(self, kept: Kept, table: Table) -> None:
        self._kept, self._table, self.names, self.title = kept, table, table.names, table.title

    @staticmethod
    def or_else(kept: Kept | None, table: Table) -> Table:
        return KeptTable(kept, table) if kept and kept.batches else table

    def kind(self, name: str) -> ColumnType:
        return self._table.kind(name)

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        return (only(batch, wanted) for batch in self._kept.batches)

    def with_rows(self, wanted: Wanted, verbatim: bool) -> Iterator[tuple[pl.DataFrame, Batch]]:
        return self._table.with_rows(wanted, verbatim)
