"""Rows that are not data: totals, averages and remarks, mostly at the foot of a table."""

import math
import re
from collections.abc import Sequence

from slopewise.support.notes import Note
from slopewise.support.phrases import quoted
from slopewise.table.text.lines import Row, is_value
from slopewise.table.values.numbers import is_blank_word

_TOTAL = re.compile(r"((grand|overall|sub)[- ]?)?(totals?|sum|summe|gesamt|totaal|totale) ?:?", re.IGNORECASE)
_TOTAL_OF = re.compile(r"(grand |sub)?totals?( [^\d]{1,30})", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(average|avg|mean|median|sd|std?\.? ?dev\w*|min(imum)?|max(imum)?|count)\.? ?:?", re.IGNORECASE
)
_REMARK = re.compile(r"(sources?|notes?)\s*:|[#*©]|```|\(\d+ rows", re.IGNORECASE)
MOST_ROWS = 12
FEWEST_ROWS_SUMMED = 4  # with fewer, a row can equal the sums above it by chance


def footer_in(tail: Sequence[Row], body: Sequence[Row], width: int) -> tuple[int, list[Note]]:
    """How many of the last rows are a footer. `tail` has no empty rows, and `body` shows usual ones.

    It runs from its highest sure row. Below that, a row need only be sparse or name a statistic.
    """
    count, is_total, in_tail = 0, False, {tuple(row.cells) for row in tail}
    earlier = [row for row in body if tuple(row.cells) not in in_tail]
    for at in range(len(tail) - 1, max(0, len(tail) - MOST_ROWS), -1):
        row, above = tail[at], [*earlier, *tail[:at]]
        field, text = next((field, cell) for field, cell in enumerate(row.cells) if cell)
        column = [other.cells[field] for other in above if field < len(other.cells)]
        among_values = 2 * sum(map(is_value, column)) > len(column)
        is_word = not is_value(text) and not is_blank_word(text)
        is_statistic = bool(_STATISTIC.fullmatch(text))
        label = next((cell for cell in row.cells if _TOTAL.fullmatch(cell)), None)
        label = label or (
            text if _TOTAL_OF.fullmatch(text) and (among_values or text.endswith(":")) else None
        )
        stands_out = among_values or tail[at - 1].end + 1 < row.line
        are_names = len(set(column)) == len(column) > FEWEST_ROWS_SUMMED
        if label and not any(label in other.cells for other in above):
            count, is_total = len(tail) - at, True
        elif (is_statistic and (stands_out or are_names)) or (
            is_word and _is_remark(row, text, column, width, stands_out)
        ):
            count = len(tail) - at
        elif not (is_statistic or (is_word and row.filled == 1 < width)):
            break
    first = (
        quoted(next((cell for cell in tail[-count].cells if cell and not is_value(cell)), ""), 40)
        if count
        else ""
    )
    which = "row" if count == 1 else f"{count} rows"
    what = "a total" if is_total else "a summary or remark"
    note = Note(
        "skipped_total" if is_total else "skipped_footer", f"Skipped the last {which} as {what}: {first}."
    )
    return count, [note] if count else []


def _is_remark(row: Row, text: str, column: Sequence[str], width: int, stands_out: bool) -> bool:
    is_marked = _REMARK.match(text) and not any(
        cell[:1] == text[0] for cell in column if not cell[:1].isalpha()
    )
    if is_marked and (stands_out or len(row.cells) != width or row.filled == 1 < width):
        return True
    return stands_out and row.filled == 1 < width and " " in text


def is_sum(last: float | None, total_with_last: float, rows: int) -> bool:
    """Whether the last value is the sum of those above it, as a spreadsheet might round it."""
    return rows > FEWEST_ROWS_SUMMED and _is_half(last, total_with_last)


def _is_half(last: float | None, total: float) -> bool:
    if not last or not math.isfinite(total):
        return False
    return abs(total - 2 * last) <= max(1e-5 * abs(last), 0.005 if abs(last) > 50 else 0.0)


def subtotal_in(rows: Sequence[Row]) -> Row | None:
    """A row that is labelled as a total and is the sum of the rows just above it."""
    sums: dict[int, float] = {}
    for row in rows:
        numbers = {
            at: float(cell) for at, cell in enumerate(row.cells) if re.fullmatch(r"-?\d+(\.\d+)?", cell)
        }
        sums = {at: sums.get(at, 0.0) + numbers.get(at, 0.0) for at in sums.keys() | numbers.keys()}
        if any(_TOTAL.fullmatch(cell) for cell in row.cells):
            if any(_is_half(value, sums[at]) for at, value in numbers.items()):
                return row
            sums = {}
    return None
