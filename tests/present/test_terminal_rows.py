"""A terminal gets predictions as a table, and any other stream as CSV."""

import io

import numpy as np
import polars as pl
import pytest

import slopewise as sw


class Terminal(io.BytesIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def _width(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def shown(fit, rows):
    fit.write_predictions(rows, screen := Terminal())
    return screen.getvalue().decode().splitlines()


def test_results_are_rounded_and_inputs_are_not(houses):
    fit, rows = sw.fit("price ~ area", houses), {"area": [77.123456, None]}
    want = fit.augment(rows)
    head, first, blank = map(str.split, shown(fit, rows))
    assert head == want.columns
    assert first == ["77.123456", *[f"{each:.5g}" for each in want.row(0)[1:-1]], "ok"]
    assert blank == ["–"] * 5 + ["missing"]
    fit.write_predictions(rows, pipe := io.BytesIO())
    assert pl.read_csv(pipe.getvalue())["prediction"][0] == want["prediction"][0]


def test_an_interval_keeps_its_ends_apart():
    random = np.random.default_rng(0)
    fit = sw.fit("y ~ x", {"x": np.arange(30), "y": 1e6 + random.normal(0, 0.01, 30)})
    assert len(set(shown(fit, {"x": 3})[1].split()[1:-1])) == 5


def test_many_rows_and_columns_fit_the_screen(houses):
    fit = sw.fit("log(price) ~ area", houses)
    rows = pl.DataFrame({"name": "a\x1b[2Jb", "area": np.arange(50, 300)})
    lines = shown(fit, rows)
    assert max(map(len, lines)) <= 80 and "\x1b" not in "".join(lines)
    heads = [line.split() for line in lines if line.startswith("name")]
    assert [name for head in heads for name in head[1:]] == fit.augment(rows).columns[1:]
    assert [head[1] for head in heads] == ["area", "prediction", "median"]
    assert lines[-1].startswith("… and 50 more rows")


def test_a_forecast():
    fit = sw.fit("y ~ month", {"month": ["2024-01", "2024-02", "2024-03", "2024-04"], "y": [1, 3, 2, 5]})
    sw.write(fit.forecast(1), screen := Terminal())
    assert screen.getvalue().decode().splitlines()[1].split()[:2] == ["2024-05-01", "5.523"]
