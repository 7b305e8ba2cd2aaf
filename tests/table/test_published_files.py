"""Tables as agencies, databases and other programs write them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from oracles import refuses, same_fit

import slopewise as sw
from slopewise.table.text.sums import sum_among

_random = np.random.default_rng(0)
X = _random.uniform(20, 90, 30).round(1)
Y = (2 * X + _random.normal(0, 9, 30)).round(1)
CLEAN = pl.DataFrame({"name": [f"town{i}" for i in range(30)], "x": X, "y": Y})
ROWS = CLEAN.write_csv().splitlines()[1:]


@pytest.fixture
def saved(tmp_path):
    def save(*lines):
        (tmp_path / "a.csv").write_text("\n".join([*lines, ""]), "utf-8")
        return tmp_path / "a.csv"

    return save


def total(label, start=0, stop=30):
    return f"{label},{X[start:stop].sum():.1f},{Y[start:stop].sum():.1f}"


def named(*names):
    return [f"{names[at % len(names)]},{X[at]},{Y[at]}" for at in range(30)]


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        ([*ROWS[:12], total("", stop=12), *ROWS[12:]], 14),
        ([total("United States"), *ROWS], 2),
        ([*ROWS[:20], total("North", 16, 20), "far,,3", *ROWS[20:]], 22),
        ([*ROWS[:9], total("A", stop=9), *ROWS[9:], total("B", 9), total("Both")], 34),
    ],
)
def test_a_sum_with_no_label_is_a_question(saved, rows, line):
    path = saved("name,x,y", *rows)
    with refuses(f"line {line}", "sums", "skip_footer=0"):
        sw.fit("y ~ x", path)
    assert sw.fit("y ~ x", sw.read(path, skip_footer=0)).n > 30


@pytest.mark.parametrize("scale", [0.3, 3, 30, 3_000])
def test_skewed_counts_are_not_taken_for_sums(scale):
    random = np.random.default_rng(1)
    for _ in range(200):
        x = (scale * random.lognormal(size=40)).round()
        assert sum_among([x, x + random.poisson(scale, 40), 2 * x], range(40)) is None


@pytest.mark.parametrize("names", [("Total fat", "Total N", "Total P"), ("#fun", "news", "#ad")])
def test_levels_that_look_like_totals_or_comments_are_data(saved, names):
    fit = sw.fit("y ~ x + name", saved("name,x,y", *named(*names)))
    assert fit.n == 30
    assert not any(note.serious for note in fit.notes)


@pytest.mark.parametrize(
    "lines",
    [
        ["# Survey", "name,x,y", "5s,14n,14n", *ROWS],
        ["name,x,y", "<chr>,<dbl>,<dbl>", *ROWS],
        [line.replace(",", " | ") for line in ["name,x,y", "-----+---+---", *ROWS, "(30 rows)"]],
        ["name,x,y", *ROWS, total("Total"), "", "1/ Preliminary, see the note.", "2/ Revised, in part"],
    ],
)
def test_types_rules_and_footnotes_are_not_rows(saved, lines):
    same_fit(sw.fit("y ~ x", saved(*lines)), sw.fit("y ~ x", CLEAN))


def test_a_ditto_mark_may_be_a_word(saved):
    with refuses("ditto", "line 3"):
        sw.fit("y ~ x + name", saved("name,x,y", *named("Iron", "do.", "Zinc")))


def test_codes_that_differ_by_a_final_zero_stay_apart(saved):
    fit = sw.fit("y ~ C(name)", saved("name,x,y", *named("250.0", "250.00", "V10.1")))
    assert list(fit.coef) == ["Intercept", "name[250.00]", "name[V10.1]"]


@pytest.mark.parametrize("levels", [["low", "mid", "high"], [3, 1, 2]])
def test_an_arrow_dictionary_keeps_its_order(levels):
    frame = pd.DataFrame({"g": pd.Categorical.from_codes([-1, *np.arange(29) % 3], levels, True), "y": Y})
    table = pa.concat_tables([pa.table(frame[:7]), pa.table(frame[7:])])
    for data in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert dict(sw.fit("y ~ g", data).coef) == pytest.approx(dict(sw.fit("y ~ g", frame).coef))


def test_an_error_cell_beside_durations_prints_nothing(tmp_path, caplog):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet, hours = book.add_worksheet(), book.add_format({"num_format": "[h]:mm"})
        sheet.write_row(2, 1, ["x", "y", "ratio"])
        for at in range(30):
            sheet.write(3 + at, 1, at / 8, hours)
            sheet.write(3 + at, 2, Y[at])
            sheet.write_formula(3 + at, 3, "=1/0", None, "#DIV/0!")
    same_fit(sw.fit("y ~ x", tmp_path / "a.xlsx"), sw.fit("y ~ x", {"x": np.arange(30) / 8, "y": Y}))
    assert not caplog.records
