import datetime
import zipfile
from decimal import Decimal
from pathlib import Path

import openpyxl
import polars as pl
import pytest

import slopewise as sw


def cells(path):
    return list(openpyxl.load_workbook(path).active.values)


def test_text_stays_text(tmp_path):
    texts = ["=1+1", "{=A1}", "@A1", "+1", "007", "1e5", "TRUE", "#N/A", "https://example.org", " a ", "<b>&"]
    texts += ["<r><t>a</t></r>", "<r>&</r>", "2024-01-31"]
    sw.write(pl.DataFrame({"=A2": texts}), path := tmp_path / "t.xlsx")
    (column,) = openpyxl.load_workbook(path).active.columns
    assert [(each.value, each.data_type) for each in column] == [(text, "s") for text in ["=A2", *texts]]
    sheet = zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet and b"hyperlink" not in sheet


def test_values_keep_their_types_or_else_their_digits(tmp_path):
    moment = datetime.datetime(2024, 3, 9, 10, 30)
    frame = pl.DataFrame(
        {
            "number": [0.25, float("nan"), float("-inf")],
            "whole": [3, None, 2**60 + 1],
            "flag": [True, False, None],
            "day": [moment.date(), datetime.date(1850, 1, 1), None],
            "zoned": pl.Series([moment, None, None]).dt.replace_time_zone("Asia/Tokyo"),
            "money": [Decimal("1.50"), Decimal("12345678901234567.89"), Decimal(0)],
            "list": [[1], None, []],
        }
    )
    sw.write(frame, tmp_path / "t.xlsx")
    assert cells(tmp_path / "t.xlsx")[1:] == [
        (0.25, 3, True, datetime.datetime(2024, 3, 9), moment, 1.5, "[1]"),
        (None, None, False, "1850-01-01", None, "12345678901234567.89", None),
        ("-inf", str(2**60 + 1), None, None, None, 0, "[]"),
    ]


@pytest.mark.parametrize(
    "frame, why",
    [
        (lambda: pl.select(x=pl.repeat(0, 2**20)), "1,048,575 rows"),
        (lambda: pl.DataFrame(schema=dict.fromkeys(map(str, range(2**14 + 1)), pl.Int8)), "16,384 columns"),
        (lambda: pl.DataFrame({"note": ["a", "a" * 2**15]}), "'note' has over 32,767 characters"),
    ],
)
def test_past_excels_limits_nothing_is_written(tmp_path, frame, why):
    (path := tmp_path / "t.xlsx").write_text("before")
    with pytest.raises(sw.SlopewiseError, match=f"{why}. Write a .csv"):
        sw.write(frame(), path)
    assert path.read_text() == "before" and list(tmp_path.iterdir()) == [path]


def test_every_output_of_the_command_line(cli):
    lines = [f"00{at},2024-01-{at + 1:02},{'ab'[at % 2]},{at * at % 7}.5" for at in range(12)]
    Path("d.csv").write_text("\n".join(["code,day,g,y", *lines]))
    assert cli("fit", "d.csv", "y ~ day", "--save", "m.json")[0] == 0
    for command in (
        ["fit", "d.csv", "y ~ day"],
        ["fit", "d.csv", "y ~ day", "--by", "g"],
        ["ask", "m.json", "anova"],
        ["forecast", "m.json", 2],
        ["describe", "d.csv"],
        ["predict", "m.json", "d.csv"],
    ):
        assert cli(*command, "--output", "t.xlsx")[0] == cli(*command, "--output", "t.csv")[0] == 0
        (head, *rows), written = cells("t.xlsx"), pl.read_csv("t.csv")
        assert (list(head), len(rows)) == (written.columns, written.height)
    assert rows[1][:4] == ("001", datetime.datetime(2024, 1, 2), "b", 1.5)
    assert [row[4] for row in rows] == pytest.approx(written["prediction"].to_list(), rel=1e-15)


def test_predictions_have_a_files_dates_as_dates_unless_in_doubt(tmp_path, small_batches):
    small_batches()
    lines = [f"{at},{at % 28 + 1}.3.2024 10:30,0{at % 9 + 1}/02/2024,2024-01-01" for at in range(99)]
    (tmp_path / "d.csv").write_text("\n".join(["x,clear,doubtful,mixed", *lines, "99,,,soon"]))
    fit = sw.fit("y ~ x", {"x": [1, 2, 3], "y": [1, 2, 4]})
    fit.write_predictions(tmp_path / "d.csv", tmp_path / "t.xlsx")
    *_, before, last = cells(tmp_path / "t.xlsx")
    assert before[:4] == (98, datetime.datetime(2024, 3, 15, 10, 30), "09/02/2024", "2024-01-01")
    assert last[:4] == (99, None, None, "soon")
