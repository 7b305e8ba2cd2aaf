"""A few lines of text as rows of cells, for looking at the two ends of a file."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from slopewise.table.values.dates import looks_like_date
from slopewise.table.values.numbers import FLAGS, looks_numeric

SPACES, WIDE_SPACES, NO_SEPARATOR = " ", "  ", "\x1f"
ALIGNED = (SPACES, WIDE_SPACES)


_FIELD = {SPACES: re.compile(r'"(?:[^"]|"")*"(?!\S)|\S+'), WIDE_SPACES: re.compile(r"\S+(?: \S+)*")}


@dataclass(frozen=True, slots=True)
class Row:
    line: int  # from 1
    end: int  # its last line: a quoted value may span several
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def fields_of(line: str, separator: str) -> list[re.Match[str]]:
    return list(_FIELD[separator].finditer(line))


def rows_of(lines: Sequence[str], separator: str) -> Iterator[Row]:
    """Every record, empty ones too."""
    if separator in _FIELD:
        for number, line in enumerate(lines, 1):
            yield Row(number, number, [field[0].strip('"').strip() for field in fields_of(line, separator)])
        return
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    end = 0
    for cells in reader:
        yield Row(end + 1, end := reader.line_num, [cell.strip() for cell in cells])


def is_value(cell: str) -> bool:
    return looks_numeric(cell) or looks_like_date(cell) or cell.lower() in FLAGS
