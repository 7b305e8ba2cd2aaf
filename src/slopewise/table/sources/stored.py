"""A file's bytes, however they are packed, as often as they are needed."""

import gzip
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import did_you_mean, quoted

GZIP = b"\x1f\x8b"


class StoredFile:
    """Standard input and pipes can be read only once, so they are spooled to a temporary file."""

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        """`content` stands in for the file's own, as when a sheet has been turned into text."""
        is_standard_input = str(path) == "-"
        self.name = path
        self.title = "standard input" if is_standard_input else quoted(path, 200)
        self.inputs = () if is_standard_input else (path.absolute(),)
        try:
            if content is not None:
                self._path = self._spool(lambda out: out.write(content))
            elif is_standard_input:
                self._path = self._spool(lambda out: shutil.copyfileobj(sys.stdin.buffer, out))
            elif path.is_fifo() or path.is_char_device():
                with path.open("rb") as pipe:
                    self._path = self._spool(lambda out: shutil.copyfileobj(pipe, out))
            else:
                self._path = path.absolute()
            with self._path.open("rb") as stream:
                self._packed = stream.read(2) == GZIP
            self._stamp = self._stamped()
        except FileNotFoundError:
            beside = [file.name for file in path.parent.glob("*")] if path.parent.is_dir() else []
            raise SlopewiseError(
                f"There is no file {self.title}.{did_you_mean(path.name, beside[:5000])}"
            ) from None
        except IsADirectoryError:
            raise SlopewiseError(
                f"{self.title} is a folder. Name a file, or several as {quoted(path / '*.csv')}."
            ) from None
        except (OSError, ValueError) as error:
            raise SlopewiseError(f"Cannot read {self.title}: {getattr(error, 'strerror', error)}.") from None
        self.size = self._stamp[0]

    def _spool(self, fill: Callable[[IO[bytes]], object]) -> Path:
        with tempfile.NamedTemporaryFile(prefix="slopewise-", delete=False) as out:
            weakref.finalize(self, Path(out.name).unlink, missing_ok=True)
            fill(out)
        return Path(out.name)

    def _stamped(self) -> tuple[int, int]:
        status = self._path.stat()
        return status.st_size, status.st_mtime_ns

    def check_unchanged(self) -> None:
        if not self._path.exists() or self._stamped() != self._stamp:
            raise SlopewiseError(
                f"{self.title} changed after it was first read. Start again once it is complete."
            )

    def blocks(self, size: int, advance: Callable[[float], None] = lambda done: None) -> Iterator[bytes]:
        """The unpacked bytes, in blocks that end at a line feed where there is one near."""
        self.check_unchanged()
        try:
            with self._path.open("rb") as raw:
                stream = gzip.GzipFile(fileobj=raw) if self._packed else raw
                while block := _to_line_end(stream, size, can_skip=not self._packed):
                    advance(raw.tell())
                    yield block
        except (OSError, EOFError, zlib.error) as error:
            raise SlopewiseError(
                f"Cannot read {self.title}: {error}. It may be damaged or incomplete."
            ) from None
        self.check_unchanged()

    def plain_path(self) -> Path:
        """A path to the unpacked bytes, for readers that seek."""
        return self._spool(lambda out: out.writelines(self.blocks(2**20))) if self._packed else self._path


def _to_line_end(stream: IO[bytes] | gzip.GzipFile, size: int, can_skip: bool) -> bytes:
    if not can_skip:
        return stream.read(size) + stream.readline(size)
    # Finding the end first saves copying the block to lengthen it.
    start = stream.tell()
    stream.seek(start + size)
    rest = len(stream.readline(size))
    stream.seek(start)
    return stream.read(size + rest)
