"""Lines of text as rows of cells, for the few that are looked at one by one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import filterfalse

from slopewise.table.values.dates import looks_like_date
from slopewise.table.values.numbers import FLAGS, looks_numeric

SPACES, WIDE_SPACES, NO_SEPARATOR = " ", "  ", "\x1f"
ALIGNED = (SPACES, WIDE_SPACES)
QUOTED = r'"(?:[^"]++|"")*+"'
_BARE_NUMBER = re.compile(r"-?[0-9]{1,99}(?:\.[0-9]{1,99})?")  # most cells, and quick to tell
FIELD = {
    SPACES: re.compile(rf'(?!"\s[\s\d"]){QUOTED}(?!\S)|\S+'),
    WIDE_SPACES: re.compile(r"\S+(?: \S+)*"),
}


@dataclass(frozen=True, slots=True)
class Row:
    line: int  # from 1
    end: int  # its last line: a quoted value may span several
    cells: list[str]
    is_open: bool = False  # it opens a quote that these lines do not close

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def text(self) -> str:
        return " ".join(filter(None, self.cells))


def rows_of(lines: Sequence[str], separator: str, width: int = 0, goes_on: bool = False) -> Iterator[Row]:
    """Every record, empty ones too. Quotes count only around a whole value, so 5" is five inches."""
    if separator in ALIGNED:
        for number, line in enumerate(lines, 1):
            yield Row(number, number, [cell.strip('"').strip() for cell in FIELD[separator].findall(line)])
        return
    ends, text = re.escape(separator) + "\n", "\n".join([*lines, ""])
    cell = rf"(?> *({QUOTED}) *(?=[{ends}])|([^{ends}]*))"
    in_a_line = rf'(?: *(?!"[{ends}])({QUOTED}) *|([^{ends}]*))[{ends}]'
    record = rf'(?:{cell}[^\n])*?(?: *"(?:[^"]++|"")*+\Z(?P<open>)|{cell}\n)'
    at = position = 0  # in lines, and in characters
    usual = width
    while at < len(lines):
        line, is_open = lines[at] + "\n", False
        if '"' not in line:
            cells = list(map(str.strip, line.split(separator)))
        else:
            pairs = re.findall(in_a_line, line)
            loose = {bare.strip() for _, bare in pairs if bare.lstrip().startswith('"')}
            if loose and line[:2] != "# " and (found := re.compile(record).match(text, position)):
                is_open = found["open"] is not None
                spanned = line if is_open else found[0]
                whole = re.findall(f"{cell}[{ends}]", spanned)
                # A lone quote is a ditto mark if its line is a whole row, and so is the one it would join.
                start = at + spanned.count("\n") - 1 + is_open
                joined = next(filter(None, lines[start : start + 9]), None)
                is_row = _is_row(re.findall(in_a_line, joined + "\n"), usual) if joined else not goes_on
                if loose == {'"'} and len(pairs) == usual and (is_row or len(whole) != usual):
                    is_open = False
                else:
                    line, pairs = spanned, whole
            cells = [inner[1:-1].replace('""', '"').strip(" ") or bare.strip() for inner, bare in pairs]
        yield Row(at + 1, at := at + line.count("\n"), cells, is_open)
        position += len(line)
        usual = width or (len(cells) if cells[1:] else usual)


def _is_row(pairs: Sequence[tuple[str, str]], width: int) -> bool:
    cells = [bare.strip() for _, bare in pairs]
    return len(cells) == width and any(cell == '"' or is_value(cell) for cell in cells)


def without_numbers(cells: Iterable[str]) -> Iterator[str]:
    """Less those that are plainly numbers, which in a very long row takes no Python loop."""
    return filterfalse(_BARE_NUMBER.fullmatch, cells)


def is_value(cell: str) -> bool:
    return (
        bool(_BARE_NUMBER.fullmatch(cell))
        or looks_numeric(cell)
        or looks_like_date(cell)
        or cell.lower() in FLAGS
    )
