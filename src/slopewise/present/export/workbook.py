"""Write an Excel workbook. Each cell is written by its type, so text never becomes a formula or a number."""

import datetime
import math
import tempfile
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS, MOST_DIGITS = 1_048_576, 16_384, 32_767, 15
FIRST_DAY = (1900, 3)  # Excel has no dates before 1900, and a leap day in it
_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


class Styled(NamedTuple):
    """A value, and how Excel is to show it."""

    value: float | str
    number_format: str = "General"
    align: str = "right"


def write_frames(frames: Iterable[pl.DataFrame], path: Path) -> None:
    """They are gathered first, so that a refusal comes before the slow part."""
    gathered, count = [], 1
    for frame in frames:
        if (count := count + frame.height) > MOST_ROWS:
            raise _too_large(f"the table has more than {MOST_ROWS - 1:,} rows")
        gathered.append(frame)
    head = gathered[0].columns
    widths = [max(map(len, [name, *map(str, gathered[0][name].head(100))])) for name in head]
    write_rows(head, chain.from_iterable(each.iter_rows() for each in gathered), widths, path)


def write_rows(
    head: Sequence[str], rows: Iterable[Sequence[object]], widths: Sequence[int], path: Path
) -> None:
    import xlsxwriter

    if len(head) > MOST_COLUMNS:
        raise _too_large(f"the table has more than {MOST_COLUMNS:,} columns")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".", ignore_cleanup_errors=True) as scratch:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        sheet, style = book.add_worksheet(), cache(lambda **properties: book.add_format(properties))
        sheet.freeze_panes(1, 0)
        for at, width in enumerate(widths):
            sheet.set_column(at, at, min(width, 50) + 2)
        for place, row in enumerate(chain([head], rows)):
            for at, value in enumerate(row):
                if isinstance(cell := _storable(value), str) and len(cell) > MOST_CHARACTERS:
                    raise _too_large(f"a cell of {quoted(head[at])} has over {MOST_CHARACTERS:,} characters")
                _write_cell(sheet, (place, at), cell, style)
        book.close()


def _storable(value: object) -> object:
    """What Excel would change is written as text: a long identifier, an early date, an infinity."""
    match value:
        case None | bool() | str() | Styled() | datetime.time():
            return value
        case float():
            return value if math.isfinite(value) else None if math.isnan(value) else str(value)
        case int() | Decimal():
            digits = f"{Decimal(value):f}".lstrip("-0.")
            digits = digits.rstrip("0").replace(".", "") if "." in digits else digits
            return float(value) if len(digits) <= MOST_DIGITS else str(value)
        case datetime.date() if (value.year, value.month) >= FIRST_DAY:
            return value.replace(tzinfo=None) if isinstance(value, datetime.datetime) else value
        case datetime.timedelta() if value >= datetime.timedelta():
            return value
    return str(value)


def _write_cell(sheet: Any, place: tuple[int, int], value: object, style: Callable[..., Any]) -> None:
    look = None if place[0] else style(bold=True, bottom=1)
    if isinstance(value, Styled):
        look = style(num_format=value.number_format, align=value.align)
        value = value.value
    match value:
        case str() if value.startswith("<r>") and value.endswith("</r>"):  # XlsxWriter would take it for XML
            sheet.write_rich_string(*place, value[0], value[1], value[2:])
        case str():
            sheet.write_string(*place, value, look)
        case bool():
            sheet.write_boolean(*place, value)
        case float() | int():
            sheet.write_number(*place, value, look)
        case datetime.date() | datetime.time() | datetime.timedelta():
            sheet.write_datetime(*place, value, style(num_format=_FORMATS[type(value)]))


def _too_large(why: str) -> SlopewiseError:
    return SlopewiseError(f"An Excel sheet cannot hold this: {why}. Write a .csv or .parquet file.")
