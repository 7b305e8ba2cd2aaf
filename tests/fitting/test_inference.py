import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from oracles import close, codes, refuses, same_fit
from simulated import coverage

import slopewise as sw

FORMULA = "price ~ town + area + age"


@pytest.mark.parametrize("formula", [FORMULA, "price ~ 0 + town + area"])
@pytest.mark.parametrize("kind", ["hc0", "hc1", "hc2", "hc3", "hac", "cluster"])
def test_robust_errors_with_weights_agree_with_statsmodels(houses, kind, formula):
    ours, theirs = {
        "hac": ({"cov": "hac", "lags": 3}, {"maxlags": 3, "use_correction": True}),
        "cluster": ({"cluster": "street"}, {"groups": houses["street"].to_numpy()}),
    }.get(kind, ({"cov": kind}, None))
    fit = sw.fit(formula, houses, weights="w", **ours)
    peer = smf.wls(formula, houses.to_pandas(), weights=houses["w"].to_numpy()).fit(
        cov_type=kind.upper() if theirs is None else kind, cov_kwds=theirs, use_t=True
    )
    close(fit.covariance, peer.cov_params(), 8)
    close(fit.upper, peer.conf_int()[1])
    test = peer.f_test(np.eye(5)[1:] if formula == FORMULA else [[1, -1, 0, 0], [1, 0, -1, 0], [0, 0, 0, 1]])
    close([fit.f, fit.f_p], [test.fvalue, test.pvalue], 7)


def test_intervals_cover_95_percent():
    """Robust intervals equal statsmodels' above, and benchmarks/simulations.py measures their coverage."""
    assert 0.94 <= coverage(15, {}, 2_500) <= 0.96


def test_few_clusters_warn_and_a_negative_variance_is_none():
    a, b = np.repeat([0, 1], 4), np.tile([0, 1], 4)
    with pytest.warns(sw.SlopewiseWarning, match="only 2 clusters"):
        fit = sw.fit("y ~ 1", {"y": 1.0 * (a == b), "a": a, "b": b}, cluster=["a", "b"])
    assert fit.se["Intercept"] is None and "undefined_standard_error" in codes(fit)


@pytest.mark.parametrize(
    "absorb, cov",
    [(["street"], "hc3"), (["street", "year"], "hc1"), (["street", "year", "heat", "block"], None)],
)
def test_absorbing_equals_a_dummy_for_every_level(houses, absorb, cov):
    houses = houses.with_columns(
        block=pl.col("street") // 5, lamp=pl.col("street").sqrt() + 3 * pl.col("area")
    )
    fit = sw.fit("price ~ town + area + lamp + poly(age, 2)", houses, absorb=absorb, weights="w", cov=cov)
    dummies = " + ".join(f"C({name})" for name in absorb)
    full = sw.fit(f"price ~ {dummies} + town + area + lamp + poly(age, 2)", houses, weights="w", cov=cov)
    assert fit.aliased == ["lamp"] and fit.df_resid == full.df_resid
    close(fit.coef, {name: full.coef[name] for name in fit.coef})
    close(fit.se, {name: full.se[name] for name in fit.coef})
    close([fit.r2, fit.adj_r2, fit.aic], [full.r2, full.adj_r2, full.aic])
    close(fit.within_r2, 1 - fit.mse / sw.fit(f"price ~ {dummies}", houses, weights="w").mse)
    close(fit.predict(houses), full.predict(houses))
    new = houses[:3].with_columns(
        street=pl.Series([houses["street"][0], 99, houses["street"][2]]),
        lamp=pl.col("lamp") + pl.Series([0, 0, 1]),
    )
    assert fit.augment(new)["status"].to_list() == ["ok", "unseen_level", "not_estimable"]
    if len(absorb) == 1:
        close(fit.influence(houses)["cooks"], full.influence(houses)["cooks"], 8)


def test_thinly_linked_and_disconnected_effects():
    random = np.random.default_rng(0)
    worker = np.arange(900) // 6
    firm = worker + random.integers(0, 2, 900) + 5 * (worker > 70)
    data = {
        "x": (x := random.normal(size=900) + firm),
        "y": x + worker + random.normal(size=900),
        "worker": worker,
        "firm": firm,
    }
    fit, full = sw.fit("y ~ x", data, absorb=["worker", "firm"]), sw.fit("y ~ C(worker) + C(firm) + x", data)
    close([fit.coef["x"], fit.se["x"], fit.df_resid], [full.coef["x"], full.se["x"], full.df_resid])
    assert fit.augment({"x": 9, "worker": 0, "firm": firm.max()})["status"][0] == "not_estimable"


@pytest.mark.parametrize("kind", [1, 2])
def test_anova_agrees_with_statsmodels(houses, kind):
    ours = sw.fit("price ~ town * heat + area", houses).anova(type=kind)
    theirs = sm.stats.anova_lm(
        smf.ols("price ~ town + heat + area + town:heat", houses.to_pandas()).fit(), typ=2
    )
    if kind == 1:
        steps = ["1", "town", "town + heat", "town + heat + area", "town * heat + area"]
        close(
            ours["sum_sq"][:-1],
            -np.diff([smf.ols(f"price ~ {each}", houses.to_pandas()).fit().ssr for each in steps]),
            7,
        )
    else:
        close(ours["f"][:-1], theirs["F"][ours["term"][:-1].to_list()], 8)


def test_anova_and_compare_follow_a_robust_covariance(houses):
    fit = sw.fit(FORMULA, houses, cov="hc3")
    test = smf.ols(FORMULA, houses.to_pandas()).fit(cov_type="HC3").f_test(np.eye(5)[1:3])
    close(fit.anova()["f"][0], test.fvalue, 8)
    close(sw.compare(sw.fit("price ~ area + age", houses, cov="hc3"), fit).table()["f"][1], test.fvalue, 8)


def test_influence_needs_the_fitted_rows(houses):
    fit = sw.fit("price ~ area", houses, exclude=[1])
    assert fit.influence(houses)["row"][:3].to_list() == [0, 2, 3]
    with refuses("very rows"):
        fit.influence(houses[:50])


def test_compare(houses):
    houses = houses.rename({"age": "a_<b>|%"})
    formulas = ["price ~ area", "price ~ area + town + `a_<b>|%`", "price ~ w"]
    comparison = sw.compare(*[sw.fit(formula, houses) for formula in formulas])
    small, large = (
        smf.ols(each, houses.rename({"a_<b>|%": "age"}).to_pandas()).fit()
        for each in ("price ~ area", FORMULA)
    )
    close(comparison.table().select("f", "p").row(1), large.compare_f_test(small)[:2], 8)
    assert comparison.table()["f"][2] is None and not comparison.notes
    assert (
        "&lt;b&gt;" in comparison.to_html()
        and r"a\_&lt;b&gt;\|" in comparison.to_markdown()
        and r"\textbar{}\%" in comparison.to_latex()
    )
    assert codes(sw.compare(sw.fit("price ~ area", houses[1:]), sw.fit("price ~ area", houses[:-1]))) == [
        "different_rows"
    ]
    assert codes(sw.compare(sw.fit("price ~ area", houses), sw.fit("log(price) ~ area", houses))) == [
        "different_responses"
    ]


@pytest.mark.parametrize(
    "formula, options",
    [
        ("price ~ area + town", {}),
        ("price ~ scale(area)", {"cov": "hc1", "weights": "w"}),
        ("sold ~ area", {"family": "logistic"}),
    ],
)
def test_each_group_gets_the_fit_that_it_would_get_alone(houses, formula, options):
    results = sw.fit_by(formula, houses, by=["heat", "year"], **options)
    assert results.columns == ["heat", "year", "term", "coef", "se", "t", "p", "n", "r2", "status"]
    for (heat, year), rows in results.filter(status="ok").group_by("heat", "year"):
        alone = sw.fit(formula, houses.filter(heat=heat, year=year), **options)
        close(rows["coef"], alone.coef)
        close(rows["p"], alone.p, 8)
    assert results.filter(status="ok").n_unique(["heat", "year"]) >= 10


@pytest.mark.parametrize("weights", [None, "w"])
def test_many_groups_at_once_with_some_in_trouble(weights):
    random, n = np.random.default_rng(0), 9_000
    g = np.append(random.integers(0, 300, n - 1), 999)
    x, z = random.normal(size=n) + 1e7 * (g == 1), np.where(g == 2, 0.1, random.normal(size=n))
    data = pl.DataFrame(
        {
            "g": g,
            "x": x,
            "z": z,
            "y": x + z + random.normal(size=n) * np.where(g == 3, 1e-9, 1),
            "w": random.uniform(1, 2, n),
        }
    )
    results = sw.fit_by("y ~ x + z", data, by="g", weights=weights)
    assert dict(results.filter(pl.col("status") != "ok").select("g", "status").unique().rows()) == {
        2: "singular",
        999: "too_few_rows",
    }
    for group in range(12):
        alone, rows = sw.fit("y ~ x + z", data.filter(g=group), weights=weights), results.filter(g=group)
        close(rows["coef"], alone.coef, 9)
        close(rows["se"], alone.se, 10)
        close(rows["r2"][0], alone.r2)


def test_arrays_can_be_clustered(houses):
    fit = sw.fit_xy(houses["area"], houses["price"], names=["area"], cluster=houses["street"].to_numpy())
    same_fit(fit, sw.fit("price ~ area", houses, cluster="street"))
