"""Workbooks as people keep them, and text or names that look like something else."""

import datetime

import openpyxl
import pandas as pd
import pytest
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow
from oracles import close

import slopewise as sw
from slopewise.table.sources import jsons

DAYS = [0.25, 0.5, 0.625, 0.875]


def is_the_line(data, formula="y ~ x"):
    close(list(sw.fit(formula, data).coef.values()), [3, 2], 9)


def workbook(path, hidden=(), **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if str(cell.value).startswith("#")):
            cell.data_type = "e"
    book.save(path / "a.xlsx")
    return path / "a.xlsx"


def line(slope=2, days=DAYS, spell=float):
    return [("x", "y"), *((spell(x), 3 + slope * x) for x in days)]


@pytest.mark.parametrize("days", [DAYS, [-1.5, 0.5, 59, 61], [400, 900.5, 20_000]])
def test_durations_count_days(tmp_path, days):
    is_the_line(workbook(tmp_path, data=[("A title",), *line(days=days, spell=datetime.timedelta)]))


def test_times_count_days_and_old_dates_stay_dates(tmp_path):
    start = datetime.datetime(1970, 1, 1)
    is_the_line(workbook(tmp_path, data=line(spell=lambda x: (start + datetime.timedelta(x)).time())))
    is_the_line(
        workbook(tmp_path, data=line(days=[-25_000, -900, 3], spell=lambda x: start + datetime.timedelta(x)))
    )


def test_times_in_an_open_document(tmp_path):
    book, table = OpenDocumentSpreadsheet(), Table(name="data")
    for time, y in {"PT06H00M00S": 3.5, "PT36H00M00S": 6, "-PT12H00M00S": 2}.items():
        table.addElement(row := TableRow())
        row.addElement(TableCell(valuetype="time", timevalue=time))
        row.addElement(TableCell(valuetype="float", value=y))
    book.spreadsheet.addElement(table)
    book.save(str(tmp_path / "a.ods"))
    is_the_line(tmp_path / "a.ods", "column_2 ~ column_1")


def test_hidden_sheets_and_covers_are_passed_over(tmp_path):
    cover = [("Annual report",), ("Year", 2024), ("Issued", datetime.date(2025, 1, 2)), (1, "Data")]
    path = workbook(tmp_path, ["old"], old=line(-2), cover=cover, data=line(), more=line(5, range(50)))
    is_the_line(path)
    close(sw.fit("y ~ x", sw.read(path, sheet="old")).coef["x"], -2)


@pytest.mark.parametrize("error", ["#DIV/0!", "#SPILL!", "#CALC!", "#GETTING_DATA"])
def test_an_error_cell_is_a_blank(tmp_path, error):
    is_the_line(workbook(tmp_path, cover=[(error,)], data=[*((*row, error) for row in line()), (error, 1)]))


@pytest.mark.parametrize("name", ["PAR1", "ARROW1", "PK", "x^2", "[]", "{}", "[[a]]", '{"a":1}', "[{note"])
def test_text_that_looks_like_a_signature(tmp_path, name):
    (tmp_path / "a").write_text("".join(f"{name},{x},{y}\n" for x, y in line()))
    is_the_line(tmp_path / "a")


@pytest.mark.parametrize("writer", ["to_csv", "to_parquet", "to_feather", "to_excel", "to_json"])
def test_brackets_in_a_name(tmp_path, monkeypatch, writer):
    monkeypatch.setattr(jsons, "STREAM_FROM_BYTES", 0)
    options = {"orient": "records", "lines": True} if writer == "to_json" else {}
    for folder, slope in (("run[1]", 2), ("run1", -2)):
        (tmp_path / folder).mkdir()
        frame = pd.DataFrame(line(slope)[1:], columns=["x", "y"]).assign(
            note="w" * 200_000 if options else ""
        )
        getattr(frame, writer)(tmp_path / folder / f"{folder}.xlsx", **options)
    for pattern in ("run[1]/run[1].xlsx", "run[1]/*", "*/run[1].*"):
        is_the_line(tmp_path / pattern)
