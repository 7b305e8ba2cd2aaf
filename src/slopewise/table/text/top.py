"""Which of a table's first rows is its header, and which are a title or units."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from slopewise.table.text.comments import MARK, RULE
from slopewise.table.text.lines import Row, is_value, without_numbers
from slopewise.table.values.numbers import is_blank_word

MOST_ROWS_ABOVE, MOST_DETAILS = 200, 30

_CENSORED = re.compile(r"[<>≤≥~].*\d.*|n\.?d\.?", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[].*[)\]]|<\w+>|\d+[sdn]"  # R and the USGS give each column's type
    r"|(in )?([kcmµnd]?[mglsvw]|[°º]?[cfk]|t|h|hrs?|hours?|min(ute)?s?|sec(ond)?s?|days?|weeks?"
    r"|months?|y(ea)?rs?|lbs?|oz|in|ft|mi|mph|hp|[kmh]?pa|kwh?|hz|mol|ppm|sq ?ft|usd|eur|gbp|dollars|euros"
    r"|inches|feet|miles|pounds|(kilo|centi|milli)?(gram|met(re|er)|lit(re|er))s|percent|degrees"
    r"|count|pcs|units?|n|no\.?|text|date|[-%$€£])(\^?[23²³])?(/\w+)?",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Shape:
    """What the rows of data look like, judged low down, well clear of any title."""

    numeric: tuple[int, ...]  # the columns that hold mostly numbers or dates
    filled: int  # the usual number of cells with something in them

    @staticmethod
    def of(rows: Sequence[Row]) -> "Shape":
        low, balance = rows[-max(1, min(12, (len(rows) + 1) // 2)) :], defaultdict[int, int](int)
        for row in low:
            others = set(without_numbers(row.cells))
            votes = {
                cell: 2 * is_value(cell) - 1 if cell and not is_blank_word(cell) else 0 for cell in others
            }
            for column, cell in enumerate(row.cells):
                balance[column] += votes.get(cell, 1)
        filled = Counter(row.filled for row in rows[-12:])
        usual = max(filled, key=lambda count: (filled[count], count), default=0)
        return Shape(tuple(sorted(column for column, lead in balance.items() if lead > 0)), usual)

    def cells(self, row: Row) -> list[str]:
        """What a row has where the data have numbers."""
        cells = [row.cells[column] for column in self.numeric if column < len(row.cells)]
        blanks = {"", *filter(is_blank_word, without_numbers(cells))}
        return [cell for cell in cells if cell not in blanks]

    def values(self, row: Row) -> int:
        return len(self.cells(row)) - self.words(row)

    def words(self, row: Row) -> int:
        others = without_numbers(self.cells(row))
        return sum(not (is_value(cell) or _CENSORED.fullmatch(cell)) for cell in others)

    def is_labels(self, row: Row) -> bool:
        return self.words(row) > 0 and self.values(row) == 0

    def is_units(self, row: Row) -> bool:
        """A rule of dashes under the header counts too."""
        cells = self.cells(row)
        has_units = 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells) - 1 >= 0
        return (has_units and self.is_labels(row)) or bool(RULE.fullmatch("".join(row.cells)))

    def could_be_units(self, row: Row) -> bool:
        return self.is_units(row) or (self.is_labels(row) and self.words(row) > 1)

    def is_numbered_header(self, row: Row) -> bool:
        """Years, or the 0, 1, 2... that pandas gives to columns without names."""
        cells, names = self.cells(row), [cell for cell in row.cells if cell]
        is_ordered = sorted(set(cells)) in (cells, cells[::-1]) and 1 < len(cells) < row.filled
        are_years = is_ordered and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells)
        return are_years or (
            len(row.cells) > 2 and names == [str(at) for at in range(len(names))] and not row.cells[0]
        )


def find_header(rows: Sequence[Row], shape: Shape) -> tuple[int, bool]:
    """The index of the header or, where there is none, of the first row of data."""
    if not shape.numeric:
        full = max(shape.filled, min(2, len(rows[-1].cells))) if rows else 0
        at = next((at for at, row in enumerate(rows) if row.filled + (not row.cells[0]) >= full), 0)
        return at, bool(rows) and not _recurs(rows[at], rows[at + 1 :])
    header, first_data, data_rows = _after_details(rows, shape), None, 0
    for at in range(0 if header is None else header + 1, min(len(rows), MOST_ROWS_ABOVE)):
        row, named = rows[at], 0 if header is None else rows[header].filled
        is_full_of_values = shape.values(row) and row.filled >= shape.filled
        if named and is_full_of_values and (not shape.words(row) or named >= shape.filled - 1):
            break
        if shape.words(row) or (header is None and first_data is None and shape.is_numbered_header(row)):
            may_follow = first_data is None or (shape.is_labels(row) and row.filled >= shape.filled)
            if may_follow and (header is None or _outranks(row, rows[header], shape)):
                header, first_data = at, None
        elif shape.values(row) and (2 * row.filled > shape.filled or 1 < row.filled == shape.values(row)):
            first_data, data_rows = at if first_data is None else first_data, data_rows + 1
            if data_rows > 3:
                break
    if header is not None and 2 * rows[header].filled >= shape.filled:
        return header, not _recurs(rows[header], rows[header + 1 :])
    return first_data or 0, False


def _recurs(row: Row, below: Sequence[Row]) -> bool:
    """Whether most of a row's words turn up again in their columns, as names would not."""
    others = [other.cells for other in below if len(other.cells) == len(row.cells)]
    if any(map(is_value, chain(*others[:5]))) or 8 * others.count(row.cells) < len(others):
        others = [cells for cells in others if cells != row.cells]  # these are the header again
    words = [(at, cell) for at, cell in enumerate(row.cells) if cell and not is_value(cell)]
    # In a long table, once is too few: that may be the header of a second table.
    columns = list(zip(*others, strict=True))
    again = sum(columns[at].count(cell) > (len(others) > 9) for at, cell in words) if others else 0
    return again > 0 and 2 * again + (len(words) < row.filled) > len(words)


def _after_details(rows: Sequence[Row], shape: Shape) -> int | None:
    """A full row of labels, set off by an empty line from a block of names and values."""
    for at, row in enumerate(rows[:MOST_DETAILS]):
        is_set_off = at and rows[at - 1].end + 1 < row.line and row.cells != rows[0].cells
        if is_set_off and shape.is_labels(row) and row.filled >= shape.filled and not shape.is_units(row):
            return at
        if row.filled > 2 or is_value(row.cells[0]):
            break
    return None


def _outranks(row: Row, header: Row, shape: Shape) -> bool:
    """Whether a later row of words is a better header than an earlier one."""
    if shape.values(row) > shape.values(header) or (header.filled > 1 and RULE.fullmatch(row.text)):
        return False
    if shape.is_units(row) and row.line == header.end + 1 and header.filled >= row.filled:
        return row.filled == 1 < shape.filled or (
            any(len(cell.split()) > 1 for cell in header.cells) and max(map(len, row.cells)) == 1
        )
    is_comment = bool(MARK.match(header.cells[0])) and row.filled > 1
    return is_comment or row.filled >= header.filled or len(row.cells) != len(header.cells)
