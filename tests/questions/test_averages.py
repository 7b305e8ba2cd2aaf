"""Means, contrasts and effects, against predictions averaged by hand."""

import itertools

import numpy as np
import polars as pl
import pytest
from oracles import close, refuses
from scipy import sparse, stats

import slopewise as sw
from slopewise.questions.adjustments import range_tail
from slopewise.table.sources.memory import MemoryTable

TOWNS = ["east", "north", "west"]


def same(got, want, digits=10):
    close(got.select("estimate", "se"), want.select("estimate", "se"), digits)


def mean_of(fit, rows, **values):
    weights = rows[fit.options["weights"]] if fit.options["weights"] else None
    changed = rows.with_columns(
        **{name: pl.lit(value) if isinstance(value, str) else value for name, value in values.items()}
    )
    return np.average(fit.predict(changed), weights=weights)


def slope_of(fit, rows, name, **values):
    up, down = (mean_of(fit, rows, **values, **{name: pl.col(name) + each}) for each in (1e-3, -1e-3))
    return (up - down) / 2e-3


@pytest.mark.parametrize(
    "formula, options",
    [
        ("price ~ area * town * heat + age", {}),
        ("price ~ 0 + town + town:area + heat:age", {"weights": "w"}),
        ("price ~ log(area) * town + scale(age) * heat + I(area / (1 + age))", {}),
        ("price ~ poly(area, 3) * heat + town + cycle(age, 30) + area:age", {}),
        ("price ~ town * year + year^2 + area * year + heat + age", {"cov": "hc1"}),
        ("price ~ area * town + heat + age", {"absorb": "street"}),
        ("price ~ spline(area, 3) * heat + town + age + I(town == 'west' & year > 2012):age", {}),
        ("price ~ area + town + heat + age + offset(area * age / 50 + year)", {}),
        ("sold ~ area * town + heat * sqrt(age + 1) + area^2", {"family": "logistic", "weights": "w"}),
    ],
)
def test_every_average_is_that_of_the_predictions(houses, formula, options, small_batches):
    small_batches(130)
    fit = sw.fit(formula, houses, **options)
    means = fit.means("town", at={"area": [60, 150]})
    close(means["estimate"], [mean_of(fit, houses, town=t, area=a) for t in TOWNS for a in (60, 150)])
    effects = fit.effects("area", "age", "town", by="heat")
    parts = [houses.filter(heat=each) for each in ("gas", "oil")]
    steps = [
        mean_of(fit, rows, town=each) - mean_of(fit, rows, town="east")
        for rows in parts
        for each in TOWNS[1:]
    ]
    slopes = [slope_of(fit, rows, name) for name in ("area", "age") for rows in parts]
    close(effects["estimate"], slopes + steps, 5)
    # Rows that are given are always passed over, so this checks the summary's route against the other.
    same(fit.means("town", at={"area": [60, 150]}, data=houses), means)
    same(fit.effects("area", "age", "town", by="heat", data=houses), effects, 9)
    same(fit.contrasts("town", "heat", "east"), effects[4:], 9)


def test_errors_under_a_link_are_the_delta_methods(houses):
    fit = sw.fit("sold ~ area * town + area^2", houses, family="logistic")
    area, b = houses["area"].to_numpy(), np.array(list(fit.coef.values()))

    def mean(b, area, north, west):
        columns = [1 + 0 * area, area, north + 0 * area, west + 0 * area, area**2, area * north, area * west]
        return (1 / (1 + np.exp(-b @ np.array(columns)))).mean()

    own = [(houses["town"] == each).to_numpy() for each in TOWNS[1:]]
    for found, function in (
        (fit.means("town")[2], lambda b: mean(b, area, 0, 1)),
        (fit.effects("area"), lambda b: (mean(b, area + 1e-2, *own) - mean(b, area - 1e-2, *own)) / 2e-2),
    ):
        gradient = np.array([function(b + 1e-30j * each).imag * 1e30 for each in np.eye(len(b))])
        close(found["se"], [np.sqrt(gradient @ fit.covariance @ gradient)], 6)
    assert fit.means(at={"area": 0})["upper"][0] <= 1


@pytest.mark.parametrize(
    "formula, family", [("price ~ town * heat + log(area)", None), ("sold ~ town + heat + area", "logistic")]
)
def test_balanced_means_weigh_levels_alike(houses, formula, family):
    fit = sw.fit(formula, houses, family=family)
    grid = pl.DataFrame({"heat": ["gas", "oil"], "area": houses["area"].mean(), "town": "east"})
    close(fit.means("town", over="balanced")["estimate"], [mean_of(fit, grid, town=each) for each in TOWNS])
    same(fit.contrasts("town", by="heat", over="balanced")[:3], fit.contrasts("town", data=grid[:1]))


def test_the_summary_needs_no_pass_and_the_rest_need_one(houses, monkeypatch, tmp_path):
    line = sw.fit("price ~ area * town + area^2 + center(age) * heat", houses)
    curve = sw.fit("sold ~ log(area) * town + age + heat", houses, family="logistic")
    passes, fold = [], MemoryTable.fold
    monkeypatch.setattr(MemoryTable, "fold", lambda *arguments: (passes.append(1), fold(*arguments))[1])
    line.effects(), line.contrasts("town", by="heat"), line.means("heat", over="rows"), line.importance()
    assert not passes
    curve.effects(by="year", at={"age": [10, 20]})
    assert len(passes) == 1
    curve.save(tmp_path / "curve.json")
    with refuses("needs the rows", "data="):
        sw.load(tmp_path / "curve.json").effects()
    at = {"area": [60, 90], "age": 5, "heat": "oil"}  # with every variable set, the rows do not matter
    same(sw.load(tmp_path / "curve.json").means("town", at=at), curve.means("town", at=at, data=houses))


def test_given_rows_are_screened_as_the_fits_were(houses):
    rows = houses.with_columns(pl.when(pl.col("age") > 5).then("price"))
    fit = sw.fit("price ~ log(area) * town", rows, exclude=[3, 4], weights="w")
    same(fit.effects(data=rows), fit.effects())
    new = houses.select("area", "town")
    close(fit.means(data=new)["estimate"], [fit.predict(new).mean()])
    with refuses("never saw 'south'"):
        fit.means(data={"area": [50], "town": ["south"]})


def test_flags_arrays_and_sparse_rows(houses):
    x = np.column_stack([houses["area"], houses["heat"] == "oil"])
    sold = (houses["sold"] == "yes").to_numpy()
    want = sw.fit("sold ~ area + heat", houses, family="logistic").effects()
    for rows in (x, sparse.csr_array(x)):
        fit = sw.fit_xy(rows, sold, family="logistic")
        same(fit.effects(), want)
        same(fit.effects(data=rows), want)
    assert fit.effects()["level"].to_list() == [None, "1"]


def test_a_link_keeps_its_digits_far_from_zero(houses):
    near, far = (
        sw.fit("sold ~ area + age * town", houses.with_columns(pl.col("age") + each), family="logistic")
        for each in (0, 1_700_000_000)
    )
    same(far.effects(), near.effects(), 11)


def test_an_empty_cell_is_not_estimable(houses):
    fit = sw.fit("price ~ town * heat", houses.filter((pl.col("town") != "west") | (pl.col("heat") != "oil")))
    assert fit.means("town")["status"].to_list() == ["ok", "ok", "not_estimable"]
    assert fit.contrasts("town", by="heat")["status"].to_list() == ["ok"] * 4 + ["not_estimable"] * 2


def test_a_logged_response_comes_in_its_own_units_too(houses):
    fit = sw.fit("log10(price) ~ town + area", houses)
    means, contrasts = fit.means("town"), fit.contrasts("town")
    close(means["median_upper"], 10 ** means["upper"].to_numpy())
    close(contrasts["factor"][0], means["median"][1] / means["median"][0])


def test_adjustments(houses):
    fit = sw.fit("price ~ C(year)", houses)
    groups = [part["price"] for part in houses.sort("year").partition_by("year")]
    theirs, ours = stats.tukey_hsd(*groups), fit.contrasts("year")
    earlier, later = np.array(list(itertools.combinations(range(6), 2))).T
    close(ours["p"], theirs.pvalue[later, earlier], 7)
    close(ours["lower"], theirs.confidence_interval().low[later, earlier], 7)
    raw, holm = (fit.contrasts("year", against=2013, adjust=each)["p"].to_numpy() for each in ("none", None))
    close(np.sort(holm), np.minimum(1, np.maximum.accumulate(np.sort(raw) * [5, 4, 3, 2, 1])))


@pytest.mark.parametrize("df", [1, 4, 30, 10**6, None])
def test_the_range_of_two_means_is_students_t_far_into_the_tail(df):
    ranges = np.array([0, 0.3, 2, 5, 12, 30])
    close(range_tail(ranges, 2, df), 2 * stats.t.sf(ranges / 2**0.5, df or np.inf), 8)


def test_many_tails_are_interpolated():
    ranges = np.linspace(0, 15, 1_000)
    close(range_tail(ranges, 40, None)[::50], range_tail(ranges[::50], 40, None), 6)


@pytest.mark.parametrize(
    "ask, words",
    [
        (lambda fit: fit.means("twon"), "Did you mean 'town'"),
        (lambda fit: fit.means("area"), "at={'area':"),
        (lambda fit: fit.means("street"), "is absorbed"),
        (lambda fit: fit.means(at={"town": "wets"}), "Did you mean 'west'"),
        (lambda fit: fit.means(at={"area": []}), "cannot be set"),
        (lambda fit: fit.means(at={"area": np.nan}), "cannot be set"),
        (lambda fit: fit.means(at=3), "maps variables"),
        (lambda fit: fit.means("town", over="all"), "'balanced'"),
        (lambda fit: fit.contrasts("town", adjust="sidak"), "'holm'"),
        (lambda fit: fit.contrasts("town", by="town"), "set already"),
        (lambda fit: fit.effects(by="haet"), "Did you mean 'heat'"),
    ],
)
def test_refusals(houses, ask, words):
    with refuses(words):
        ask(sw.fit("price ~ area + town", houses, absorb="street"))


def test_a_category_that_is_also_a_number_is_balanced_as_one(houses):
    fit = sw.fit("price ~ C(year) + year:area", houses)
    grid = pl.DataFrame({"year": range(2010, 2016), "area": houses["area"].mean()})
    close(fit.means(over="balanced")["estimate"], [fit.predict(grid).mean()])
    computed = sw.fit("price ~ C(year - 2000) * area", houses)
    want = computed.predict(grid)
    close(computed.means("year - 2000", over="balanced")["estimate"], want)
    close(computed.means(at={"year": 2012}, over="balanced")["estimate"], want[2:3])


@pytest.mark.parametrize("response, family", [("price", None), ("sold", "logistic")])
def test_a_condition_is_a_variable_of_its_own(houses, response, family):
    rows = houses.with_columns(old=pl.col("age") > 40, west=pl.col("town") == "west")
    written, given = (
        sw.fit(f"{response} ~ {terms}", rows, family=family)
        for terms in ("area * I(age > 40) + I(town == 'west')", "area * old + west")
    )
    same(written.effects(), given.effects())
    same(written.effects("area", by="age > 40"), given.effects("area", by="old"))
    same(written.means(at={"age": [9, 60], "town": ["east", "west"]}), given.means("old", "west"))
    with refuses("only through a condition"):
        written.effects("town")


@pytest.mark.parametrize("response, family", [("price", None), ("sold", "logistic")])
def test_a_value_that_is_set_is_no_filled_blank(houses, response, family):
    rows = houses.with_columns(
        pl.when(pl.col("street") > 5).then("area"), pl.when(pl.col("age") > 5).then("town")
    )
    fit = sw.fit(f"{response} ~ area + town + age", rows, missing="fill", family=family)
    close(fit.means(at={"area": 90})["estimate"], [mean_of(fit, rows, area=90)])
    same(fit.effects(data=rows), fit.effects())
    assert fit.effects()["level"].to_list() == [None, "north", "west", "(blank)", None]
    assert fit.test("area")["df"][0] == 2
    new = pl.DataFrame({"area": [90, 95], "town": ["east", None], "age": 5})
    close(fit.invert(new.with_columns(pl.Series(response, fit.predict(new))), "area")["estimate"], [90, 95])
    if family is None:
        close(fit.importance()["share"].sum(), fit.r2)


def test_weights_by_arithmetic_and_a_condition_on_the_rows(houses):
    rows = houses.with_columns(w=1 / pl.col("area") ** 2)
    fit = sw.fit("price ~ log(area) * town", rows, weights="1 / area^2", where="age > 9")
    want = sw.fit("price ~ log(area) * town", rows.filter(pl.col("age") > 9), weights="w")
    same(fit.effects(), want.effects())
    same(fit.effects(data=rows), want.effects())
    found = fit.invert({"price": 250, "town": "east"})
    close(fit.augment({"area": found["upper"], "town": "east"})["lower"], [250])


def test_a_level_s_effect_moves_every_row_from_the_base_to_that_level():
    """Switching one dummy alone would leave the third level's rows in two levels at once."""
    random = np.random.default_rng(0)
    x, codes = random.normal(size=400), random.integers(3, size=400)
    data = {"x": x, "g": np.array(list("abc"))[codes], "y": 1 * (random.logistic(size=400) < x + codes - 1)}
    fit = sw.fit("y ~ x + g", data, family="logistic")
    rows = [np.column_stack([np.ones(400), x, np.tile(each[1:], (400, 1))]) for each in np.eye(3)]
    chances = [1 / (1 + np.exp(-each @ list(fit.coef.values()))) for each in rows]
    slopes = np.array([p * (1 - p) @ each / 400 for p, each in zip(chances, rows, strict=True)])
    steps, found = slopes[1:] - slopes[0], fit.effects("g")
    np.testing.assert_allclose(found["estimate"], np.mean(chances[1:], axis=1) - chances[0].mean())
    np.testing.assert_allclose(found["se"], np.sqrt(np.vecdot(steps @ fit.covariance, steps)))
