"""Dask frames and arrays: the same pass, with each partition's work done where the partition lies."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial, reduce
from itertools import accumulate
from typing import Any, TypeVar

import polars as pl

from slopewise.support.errors import SlopewiseError
from slopewise.table.base import Table
from slopewise.table.batch import Batch, ColumnType, Wanted
from slopewise.table.sources.memory import MemoryTable
from slopewise.table.sources.typed import HEAD_ROWS

Result = TypeVar("Result")
FAN_IN = 8


class PartitionedTable(Table):
    """`parts` are delayed values, each of which `as_table` makes a table of."""

    def __init__(
        self,
        names: Sequence[str],
        parts: Sequence[Any],
        as_table: Callable[[Any], MemoryTable],
        sizes: Sequence[int] | None = None,
    ) -> None:
        self.names, self._parts, self._as_table = names, parts, as_table
        self._sizes = sizes or _compute(*[_delayed(partial(_size, as_table))(part) for part in parts])
        self._starts = [0, *accumulate(self._sizes)]
        self.size = self._starts[-1]

    @cached_property
    def _types(self) -> dict[str, tuple[ColumnType, Sequence[str]]]:
        """Each column's type and order of levels, from the first partition where it has values."""
        types: dict[str, tuple[ColumnType, Sequence[str]]] = dict.fromkeys(self.names, ("blank", ()))
        for part, size in zip(self._parts, self._sizes, strict=True):
            if size and (unknown := [name for name, (kind, _) in types.items() if kind == "blank"]):
                types |= _compute(_delayed(partial(_types, self._as_table, unknown))(part))[0]
        return types

    def kind(self, name: str) -> ColumnType:
        return self._types[name][0]

    def level_order(self, name: str) -> Sequence[str]:
        return self._types[name][1]

    def _each(self, wanted: Wanted, work: Callable[[Batch], Result]) -> list[Any]:
        task = _delayed(partial(_worked, self._as_table, dict(wanted), work))
        placed = [
            task(part, start)
            for part, start, size in zip(self._parts, self._starts, self._sizes, strict=False)
            if size
        ]
        return placed or [task(self._parts[0], 0)]

    def fold(
        self, wanted: Wanted, work: Callable[[Batch], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        results, merge = self._each(wanted, work), _delayed(partial(_merged, combine))
        while len(results) > 1:
            results = [merge(*results[at : at + FAN_IN]) for at in range(0, len(results), FAN_IN)]
        result: Result = _compute(results[0])[0].value
        return result

    def fold_from_first(
        self,
        wanted: Wanted,
        plan: Callable[[Batch], Callable[[Batch], Result]],
        combine: Callable[[Result, Result], Result],
    ) -> Result:
        return self.fold(wanted, plan(_compute(self._each(wanted, _head)[0])[0].value), combine)

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        """One partition at a time, brought here: for work that must see the rows in order."""
        return (_compute(task)[0].value for task in self._each(wanted, lambda batch: batch))

    def with_rows(self, wanted: Wanted, verbatim: bool) -> Iterator[tuple[pl.DataFrame, Batch]]:
        for part, start in zip(self._parts, self._starts, strict=False):
            table = self._as_table(_compute(part)[0])
            yield pl.DataFrame([table.series(name) for name in table.names]), table.whole(wanted, start)


class _Sealed:
    """Keeps Dask from looking inside a result for tasks of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _delayed(function: Callable[..., Any]) -> Any:
    import dask

    return dask.delayed(function, pure=False, traverse=False)


def _compute(*tasks: Any) -> tuple[Any, ...]:
    import dask

    return tuple(dask.compute(*tasks))


def _size(as_table: Callable[[Any], MemoryTable], part: Any) -> int:
    return as_table(part).size


def _types(
    as_table: Callable[[Any], MemoryTable], names: Sequence[str], part: Any
) -> dict[str, tuple[ColumnType, Sequence[str]]]:
    table = as_table(part)
    return {name: (table.kind(name), table.level_order(name)) for name in names}


def _head(batch: Batch) -> Batch:
    return batch.take(batch.numbering[:HEAD_ROWS] - (batch.places[0] if batch.count else 0))


def _worked(
    as_table: Callable[[Any], MemoryTable],
    wanted: Wanted,
    work: Callable[[Batch], Any],
    part: Any,
    start: int,
) -> _Sealed:
    return _Sealed(work(as_table(part).whole(wanted, start)))


def _merged(combine: Callable[[Any, Any], Any], *results: _Sealed) -> _Sealed:
    return _Sealed(reduce(combine, [result.value for result in results]))


def of_arrays(
    arrays: Sequence[Any], as_table: Callable[[Any], MemoryTable], names: Sequence[str]
) -> PartitionedTable:
    """X, y and perhaps weights, cut at the same rows as X is."""
    import dask.array as da

    matrix, *others = [
        each.to_dask_array(lengths=True) if hasattr(each, "to_dask_array") else da.asarray(each)
        for each in arrays
    ]
    matrix, others = _sized(matrix), [_sized(other) for other in others]
    if any(len(other) != len(matrix) for other in others):
        raise SlopewiseError(
            f"X has {len(matrix):,} rows but y or weights has another number. "
            "They must all have the same length."
        )
    rows = matrix.chunks[0]
    blocks = [each.rechunk((rows, *each.shape[1:])).to_delayed().ravel() for each in (matrix, *others)]
    parts = [_delayed(lambda *columns: columns)(*columns) for columns in zip(*blocks, strict=True)]
    return PartitionedTable(names, parts, as_table, rows)


def _sized(array: Any) -> Any:
    return array if all(size == size for size in array.shape) else array.copy().compute_chunk_sizes()
