"""Sources of rows that can be read again and again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from slopewise.linalg.rows import Rows
from slopewise.support import threads
from slopewise.support.arrays import Array

Result = TypeVar("Result")


class RowSource(Protocol):
    """Rows that can be read again and again, wherever they lie."""

    def fold(
        self,
        work: Callable[[Rows], Result],
        combine: Callable[[Result, Result], Result],
        extended: bool = False,
    ) -> Result:
        """Combine in order the work done on each batch. `extended` keeps the low words of products."""

    def stream(self) -> Iterator[Rows]:
        """Each batch in turn, in this process."""

    def cached(self) -> "RowSource":
        """The same rows, kept in memory if they are few enough, for work that makes many passes."""


@dataclass(frozen=True, slots=True)
class RowsInMemory:
    """A source of rows that are already in memory."""

    batches: tuple[Rows, ...]

    def fold(
        self,
        work: Callable[[Rows], Result],
        combine: Callable[[Result, Result], Result],
        extended: bool = False,
    ) -> Result:
        return threads.fold(work, combine, self.batches)

    def stream(self) -> Iterator[Rows]:
        return iter(self.batches)

    def cached(self) -> RowSource:
        return self


@dataclass(frozen=True, slots=True)
class ChangedRows:
    """Another source's rows, each batch changed on its way."""

    source: RowSource
    change: Callable[[Rows], Rows]

    def fold(
        self,
        work: Callable[[Rows], Result],
        combine: Callable[[Result, Result], Result],
        extended: bool = False,
    ) -> Result:
        change = self.change
        return self.source.fold(lambda rows: work(change(rows)), combine, extended)

    def stream(self) -> Iterator[Rows]:
        return map(self.change, self.source.stream())

    def cached(self) -> RowSource:
        inner = self.source.cached()
        if isinstance(inner, RowsInMemory):
            return RowsInMemory(tuple(threads.in_order(self.change, inner.batches)))
        return self


def gathered(source: RowSource, work: Callable[[Rows], Array], extended: bool = False) -> Array:
    """One value for every row of a source."""
    return np.concatenate(source.fold(lambda rows: [work(rows)], lambda a, b: a + b, extended))
