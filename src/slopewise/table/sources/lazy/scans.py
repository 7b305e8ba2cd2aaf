"""Tables that Polars streams by itself: Parquet, Arrow and JSON Lines."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import polars as pl

from slopewise.support.errors import SlopewiseError
from slopewise.support.forks import require_polars
from slopewise.support.phrases import printable
from slopewise.support.progress import progress
from slopewise.table.base import BATCH_CELLS
from slopewise.table.batch import Batch, Wanted
from slopewise.table.sources.columns import understood
from slopewise.table.sources.lazy.categories import declared_in
from slopewise.table.sources.stored import StoredFile
from slopewise.table.sources.typed import HEAD_ROWS, TypedTable


class LazyTable(TypedTable):
    def __init__(self, frame: pl.LazyFrame, file: StoredFile | None = None, is_counted: bool = False) -> None:
        """`is_counted` says that the number of rows is stored, as it is in Parquet and Arrow files."""
        super().__init__()
        require_polars()
        self._frame, self._file = frame, file
        if file is not None:
            self.title, self.paths = file.title, file.inputs
        try:
            self._schema = _understood(frame.collect_schema().to_frame()).schema
            self.size = frame.select(pl.len()).collect().item() if is_counted else None
        except (pl.exceptions.PolarsError, OSError) as error:
            raise self._unreadable(error) from None
        self.names = self._schema.names()

    def _unreadable(self, error: BaseException) -> SlopewiseError:
        reason = printable((str(error).splitlines() or [""])[0][:200])
        return SlopewiseError(f"Cannot read {self.title}: {reason}. It may be damaged, or in another format.")

    def dtype(self, name: str) -> pl.DataType:
        return self._schema[name]

    @cached_property
    def _text_head(self) -> pl.DataFrame:
        texts = pl.selectors.by_name(*self.text_columns(self.names))
        return next(self._stream(self._frame.select(texts).head(HEAD_ROWS), HEAD_ROWS + 1))

    def head(self, name: str) -> tuple[pl.Series, bool]:
        return self._text_head[name], self.size is not None and self.size == self._text_head.height

    def _stream(self, frame: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
        """The one use of `collect_batches`, which Polars marks as unstable."""
        try:
            is_empty = True
            for batch in frame.collect_batches(chunk_size=rows):
                is_empty = False
                yield _understood(batch)
            if is_empty:
                yield _understood(frame.clear().collect())
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise self._unreadable(error) from None

    def texts(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        return self.streamed(names, batch_rows(names))

    def numbered(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """As `texts`, for a pass in which each row must have the place that it has in the others."""
        return self.texts(names)

    def streamed(self, names: Sequence[str], rows: int) -> Iterator[pl.DataFrame]:
        require_polars()
        if self._file is not None:
            self._file.check_unchanged()
        frame = self._frame.select(pl.selectors.by_name(*(names or self.names[:1])))
        done = 0
        with progress(f"Reading {self.title}", self.size or 0) as advance:
            for batch in self._stream(frame, rows):
                yield batch
                advance(done := done + batch.height)

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        return (batch for _, batch in self.read(wanted, self.numbered(list(wanted))))


def batch_rows(names: Sequence[str]) -> int:
    return max(8_192, BATCH_CELLS // max(len(names), 4))


def _understood(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({column.name: understood(column) for column in frame})


def scanned(file: StoredFile, head: bytes) -> LazyTable:
    path = file.plain_path()  # once: a gzipped file is unpacked for each call
    if head.startswith((b"PAR1", b"ARROW1")):
        scan = pl.scan_parquet if head.startswith(b"PAR1") else pl.scan_ipc
        table = LazyTable(scan(path, glob=False, hive_partitioning=False), file, is_counted=True)
    else:
        read = partial(pl.read_ipc_stream, path)
        table = LazyTable(pl.defer(read, schema=lambda: read(n_rows=0).schema), file)
    table.declared = declared_in(table, path, head)
    return table
