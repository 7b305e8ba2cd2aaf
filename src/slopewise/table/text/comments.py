"""Which lines that begin with #, % or // are comments, which are data, and which hold the names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from slopewise.table.text.chunk import column_of, columns_in
from slopewise.table.text.lines import ALIGNED, FIELD, Row, is_value, rows_of
from slopewise.table.values.numbers import ERROR_CELLS

MARK = re.compile(rf"^(?!{'|'.join(map(re.escape, ERROR_CELLS))})(#+|%+|//|```)\s*")
RULE = re.compile(r"(?=.*[-=]{3})[-=+:| ]*")
_MARKED_VALUE = re.compile(r"(#|%|//)( \d+|\w.*)")
_PROSE = re.compile(r"[:,]\s|[:.]$|\s(of|the|for|from|by|in|and|is|are)\b|^[A-Z][a-z]*( [a-z-]{2,})+$")


@dataclass(frozen=True, slots=True)
class Comments:
    marks_are_data: bool  # the first column holds values such as #1042
    forms: frozenset[str]  # how the other values of that column are written

    @staticmethod
    def among(rows: Sequence[Row], plain: Sequence[Row]) -> "Comments":
        marked = [bool(_MARKED_VALUE.fullmatch(row.cells[0]) and MARK.match(row.cells[0])) for row in rows]
        low = marked[len(rows) // 2 :]
        are_data = sum(marked) >= len(plain) - 1 and 2 * sum(low) > len(low)
        return Comments(are_data, frozenset(_form(row.cells[0]) for row in plain))

    def include(self, row: Row) -> bool:
        """Among names, a marked row with numbers is data, unless it is another row with a mark added."""
        first = row.cells[0]
        if not MARK.match(first) or (self.marks_are_data and _MARKED_VALUE.fullmatch(first)):
            return False
        is_row = any(map(is_value, row.cells[1:])) and (first[0] == "%" or _MARKED_VALUE.fullmatch(first))
        return not is_row or "0" in self.forms or _form(MARK.sub("", first)) in self.forms


def holds_names(comment: str, lines: Sequence[str], separator: str) -> bool:
    """Whether a comment has one name for each column of these lines, set out as their values are."""
    width = max((len(row.cells) for row in rows_of(lines, separator)), default=0)
    cells = next(rows_of([comment], separator)).cells
    text = MARK.sub("", comment.lstrip()).rjust(len(comment))
    if separator not in ALIGNED:
        is_prose = f"{separator} " not in "".join(lines) and re.search(r"\w \w.*, |, .*\w \w|: ", text)
        return sum(map(bool, cells)) >= max(2, width - 1) and not is_prose and not any(map(is_value, cells))
    if len(cells) == width and re.match(r"\s*#\s\s", comment):  # the sign heads a column of row numbers
        text = comment
    words = list(FIELD[separator].finditer(text))
    if len(words) != width or any(is_value(word[0]) for word in words):
        return False
    is_set_out = len(set(re.findall(r"\s+", text.strip()))) > 1 or text.startswith(" " * 6)
    if not is_set_out or not (columns := columns_in(lines, separator, width)):
        return not _PROSE.search(text.strip())
    return [column_of(word, columns) for word in words] == list(range(width))


def _form(cell: str) -> str:
    return "0" if is_value(cell) else re.sub(r"\d+", "0", cell)
