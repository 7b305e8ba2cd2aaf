"""Sheets of xlsx, xls and ods workbooks. A sheet becomes text, so that one layout step serves both."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import fastexcel
import polars as pl

from slopewise.support.advice import Advice, Message
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import did_you_mean, named, quoted
from slopewise.table.base import folded
from slopewise.table.sources.delimited import DelimitedTable
from slopewise.table.sources.overrides import Overrides
from slopewise.table.sources.stored import StoredFile
from slopewise.table.text.lines import is_value
from slopewise.table.values import dates

ODS_TIME = re.compile(rb'office:time-value="(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?"')
XLSX_ERROR = re.compile(rb'( t="e"(?:(?!</c>|<c ).)*?<v>)#[^<]*', re.DOTALL)


def open_workbook(file: StoredFile, overrides: Overrides) -> DelimitedTable:
    overrides.refuse(("separator", "encoding"), f"the workbook {file.title}")
    content = file.plain_path().read_bytes()
    try:
        if b"opendocument.spreadsheet" in content[:200]:  # the reader drops its times of a day or more
            content = _rewritten(content, partial(ODS_TIME.sub, _in_days))
        try:
            cells, notes = _read(content, overrides, file.title)
        except fastexcel.CalamineError:  # it knows only the older error values, and not #SPILL!
            content = _rewritten(content, partial(XLSX_ERROR.sub, rb"\1#N/A"))
            cells, notes = _read(content, overrides, file.title)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
        raise SlopewiseError(
            f"Cannot read {file.title} as a workbook. "
            "It may be damaged, protected by a password, or a zip file of something else."
        ) from None
    text = cells.write_csv(include_header=False).encode() if cells.width else b""
    return DelimitedTable(
        StoredFile(file.name, text), replace(overrides, separator=",", encoding="utf-8"), notes
    )


def _rewritten(content: bytes, change: Callable[[bytes], bytes]) -> bytes:
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(out, "w") as target:
        for name in source.namelist():
            target.writestr(name, change(source.read(name)))
    return out.getvalue()


def _in_days(time: re.Match[bytes]) -> bytes:
    days, hours, minutes, seconds = (float(part or 0) for part in time.groups()[1:])
    return b'office:value="%b%r"' % (time[1], days + (hours * 3_600 + minutes * 60 + seconds) / 86_400)


def _read(content: bytes, overrides: Overrides, title: str) -> tuple[pl.DataFrame, list[Note]]:
    book = fastexcel.read_excel(content)
    names, asked, mark = book.sheet_names, overrides.sheet, overrides.conventions.mark or "."
    sheets = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        for name in _candidates(names, asked, title)
    )
    name, texts = _first_table(sheets)
    load = partial(book.load_sheet, name, header_row=None, skip_rows=0)
    columns = map(_with_all_digits, texts, load(dtypes="float").to_polars())
    if mark == ",":
        columns = map(_with_decimal_commas, columns, load(dtypes="boolean").to_polars())
    else:
        columns = map(_unlike_thousands, columns)
    cells = _with_durations(pl.DataFrame(list(columns)), load, mark)
    others = named(other for other in names if other != name)
    message = Message(f"Read the sheet {quoted(name)}; ", Advice("sheet"), f" can pick {others} instead.")
    return cells, [Note("sheet_chosen", message)] if asked is None and others else []


def _first_table(sheets: Iterable[fastexcel.ExcelSheet]) -> tuple[str, pl.DataFrame]:
    """A cover has a stray year or a list of pages, but no rows of numbers. Hidden sheets come last."""
    best, most = ("", pl.DataFrame()), (False, False, -1)
    for sheet in sheets:
        texts, is_shown = sheet.to_polars(), sheet.visible == "visible"
        counts = [sum(is_value(cell) for cell in row if cell) for row in texts.head(500).rows()]
        if (merit := (is_shown and texts.height > 0, texts.height > 0, sum(counts))) > most:
            best, most = (sheet.name, texts), merit
            if is_shown and (sum(count > 1 for count in counts) > 2 or sum(counts) >= 20):
                break
    return best


def _with_durations(
    cells: pl.DataFrame, load: Callable[..., fastexcel.ExcelSheet], mark: str
) -> pl.DataFrame:
    """As text, the reader gives a time or a duration as a date near the start of its calendar."""
    early = {
        column.name: column.str.contains(r"^1(8|9[0-6])\d+-\d\d-\d\d \d\d:").arg_true() for column in cells
    }
    if not (firsts := {name: rows[0] for name, rows in early.items() if len(rows)}):
        return cells
    spans = load(dtypes="duration").to_polars()
    others = dict.fromkeys(set(cells.columns) - set(firsts), "string")  # it would print a remark on an error
    formats = {
        row: load(skip_rows=row, n_rows=1, dtypes=others).selected_columns for row in set(firsts.values())
    }
    for name, row in firsts.items():
        days = dates.days(spans[name])
        is_time = bool((days < 1).any() and days.drop_nulls().is_between(0, 366).all())
        if is_time or formats[row][cells.get_column_index(name)].dtype == "duration":
            written = days.cast(pl.String).str.replace(".", mark, literal=True)
            cells = cells.with_columns(written.fill_null(cells[name]).alias(name))
    return cells


def _candidates(sheets: list[str], asked: str | int | None, title: str) -> list[str]:
    if asked is None:
        return sheets
    if by_name := [sheet for sheet in sheets if folded(sheet) == folded(str(asked))]:
        return by_name[:1]
    if str(asked).isdecimal() and 1 <= int(asked) <= len(sheets):
        return [sheets[int(asked) - 1]]
    raise SlopewiseError(
        f"There is no sheet {quoted(asked)} in {title}.{did_you_mean(str(asked), sheets)} "
        f"The sheets, which count from 1, are {named(sheets)}."
    )


def _with_all_digits(text: pl.Series, number: pl.Series) -> pl.Series:
    """The reader rounds a number to nine decimals when it gives it as text."""
    rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    exact = number.cast(pl.String).zip_with(rounded, text)
    return exact.str.replace_all(r"[\r\n]+", " ").alias(text.name)


def _with_decimal_commas(text: pl.Series, as_flags: pl.Series) -> pl.Series:
    """True numbers take the mark of the typed ones. Asked for flags, the reader gives none for text."""
    return text.str.replace(".", ",", literal=True).zip_with(as_flags.is_not_null(), text)


def _unlike_thousands(text: pl.Series) -> pl.Series:
    """Beside a typed 4,1 a true 1.125 must not pass for thousands."""
    has_commas = text.str.contains(r"^-?\d+,\d+$").any()
    return text.str.replace(r"^(-?\d+\.\d{3})$", "${1}0") if has_commas else text
