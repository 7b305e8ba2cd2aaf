"""`where`, weights by arithmetic and filled blanks, each against the same work done by hand."""

import duckdb
import numpy as np
import polars as pl
import pytest
from oracles import close, refuses

import slopewise as sw

pytestmark = pytest.mark.filterwarnings("ignore::slopewise.SlopewiseWarning")
KINDS = {
    "plain": ("price ~ area + age + town", {}),
    "robust": ("price ~ area * heat + age", {"cov": "hc3"}),
    "absorbed": ("price ~ area + age", {"absorb": "year", "cluster": "street"}),
    "lasso": ("price ~ area + age + town", {"penalty": "lasso", "alpha": 0.5}),
    "quantile": ("price ~ area + age", {"loss": "quantile"}),
    "logistic": ("sold ~ area + age + town", {"family": "logistic"}),
}


@pytest.fixture(params=["frame", "batches", "file"])
def source(request, tmp_path, small_batches):
    if request.param != "frame":
        small_batches(rows=90, block=4000)

    def given(frame):
        frame.write_csv(tmp_path / "rows.csv")
        return tmp_path / "rows.csv" if request.param == "file" else frame

    return given


@pytest.fixture
def gappy(houses):
    row = pl.int_range(pl.len())
    return houses.with_columns(pl.when(row % 7 != 2).then("age"), pl.when(row % 9 != 4).then("town"))


def filled(rows, mean):
    return rows.with_columns(
        pl.col("age").fill_null(mean),
        pl.col("town").fill_null("zz"),
        gap=pl.col("age").is_null().cast(pl.Float64),
    )


@pytest.mark.parametrize("formula, options", KINDS.values(), ids=KINDS)
def test_where_and_weights(houses, source, formula, options):
    where = 'age >= 10 & !(town == "west" & area > 150)'
    fit = sw.fit(formula, source(houses), where=where, weights="w / sqrt(area)", **options)
    kept = houses.filter(pl.col("age") >= 10, ~((pl.col("town") == "west") & (pl.col("area") > 150)))
    other = sw.fit(formula, kept.with_columns(v=pl.col("w") / pl.col("area").sqrt()), weights="v", **options)
    close(fit.coef, other.coef, 8)
    assert fit.n == len(kept) and f"{len(houses) - len(kept)} rows" in " ".join(map(str, fit.notes))
    assert np.isfinite(fit.predict(houses)).all()


def test_arithmetic_weighs_new_rows_and_where_outlives_saving(houses, tmp_path):
    sw.fit("price ~ area", houses[:100], weights="1 / area^2", where="age < 60").save(tmp_path / "m.json")
    fit = sw.load(tmp_path / "m.json").update(houses[100:])
    by_hand = houses.with_columns(v=1 / pl.col("area") ** 2)
    other = sw.fit("price ~ area", by_hand.filter(pl.col("age") < 60), weights="v")
    close(fit.augment(houses.select("area"))["upper"], other.augment(by_hand)["upper"], 10)


@pytest.mark.parametrize(
    "options, words",
    [
        ({"where": "age > 1000"}, "No rows are left"),
        ({"where": 'town > "east"'}, "== and !="),
        ({"where": "town == 3"}, "holds text"),
        ({"where": "scale(age) < 2"}, "plain arithmetic"),
        ({"weights": "age - 40"}, "negative"),
    ],
)
def test_a_misused_one_is_refused(houses, options, words):
    with refuses(words):
        sw.fit("price ~ area", houses, **options)


@pytest.mark.parametrize("formula, options", KINDS.values(), ids=KINDS)
def test_filling(gappy, source, formula, options):
    fit, by_hand = (
        sw.fit(formula, source(gappy), missing="fill", **options),
        filled(gappy, gappy["age"].mean()),
    )
    other = sw.fit(formula + " + gap", by_hand, **options)
    assert fit.n == len(gappy) and "age[blank]" in fit.coef
    close([fit.coef["age[blank]"], fit.coef["age"]], [other.coef["gap"], other.coef["age"]], 7)
    close(fit.predict(gappy[:30]), other.predict(by_hand[:30]), 7)


def test_the_fill_is_frozen(gappy, tmp_path):
    sw.fit("price ~ area + log(age + 1) + town", gappy, missing="fill").save(tmp_path / "m.json")
    fit, rows = sw.load(tmp_path / "m.json"), gappy[:20]
    other = sw.fit("price ~ area + log(age + 1) + town + gap", filled(gappy, mean := gappy["age"].mean()))
    close(fit.predict(rows), right := other.predict(filled(rows, mean)), 10)
    close(*duckdb.from_arrow(rows.to_arrow()).project(fit.to_sql()).fetchnumpy().values(), right, 10)
    assert fit.predictors == ["area", "age", "town"]


def test_each_group_learns_its_own_fill(gappy):
    groups = sw.fit_by("price ~ area + age", gappy, "heat", missing="fill")
    for (heat,), rows in gappy.group_by("heat"):
        own = sw.fit("price ~ area + age", rows, missing="fill")
        close(groups.filter(heat=heat)["coef"], list(own.coef.values()), 10)


def test_each_fold_learns_its_own_fill(gappy):
    rows, errors = gappy[:30].select("price", "age"), []
    for at in range(len(rows)):
        rest = sw.fit("price ~ age^2", rows, missing="fill", exclude=at)
        errors.append(rows["price"][at] - rest.predict(rows[at])[0])
    close([sw.cross_validate("price ~ age^2", rows, 30, missing="fill").mse], [np.mean(np.square(errors))], 9)


def test_losing_every_row_names_the_columns_and_the_option(houses):
    row = pl.int_range(pl.len())
    rows = houses.with_columns(pl.when(row % 2 == 0).then("age"), pl.when(row % 2 == 1).then("area"))
    with refuses("No rows are left", "age", "area", "missing='fill'"):
        sw.fit("price ~ area + age", rows)


def test_a_lasso_needs_only_the_columns_it_kept(houses):
    fit = sw.fit("price ~ area + street + heat", houses, penalty="lasso", alpha=10)
    assert (fit.predict(houses.select("area")) == fit.predict(houses)).all() and "street" not in fit.to_sql()


def test_a_level_that_no_row_has_is_named(houses, small_batches):
    small_batches()
    houses = houses.sort("town")
    (note,) = sw.fit("price ~ area", houses, where='town != "nroth"').notes
    assert note.serious and note.message == "No row has 'nroth' in 'town'. Did you mean 'north'?"
    assert [each.code for each in sw.fit("price ~ area", houses, where='town != "north"').notes] == [
        "dropped_where"
    ]
    with refuses("No rows are left", "Did you mean 'north'?"):
        sw.fit("price ~ area", houses, where='town == "nroth"')
