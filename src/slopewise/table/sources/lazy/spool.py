"""Rows that were computed once, kept so that every pass sees the same ones in the same order."""

import io
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from threading import Lock

import polars as pl

from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted

MOST_BYTES_IN_MEMORY = 2**25


class Spool:
    """Batches in memory, or once they are large in a file that has no name and so cannot be left behind."""

    def __init__(self, frames: Iterable[pl.DataFrame]) -> None:
        self._file = tempfile.SpooledTemporaryFile(MOST_BYTES_IN_MEMORY, prefix="slopewise-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock, self._sizes = Lock(), list[int]()
        for frame in frames:
            self.names = frame.columns
            with writing_temporary_rows():
                self._sizes.append(self._file.write(frame.write_ipc(None).getbuffer()))
                self._file.flush()

    def frames(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        start = 0
        for size in self._sizes:
            with self._lock:
                self._file.seek(start)
                content = self._file.read(size)
            start += size
            frame = pl.read_ipc(io.BytesIO(content))
            yield pl.DataFrame({name: frame[name] for name in names})


@contextmanager
def writing_temporary_rows() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SlopewiseError(
            f"Cannot keep the rows between passes in {quoted(tempfile.gettempdir(), 200)}: "
            f"{error.strerror or error}. Make room there, or set TMPDIR to another folder."
        ) from None
