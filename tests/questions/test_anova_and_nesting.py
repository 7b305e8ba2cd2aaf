"""Type 3, likelihood ratios, and tests between models."""

import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from oracles import close, refuses

import slopewise as sw


@pytest.mark.parametrize(
    "terms", ["{town} * {heat} * area", "{town} + {town}:{heat}", "{town} * year + I(year**2)"]
)
@pytest.mark.parametrize("cov", [None, "hc3"])
def test_type_3_is_by_sum_to_zero_contrasts(houses, terms, cov):
    houses = houses.with_columns(pl.col("year") - 1950)  # far enough out to be formed about a centre
    ours = sw.fit("price ~ " + terms.format(town='C(town, base="west")', heat="heat"), houses, cov=cov).anova(
        3
    )
    fitted = smf.ols(
        "price ~ " + terms.format(town="C(town, Sum)", heat="C(heat, Sum)"), houses.to_pandas()
    ).fit(method="qr")
    theirs = sm.stats.anova_lm(fitted, typ=3, robust=cov)["F"][1:-1]
    close(sorted(ours["f"][:-1]), sorted(theirs), 7)


def test_type_3_tests_what_an_empty_cell_leaves(houses):
    rows = houses.filter((pl.col("town") != "west") | (pl.col("heat") != "oil"))
    fit = sw.fit("price ~ town * heat", rows)
    assert fit.anova(3)["df"].to_list()[:3] == [1, 0, 1]
    close(fit.anova(3)["f"][2], fit.anova(2)["f"][2])


def test_likelihood_ratios_are_those_of_smaller_fits(houses, tmp_path):
    rows = houses.with_columns(oil=(pl.col("heat") == "oil") - 0.5)

    def fit(terms):
        return sw.fit(f"sold ~ {terms}", rows, family="logistic", weights="w")

    def gain(small, large):
        return 2 * (fit(large).loglik - fit(small).loglik)

    full, last = fit("area * heat"), gain("area + heat", "area * heat")
    close(full.anova(1)["chi2"], [gain("1", "area"), gain("area", "area + heat"), last], 9)
    close(full.anova(2)["chi2"], [gain("heat", "area + heat"), gain("area", "area + heat"), last], 9)
    close(full.anova(3)["chi2"][0], gain("oil + I(area * oil)", "area * heat"), 9)
    close(sw.compare(fit("area + heat"), full).table().select("chi2", "p").row(1), full.anova().row(2)[2:], 9)
    full.save(tmp_path / "model.json")
    with refuses("need the rows"):
        sw.load(tmp_path / "model.json").anova()
    with refuses("very rows"):
        sw.load(tmp_path / "model.json").anova(data=rows.with_columns(pl.col("area").reverse()))


@pytest.mark.parametrize("options", [{}, {"cov": "hc1"}, {"absorb": "street"}, {"loss": "huber"}])
@pytest.mark.parametrize(
    "small, large, hypotheses",
    [
        ("I(area + age)", "area + age", ["area = age"]),
        ("scale(area)", "area + town", ["town"]),
        ("year", "C(year)", [f"year[{2010 + each}] = {each} * year[2011]" for each in range(2, 6)]),
    ],
)
def test_nesting_is_found_from_the_span(houses, small, large, hypotheses, options, small_batches, tmp_path):
    fits = [sw.fit(f"price ~ {terms}", houses, **options) for terms in (small, large)]
    want = fits[1].test(*hypotheses).select("statistic", "df", "p").row(0)
    small_batches(100)
    close(sw.compare(*fits).table().select("f", "df", "p").row(1), want, 7)
    if "absorb" not in options:
        fits[1].save(tmp_path / "large.json")
        close(sw.compare(sw.load(tmp_path / "large.json"), fits[0]).table()["f"][1], want[0], 7)


def test_nesting_may_rest_on_the_data_or_on_absorbed_effects(houses):
    rows = houses.with_columns(side=pl.col("street") % 2)
    small, *larger = (
        sw.fit(f"price ~ {terms}", rows, absorb=absorb)
        for terms, absorb in (("area + side", None), ("area + C(street)", None), ("area + side", "street"))
    )
    close(*(sw.compare(small, each).table().select("f", "df").row(1) for each in larger))


@pytest.mark.parametrize(
    "formula, options, why",
    [
        ("price ~ age + town", {}, "neither lies within"),
        ("price ~ log(area) + age", {}, "neither lies within"),
        ("price ~ center(area)", {}, "same model"),
        ("log(price) ~ area + age", {}, "responses"),
        ("price ~ area + age", {"exclude": 1}, "rows"),
        ("price ~ area + age", {"penalty": "ridge", "alpha": 1}, "penalty"),
        ("price ~ area + age", {"loss": "huber"}, "losses"),
        ("price ~ area + C(year)", {"cluster": "heat"}, "robust covariance"),
    ],
)
def test_compare_says_why_it_gives_no_test(houses, formula, options, why):
    comparison = sw.compare(sw.fit("price ~ area", houses), sw.fit(formula, houses, **options))
    assert comparison.table()["p"][1] is None and why in comparison.table()["no_test"][1]
    assert "There is no test of (2) against (1)" in comparison.to_text()
