"""Remarks below a table."""

import re
from collections.abc import Sequence

from slopewise.support.notes import Note
from slopewise.support.phrases import counted, quoted
from slopewise.table.text.chunk import Chunk, Dialect
from slopewise.table.text.layout import Layout
from slopewise.table.text.lines import Row, is_value
from slopewise.table.text.summaries import label_in
from slopewise.table.values.numbers import is_blank_word

_REMARK = re.compile(r"(sources?|notes?)\s*:|[*©]|\(\d+ rows", re.IGNORECASE)


def without_footer(
    chunk: Chunk, layout: Layout, dialect: Dialect, asked: int | None
) -> tuple[Chunk, list[Note]]:
    """The last chunk, less its remarks or the `asked` number of rows."""
    most = 2 * (asked or 0) + 60
    lines = chunk.content.rsplit(b"\n", most)[:-1]
    earlier = [lines.pop(0)] if len(lines) == most else []
    if b"".join(lines).count(b'"') % 2 and earlier:  # these lines begin inside a quoted value
        lines, earlier = chunk.content.split(b"\n")[:-1], []
    tail = [row for row in dialect.rows(b"\n".join([*lines, b""])) if row.filled]
    count = min(len(tail), _remarks_in(tail, layout, dialect.width) if asked is None else asked)
    notes = []
    if count:
        why = "as asked" if asked else f"as remarks, from {quoted(tail[-count].text, 40)}"
        notes = [Note("skipped_footer", f"Skipped the last {counted(count, 'row')}, {why}.")]
    last = tail[-count - 1] if count < len(tail) else Row(0, 0, [])
    kept = chunk.content if last.end == len(lines) else b"\n".join([*earlier, *lines[: last.end], b""])
    return Chunk(chunk.index, kept, last, count), notes


def _remarks_in(tail: Sequence[Row], layout: Layout, width: int) -> int:
    """How many of the last rows are remarks. They run from the highest sure one, with only words below it."""
    count, shape = 0, layout.shape
    for at in range(len(tail) - 1, 0, -1):
        row, above = tail[at], tail[at - 1]
        field, text = next((field, cell) for field, cell in enumerate(row.cells) if cell)
        is_word, is_alone = not is_value(text) and not is_blank_word(text), row.filled == 1 < width
        is_set_off = above.end + 1 < row.line or bool(label_in(above))
        is_lone_word, is_prose = is_word and is_alone, shape.words(row) > shape.values(row)
        is_marked = _REMARK.match(text) and (is_alone or len(row.cells) != width or shape.words(row))
        is_odd = is_lone_word and " " in text and (is_set_off or field in shape.numeric)
        is_sentence = is_prose and is_set_off and len(row.text.split()) > width
        if layout.comments.include(row) or is_marked or is_odd or is_sentence:
            count = len(tail) - at
        elif not (is_lone_word or is_prose):
            break
    return count
