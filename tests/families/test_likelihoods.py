"""Families with offsets, trials and absorbed effects, against statsmodels and against each other."""

import mpmath
import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from oracles import values

import slopewise as sw
from slopewise.families.registry import FAMILIES

PEERS = {
    "logistic": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
}
FORMULA = "y ~ x + z + offset(o)"


def generated(family, count=400, seed=0):
    random = np.random.default_rng(seed)
    x, z, o = random.normal(size=(3, count))
    firm, year = random.integers(0, 15, count), random.integers(0, 4, count)
    linear = 0.2 + 0.5 * x - 0.3 * z + o
    y = {
        "logistic": random.logistic(size=count) < linear,
        "poisson": random.poisson(np.exp(linear)),
        "gamma": random.gamma(3, np.exp(linear) / 3),
    }[family]
    columns = {"y": 1.0 * y, "x": x, "z": z, "o": o, "firm": firm, "year": year}
    return pl.DataFrame(columns | {"w": random.integers(1, 4, count)})


def peer(family, rows, names=("x", "z"), **options):
    design = np.column_stack([np.ones(rows.height), *[rows[name] for name in names]])
    model = sm.GLM(rows["y"].to_numpy(), design, PEERS[family], offset=rows["o"].to_numpy(), **options)
    return model.fit(tol=1e-13, tol_criterion="params")


def close(got, want, digits=8):
    np.testing.assert_allclose(got, want, 10.0**-digits)


@pytest.mark.parametrize("family", PEERS)
def test_an_offset_and_weights(family):
    rows = generated(family)
    fit = sw.fit(FORMULA, rows, family=family, weights="w")
    want, null = (peer(family, rows, each, var_weights=rows["w"].to_numpy()) for each in (("x", "z"), ()))
    numbers = fit.to_dict()
    close(values(fit.coef), want.params)
    close(values(fit.se), want.bse)
    close(fit.predict(rows), want.fittedvalues)
    close([numbers["deviance"], numbers["null_deviance"]], [want.deviance, null.deviance])
    close(numbers["chi2"], (null.deviance - want.deviance) / want.scale)
    without = peer(family, rows, ("z",), var_weights=rows["w"].to_numpy())
    close(fit.anova()["chi2"][0], (without.deviance - want.deviance) / want.scale, 7)


@pytest.mark.parametrize("family", PEERS)
def test_a_penalty_keeps_the_offset(family):
    rows = generated(family)
    slight = sw.fit(FORMULA, rows, family=family, penalty="ridge", alpha=1e-10)
    close(values(slight.coef), peer(family, rows).params, 6)
    heavy = sw.fit(FORMULA, rows, family=family, penalty="lasso", alpha=1e3)
    close(values(heavy.coef), [*peer(family, rows, ()).params, 0, 0], 7)


def test_a_poisson_likelihood_score_and_table():
    rows = generated("poisson")
    fit, want = sw.fit(FORMULA, rows, family="poisson"), peer("poisson", rows)
    close([fit.loglik, fit.aic, fit.score(rows).deviance], [want.llf, want.aic, want.deviance / rows.height])
    close(fit.explain(rows[:1]).mean, want.fittedvalues[0])
    close(fit.table()["rate_ratio"], np.exp(want.params))


@pytest.mark.parametrize("family", ["poisson", "gamma"])
@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_the_unit_of_an_amount_moves_only_the_intercept(family, unit):
    rows = generated(family)
    fit, scaled = (
        sw.fit(FORMULA, rows.with_columns(pl.col("y") * each), family=family, cov="hc1") for each in (1, unit)
    )
    close(values(scaled.coef) - [np.log(unit), 0, 0], values(fit.coef), 9)
    close(values(scaled.se), values(fit.se), 9)


def test_trials_are_their_rows_spelled_out():
    random = np.random.default_rng(1)
    x, tried = random.normal(size=60), random.integers(1, 12, 60)
    events = random.binomial(tried, 1 / (1 + np.exp(-x)))
    rows = pl.DataFrame({"y": events, "x": x, "n": tried})
    outcomes = np.concatenate([np.arange(n) < k for n, k in zip(tried, events, strict=True)])
    long = pl.DataFrame({"y": 1 * outcomes, "x": x.repeat(tried)})
    fit, each = sw.fit("y ~ x", rows, family="logistic", trials="n"), sw.fit("y ~ x", long, family="logistic")
    close(
        [*values(fit.coef), *values(fit.se), fit.pseudo_r2],
        [*values(each.coef), *values(each.se), each.pseudo_r2],
    )
    for name in ("auc", "accuracy", "log_loss"):
        close(getattr(fit.score(rows), name), getattr(each.score(long), name))
    want = sm.GLM(np.column_stack([events, tried - events]), sm.add_constant(x), PEERS["logistic"]).fit()
    close([fit.aic, fit.deviance], [want.aic, want.deviance])
    for wrong in (pl.col("n") + 1, pl.col("y") / pl.col("n")):
        with pytest.raises(sw.SlopewiseError, match=r"whole number of events.* out of "):
            sw.fit("y ~ x", rows.with_columns(y=wrong), family="logistic", trials="n")


def test_the_event_turns_the_signs():
    rows = generated("logistic")
    fit, other = (sw.fit("y ~ x", rows, family="logistic", event=each) for each in (1, 0))
    close(values(other.coef), -values(fit.coef))
    with pytest.raises(sw.SlopewiseError, match="does not apply"):
        sw.fit("y ~ x", rows, family="poisson", event=1)


@pytest.mark.parametrize("family", PEERS)
def test_absorbed_effects_are_dummies(family):
    rows = generated(family)
    if family != "logistic":
        rows = rows.with_columns(pl.col("y") * 3.0 ** pl.col("firm"))
    for options in ({}, {"cov": "hc1"}):
        fit = sw.fit(FORMULA + " | firm + year", rows, family=family, **options)
        want = sw.fit(FORMULA + " + C(firm) + C(year)", rows, family=family, **options)
        close([*values(fit.coef), *values(fit.se)], [*values(want.coef)[1:3], *values(want.se)[1:3]])
    close([fit.aic, *fit.predict(rows)], [want.aic, *want.predict(rows)])


@pytest.mark.parametrize("family", ["logistic", "poisson"])
def test_levels_that_cannot_inform_are_dropped_or_named(family):
    rows = generated(family).with_columns(pl.col("y") * (pl.col("firm") > 1))
    rest = rows.filter(pl.col("firm") > 1)
    fit, want = (sw.fit("y ~ x | firm + year", each, family=family) for each in (rows, rest))
    close([fit.n, fit.coef["x"], fit.se["x"]], [rest.height, want.coef["x"], want.se["x"]])
    assert f"Left out {rows.height - rest.height} rows in 2 levels of 'firm'" in fit.notes[0].message
    for formula in ("y ~ x + C(firm)", "y ~ x + C(firm) | year"):
        with pytest.raises(sw.SlopewiseError, match=r"separation: 'firm\[0\]' and 'firm\[1\]'"):
            sw.fit(formula, rows, family=family)


@pytest.mark.parametrize(("family", "value"), [("poisson", -1), ("gamma", 0)])
def test_an_impossible_response_is_located(family, value):
    with pytest.raises(sw.SlopewiseError, match=f"is {value} at row 2"):
        sw.fit("y ~ x", {"y": [1, 2, value, 4], "x": [1, 2, 3, 5]}, family=family)


def test_overdispersion_is_found_and_its_fix_allows_for_it():
    rows = generated("poisson")
    assert sw.fit(FORMULA, rows, family="poisson").checks["overdispersion"].verdict == "passed"
    check = sw.fit("y ~ x + z", rows, family="poisson").checks["overdispersion"]
    assert not check.ok
    fixed = sw.fit("y ~ x + z", rows, family="poisson", **{each.option: each.value for each in check.advice})
    assert fixed.checks["overdispersion"].verdict == "allowed for"


def test_a_missing_bend_shows_as_miscalibration():
    random = np.random.default_rng(2)
    x = random.normal(size=2000)
    rows = {"x": x, "y": random.logistic(size=2000) < x + x * x - 1}
    assert not sw.fit("y ~ x", rows, family="logistic").checks["calibration"].ok
    assert sw.fit("y ~ x + x^2", rows, family="logistic").checks["calibration"].verdict == "passed"


def exact_working_values(name, y, linear):
    mean = mpmath.exp(linear)
    if name == "logistic":
        likely, unlikely = mean / (1 + mean), 1 / (1 + mean)
        return unlikely if y else -likely, likely * unlikely, mpmath.log1p(1 / mean if y else mean)
    if name == "poisson":
        return y - mean, mean, (y and y * mpmath.log(y / mean)) - y + mean
    return y / mean - 1, y / mean, y / mean - 1 - mpmath.log(y / mean)


@pytest.mark.parametrize("name", ["logistic", "poisson", "gamma"])
def test_working_values_are_right_to_their_last_bits(kernel, name):
    random = np.random.default_rng(0)
    linear = np.r_[random.normal(0, 2, 200), random.uniform(-280, 280, 100), random.normal(0, 1e-9, 20), 0.0]
    # A gamma response of 1 has an exact logarithm, which leaves only the formulas' own error.
    y = {"logistic": np.arange(321) % 2, "poisson": np.arange(321) % 4, "gamma": np.ones(321)}[name]
    found = np.array(FAMILIES[name].working_values(1.0 * y, linear))
    with mpmath.workdps(40):
        exact = [exact_working_values(name, int(a), mpmath.mpf(b)) for a, b in zip(y, linear, strict=True)]
    exact = np.array(exact, float).T
    cancelling = {"logistic": 0, "poisson": y * (1 + np.abs(linear)), "gamma": np.abs(linear)}[name]
    is_clipped = (name == "poisson") & (linear > 30) & (y > 0)  # its log is lost beside the mean anyway
    assert (np.abs(found - exact) <= 1e-15 * (np.abs(exact) + cancelling))[:, ~is_clipped].all()
    np.testing.assert_allclose(found[:, is_clipped], exact[:, is_clipped], 1e-10)
    assert np.isnan(FAMILIES[name].working_values(np.ones(9), np.full(9, np.nan))[2]).all()


@pytest.mark.parametrize("size", [20, 300, 10**6, 10**12])
def test_large_counts_keep_the_likelihoods_digits(size):
    counts = np.round(0.3 * size + 0.4 * size**0.5 * np.random.default_rng(0).normal(size=20))
    data, allowed = {"y": counts, "n": np.full(20, size)}, 1e-13 + 1e-16 * size**0.5
    with mpmath.workdps(50):
        ys = [int(each) for each in counts]
        mean = mpmath.mpf(sum(ys)) / 20
        poisson = sum(y * mpmath.log(mean) - mean - mpmath.loggamma(y + 1) for y in ys)
        p = mean / size
        binomial = sum(mpmath.log(mpmath.binomial(size, y) * p**y * (1 - p) ** (size - y)) for y in ys)
    assert abs(sw.fit("y ~ 1", data, family="poisson").loglik / poisson - 1) < allowed
    assert abs(sw.fit("y ~ 1", data, family="logistic", trials="n").loglik / binomial - 1) < allowed
