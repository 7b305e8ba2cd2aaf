"""Rounding is never evidence, and what is reported means what it says."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from oracles import close, codes, refuses, values

import slopewise as sw


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_residuals_that_are_only_rounding_are_said_to_be(random):
    x = random.normal(size=30)
    assert codes(sw.fit_xy(x, 0.3 * x + 0.7)) == ["rounding_only"]


@pytest.mark.parametrize("rows", [10, 500])
@pytest.mark.parametrize("family", ["gaussian", "logistic"])
def test_a_variance_that_is_zero_by_algebra_is_no_test(random, family, rows):
    g = np.repeat(np.arange(50), rows)
    y = random.normal(size=len(g)) + 1e6 if family == "gaussian" else np.arange(len(g)) % rows < 2 + g % 5
    fit = sw.fit("y ~ C(g)", {"g": g, "y": y}, cluster="g", family=family)
    assert set(fit.se.values()) == {None} and fit.f is None and "undefined_standard_error" in codes(fit)
    assert fit.augment({"g": [3]})["mean_lower"][0] is None


def test_only_the_terms_that_it_concerns_lose_their_errors(random):
    g = np.append(np.repeat([0, 1], 20), 2)
    fit = sw.fit("y ~ C(g) - 1", {"g": g, "y": random.normal(size=41)}, cov="hc1")
    assert [each is None for each in fit.se.values()] == [False, False, True]


def test_an_indefinite_two_way_covariance_is_repaired_whatever_the_units():
    random, i = np.random.default_rng(35), np.arange(900)
    data = {"a": i // 30, "b": i % 30, "y": random.normal(size=900)} | {
        f"x{j}": random.normal(size=900) for j in range(12)
    }
    fit, other = (
        sw.fit("y ~ .", data | {"x0": data["x0"] * unit + 5}, cluster=["a", "b"]) for unit in (1, 1000)
    )
    assert "covariance_repaired" in codes(fit) and np.linalg.eigvalsh(fit.covariance)[0] > -1e-15
    close(values(fit.t)[1:], values(other.t)[1:])


@pytest.mark.parametrize(
    "options", [{"cov": "hc1"}, {"cov": "hc3"}, {"cluster": "a"}, {"cluster": ["a", "b"]}], ids=str
)
def test_robust_errors_of_long_coded_rows(random, options, small_batches):
    n = 4_000
    g, h, a, b = (random.integers(0, levels, n) for levels in (12, 3, 1_500, 150))
    x, w = random.normal(size=n), random.uniform(1, 2, n)
    data = {"y": x * (h + random.normal(size=n)), "x": x + 9, "g": g, "h": h, "a": a, "b": b, "w": w}
    X = np.column_stack(
        [np.ones(n), *[g == at for at in range(1, 12)], x + 9, *[(x + 9) * (h == at) for at in (1, 2)]]
    )
    small_batches(900)
    fit, peer = sw.fit("y ~ C(g) + x + x:C(h)", data, weights="w", **options), sm.WLS(data["y"], X, w).fit()
    bread, scores = np.linalg.inv(X.T * w @ X), X * (w * peer.resid)[:, None]
    leverage = w * np.einsum("ij,jk,ik->i", X, bread, X)

    def meat(keys):
        sums = np.array([np.bincount(keys, each) for each in scores.T])
        return sums @ sums.T

    if "cov" in options:
        want = peer.get_robustcov_results(options["cov"].upper()).cov_params()
    else:
        both, fewest = (meat(b) - meat(a * 150 + b), 150) if options["cluster"] != "a" else (0, len(set(a)))
        want = bread @ (meat(a) + both) @ bread * fewest / (fewest - 1) * (n - 1) / (n - 15)
    close(fit.se, np.sqrt(want.diagonal()), 9)
    close(fit.influence()["leverage"], leverage, 9)
    rows = fit.augment(data)
    margins = (rows["mean_upper"] - rows["prediction"]) / (fit.upper["x"] - fit.coef["x"]) * fit.se["x"]
    close(margins, np.sqrt(np.einsum("ij,jk,ik->i", X, want, X)), 8)


@pytest.mark.parametrize("shape", ["fan", "both ends", "levels", "growth", "even"])
def test_the_interval_for_a_new_row_follows_the_spread(random, shape):
    def rows(n):
        x, z, g = random.uniform(-1, 1, n), random.normal(size=n), random.integers(0, 4, n)
        spreads = {
            "fan": 1.1 + x,
            "both ends": 0.3 + abs(x),
            "levels": 1.0 + g**2,
            "growth": np.exp(2 * x),
            "even": 1 + 0 * x,
        }
        return pl.DataFrame(
            {
                "x": x,
                "z": z,
                "g": g,
                "sd": spreads[shape],
                "y": x + z + spreads[shape] * random.normal(size=n),
            }
        )

    new = sw.fit("y ~ x + z + C(g)", rows(3_000), cov="hc1").augment(rows(20_000).sort("sd"))
    inside = new["y"].is_between(new["lower"], new["upper"]).to_numpy().reshape(5, -1).mean(axis=1)
    assert (inside > 0.92).all() and (inside < 0.98).all(), inside


@pytest.mark.parametrize("far", [1e8, 9_999_999_999, 1e15, 1e40])
def test_a_far_row_that_adds_nothing_to_a_likelihood(far):
    random = np.random.default_rng(1)
    x = random.normal(size=100)
    y = random.random(100) < 1 / (1 + np.exp(-x))
    fit = sw.fit("y ~ x", {"x": [*x, far], "y": [*y * 1, 1]}, family="logistic")
    close([fit.coef["x"], fit.se["x"]], [1.1434450629736326, 0.3127983338901456], 12)  # by mpmath


@pytest.mark.parametrize("level", ["Avon", "c"])
@pytest.mark.parametrize("share", [2, 40])
def test_separation_names_the_level_at_fault(random, level, share):
    i = np.arange(62)
    data = {
        "g": np.where(i < share, level, np.array(["b", "d"])[i // 2 % 2]),
        "y": np.where(i < share, 0, i % 2),
        "x": random.normal(size=62),
    }
    with refuses(f"separation: 'g[{level}]' can"):
        sw.fit("y ~ x + g", data, family="logistic")


def test_separation_by_a_number_at_a_tie():
    with refuses("separation: 'x' can"):
        sw.fit("y ~ x", {"x": [1, 2, 3, 3, 3, 4, 5], "y": [0, 0, 0, 1, 0, 1, 1]}, family="logistic")


@pytest.mark.parametrize("formula, absorb", [("", ["unit", "period"]), ("+ C(unit) + C(period)", None)])
def test_a_named_base_is_the_level_that_gives_way(random, formula, absorb):
    unit, period = np.repeat(np.arange(30), 6), np.tile(np.arange(1, 7), 30)
    treated = 1 * (unit < 10)
    y = unit + period + 5 * treated * (period > 3) + random.normal(size=180) / 100
    data = {"y": y, "treated": treated, "unit": unit, "period": period}
    fit = sw.fit(f"y ~ treated:C(period, base=3) {formula}", data, absorb=absorb)
    assert fit.aliased == ["treated:period[3]"]
    assert [fit.coef[f"treated:period[{k}]"] for k in (2, 4, 6)] == pytest.approx([0, 5, 5], abs=0.05)


@pytest.mark.parametrize(
    "options", [{}, {"method": "gd"}, {"loss": "huber"}, {"penalty": "ridge", "alpha": 0.1}], ids=str
)
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ scale(x):z + center(x)^2"])
def test_cross_validation_is_each_folds_own_fit(random, formula, options):
    from slopewise.linalg.splits import Folds

    x, z, w = *random.normal(size=(2, 100)), np.repeat([0.0, 1.0], [10, 90])
    g = np.where(np.arange(100) == 50, "a", random.choice(["b", "c"], 100))
    y = 2 * x + random.normal(size=100) + 100 * (w == 0)
    rows = pl.DataFrame({"x": np.where(np.arange(100) >= 95, np.nan, x), "z": z, "g": g, "y": y, "w": w})
    dealt, usable = Folds(5, 0).of(range(100)), (w > 0) & (np.arange(100) < 95)
    errors = np.concatenate(
        [
            sw.fit(formula, rows.filter(dealt != k), weights="w", **options).residuals(
                rows.filter((dealt == k) & usable)
            )
            for k in range(5)
        ]
    )
    score = sw.cross_validate(formula, rows, weights="w", **options)
    assert (score.n, score.left_out) == (np.isfinite(errors).sum(), np.isnan(errors).sum())
    close([score.mse], [np.nanmean(errors**2)], 8)


def test_losing_many_rows_is_a_warning_that_counts_them_by_column(random):
    data = {
        "x": [*random.normal(size=37), *[None] * 3],
        "y": random.normal(size=40),
        "alley": [1, 0, 0, 1, 1, 0, *[None] * 34],
    }
    with pytest.warns(sw.SlopewiseWarning, match="34 of the 40 rows.*34 in 'alley' and 3 in 'x'"):
        sw.fit("y ~ x + alley", data)
