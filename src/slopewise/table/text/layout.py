"""Find where the table lies in some lines of text: its separator, its header and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from slopewise.table.text.lines import ALIGNED, NO_SEPARATOR, Row, is_value, rows_of
from slopewise.table.text.top import Shape, find_header

# Where two do equally well, the earlier wins.
SEPARATORS = ("\t", ";", "|", ",", *ALIGNED, NO_SEPARATOR)
LINES_LOOKED_AT = 300


@dataclass(frozen=True, slots=True)
class Layout:
    separator: str
    header: Row | None
    above: list[Row]  # a title or comments
    units: Row | None
    body: list[Row]
    may_name_rows: bool = False  # R and pandas leave row names out of a header that they quote or indent

    @property
    def lines_before_data(self) -> int:
        rows = [row for row in (*self.above, self.header, self.units) if row is not None]
        return rows[-1].end if rows else 0


def find_layout(lines: Sequence[str], separator: str | None = None, header_row: int | None = None) -> Layout:
    """`header_row` counts lines from 1, and 0 says that there is no header."""
    lines = list(lines[: LINES_LOOKED_AT + (header_row or 0)])
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?[,;]*\s*', lines[0], re.IGNORECASE)):
        separator, lines[0] = separator or declared[1], "#"
    layouts = []
    for each in SEPARATORS if separator is None else (separator,):
        if each in (*ALIGNED, NO_SEPARATOR) or separator or any(each in line for line in lines):
            layouts.append(_with_separator(lines, each, header_row))
            if each == "," and max(map(_merit, layouts))[:2] == (True, True):
                break
    return max(layouts, key=_merit)


def _merit(layout: Layout) -> tuple[bool, bool, int]:
    """Whether the separator really divides the rows, whether it finds a header, and the rows it fits."""
    rows = [*([layout.header] if layout.header else []), *layout.body]
    width = Counter(len(row.cells) for row in rows[::-1]).most_common(1)[0][0] if rows else 0
    values = sum(any(map(is_value, row.cells)) for row in layout.body[:20])
    mostly_values = 2 * values > len(layout.body[:20])
    if layout.separator == NO_SEPARATOR:
        return mostly_values or not layout.body, layout.header is not None, 0
    names = 0 if layout.header is None else len(layout.header.cells)
    divides = max(width, names * (layout.separator not in ALIGNED)) > 1 and (
        mostly_values or layout.separator not in ALIGNED
    )
    # Spaces turn up in any text, so a header must fit its rows for them to count as the separator.
    is_named = names + layout.may_name_rows > 1 and (layout.separator not in ALIGNED or names <= width)
    return divides, divides and is_named, sum(len(row.cells) == width for row in rows) if divides else -1


def _with_separator(lines: Sequence[str], separator: str, header_row: int | None) -> Layout:
    try:
        rows = [row for row in rows_of(lines, separator) if row.filled]
    except csv.Error:  # a cell too long for the csv module: the lines up to it will do
        fewer = lines[: len(lines) // 2 + 1 - (len(lines) < 3)]
        return _with_separator([line[:100_000] for line in fewer], separator, header_row)
    shape = Shape.of(rows)
    if header_row is None:
        at, has_header = find_header(rows, shape)
    else:
        at, has_header = sum(row.line < header_row for row in rows), header_row > 0
    if not has_header or at >= len(rows):
        return Layout(separator, None, rows[:at], None, rows[at:])
    header, after = rows[at], rows[at + 1 :]
    has_units = len(after) > 1 and (
        shape.is_units(after[0]) or (shape.is_labels(after[0]) and shape.words(after[0]) > 1)
    )
    may_name_rows = lines[header.line - 1].startswith(('"', " "))
    return Layout(
        separator, header, rows[:at], after[0] if has_units else None, after[has_units:], may_name_rows
    )
