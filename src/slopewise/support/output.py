"""Write a file whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted

PathLike: TypeAlias = str | os.PathLike[str]


def check_writable(path: PathLike, inputs: Iterable[Path] = ()) -> Path:
    target = Path(os.path.realpath(Path(path).expanduser()))
    if target.exists() and any(source.exists() and target.samefile(source) for source in inputs):
        raise SlopewiseError(f"Cannot write {quoted(path, 200)}: it is an input. Choose another name.")
    if target.exists() and not target.is_file():
        raise SlopewiseError(f"Cannot write {quoted(path, 200)}: it is a folder or a device. Name a file.")
    if not target.parent.is_dir():
        raise SlopewiseError(f"Cannot write {quoted(path, 200)}: its folder does not exist. Create it first.")
    return target


@contextmanager
def replacing(path: PathLike, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a draft path to write, which takes the place of `path` only if all goes well."""
    target = check_writable(path, inputs)
    draft = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    except OSError as error:
        raise SlopewiseError(f"Cannot write {quoted(path, 200)}: {error.strerror or error}.") from None
    finally:
        draft.unlink(missing_ok=True)
