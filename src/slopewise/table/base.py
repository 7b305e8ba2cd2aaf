"""What every source of rows offers."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence, Set
from functools import cached_property, wraps
from pathlib import Path
from typing import ParamSpec, TypeAlias, TypeVar

import polars as pl

from slopewise.support import threads
from slopewise.support.errors import SlopewiseError
from slopewise.support.forks import require_polars
from slopewise.support.notes import Note
from slopewise.support.phrases import did_you_mean, named, quoted
from slopewise.table.batch import Batch, ColumnType, Wanted, place_in_memory
from slopewise.table.values.spelling import Conventions

Result = TypeVar("Result")
Parameters = ParamSpec("Parameters")
Work: TypeAlias = Callable[[Batch], Result]
Plan: TypeAlias = Callable[[Batch], Work[Result]]
Combine: TypeAlias = Callable[[Result, Result], Result]
BATCH_CELLS = 2**21


class Reread(Exception):
    """A late value changed a column's type. The table now knows better, so the work starts again."""


def rereading(job: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Start a job again for as long as its table keeps learning. Each column can do that once."""

    @wraps(job)
    def run(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        while True:
            try:
                return job(*arguments, **keywords)
            except Reread:
                continue

    return run


def folded(name: str) -> str:
    """A name without its letter case, surrounding spaces or Unicode form."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


class Table(ABC):
    """Named columns that can be read in batches, as often as needed."""

    names: Sequence[str]
    title: str = "the data"
    size: int | None = None  # the number of rows, where that is known without reading them
    paths: tuple[Path, ...] = ()
    arguments: tuple[str, ...] = ()  # how the command line would name and read these files
    in_memory: bool = False
    is_partitioned: bool = False  # its rows lie elsewhere, and work goes to them
    conventions = Conventions()
    numerals: Set[str] = frozenset()  # the verbatim columns in which each cell so far was a bare number

    @abstractmethod
    def kind(self, name: str) -> ColumnType:
        """The column's type. Until it has been read through, `Reread` may yet correct it."""

    @abstractmethod
    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        """At least one batch, though it may have no rows."""

    @abstractmethod
    def with_rows(self, wanted: Wanted, verbatim: bool) -> Iterator[tuple[pl.DataFrame, Batch]]:
        """Each batch beside all its input columns: typed, or `verbatim` as a text file has them.

        `Reread` may correct the type of any column that is not settled.
        """

    def fold(self, wanted: Wanted, work: Work[Result], combine: Combine[Result]) -> Result:
        self.check_readable()
        return threads.fold(work, combine, self.batches(wanted))

    def fold_from_first(self, wanted: Wanted, plan: Plan[Result], combine: Combine[Result]) -> Result:
        """As `fold`, for work that is planned from a look at the first batch."""
        batches = self.batches(wanted)
        waiting = [next(batches)]
        work = plan(waiting[0])

        def again() -> Iterator[Batch]:
            yield waiting.pop()
            yield from batches

        return threads.fold(work, combine, again())

    def check_readable(self) -> None:
        """Files are read by Polars, and this one may have been opened before a fork."""
        if self.paths:
            require_polars()

    def settle(self, names: Sequence[str]) -> None:  # noqa: B027
        """Fix these columns' types now, for work that could not start again."""

    def level_order(self, name: str) -> Sequence[str]:
        """The order of a column's levels, if it has one of its own."""
        return ()

    def level_for(self, name: str, label: str) -> str:
        """The level that a label would be read as in this column, by the rows read so far."""
        return label

    def notes(self, names: Sequence[str]) -> list[Note]:
        """What was skipped or reinterpreted in reading these columns."""
        return []

    def locate(self, place: int) -> str:
        return place_in_memory(place)

    @property
    def variables(self) -> Sequence[str]:
        """The columns that `.` stands for."""
        return self.names

    @cached_property
    def _exact_names(self) -> frozenset[str]:
        return frozenset(self.names)

    @cached_property
    def _names_alike(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for name in self.names:
            alike.setdefault(folded(name), []).append(name)
        return alike

    def find(self, typed: str) -> str | None:
        """The column of that name, or the one that differs only in case, spaces or Unicode form."""
        if typed in self._exact_names:
            return typed
        matches = self._names_alike.get(folded(typed), [])
        if len(matches) > 1:
            raise SlopewiseError(f"{quoted(typed)} could be {named(matches, last='or')}. Spell it exactly.")
        return matches[0] if matches else None

    def resolve(self, typed: str) -> str:
        if (name := self.find(typed)) is None:
            raise SlopewiseError(
                f"There is no column {quoted(typed)} in {self.title}.", self.advice_on(typed)
            )
        return name

    def advice_on(self, missing: str) -> str:
        return f"{did_you_mean(missing, self.names)} The columns are {named(self.names, 20) or 'none'}."

    def count_rows(self) -> int:
        return self.fold({}, lambda batch: batch.count, int.__add__) if self.size is None else self.size
