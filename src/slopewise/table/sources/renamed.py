"""A table's columns under other names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import polars as pl

from slopewise.support.notes import Note
from slopewise.table.base import Table
from slopewise.table.batch import Batch, ColumnType, Role, Wanted

Result = TypeVar("Result")


@dataclass(eq=False)
class RenamedTable(Table):
    table: Table
    own: Mapping[str, str]  # from each new name to the table's own

    def __post_init__(self) -> None:
        table = self.table
        self.names = list(self.own)
        self.title = table.title
        self.size = table.size
        self.paths = table.paths

    def kind(self, name: str) -> ColumnType:
        return self.table.kind(self.own[name])

    def _theirs(self, wanted: Wanted) -> dict[str, Role]:
        return {self.own[name]: role for name, role in wanted.items()}

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        return (batch.renamed(self.own) for batch in self.table.batches(self._theirs(wanted)))

    def fold(
        self, wanted: Wanted, work: Callable[[Batch], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        own = self.own
        return self.table.fold(self._theirs(wanted), lambda batch: work(batch.renamed(own)), combine)

    def with_rows(self, wanted: Wanted, verbatim: bool) -> Iterator[tuple[pl.DataFrame, Batch]]:
        return (
            (frame, batch.renamed(self.own))
            for frame, batch in self.table.with_rows(self._theirs(wanted), verbatim)
        )

    def settle(self, names: Sequence[str]) -> None:
        self.table.settle([self.own[name] for name in names])

    def notes(self, names: Sequence[str]) -> list[Note]:
        return self.table.notes([self.own[name] for name in names])

    def locate(self, place: int) -> str:
        return self.table.locate(place)
