"""Save and load models: readable JSON, with a version and a checksum, and no rows or code."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from slopewise.model.migrations import MIGRATIONS, Plain
from slopewise.model.model import Model
from slopewise.support import limits
from slopewise.support.advice import Advice
from slopewise.support.errors import SlopewiseError
from slopewise.support.output import PathLike, replacing
from slopewise.table.sources.stored import StoredFile

FORMAT, VERSION = "slopewise model", 2
LARGE = ("predictor", "covariance", "summary", "within", "marginals")  # their keys may come in any order


def save(model: Model, path: PathLike, inputs: Iterable[Path]) -> None:
    from slopewise.model.schema import to_plain  # a fit that is not saved need not import msgspec

    content = {"format": FORMAT, "version": VERSION, **to_plain(model)}
    texts, in_order = dict[str, str](), dict[str, str]()
    for key in list(content):  # each value is let go once it is text, since a wide model's lists are long
        value = content.pop(key)
        in_order[key] = json.dumps(value, allow_nan=False, sort_keys=True)
        texts[key] = in_order[key] if key in LARGE else json.dumps(value)
    with replacing(path, inputs) as draft, draft.open("w", encoding="ascii") as out:
        out.write("{\n")
        for key, text in texts.items():
            out.writelines([f'  "{key}": ', text, ",\n"])
        out.write(f'  "checksum": "{_digest(in_order)}"\n}}\n')


def checksum(content: Plain) -> str:
    """Of the values, so that indenting the file or changing its line ends does no harm."""
    return _digest(
        {key: json.dumps(value, sort_keys=True) for key, value in content.items() if key != "checksum"}
    )


def _digest(texts: Mapping[str, str]) -> str:
    digest = hashlib.sha256(b"{")
    for at, key in enumerate(sorted(texts)):
        digest.update(f"{', ' if at else ''}{json.dumps(key)}: ".encode())
        digest.update(texts[key].encode())
    digest.update(b"}")
    return digest.hexdigest()


def load(path: PathLike) -> Model:
    from slopewise.model.schema import from_plain

    file = StoredFile(Path(path).expanduser())
    damaged = SlopewiseError(
        f"The model file {file.title} is damaged or was edited. Restore it, or fit and save again."
    )
    text = bytearray()
    for block in file.blocks(2**20):
        if not text and FORMAT.encode() not in block and not block.lstrip().startswith(b"{"):
            break
        text += block
        if len(text) > limits.MODEL_FILE_BYTES:
            raise SlopewiseError(
                f"{file.title} is larger than {limits.MODEL_FILE_BYTES // 2**30} GB, the limit for a model "
                "file."
            )
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        if FORMAT.encode() in text[:200]:
            raise damaged from None
        content = None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise SlopewiseError(
            f"{file.title} is not a slopewise model file. Make one with ",
            Advice("save", in_python="Fit.save"),
            ".",
        )
    version = content.get("version")
    if isinstance(version, int) and version > VERSION:
        raise SlopewiseError(
            f"{file.title} was saved by a newer slopewise (format version {version}; this one reads up to "
            f"{VERSION}). Upgrade slopewise."
        )
    try:
        if content["checksum"] != checksum(content):
            raise damaged
        for older in range(content["version"], VERSION):
            content = MIGRATIONS[older](content)
        return from_plain(content)
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        AssertionError,
        RecursionError,
    ):
        raise damaged from None
