"""Turn blocks of bytes into UTF-8 chunks of whole records, each ending in a line feed."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator

import charset_normalizer
import numpy as np

from slopewise.support import limits
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted

# Left to all its hundred encodings, the detector takes a few accents for something exotic.
USUAL_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1251", "cp1250", "cp932", "gb18030", "cp949"]
WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
DOUBT = {"utf_8": 100, "cp1252": 0.35, "cp1251": 0.2}
SAMPLE_BYTES = 2**15
QUOTED_FIELD = re.compile(rb'(?<![^,;\t| \n])"(?:[^"]++|"")*+(?P<close>"|\Z)')


def as_utf8(
    blocks: Iterable[bytes], encoding: str | None, title: str, found: Callable[[str], None]
) -> Iterator[bytes]:
    """ASCII passes as it is. The first block that is anything more settles the encoding."""
    decoder = None
    for index, block in enumerate(blocks):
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
            raise SlopewiseError(
                f"There is no encoding {quoted(encoding)}. Try 'utf-8' or 'cp1252'."
            ) from None
        except (UnicodeError, TypeError):
            raise SlopewiseError(
                f"{title} is not all {encoding} text. Name its encoding, as in encoding='cp1252'."
            ) from None
        yield (text if index else text.removeprefix("\ufeff")).encode(errors="replace")


def _encoding_of(block: bytes, title: str) -> str:
    start = max(0, int(np.argmax(np.frombuffer(block, np.uint8) > 127)) - 200) // 4 * 4
    sample = block[start : start + SAMPLE_BYTES]
    if b"\0" in sample:  # the sample must not end inside a character
        sample = sample[: len(sample) // 4 * 4]
    elif len(sample) == SAMPLE_BYTES:
        sample = sample[: sample.rfind(b"\n") + 1 or None]
    candidates = WIDE_ENCODINGS if 8 * sample.count(0) > len(sample) else USUAL_ENCODINGS
    matches = charset_normalizer.from_bytes(sample, cp_isolation=candidates, threshold=100)
    if (best := matches.best()) is None:
        raise SlopewiseError(
            f"{title} is not text in any usual encoding. If it is text, name it, as in encoding='cp1252'."
        )
    # Digits give the detector little to go on, so the commonest encodings get the benefit of the doubt.
    likely = [
        name
        for each in matches
        for name in each.could_be_from_charset
        if each.chaos <= best.chaos + DOUBT.get(name, -1)
    ]
    return min(likely, key=candidates.index, default=best.encoding)


def whole_records(blocks: Iterable[bytes], title: str) -> Iterator[bytes]:
    pending = b""
    for block in blocks:
        if b"\r" in block or pending.endswith(b"\r"):
            block, pending = (pending + block).replace(b"\r\n", b"\n"), b""
            block = block[:-1].replace(b"\r", b"\n") + block[-1:]  # the last may be half a line end
        cut = block.rfind(b"\n") + 1
        chunk, pending = (pending + block[:cut], block[cut:]) if cut else (b"", pending + block)
        if b'"' in chunk and chunk.count(b'"') % 2:
            cut = _end_outside_quotes(chunk)
            chunk, pending = chunk[:cut], chunk[cut:] + pending
        if len(pending) > limits.LINE_BYTES:
            raise SlopewiseError(
                f"{title} has a line of more than {limits.LINE_BYTES // 2**20} MB, which is the limit. "
                "Look for a quote that is never closed."
            )
        if chunk:
            yield chunk
    if pending.strip():
        yield pending.rstrip(b"\r\n") + b"\n"


def _end_outside_quotes(chunk: bytes) -> int:
    end = len(chunk)
    for field in reversed(list(QUOTED_FIELD.finditer(chunk))):
        if field.end() < end:
            break
        end = chunk.rfind(b"\n", 0, field.start()) + 1
    return end
