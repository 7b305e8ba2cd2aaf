"""Levels keep their names and order through groups, Dask, declared categories and the model file."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles import same_fit

import slopewise as sw


@pytest.mark.parametrize(
    "labels",
    [["9", "250.1", "250.10"], ["007", "7", "10"], [1, 2**127 + 1, 2**127 + 2], ["0.5", str(10**17 + 1)]],
)
def test_groups_keep_their_labels(labels):
    g = pl.Series(labels * 3, dtype=pl.UInt128 if labels[0] == 1 else pl.String)
    found = sw.fit_by("y ~ 1", {"g": g, "y": np.arange(len(g))}, "g")
    assert found["g"].to_list() == list(map(str, labels))


@pytest.mark.parametrize("labels", [["300", "250.1", "250.10"], ["7", "10", "007"], ["2.50", "10", "1.0"]])
def test_dask_partitions_agree_on_the_levels(labels):
    frame = pd.DataFrame({"g": np.repeat(labels, 10), "y": np.arange(30.0)})
    parts = pytest.importorskip("dask.dataframe").from_pandas(frame, 3)
    fit = sw.fit("y ~ C(g)", parts)
    same_fit(fit, sw.fit("y ~ C(g)", frame))
    assert fit.predict(parts) == pytest.approx(np.repeat([4.5, 14.5, 24.5], 10))


@pytest.mark.parametrize("write", ["to_parquet", "to_feather"])
@pytest.mark.parametrize("order", [["low", "mid", "high"], [2, 10, 30], [False, True]])
def test_a_pandas_category_survives_a_file(tmp_path, write, order):
    frame = pd.DataFrame({"g": pd.Categorical(order[::-1] * 6, order), "y": np.arange(6.0 * len(order))})
    getattr(frame[:6], write)(tmp_path / "a"), getattr(frame[6:], write)(tmp_path / "b")
    for data in (tmp_path / "a", tmp_path / "?"):
        fit = sw.fit("y ~ g", data)
        assert list(fit.coef)[1:] == [f"g[{level}]".lower() for level in order[1:]]
        assert np.isfinite(fit.predict(frame)).all()


def test_a_code_for_blanks_in_json(tmp_path):
    pl.DataFrame({"x": [-200, -200, *range(20)], "y": np.arange(22.0)}).write_json(tmp_path / "a")
    with pytest.warns(sw.SlopewiseWarning, match="-200"):
        sw.fit("y ~ x", tmp_path / "a")


def test_an_infinity_is_a_level(tmp_path):
    data = {"g": [-np.inf, 1.0, np.inf] * 3, "x": np.arange(9) % 4, "y": [1, 2, 4] * 3}
    for fit in (sw.fit("y ~ C(g)", data), sw.fit("y ~ x", data, absorb="g")):
        fit.save(tmp_path / "model.json"), fit.report(tmp_path / "report.html")
        assert sw.load(tmp_path / "model.json").predict(data) == pytest.approx(data["y"])
        with closing(sqlite3.connect(":memory:")) as database:
            row = database.execute(f"SELECT {fit.to_sql()} FROM (SELECT ? AS g, 0 AS x)", [np.inf]).fetchone()
        assert row[0] == pytest.approx(4)


def test_a_number_names_a_code_as_the_base():
    fit = sw.fit("y ~ C(month, base=2)", {"month": ["01", "02", "10"] * 2, "y": range(6)})
    assert list(fit.coef) == ["Intercept", "month[01]", "month[10]"]
