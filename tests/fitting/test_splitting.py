"""Folds and test shares by group and by time."""

import datetime

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import TimeSeriesSplit

import slopewise as sw
from slopewise.fitting import validation
from slopewise.linalg.splits import Holdout
from slopewise.table.sources.delimited import DelimitedTable


def panel(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    firm, day, x = rng.integers(4, size=rows), rng.permutation(rows), rng.normal(size=rows)
    dates = [datetime.date(2020, 1, 1) + datetime.timedelta(int(each)) for each in day]
    y = x + firm + (day / 40) ** 2 + rng.normal(size=rows)
    return pl.DataFrame({"firm": [f"f{each}" for each in firm], "t": day, "date": dates, "x": x, "y": y})


@pytest.mark.parametrize("formula", ["y ~ x + t", "y ~ scale(x) + t"])
def test_each_group_is_predicted_from_the_others(formula):
    rows = panel()
    found = sw.cross_validate(formula, rows, 4, groups="firm")
    own = [
        sw.fit(formula, rows.filter(pl.col("firm") != g["firm"][0])).score(g)
        for g in rows.partition_by("firm")
    ]
    assert sorted(each.mse for each in found.folds) == pytest.approx(sorted(each.mse for each in own), 1e-10)


@pytest.mark.parametrize("formula", ["y ~ x + date", "y ~ scale(x) + date"])
def test_each_period_is_predicted_from_earlier_ones(formula):
    rows = panel(125)
    ordered, found = rows.sort("t"), sw.cross_validate(formula, rows, 5, order="date")
    own = [sw.fit(formula, ordered[a]).score(ordered[b]).mse for a, b in TimeSeriesSplit(5).split(rows["t"])]
    assert [each.mse for each in found.folds] == pytest.approx(own, 1e-9)


def test_ties_stay_together_and_blank_keys_are_counted():
    rows = panel().with_columns(t=pl.when(pl.col("t") > 1).then(pl.col("t") // 40))
    found = sw.cross_validate("y ~ x", rows, 2, order="t")
    assert [each.n for each in found.folds] == [40, 40]
    assert "2 rows with a blank in 't'" in found.notes[0].message
    with pytest.raises(sw.SlopewiseError, match="folds=2 is the most"):
        sw.cross_validate("y ~ x", rows, 3, order="t")


def test_groups_and_order_combine():
    rows = panel(400)
    found = sw.cross_validate("y ~ x", rows, 4, groups="firm", order="t")
    last, earlier = rows.filter(pl.col("t") >= 320), rows.filter(pl.col("t") < 320)
    own = [
        sw.fit("y ~ x", earlier.filter(pl.col("firm") != g["firm"][0])).score(g)
        for g in last.partition_by("firm")
    ]
    assert any(each.mse == pytest.approx(found.folds[-1].mse, 1e-10) for each in own)


@pytest.mark.parametrize(
    ("sort", "asked"),
    [
        (True, {"test": "last:20%"}),
        (False, {"test": "last:0.2", "order": "t"}),
        (False, {"test": 0.2, "order": "date"}),
    ],
)
def test_the_last_share_is_held_out(sort, asked):
    ordered = panel().sort("t")
    found, own = (
        sw.fit_and_score("y ~ date", ordered if sort else panel(), **asked),
        sw.fit("y ~ date", ordered[:96]),
    )
    assert found.coef == pytest.approx(own.coef, 1e-12)
    assert found.scores["test"].mse == pytest.approx(own.score(ordered[96:]).mse, 1e-10)


def test_a_test_share_takes_whole_groups():
    rows = panel()
    assert (
        sw.fit_and_score("y ~ x", rows, 0.25, groups="firm").scores["test"].n
        in rows["firm"].value_counts()["count"]
    )


@pytest.mark.parametrize("asked", [{"test": 0.2}, {"folds": 3}, {"test": "last:20%"}])
def test_a_date_among_the_predictors_names_order(asked):
    with pytest.warns(sw.SlopewiseWarning, match="order='date'"):
        assert "order='date'" in str(sw.fit_and_score("y ~ date", panel(), **asked))


@pytest.mark.parametrize("family", ["gaussian", "logistic"])
def test_alpha_is_not_chosen_by_remembering_groups(family):
    rng = np.random.default_rng(1)
    group = np.arange(20).repeat(10)
    rows = {f"x{at}": rng.normal(size=20)[group] for at in range(12)} | {"y": rng.integers(2, size=20)[group]}
    leaky = sw.fit("y ~ .", rows, penalty="ridge", family=family)
    honest = sw.fit_and_score("y ~ .", rows | {"g": group}, groups="g", penalty="ridge", family=family)
    assert honest.alpha > 10 * leaky.alpha


def test_alpha_is_chosen_by_the_loss_on_later_rows():
    rows = panel()
    fit = sw.fit_and_score("y ~ x + t", rows, order="t", penalty="ridge")
    path = fit._model.path
    fixed = sw.cross_validate("y ~ x + t", rows, order="t", penalty="ridge", alpha=path.alphas[40])
    assert path.loss[40] == pytest.approx(fixed.mse, 1e-9)
    assert sw.cross_validate("y ~ x + t", rows, order="t", penalty="lasso").n == 100


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"groups": "firm"}, "needs folds"),
        ({"folds": 2, "order": "firm"}, "dates or numbers"),
        ({"folds": 5, "groups": "firm"}, "folds=4 is the most"),
        ({"test": "last:many"}, "last:20%"),
        ({"test": "last:20"}, "between 0 and 1"),
    ],
)
def test_refusals(asked, message):
    with pytest.raises(sw.SlopewiseError, match=message):
        sw.fit_and_score("y ~ x", panel(), **asked)


@pytest.mark.parametrize("share", [0.01, 0.2, 0.3, 0.85])
def test_a_large_share_is_right_wherever_the_rows_end(share):
    places, holdout = np.arange(70_001), Holdout(share, 10**9, 3)
    held = holdout.of(places)
    assert np.abs(held.cumsum() - share * (places + 1)).max() < 2
    assert (np.concatenate([holdout.of(each) for each in np.array_split(places, 97)]) == held).all()


def test_a_file_is_parsed_once_for_a_test(tmp_path, monkeypatch):
    rows, read, batches = panel().select("x", "y"), [], DelimitedTable.batches
    rows.write_csv(tmp_path / "rows.csv")
    monkeypatch.setattr(
        DelimitedTable, "batches", lambda self, wanted: read.append(wanted) or batches(self, wanted)
    )
    found = sw.fit_and_score("y ~ x", tmp_path / "rows.csv", 0.2).scores["test"]
    assert len(list(filter(None, read))) == 1
    assert found.mse == pytest.approx(sw.fit_and_score("y ~ x", rows, 0.2).scores["test"].mse, 1e-12)


@pytest.mark.parametrize("order", [None, "t"])
def test_many_folds_are_summarised_a_few_at_a_time(order, monkeypatch):
    whole, held, read_through = (
        sw.cross_validate("y ~ x", panel(), 25, order=order),
        [],
        validation.read_through,
    )
    monkeypatch.setattr(validation, "MOST_SUMMARY_CELLS", 1)
    monkeypatch.setattr(
        validation, "read_through", lambda *given: held.append(given[-1].count) or read_through(*given)
    )
    found = sw.cross_validate("y ~ x", panel(), 25, order=order)
    assert [each.mse for each in found.folds] == pytest.approx([each.mse for each in whole.folds], 1e-12)
    assert max(held) == 12


@pytest.mark.parametrize(
    ("columns", "options", "measure"),
    [
        (70, {"penalty": "ridge"}, "mse"),
        (70, {"penalty": "lasso"}, "mse"),
        (2, {"penalty": "ridge", "family": "logistic"}, "log_loss"),
    ],
)
def test_wide_fits_and_families_choose_alpha_by_later_rows(columns, options, measure):
    rng = np.random.default_rng(0)
    rows = {f"x{at}": rng.normal(size=48) for at in range(columns)} | {"y": np.arange(48) % 2}
    path = sw.fit_and_score("y ~ .", rows, order="x0", **options)._model.path
    fixed = sw.cross_validate("y ~ .", rows, order="x0", alpha=path.alphas[5], **options)
    assert path.loss[5] == pytest.approx(getattr(fixed, measure), 1e-6)
