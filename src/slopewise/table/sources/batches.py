"""Rows that have been read already, as a table of their own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from slopewise.table.base import Table
from slopewise.table.batch import Batch, ColumnType, Wanted
from slopewise.table.values.series import series_of


class BatchTable(Table):
    size: int

    def __init__(
        self, batch: Batch, kinds: Mapping[str, ColumnType], orders: Mapping[str, Sequence[str]]
    ) -> None:
        self._batch, self._kinds, self._orders = batch, kinds, orders
        self.names, self.size, self.title = list(kinds), batch.count, "this group"

    def kind(self, name: str) -> ColumnType:
        return self._kinds[name]

    def level_order(self, name: str) -> Sequence[str]:
        return self._orders.get(name, ())

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        yield replace(self._batch.renamed({name: name for name in wanted}), places=range(self.size))

    def with_rows(self, wanted: Wanted, verbatim: bool) -> Iterator[tuple[pl.DataFrame, Batch]]:
        yield (
            pl.DataFrame([series_of(*pair) for pair in self._batch.columns.items()]),
            next(self.batches(wanted)),
        )
