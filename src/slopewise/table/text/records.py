"""Turn blocks of bytes into UTF-8 chunks of whole records, each ending in a line feed."""

import codecs
import csv
import io
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, takewhile

import numpy as np

from slopewise.support import limits
from slopewise.support.advice import Advice
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted
from slopewise.table.text.lines import rows_of

# Left to all its hundred encodings, the detector takes a few accents for something exotic.
USUAL_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1251", "cp1250", "cp932", "gb18030", "cp949"]
WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
DOUBT = {"utf_8": 100, "cp1252": 0.35, "cp1251": 0.2}
SAMPLE_BYTES = 2**15
_NAME_IT = (" Name its encoding, as in ", Advice("encoding", "cp1252"), ".")


def as_utf8(
    blocks: Iterable[bytes], encoding: str | None, title: str, found: Callable[[str], None]
) -> Iterator[bytes]:
    """ASCII passes as it is. The first block that is anything more settles the encoding."""
    decoder = None
    for block in blocks:
        if decoder is None and encoding is None and block.isascii() and b"\0" not in block[:4]:
            yield block
            continue
        try:
            if decoder is None:
                if encoding is None:
                    found(encoding := _encoding_of(block, title))
                decoder = codecs.getincrementaldecoder(encoding)()
            text = decoder.decode(block)
        except LookupError:
            raise SlopewiseError(f"There is no encoding {quoted(encoding)}.", *_NAME_IT) from None
        except (UnicodeError, TypeError):
            raise SlopewiseError(f"{title} is not all {encoding} text.", *_NAME_IT) from None
        yield text.replace("\ufeff", "").encode(errors="replace")  # joined files have a mark each


def _encoding_of(block: bytes, title: str) -> str:
    import charset_normalizer  # ASCII never needs it

    start = max(0, int(np.argmax(np.frombuffer(block, np.uint8) > 127)) - 200) // 4 * 4
    sample = block[start : start + SAMPLE_BYTES]
    if b"\0" in sample:  # the sample must not end inside a character
        sample = sample[: len(sample) // 4 * 4]
    elif len(sample) == SAMPLE_BYTES:
        sample = sample[: sample.rfind(b"\n") + 1 or None]
    candidates = WIDE_ENCODINGS if 8 * sample.count(0) > len(sample) else USUAL_ENCODINGS
    matches = charset_normalizer.from_bytes(sample, cp_isolation=candidates, threshold=100)
    if (best := matches.best()) is None:
        raise SlopewiseError(f"{title} is not text in any usual encoding.", *_NAME_IT)
    # Digits give the detector little to go on, so the commonest encodings get the benefit of the doubt.
    likely = [
        name
        for each in matches
        for name in each.could_be_from_charset
        if each.chaos <= best.chaos + DOUBT.get(name, -1)
    ]
    return min(likely, key=candidates.index, default=best.encoding)


def whole_lines(blocks: Iterable[bytes], title: str, skip: int = 0) -> Iterator[bytes]:
    pending = b""
    for block in blocks:
        if b"\r" in block or pending.endswith(b"\r"):
            block, pending = (pending + block).replace(b"\r\n", b"\n"), b""
            block = block[:-1].replace(b"\r", b"\n") + block[-1:]  # the last may be half a line end
        cut = block.rfind(b"\n") + 1
        chunk, pending = (pending + block[:cut], block[cut:]) if cut else (b"", pending + block)
        if len(pending) > limits.LINE_BYTES:
            raise SlopewiseError(
                f"{title} has a line of more than {limits.LINE_BYTES // 2**20} MB, the limit."
            )
        if skip:
            *skipped, chunk = chunk.split(b"\n", skip)
            skip -= len(skipped)
        if chunk:
            yield chunk
    if pending.strip() and not skip:
        yield pending.rstrip(b"\r\n") + b"\n"


def whole_records(
    lines: Callable[[], Iterator[bytes]], separator: str, width: int, locate: Callable[[int], str]
) -> Iterator[bytes]:
    """Cut outside quotes, with loose quoting (5" nails, ditto marks, spaces around quotes) made strict."""
    pending, count = b"", 0
    for block in chain(lines(), [b""]):
        chunk, pending, count = pending + block, b"", count + 1
        if b'"' in chunk and not _is_strict(chunk, separator):
            text, out = chunk.decode().split("\n")[:-1], io.StringIO()
            rows = list(takewhile(lambda row: not row.is_open, rows_of(text, separator, width, bool(block))))
            csv.writer(out, delimiter=separator, lineterminator="\n").writerows(row.cells for row in rows)
            chunk, pending = out.getvalue().encode(), chunk.split(b"\n", rows[-1].end if rows else 0)[-1]
        if len(pending) > limits.LINE_BYTES:
            break
        yield chunk
    if pending:
        line = sum(chunk.count(b"\n") for chunk in islice(lines(), count)) - pending.count(b"\n") + 1
        raise SlopewiseError(f"{locate(line)} opens a quote that is never closed. Close it, or remove it.")


def _is_strict(chunk: bytes, separator: str) -> bool:
    """Whether every quote opens a value, closes one or is doubled, and no pair could be ditto marks."""
    codes, kinds = np.frombuffer(chunk, np.uint8), np.zeros(256, np.uint8)
    kinds[[ord('"'), ord(separator), ord("\n")]] = 1, 2, 2
    if len(quotes := np.flatnonzero(codes == ord('"'))) % 2:
        return False
    opens, closes = quotes[::2], quotes[1::2]
    is_bounded = kinds[codes[opens - 1]].all() and kinds[codes[closes + 1]].all()
    return bool(is_bounded) and not ((kinds[codes[opens + 1]] & kinds[codes[opens - 1]]) == 2).any()
