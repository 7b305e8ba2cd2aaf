"""Write a file whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import listed, quoted

PathLike: TypeAlias = str | os.PathLike[str]
_TABLES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", "")
FORMATS = {
    "a table": _TABLES,
    "a comparison": (*_TABLES, ".tex", ".md", ".html"),
    "a plot": (".png", ".svg", ".pdf"),
}


def cannot_write(path: object, why: str) -> SlopewiseError:
    return SlopewiseError(f"Cannot write {quoted(path, 200)}: {why}.")


def format_of(path: PathLike, what: str) -> str:
    """The path's suffix, if `what` can be saved so."""
    if (suffix := Path(path).suffix.lower()) not in FORMATS[what]:
        raise cannot_write(path, f"{what} is saved as {listed([*filter(None, FORMATS[what])], last='or')}")
    return suffix


def check_writable(path: PathLike, inputs: Iterable[Path] = ()) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise cannot_write(path, "it is not a path. Name a file")
    with _explained(path):
        target = Path(os.path.realpath(named := os.path.expanduser(path)))
        exists = target.exists()
        if exists and any(os.path.exists(source) and target.samefile(source) for source in inputs):
            raise cannot_write(path, "it is an input. Choose another name")
        if not os.path.basename(named) or (os.path.exists(named) and not target.is_file()):
            raise cannot_write(path, "it is a folder or a device. Name a file")
        if not target.parent.is_dir():
            raise cannot_write(path, "its folder does not exist. Create it first")
    if not os.access(target.parent, os.W_OK):
        raise cannot_write(path, "its folder is read-only. Choose another folder")
    if exists and not os.access(target, os.W_OK):
        raise cannot_write(path, "it is read-only. Choose another name")
    return target


def check_report(path: PathLike, inputs: Iterable[Path] = ()) -> None:
    """A page under another format's name would not open."""
    check_writable(path, inputs)
    suffix = Path(path).suffix.lower()
    if suffix[1:].isalpha() and suffix not in (".html", ".htm"):
        raise cannot_write(
            path, "a report is a web page, saved as .html. For a PDF, open the page in a browser and print it"
        )


def check_targets(targets: Mapping[str, PathLike | None], inputs: Sequence[Path]) -> None:
    """Before the work, so that a slip in a name costs nothing. Each is listed by what it will hold."""
    for what, path in targets.items():
        if path is not None:
            check_writable(path, inputs)
            format_of(path, what)


@contextmanager
def replacing(path: PathLike, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a draft path to write, which takes the place of `path` only if all goes well."""
    target = check_writable(path, inputs)
    draft = target.with_name(f".{secrets.token_hex(6)}{target.suffix[:16]}")
    try:
        with _explained(path):
            draft.touch()
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _explained(path: PathLike) -> Iterator[None]:
    """A library that meets a full disk may fail again as it tidies up, so the cause is looked for."""
    try:
        yield
    except SlopewiseError:
        raise
    except Exception as error:
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, OSError):
            cause = cause.__context__
        if cause is None:
            raise
        raise cannot_write(path, cause.strerror or str(cause)) from None
