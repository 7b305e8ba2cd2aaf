"""The file of compiled loops, in the user's cache folder."""

import hashlib
import json
import os
import platform
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from slopewise.linalg.kernels import target

DIGEST_BYTES = 32


class Compiled(NamedTuple):
    signatures: dict[str, list[str]]  # for each loop, the kind of its result and then of each argument
    code: bytes  # an object file


def path() -> Path:
    if not (folder := os.environ.get("SLOPEWISE_CACHE_DIR")):
        homes = filter(None, map(os.environ.get, ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "LOCALAPPDATA")))
        folder = os.path.join(next(homes, "~/.cache"), "slopewise")
    return Path(folder).expanduser().absolute() / _name()


def other_loops() -> list[Path]:
    """Any package may have a `loops.py`, which compiles formulas from its own folder."""
    return sorted(Path(__file__).parents[2].glob("*/loops.py"))


@cache
def _name() -> str:
    """It changes with everything that the code depends on."""
    here = Path(__file__).parent
    folders = [here / "loops", *[file.parent for file in other_loops()]]
    sources = [
        here / "cache.py",
        here / "compiler.py",
        *sorted(file for each in folders for file in each.glob("*.py")),
    ]
    version = hashlib.sha256(b"".join([source.read_bytes() for source in sources])).hexdigest()[:16]
    cpu, lanes = target.current()
    return f"{sys.platform}-{platform.machine()}-{cpu}-{lanes}-{version}.loops"


def _digest(content: bytes) -> bytes:
    """With the name in it, a sound file for another processor or version does not pass as this one."""
    return hashlib.sha256(_name().encode() + content).digest()


def read() -> Compiled | None:
    """Nothing, if the file is missing or damaged, or if another user could have written it."""
    try:
        with path().open("rb") as file:
            status = os.fstat(file.fileno())
            if sys.platform != "win32" and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
                return None
            digest, content = file.read(DIGEST_BYTES), file.read()
    except OSError:
        return None
    if digest != _digest(content):
        return None
    signatures, _, code = content.partition(b"\n")
    return Compiled(json.loads(signatures), code)


def make_folder() -> Path:
    folder = path().parent
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def write(compiled: Compiled) -> None:
    """Whole or not at all, for this user alone, and in place of a link rather than through it."""
    content = json.dumps(compiled.signatures).encode() + b"\n" + compiled.code
    handle, draft = tempfile.mkstemp(dir=make_folder())
    try:
        with open(handle, "wb") as file:
            file.write(_digest(content) + content)
        os.replace(draft, path())
    finally:
        Path(draft).unlink(missing_ok=True)
