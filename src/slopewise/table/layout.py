"""Find where the table lies in some lines of text: its separator, its header and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from slopewise.table.dates import looks_like_date
from slopewise.table.numbers import FLAGS, is_blank_word, looks_numeric

SPACES, WIDE_SPACES, NO_SEPARATOR = " ", "  ", "\x1f"
SEPARATORS = (
    "\t",
    ";",
    "|",
    ",",
    SPACES,
    WIDE_SPACES,
    NO_SEPARATOR,
)  # where two do equally well, the earlier wins
LINES_LOOKED_AT, MOST_LINES_ABOVE = 300, 200

_FIELD = {SPACES: re.compile(r'"(?:[^"]|"")*"(?!\S)|\S+'), WIDE_SPACES: re.compile(r"\S+(?: \S+)*")}
_COMMENT = re.compile(r"\s*(#|//|%\s|```)")
_UNIT = re.compile(
    r"[(\[].*[)\]]|(in )?([kcmµnd]?[mglsvw]|[°º]?[cfk]|t|h|hrs?|hours?"
    r"|min(ute)?s?|sec(ond)?s?|days?|weeks?|months?|y(ea)?rs?|lbs?|oz|in|ft|mi|mph|hp|[kmh]?pa|kwh?"
    r"|hz|mol|ppm|sq ?ft|usd|eur|gbp|dollars|count|pcs|units?|n|no\.?|text|date|[-%$€£])"
    r"(\^?[23²³])?(/\w+)?",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Row:
    line: int  # from 1
    end: int  # its last line: a quoted value may span several
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@dataclass(frozen=True, slots=True)
class Layout:
    separator: str
    header: Row | None
    above: list[Row]  # a title or comments
    units: Row | None
    body: list[Row]

    @property
    def lines_before_data(self) -> int:
        rows = [row for row in (*self.above, self.header, self.units) if row is not None]
        return rows[-1].end if rows else 0


def fields_of(line: str, separator: str) -> list[re.Match[str]]:
    return list(_FIELD[separator].finditer(line))


def rows_of(lines: Sequence[str], separator: str) -> Iterator[Row]:
    """Every record, empty ones too."""
    if separator in _FIELD:
        for number, line in enumerate(lines, 1):
            yield Row(number, number, [field[0].strip('"').strip() for field in fields_of(line, separator)])
        return
    reader, end = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True), 0
    for cells in reader:
        yield Row(end + 1, end := reader.line_num, [cell.strip() for cell in cells])


def is_value(cell: str) -> bool:
    return looks_numeric(cell) or looks_like_date(cell) or cell.lower() in FLAGS


def find_layout(lines: Sequence[str], separator: str | None = None, header_row: int | None = None) -> Layout:
    """`header_row` counts lines from 1, and 0 says that there is no header."""
    lines = list(lines[: LINES_LOOKED_AT + (header_row or 0)])
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?[,;]*\s*', lines[0], re.IGNORECASE)):
        separator, lines[0] = separator or declared[1], "#"
    layouts = []
    for each in SEPARATORS if separator is None else (separator,):
        if each in (SPACES, WIDE_SPACES, NO_SEPARATOR) or separator or any(each in line for line in lines):
            layouts.append(_with_separator(lines, each, header_row))
            if each == "," and max(map(_merit, layouts))[:2] == (True, True):
                break
    return max(layouts, key=_merit)


def _merit(layout: Layout) -> tuple[bool, bool, int]:
    """Whether the separator really divides the rows, whether it finds a header, and the rows it fits."""
    rows = [*([layout.header] if layout.header else []), *layout.body]
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 0
    values = sum(any(map(is_value, row.cells)) for row in layout.body[:20])
    mostly_values = 2 * values > len(layout.body[:20])
    if layout.separator == NO_SEPARATOR:
        return mostly_values or not layout.body, layout.header is not None, 0
    divides = width > 1 and (mostly_values or layout.separator not in _FIELD)
    fitting = sum(len(row.cells) == width for row in rows)
    # Spaces turn up in any text, so a header must fit its rows for them to count as the separator.
    is_named = layout.header is not None and (
        layout.separator not in _FIELD or len(layout.header.cells) <= width
    )
    return divides, divides and is_named, fitting if divides else -1


def _with_separator(lines: Sequence[str], separator: str, header_row: int | None) -> Layout:
    try:
        rows = [row for row in rows_of(lines, separator) if row.filled]
    except csv.Error:  # a cell too long for the csv module: the lines up to it will do
        return _with_separator(
            [line[:100_000] for line in lines[: len(lines) // 2 + 1 - (len(lines) < 3)]],
            separator,
            header_row,
        )
    numeric = _value_columns(rows)
    if header_row is None:
        at, has_header = _find_header(rows, numeric)
    else:
        at, has_header = sum(row.line < header_row for row in rows), header_row > 0
    if not has_header or at >= len(rows):
        return Layout(separator, None, rows[:at], None, rows[at:])
    after = rows[at + 1 :]
    has_units = (
        len(after) > 1
        and _is_labels(after[0], numeric)
        and (_is_units(after[0]) or _words(after[0], numeric) > 1)
    )
    return Layout(separator, rows[at], rows[:at], after[0] if has_units else None, after[has_units:])


def _value_columns(rows: Sequence[Row]) -> list[int]:
    """The columns that hold mostly numbers or dates, judged low down, well clear of any title."""
    balance: Counter[int] = Counter()
    for row in rows[-max(1, min(12, (len(rows) + 1) // 2)) :]:
        for column, cell in enumerate(row.cells):
            if cell and not is_blank_word(cell):
                balance[column] += 1 if is_value(cell) else -1
    return [column for column, lead in balance.items() if lead > 0]


def _words(row: Row, numeric: Sequence[int]) -> int:
    cells = [row.cells[column] for column in numeric if column < len(row.cells)]
    return sum(bool(cell) and not is_value(cell) and not is_blank_word(cell) for cell in cells)


def _values(row: Row, numeric: Sequence[int]) -> int:
    return sum(is_value(row.cells[column]) for column in numeric if column < len(row.cells))


def _is_labels(row: Row, numeric: Sequence[int]) -> bool:
    return _words(row, numeric) > 0 and _values(row, numeric) == 0


def _is_units(row: Row) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in row.cells) >= row.filled


def _is_years(row: Row, numeric: Sequence[int]) -> bool:
    years = [row.cells[column] for column in sorted(numeric) if column < len(row.cells)]
    are_years = len(years) > 1 and all(re.fullmatch(r"(19|20)\d\d", year) for year in years)
    return are_years and years == sorted(set(years)) and row.filled > len(years)


def _find_header(rows: Sequence[Row], numeric: Sequence[int]) -> tuple[int, bool]:
    """The index of the header or, where there is none, of the first row of data."""
    if not rows:
        return 0, False
    usual = Counter(row.filled for row in rows[-12:]).most_common(1)[0][0]
    if not numeric:
        return next(at for at, row in enumerate(rows) if row.filled >= usual), True
    header, first_data, data_rows = None, None, 0
    for at, row in enumerate(rows[:MOST_LINES_ABOVE]):
        words, values = _words(row, numeric), _values(row, numeric)
        named = 0 if header is None else rows[header].filled
        if named and values and row.filled >= min(usual, named) and (not words or named >= usual - 1):
            break
        if words or (header is None and first_data is None and _is_years(row, numeric)):
            if _outranks(row, None if header is None else rows[header], numeric) and (
                first_data is None or (not values and row.filled >= usual and data_rows <= 3)
            ):
                header, first_data = at, None
        elif values and not _COMMENT.match(row.cells[0]) and 2 * row.filled > usual:
            first_data, data_rows = at if first_data is None else first_data, data_rows + 1
            if data_rows > 3:
                break
    if header is not None and 2 * rows[header].filled >= usual:
        return header, True
    return first_data or 0, False


def _outranks(row: Row, header: Row | None, numeric: Sequence[int]) -> bool:
    """Whether a later row of words is a better header than an earlier one."""
    if header is None or (_COMMENT.match(header.cells[0]) and row.filled > 1 and not _is_units(row)):
        return True
    if _values(row, numeric) > _values(header, numeric):
        return False
    is_units_row = _is_units(row) and row.line == header.end + 1 and header.filled >= row.filled > 1
    return not is_units_row and (row.filled >= header.filled or len(row.cells) != len(header.cells))
