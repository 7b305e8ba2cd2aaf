"""Tables that are already in memory: dicts, frames and arrays, read without copying."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from slopewise.support import threads
from slopewise.support.arrays import Array, stacked
from slopewise.support.errors import SlopewiseError
from slopewise.support.forks import require_polars
from slopewise.support.phrases import counted, quoted
from slopewise.table.base import BATCH_CELLS, Combine, Plan, Result, Work
from slopewise.table.batch import Batch, ColumnType, Labels, Wanted
from slopewise.table.sources.columns import as_column
from slopewise.table.sources.typed import HEAD_ROWS, TypedTable
from slopewise.table.values.series import numbers_as

CELLS_WORTH_A_THREAD = 2_000_000
FEWEST_BATCH_ROWS = 12_000


class MemoryTable(TypedTable):
    """`matrix` is a two-dimensional array of numbers, whose columns are named by `matrix_names`."""

    in_memory = True
    size: int

    def __init__(
        self, columns: Mapping[str, Any], matrix: Array | None = None, matrix_names: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self._given, self._matrix = columns, matrix
        self._matrix_columns = dict(zip(matrix_names, range(len(matrix_names)), strict=True))
        self._columns: dict[str, Array | pl.Series] = {}
        self._coded: dict[tuple[str, range], Labels] = {}
        self.names = [*matrix_names, *columns]
        lengths = {name: len(column) for name, column in columns.items()}
        if matrix is not None:
            lengths = {"X": len(matrix), **lengths}
        self.size = check_lengths(lengths)

    def column(self, name: str) -> Array | pl.Series:
        if self._matrix is not None and name in self._matrix_columns:
            return self._matrix[:, self._matrix_columns[name]]
        if name not in self._columns:
            self._columns[name] = as_column(self._given[name], name)
        return self._columns[name]

    def series(self, name: str) -> pl.Series:
        require_polars()
        column = self.column(name)
        return column.alias(name) if isinstance(column, pl.Series) else pl.Series(name, column)

    def dtype(self, name: str) -> pl.DataType:
        column = self.column(name)
        return column.dtype if isinstance(column, pl.Series) else pl.Float64()

    def kind(self, name: str) -> ColumnType:
        if name in self._matrix_columns:
            return "number"
        column = self.column(name)
        if isinstance(column, np.ndarray):
            return "flag" if column.dtype.kind == "b" else "number"
        return super().kind(name)

    def head(self, name: str) -> tuple[pl.Series, bool]:
        return self.series(name).head(HEAD_ROWS), self.size <= HEAD_ROWS

    def texts(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        return pl.DataFrame({name: self.series(name) for name in names}).iter_slices(BATCH_CELLS // 8)

    def coded(self, values: pl.Series, name: str, places: range) -> Labels:
        """Hashing the strings may cost more than the fit, so later passes reuse the codes."""
        if values.dtype != pl.String:
            return super().coded(values, name, places)
        if (name, places) not in self._coded:
            self._coded[name, places] = super().coded(values, name, places)
        return self._coded[name, places]

    def settle(self, names: Sequence[str]) -> None:
        super().settle([name for name in names if name not in self._matrix_columns])

    def spans(self, wanted: Wanted) -> list[range]:
        """Even batches, fixed by the size alone so that the thread count cannot change a result."""
        cells = self.size * max(len(wanted), 1)
        if cells < CELLS_WORTH_A_THREAD:
            return [range(self.size)]
        # Each batch pays once for every level, so batches with levels are larger.
        most = BATCH_CELLS * (1 if set(wanted.values()) <= {"number"} else 3)
        count = max(2, min(-(-cells // most), self.size // FEWEST_BATCH_ROWS))
        count += count % 2
        return [range(self.size * i // count, self.size * (i + 1) // count) for i in range(count)]

    def outside_matrix(self, wanted: Wanted) -> list[str]:
        """The columns that are read one by one."""
        if set(wanted.values()) == {"number"} and len(wanted) > len(self._given):  # a matrix may be very wide
            return [name for name in self._given if name in wanted]
        return [name for name, role in wanted.items() if role != "number" or name not in self._matrix_columns]

    def loader(self, wanted: Wanted) -> Callable[[range], Batch]:
        in_matrix = self._matrix_columns
        column_of = self.series if self.conventions.in_file else self.column
        loose = {name: column_of(name) for name in self.outside_matrix(wanted)}
        arrays = {name: column for name, column in loose.items() if isinstance(column, np.ndarray)}
        series = {name: column for name, column in loose.items() if isinstance(column, pl.Series)}
        convert = self.converter({name: wanted[name] for name in series}) if series else None
        matrix = self._matrix if len(loose) < len(wanted) else None

        def load(span: range) -> Batch:
            rows = slice(span.start, span.stop)
            columns = {name: numbers_as(array[rows], wanted[name]) for name, array in arrays.items()}
            if convert:
                columns |= convert({name: column[rows] for name, column in series.items()}, span).columns
            if matrix is None:
                return Batch(span, columns)
            return Batch(span, columns, matrix=matrix[rows], matrix_columns=in_matrix)

        return load

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        return map(self.loader(wanted), self.spans(wanted))

    def fold(self, wanted: Wanted, work: Work[Result], combine: Combine[Result]) -> Result:
        load = self.loader(wanted)
        return threads.fold(lambda span: work(load(span)), combine, self.spans(wanted))

    def fold_from_first(self, wanted: Wanted, plan: Plan[Result], combine: Combine[Result]) -> Result:
        load, spans = self.loader(wanted), self.spans(wanted)
        if len(spans) == 1:
            batch = load(spans[0])
            return plan(batch)(batch)
        with threads.borrowed():  # BLAS's threads, if the plan woke them, would spin all through the pass
            work = plan(load(range(min(self.size, HEAD_ROWS))))
            return threads.fold(lambda span: work(load(span)), combine, spans)

    def with_rows(self, wanted: Wanted, verbatim: bool) -> Iterator[tuple[pl.DataFrame, Batch]]:
        require_polars()
        turned, matrix = dict[str, Array](), self._matrix
        if matrix is not None and matrix.dtype == np.float64 and matrix.flags.c_contiguous:
            turned = dict(zip(self._matrix_columns, stacked([matrix], self.size), strict=True))
        frame = pl.DataFrame(
            {name: turned[name] if name in turned else self.series(name) for name in self.names}
        )
        load = self.loader(wanted)
        return ((frame[span.start : span.stop], load(span)) for span in self.spans(wanted))


def check_lengths(lengths: Mapping[str, int]) -> int:
    """The one length that these inputs have."""
    first, size = next(iter(lengths.items()), ("", 0))
    for name, length in lengths.items():
        if length != size:
            raise SlopewiseError(
                f"{quoted(first)} has {counted(size, 'row')} but {quoted(name)} has {length:,}. "
                "They must all have the same length."
            )
    return size
