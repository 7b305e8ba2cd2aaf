"""A table seen through a design: the source of rows that solvers read again and again."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TypeVar

from slopewise.design.design import Design
from slopewise.design.encoding import encode
from slopewise.design.screening import Omission, screen
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowsInMemory, RowSource
from slopewise.support import threads
from slopewise.table.base import BATCH_CELLS, Table
from slopewise.table.batch import Batch, Role
from slopewise.table.vocabulary import Vocabulary

Result = TypeVar("Result")
MOST_CACHED_CELLS = 2**25
MOST_COLUMNS_FOR_ONE_THREAD = 1_000  # to factorise


@dataclass(frozen=True, slots=True, eq=False)
class Reader:
    """Turns a batch into usable rows. It holds no data, so it can be sent to a worker."""

    design: Design
    omissions: tuple[Omission, ...] = ()
    groups: tuple[str, ...] = ()
    vocabularies: Mapping[str, Vocabulary] = field(default_factory=dict)
    has_no_blanks: bool = False
    by: tuple[str, ...] = ()  # those of `groups` that each get a fit of their own
    is_wide: bool = False  # with more columns than rows, so that the rows are kept and not summarised

    @property
    def roles(self) -> dict[str, Role]:
        if not self.groups:
            return self.design.roles
        return self.design.roles_of_groups(self.groups) | self.design.roles

    def usable(self, batch: Batch) -> Batch:
        return screen(batch, self.design, self.omissions, self.has_no_blanks, self.groups)[0]

    def encoded(self, usable: Batch, extended: bool) -> Rows:
        codes = {
            name: known.codes_of(self.design.groups_in(usable, name))
            for name, known in self.vocabularies.items()
        }
        return encode(self.design, usable, extended, groups=tuple([codes[name] for name in self.groups]))

    def rows(self, batch: Batch, extended: bool) -> Rows:
        return self.encoded(self.usable(batch), extended)


@dataclass(frozen=True, slots=True, eq=False)
class Observations:
    table: Table
    reader: Reader
    count: int

    def fold(
        self,
        work: Callable[[Rows], Result],
        combine: Callable[[Result, Result], Result],
        extended: bool = False,
    ) -> Result:
        reader = self.reader

        def work_on_any(batch: Batch) -> list[Result]:
            rows = reader.rows(batch, extended)
            return [work(rows)] if rows.count else []

        def combine_any(a: list[Result], b: list[Result]) -> list[Result]:
            return [combine(a[0], b[0])] if a and b else a or b

        return self.table.fold(reader.roles, work_on_any, combine_any)[0]

    def between_passes(self) -> AbstractContextManager[None]:
        """Holds BLAS to one thread: once woken, its others spin, and would take a core from the next pass."""
        width = self.reader.design.width
        is_long = width <= MOST_COLUMNS_FOR_ONE_THREAD and self.count * width >= BATCH_CELLS // 2
        return threads.borrowed() if is_long else nullcontext()

    def stream(self) -> Iterator[Rows]:
        batches = (self.reader.rows(batch, False) for batch in self.table.batches(self.reader.roles))
        return (rows for rows in batches if rows.count)

    def cached(self) -> RowSource:
        design = self.reader.design
        cells = self.count * (2 * len(design.bare_columns or design.blocks) + 2 + len(self.reader.groups))
        if self.table.is_partitioned or cells > 2 * MOST_CACHED_CELLS:
            return self
        return RowsInMemory(tuple(self.fold(lambda rows: [rows], lambda a, b: a + b, extended=True)))
