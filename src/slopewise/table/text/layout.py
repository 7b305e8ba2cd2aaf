"""Find where the table lies in some lines of text: its separator, its header and its first row."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from slopewise.table.text.chunk import Dialect, columns_in
from slopewise.table.text.comments import MARK, RULE, Comments, holds_names
from slopewise.table.text.lines import ALIGNED, NO_SEPARATOR, Row, is_value, rows_of
from slopewise.table.text.top import Shape, find_header
from slopewise.table.values.numbers import is_blank_word

# Where two do equally well, the earlier wins.
SEPARATORS = ("\t", ";", "|", ",", *ALIGNED, NO_SEPARATOR)
LINES_LOOKED_AT = 300


@dataclass(frozen=True, slots=True)
class Layout:
    separator: str
    shape: Shape
    comments: Comments
    header: Row | None
    above: list[Row]  # a title or comments
    units: Row | None
    body: list[Row]
    header_text: str  # the header's line as it is written

    @property
    def may_name_rows(self) -> bool:
        """R and pandas leave row names out of a header that they quote or indent."""
        return self.header_text.startswith(('"', " "))

    @property
    def top(self) -> list[Row]:
        return [row for row in (*self.above, self.header, self.units) if row is not None]

    @property
    def lines_before_data(self) -> int:
        return max((row.end for row in self.top), default=0)


def find_layout(lines: Sequence[str], separator: str | None = None, header_row: int | None = None) -> Layout:
    """`header_row` counts lines from 1, and 0 says that there is no header."""
    comments = next(
        (at for at, line in enumerate(lines) if line and not re.match(r"\s*[#%/]\D", line + " ")), 0
    )
    lines = list(lines[: LINES_LOOKED_AT + (header_row or comments)])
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
    is_aligned = layout.separator in ALIGNED
    divides = (width > 1 and mostly_values) if is_aligned else max(width, names) > 1
    # Spaces turn up in any text, so a header must fit its rows for them to count as the separator.
    is_named = names + layout.may_name_rows > 1 and (not is_aligned or names <= width)
    return divides, divides and is_named, sum(len(row.cells) == width for row in rows) if divides else -1


def _with_separator(lines: Sequence[str], separator: str, header_row: int | None) -> Layout:
    every = [row for row in rows_of(lines, separator) if row.filled]
    plain = [row for row in every if not MARK.match(row.cells[0])]
    comments = Comments.among(every, plain)
    shape = Shape.of(every if comments.marks_are_data else plain)
    rows = [row for row in every if row.line == header_row or not comments.include(row)]
    if header_row is None:
        # A comment above the first row may hold the names, but not from above a line of prose.
        for row in every[: every.index(rows[0])][::-1] if rows else ():
            if holds_names(lines[row.line - 1], [lines[each.line - 1] for each in plain[-12:]], separator):
                rows.insert(0, replace(row, cells=row.cells[len(row.cells) > len(rows[-1].cells) :]))
            elif separator in ALIGNED and not RULE.fullmatch(MARK.sub("", row.text) + "---"):
                break
        at, has_header = find_header(rows, shape)
    else:
        at, has_header = sum(row.line < header_row for row in rows), header_row > 0
    header = rows[at] if has_header and at < len(rows) else None
    after = [row for row in rows[at + bool(header) :] if not comments.include(row)]
    units = after.pop(0) if header and after[1:] and shape.could_be_units(after[0]) else None
    above = [row for row in every if not after or row.line < after[0].line]
    above = [row for row in above if row.line not in (header and header.line, units and units.line)]
    header_text = lines[header.line - 1] if header else ""
    return Layout(separator, shape, comments, header, above, units, after, header_text)


def dialect_of(lines: Sequence[str], layout: Layout, width: int) -> Dialect:
    table = [layout.header_text.replace("# ", "  ", 1), *(lines[row.line - 1] for row in layout.body)]
    columns = columns_in(table, layout.separator, width) if layout.separator in ALIGNED else ()
    return Dialect(layout.separator, width, _quotes_all_text(lines, layout), columns)


def _quotes_all_text(lines: Sequence[str], layout: Layout) -> bool:
    """Whether text is quoted and numbers are not, as R writes them."""
    if layout.header is None or not layout.header_text.startswith('"'):
        return False
    unquoted = re.sub(r'"[^"]*"', "", "\n".join(lines[layout.header.line - 1 :][:30]))
    cells = re.split(f"[{re.escape(layout.separator[0])}\n]", unquoted.partition('"')[0])
    return all(not cell or is_value(cell) or is_blank_word(cell) for cell in map(str.strip, cells))
