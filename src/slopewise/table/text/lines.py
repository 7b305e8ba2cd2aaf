"""Lines of text as rows of cells, for the few that are looked at one by one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from slopewise.table.values.dates import looks_like_date
from slopewise.table.values.numbers import FLAGS, looks_numeric

SPACES, WIDE_SPACES, NO_SEPARATOR = " ", "  ", "\x1f"
ALIGNED = (SPACES, WIDE_SPACES)
QUOTED = r'"(?:[^"]++|"")*+"'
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


def rows_of(lines: Sequence[str], separator: str, width: int = 0) -> Iterator[Row]:
    """Every record, empty ones too. Quotes count only around a whole value, so 5" is five inches."""
    if separator in ALIGNED:
        for number, line in enumerate(lines, 1):
            yield Row(number, number, [cell.strip('"').strip() for cell in FIELD[separator].findall(line)])
        return
    ends, text, at, position, usual = re.escape(separator) + "\n", "\n".join([*lines, ""]), 0, 0, width
    cell = rf"(?> *({QUOTED}) *(?=[{ends}])|([^{ends}]*))"
    while at < len(lines):
        line, is_open = lines[at] + "\n", False
        if '"' in line:
            pairs = re.findall(cell.replace("(?> *", f'(?> *(?!"[{ends}])') + f"[{ends}]", line)
            loose = {bare.strip() for _, bare in pairs if bare.lstrip().startswith('"')}
            # A lone quote is a ditto mark if that leaves its row whole, and does not cut the next short.
            following = "".join(lines[at + 1 : at + 2]) if line.endswith('"\n') else ""
            are_dittos = loose == {'"'} and len(pairs) == usual
            are_dittos &= not following or following.count(separator) >= usual - 1
            if loose and not are_dittos and not line.startswith("# "):
                record = re.compile(rf'(?:{cell}[^\n])*?(?: *"(?:[^"]++|"")*+\Z(?P<open>)|{cell}\n)')
                if (found := record.match(text, position)) and not (is_open := found["open"] is not None):
                    pairs = re.findall(f"{cell}[{ends}]", line := found[0])
            cells = [inner[1:-1].replace('""', '"').strip(" ") or bare.strip() for inner, bare in pairs]
        else:
            cells = [each.strip() for each in line.split(separator)]
        yield Row(at + 1, at := at + line.count("\n"), cells, is_open)
        position, usual = position + len(line), width or (len(cells) if cells[1:] else usual)


def is_value(cell: str) -> bool:
    return looks_numeric(cell) or looks_like_date(cell) or cell.lower() in FLAGS
