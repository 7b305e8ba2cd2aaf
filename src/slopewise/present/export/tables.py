"""Write frames as CSV, Parquet or a workbook, batch by batch."""

import io
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from queue import SimpleQueue
from threading import Semaphore
from typing import IO, TypeAlias

import polars as pl
from polars.io.plugins import register_io_source

from slopewise.present.export import workbook
from slopewise.support import threads
from slopewise.support.output import PathLike, cannot_write, format_of, replacing
from slopewise.support.phrases import quoted

_STARTS_A_FORMULA = r"^[\s\x00-\x1f]*[=+\-@]|^[\t\r]"
_IS_HARMLESS = r"^\s*[-+](?:[$€£]?[\d.,'\s]*(?:[eE][-+]?\d+)?\s*[%€]?|inf)$"


Target: TypeAlias = PathLike | IO[bytes]


def suffix_of(target: Target) -> str:
    return format_of(target, "a table") if isinstance(target, str | os.PathLike) else ".csv"


def keeps_types(target: Target) -> bool:
    return suffix_of(target) in (".parquet", ".xlsx")


def write_table(
    frames: Iterable[pl.DataFrame],
    target: Target,
    inputs: Iterable[Path],
    is_numerals: Callable[[str], bool] = lambda name: False,
) -> None:
    """To a file, whole or not at all; as CSV to a binary stream; or as a table to a terminal.

    Numerals need no search for formulas.
    """
    if not isinstance(target, str | os.PathLike):
        if isinstance(target, io.TextIOBase) or not hasattr(target, "write"):
            raise cannot_write(target, "it is neither a path nor a binary stream. Name a file")
        if target.isatty():
            from slopewise.present.text.rows import rows_text

            target.write(rows_text(frames, shutil.get_terminal_size().columns).encode())
            target.flush()
        else:
            _write_stream(_as_cells(frames, is_numerals), target)
        return
    suffix = format_of(target, "a table")
    with replacing(target, inputs) as draft:
        if suffix == ".parquet":
            _write_parquet(frames, draft)
        elif suffix == ".xlsx":
            workbook.write_frames(frames, draft)
        else:
            _write_text(_as_cells(frames, is_numerals), draft, "\t" if suffix == ".tsv" else ",")


def _write_parquet(frames: Iterable[pl.DataFrame], path: Path) -> None:
    """Polars draws the frames on a thread of its own, so that this one still meets errors and signals."""
    frames, waiting, room = iter(frames), SimpleQueue[pl.DataFrame | None](), Semaphore(1)
    waiting.put(first := next(frames))

    def drawn(*_: object) -> Iterator[pl.DataFrame]:
        while (frame := waiting.get()) is not None:
            room.release()
            yield frame

    rows = register_io_source(drawn, schema=first.schema)
    with ThreadPoolExecutor(1) as pool:
        try:
            sink = pool.submit(lambda: rows.sink_parquet(path, compression="snappy"))
            sink.add_done_callback(lambda _: room.release())
            for frame in frames:
                room.acquire()
                if sink.done():
                    break
                waiting.put(frame)
        finally:
            waiting.put(None)
    with _as_os_error():
        sink.result()


@contextmanager
def _as_os_error() -> Iterator[None]:
    """Polars reports a full disk as an error of its own."""
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise OSError(f"the disk may be full. Polars says {quoted(error, 200)}") from None


def _as_cells(frames: Iterable[pl.DataFrame], is_numerals: Callable[[str], bool]) -> Iterator[pl.DataFrame]:
    """The header and then the rows, without their names: Polars takes one such as ^x$ for a pattern."""
    frames = iter(frames)
    first = next(frames)
    header = pl.DataFrame({f"\0{at}": [name] for at, name in enumerate(first.columns)})
    for frame in chain([header, first], frames):
        cells = [each if is_numerals(each.name) else _as_text(each.alias("")) for each in frame]
        yield pl.DataFrame({str(at): each for at, each in enumerate(cells)})


def _write_stream(frames: Iterable[pl.DataFrame], out: IO[bytes]) -> None:
    """On this thread, which a signal can reach while a full pipe holds it up."""

    def as_bytes(frame: pl.DataFrame) -> io.BytesIO:
        frame.write_csv(written := io.BytesIO(), include_header=False)
        return written

    for written in threads.in_order(as_bytes, frames):
        out.write(written.getbuffer())
    out.flush()


def _write_text(frames: Iterator[pl.DataFrame], path: Path, separator: str) -> None:
    """Each frame is written while the next is made."""
    with path.open("wb") as out, ThreadPoolExecutor(1) as pool:
        write = partial(pl.DataFrame.write_csv, file=out, include_header=False, separator=separator)
        writing = pool.submit(write, next(frames))
        for frame in frames:
            writing.result()
            writing = pool.submit(write, frame)
        writing.result()


def _as_text(column: pl.Series) -> pl.Series:
    """An apostrophe keeps a spreadsheet from running a cell that starts like a formula."""
    dtype = column.dtype
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time, pl.Null):
        return column
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object, pl.Duration):
        column = pl.Series(
            column.name, [None if value is None else str(value) for value in column.to_list()], pl.String
        )
    if isinstance(dtype, pl.Enum) and not (dtype.categories.str.contains(_STARTS_A_FORMULA).any()):
        return column
    column = column.cast(pl.String)
    others = column
    if (
        not column.head(1).cast(pl.Float64, strict=False).has_nulls()
    ):  # many numbers are quicker parsed than sifted
        others = column.filter(column.cast(pl.Float64, strict=False).is_null())
    if others.unique().str.contains(_STARTS_A_FORMULA).any():
        risky = column.str.contains(_STARTS_A_FORMULA) & ~column.str.contains(_IS_HARMLESS)
        column = ("'" + column).zip_with(risky.fill_null(False), column)
    return column
