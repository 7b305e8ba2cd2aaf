"""A lazy frame's rows keep their places from pass to pass, whatever its query does."""

import tempfile

import numpy as np
import polars as pl
import pytest
from oracles import close, refuses, same_fit

import slopewise as sw
from slopewise.table.sources.lazy import queries, spool
from slopewise.table.sources.opening import as_table


def restless(frame, runs):
    """Other rows, in another order, each time it is run. `runs` collects them."""

    def run():
        runs.append(frame.sample(fraction=0.9, shuffle=True, seed=len(runs)))
        return runs[-1]

    return pl.defer(run, schema=frame.schema)


@pytest.fixture(params=["in memory", "on disk"])
def small_spool(request, monkeypatch, tmp_path):
    monkeypatch.setattr(queries, "batch_rows", lambda names: 50)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    if request.param == "on disk":
        monkeypatch.setattr(spool, "MOST_BYTES_IN_MEMORY", 100)
    yield
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "formula, options",
    [
        ("price ~ scale(area) + town", {"exclude": [3, 77], "cov": "hc3"}),
        ("price ~ area", {"cov": "hac", "lags": 5}),
        ("price ~ area", {"loss": "quantile"}),
        ("price ~ area", {"absorb": ["town", "year"], "cluster": "street"}),
        ("price ~ area + age", {"penalty": "lasso"}),
        ("sold ~ area", {"family": "logistic"}),
    ],
)
def test_a_query_is_run_once_for_all_passes(houses, small_spool, formula, options):
    fit = sw.fit(formula, restless(houses, runs := []), **options)
    same_fit(fit, sw.fit(formula, runs[-1], **options), 9)
    assert len(runs) <= 2  # a look at the head of its text may come first


def test_and_for_folds_and_influence(houses, small_spool):
    for options in ({}, {"loss": "huber"}):
        score = sw.cross_validate("price ~ area", restless(houses, runs := []), **options)
        close(score.mse, sw.cross_validate("price ~ area", runs[-1], **options).mse, 8)
    fit = sw.fit("price ~ area", restless(houses, runs := []))
    close(fit.influence()["cooks"], sw.fit("price ~ area", runs[0]).influence()["cooks"], 8)
    assert len(runs) == 1


@pytest.fixture
def spooled(monkeypatch):
    """The columns of each spool that is made."""
    made = []

    class Noted(spool.Spool):
        def __init__(self, frames):
            super().__init__(frames)
            made.append(set(self.names))

    monkeypatch.setattr(queries, "Spool", Noted)
    return made


def test_only_what_must_be_is_spooled(houses, houses_csv, spooled):
    stable = (
        pl.scan_csv(houses_csv)
        .filter(pl.col("age") > 3, pl.col("town").is_in(["east", "west"]))
        .with_columns(size=pl.col("area").log() * 2)
        .rename({"age": "years"})
        .drop("w")
    )
    fit = sw.fit("price ~ size", stable, cov="hc1")
    same_fit(fit, sw.fit("price ~ size", stable.collect(), cov="hc1"))
    grouped = stable.group_by("street").agg(pl.col("price", "size", "area").mean())
    assert fit.score(grouped).n == len(fit.predict(grouped)) == len(fit.augment(grouped))
    assert spooled == []
    for unstable in (grouped, stable.with_columns(pl.col("size").shuffle()), stable.unique("street")):
        sw.fit("price ~ size", unstable).influence()
    fit = sw.fit("price ~ size", stable).update(grouped)
    assert spooled == [{"price", "size"}] * 4


@pytest.mark.parametrize(
    "change",
    [
        pl.DataFrame.reverse,
        lambda frame: frame[:200],
        lambda frame: frame[:-1],
        lambda frame: pl.concat([frame, frame[:3]]),
        lambda frame: frame.with_columns(frame["price"].clone().scatter(7, 1.0)),
        lambda frame: frame.with_columns(pl.col("town").reverse()),
    ],
)
def test_a_changed_file_is_noticed(houses, houses_csv, change, monkeypatch):
    monkeypatch.setattr(queries, "batch_rows", lambda names: 50)
    table = as_table(pl.scan_csv(houses_csv))
    fit = sw.fit("price ~ area + town", table)
    change(houses).write_csv(houses_csv)
    with refuses("changed", ".collect()"):
        fit.influence()


def test_more_columns_later_must_come_with_the_same_rows(houses):
    table = as_table(restless(houses, []))
    sw.fit("price ~ area", table)
    with refuses("changed"):
        sw.fit("price ~ area + age", table)


def test_nowhere_to_spool(houses, monkeypatch, tmp_path):
    monkeypatch.setattr(spool, "MOST_BYTES_IN_MEMORY", 100)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with refuses("gone", "TMPDIR"):
        sw.fit("price ~ area", houses.lazy().sort("age"))


def test_a_column_of_objects_is_refused_by_name(houses):
    things = pl.Series("thing", [object()] * houses.height, dtype=pl.Object)
    with refuses("'thing'", "Object"):
        sw.fit("price ~ thing", houses.with_columns(things).lazy().sort("age"))


def test_no_rows_and_no_columns(houses):
    with refuses("No rows"):
        sw.fit("price ~ area", houses.lazy().sort("age").filter(pl.col("age") < 0))
    assert np.ptp(sw.fit("price ~ 1", houses.lazy().sort("age")).predict(houses.lazy().sort("age"))) == 0
