"""Rows at the foot of a table that are not data: totals and remarks."""

import math
import re
from collections.abc import Sequence

from slopewise.notes import Note
from slopewise.phrases import quoted
from slopewise.table.layout import Row, is_value
from slopewise.table.numbers import is_blank_word

_TOTAL = re.compile(
    r"((grand|overall|sub)[- ]?)?(totals?|sums?|summe|gesamt|totaal|totale|suma)\b[^\d]{0,30}", re.IGNORECASE
)
_REMARK = re.compile(r"(sources?|notes?)\s*:|[#*©]|```|\(\d+ rows", re.IGNORECASE)
MOST_ROWS = 12
FEWEST_ROWS_SUMMED = 4  # with fewer, a row can equal the sums above it by chance


def footer_in(tail: Sequence[Row], body: Sequence[Row], width: int) -> tuple[int, list[Note]]:
    """How many of the last rows are a footer. `tail` has no empty rows, and `body` shows usual ones."""
    notes: list[Note] = []
    for at in range(len(tail) - 1, max(0, len(tail) - MOST_ROWS), -1):
        row = tail[at]
        field, text = next((field, cell) for field, cell in enumerate(row.cells) if cell)
        column = [other.cells[field] for other in (*body[:20], *tail[:at]) if field < len(other.cells)]
        among_values = 2 * sum(map(is_value, column)) > len(column)
        is_word = not is_value(text) and not is_blank_word(text)
        label = next((cell for cell in row.cells if _TOTAL.fullmatch(cell)), None)
        if (
            label
            and not any(label in other.cells for other in tail[:at])
            and (label == text or row.filled <= width)
        ):
            if not (
                among_values
                or len(label.split()) == 1
                or label.lower().startswith(("grand", "overall", "total of"))
                or label.endswith(":")
            ):
                break
            notes.append(Note("skipped_total", f"Skipped the last row, labelled {quoted(label)}."))
        elif is_word and (
            (_REMARK.match(text) and (among_values or row.filled < width))
            or (row.filled == 1 < width and among_values)
        ):
            notes.append(Note("skipped_footer", f"Skipped a remark below the table: {quoted(text, 40)}."))
        else:
            break
    return len(notes), notes[::-1]


def is_sum(last: float | None, total_with_last: float, rows: int) -> bool:
    """Whether the last value is the sum of those above it, as a spreadsheet might round it."""
    if not last or rows <= FEWEST_ROWS_SUMMED or not math.isfinite(total_with_last):
        return False
    return abs(total_with_last - 2 * last) <= max(1e-5 * abs(last), 0.005 if abs(last) > 50 else 0.0)
