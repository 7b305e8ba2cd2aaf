"""Dask frames and arrays: the same pass, with each partition's work done where the partition lies."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import accumulate, pairwise
from typing import Any

import polars as pl

from slopewise.table.base import Combine, Plan, Result, Work
from slopewise.table.batch import Batch, ColumnType, Wanted
from slopewise.table.naming import raw
from slopewise.table.sources.lazy.checksums import Checksums
from slopewise.table.sources.memory import MemoryTable
from slopewise.table.sources.partitioned import partition
from slopewise.table.sources.partitioned.graphs import Partitions, compute, delayed
from slopewise.table.sources.partitioned.partition import Agreement, Outcome
from slopewise.table.sources.typed import HEAD_ROWS, TypedTable
from slopewise.table.values.labels import merged_order

FAN_IN = 8


class PartitionedTable(TypedTable):
    is_partitioned = True
    size: int

    def __init__(self, names: Sequence[str], partitions: Partitions) -> None:
        super().__init__()
        self.names, self._as_table = names, partitions.as_table
        self._partitions = partitions  # any temporary files last only as long as this does
        if partitions.sizes is None:
            count = delayed(partial(_census, self._as_table))
            census = _reduced(_Census.__add__, [count(part) for part in partitions.parts])
        else:
            census = _Census(tuple(partitions.sizes), _census(self._as_table, partitions.example).dtypes)
        self._dtypes = {name: _common(each) for name, each in census.dtypes.items()}
        places = [range(*ends) for ends in pairwise([0, *accumulate(census.sizes)])]
        placed = list(zip(partitions.parts, places, strict=True))
        self._placed = [(part, places) for part, places in placed if places] or placed[:1]
        self.size = sum(census.sizes)
        self._checksums = Checksums(partition.CHANGED)

    def __getstate__(self) -> dict[str, Any]:
        """Work that is sent to a worker may refer to its table, whose whole graph must not go with it."""
        return {"names": self.names, "size": self.size}

    def dtype(self, name: str) -> pl.DataType:
        return self._dtypes.get(name) or pl.Float64()

    def kind(self, name: str) -> ColumnType:
        return super().kind(name) if name in self._dtypes else "number"

    @cached_property
    def _text_head(self) -> pl.DataFrame:
        return next(self.texts(self.text_columns(self._dtypes), HEAD_ROWS))

    def head(self, name: str) -> tuple[pl.Series, bool]:
        return self._text_head[name], self.size == self._text_head.height

    def texts(self, names: Sequence[str], rows: int | None = None) -> Iterator[pl.DataFrame]:
        """One partition at a time, brought here. `rows` takes only so many of each."""
        dtypes = {name: self._dtypes.get(name) for name in names}
        fetch = delayed(partial(partition.fetched, self._as_table, dtypes, rows))
        return (compute(fetch(*each))[0] for each in self._placed)

    def _tasks(self, wanted: Wanted, work: Callable[[Batch], Any], at: slice) -> list[Any]:
        spellings = {name: self.spelling(name) for name in self.text_columns(wanted)}
        written = [name for name in wanted if self.dtype(name) in (pl.String, pl.Decimal)]
        named = self.naming.for_workers(self, wanted, written)
        agreed = Agreement(spellings, dict(self._surveyed), frozenset(self._kinds_told))
        task = delayed(
            partial(partition.worked, self._as_table, agreed, raw(wanted), lambda batch: work(named(batch)))
        )
        return [task(*each) for each in self._placed[at]]

    def _folded(self, wanted: Wanted, work: Work[Result], combine: Combine[Any], at: slice) -> Result:
        while True:
            outcome: Outcome = _reduced(partial(partition.merged, combine), self._tasks(wanted, work, at))
            if not outcome.contradicted:
                break
            guesses = {name: self.spelling(name) for name in outcome.contradicted}
            self.settle(list(guesses))
            for name, guess in guesses.items():
                self._reconsider(name, guess)
        for places, checksums in outcome.checksums:
            self._checksums.compare(places, checksums)
        result: Result = outcome.value
        return result

    def _on_one(self, wanted: Wanted, work: Callable[[Batch], Batch], at: int) -> Batch:
        return self._folded(wanted, work, max, slice(at, at + 1))

    def fold(self, wanted: Wanted, work: Work[Result], combine: Combine[Result]) -> Result:
        return self._folded(wanted, work, combine, slice(None))

    def fold_from_first(self, wanted: Wanted, plan: Plan[Result], combine: Combine[Result]) -> Result:
        return self.fold(wanted, plan(self._on_one(wanted, _head, 0)), combine)

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        """One partition at a time, brought here: for work that must see the rows in order."""
        return (self._on_one(wanted, lambda batch: batch, at) for at in range(len(self._placed)))


@dataclass(frozen=True, slots=True, eq=False)
class _Census:
    """Some partitions' sizes, and the types that each column outside a matrix has in them."""

    sizes: tuple[int, ...]
    dtypes: dict[str, list[pl.DataType]]

    def __add__(self, other: "_Census") -> "_Census":
        if not (any(self.sizes) and any(other.sizes)):  # no values, no evidence of a type
            return _Census(self.sizes + other.sizes, self.dtypes if any(self.sizes) else other.dtypes)
        dtypes = {
            name: seen + [each for each in other.dtypes.get(name, []) if each not in seen]
            for name, seen in self.dtypes.items()
        }
        return _Census(self.sizes + other.sizes, dtypes)


def _census(as_table: Callable[[Any], MemoryTable], part: Any) -> _Census:
    table = as_table(part)
    return _Census((table.size,), {name: [partition.dtype_in(table, name)] for name in table._given})


def _common(dtypes: Sequence[pl.DataType]) -> pl.DataType:
    """The type that a column would have if its partitions were one."""
    dtypes = [dtype for dtype in dtypes if dtype != pl.Null] or dtypes
    if len(dtypes) == 1:
        return dtypes[0]
    if orders := [dtype.categories.to_list() for dtype in dtypes if isinstance(dtype, pl.Enum)]:
        return pl.Enum(merged_order(orders)) if len(orders) == len(dtypes) else pl.String()
    are_dates = all(dtype in (pl.Date, pl.Datetime) for dtype in dtypes)
    if are_dates or all(dtype.is_numeric() or dtype == pl.Boolean for dtype in dtypes):
        empty = [pl.DataFrame(schema={"": each}) for each in dtypes]
        return pl.concat(empty, how="vertical_relaxed").dtypes[0]
    return next((dtype for dtype in dtypes if dtype.is_nested()), pl.String())


def _head(batch: Batch) -> Batch:
    return batch.take(batch.numbering[:HEAD_ROWS] - (batch.places[0] if batch.count else 0))


def _reduced(combine: Combine[Any], tasks: list[Any]) -> Any:
    merge = delayed(lambda *results: reduce(combine, results))
    while len(tasks) > 1:
        tasks = [merge(*tasks[at : at + FAN_IN]) for at in range(0, len(tasks), FAN_IN)]
    return compute(tasks[0])[0]
