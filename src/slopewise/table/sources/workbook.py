"""Sheets of xlsx, xls and ods workbooks. A sheet becomes text, so that one layout step serves both."""

from dataclasses import replace
from typing import Literal

import polars as pl

from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import did_you_mean, named, quoted
from slopewise.table.base import folded
from slopewise.table.sources.delimited import DelimitedTable
from slopewise.table.sources.overrides import Overrides
from slopewise.table.sources.stored import StoredFile


def open_workbook(file: StoredFile, overrides: Overrides) -> DelimitedTable:
    import fastexcel

    overrides.refuse(("separator", "encoding"), f"the workbook {file.title}")
    try:
        book = fastexcel.read_excel(file.plain_path().read_bytes())

        def cells(sheet: str, dtype: Literal["string", "float"]) -> pl.DataFrame:
            return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

        for sheet in _candidates(book.sheet_names, overrides.sheet, file.title):
            if (texts := cells(sheet, "string")).height:
                break
        exact = pl.DataFrame(
            [_with_all_digits(*pair) for pair in zip(texts, cells(sheet, "float"), strict=True)]
        )
    except fastexcel.FastExcelError:
        raise SlopewiseError(
            f"Cannot read {file.title} as a workbook. "
            "It may be damaged, protected by a password, or a zip file of something else."
        ) from None
    notes = []
    if overrides.sheet is None and len(book.sheet_names) > 1:
        others = named(name for name in book.sheet_names if name != sheet)
        notes.append(
            Note("sheet_chosen", f"Read the sheet {quoted(sheet)}; sheet can pick {others} instead.")
        )
    text = exact.write_csv(include_header=False).encode() if exact.width else b""
    return DelimitedTable(
        StoredFile(file.name, text), replace(overrides, separator=",", encoding="utf-8"), notes
    )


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
    text = number.cast(pl.String).zip_with(rounded, text)
    if text.str.contains(r"^-?\d+,\d+$").any():  # beside a typed 4,1 a true 1.125 must not pass for thousands
        text = text.str.replace(r"^(-?\d+\.\d{3})$", "${1}0")
    return text.str.replace_all(r"[\r\n]+", " ").alias(text.name)
