from fractions import Fraction

import mpmath
import numpy as np
import polars as pl
import pytest
from oracles import Exact, close, codes, powers, refuses, values
from scipy import stats

import slopewise as sw
from slopewise.linalg import accuracy
from slopewise.linalg.blocks import Dense
from slopewise.linalg.extended import as_extended
from slopewise.linalg.factorisation import Columns, factorise
from slopewise.linalg.moments import summarise
from slopewise.linalg.rows import Rows


def hard_design(random, n):
    """Offsets, scales, near-collinearity, near-perfect fits and null effects, mixed at random."""
    p = int(random.integers(1, 6))
    X = random.normal(size=(n, p))
    if random.uniform() < 0.3:
        X = X.round(1)
    for j in range(1, p):
        if random.uniform() < 0.4:
            X[:, j] = X[:, random.integers(j)] + 10.0 ** -random.uniform(1, 9) * X[:, j]
    y = X @ (random.normal(size=p) * (random.uniform(size=p) < 0.8)) + 10.0 ** -random.choice(
        [0, 0, 1, 2, 3, 5, 9]
    ) * random.normal(size=n)
    offsets = 10.0 ** random.uniform(0, 3.5, p) * (random.uniform(size=p) < 0.4)
    return (X + offsets) * 10.0 ** random.uniform(-12, 12, p), y + random.choice([0, 0, 1e3])


@pytest.mark.parametrize("seed", range(120))
def test_small_hard_designs_have_13_digits(seed):
    random = np.random.default_rng(seed)
    X, y = hard_design(random, int(random.integers(12, 200)))
    weights, intercept = random.uniform(0.1, 9, len(y)) if seed % 3 == 0 else None, seed % 5 != 0
    fit = sw.fit_xy(X, y, intercept, weights=weights)
    exact = Exact([np.ones(len(y))] * intercept + list(X.T), y, weights)
    close(fit.coef, exact.coef, 13)
    close(fit.se, exact.se, 13)
    close(fit.sigma, exact.sigma, 13)


@pytest.mark.parametrize("seed", range(12))
def test_large_hard_designs_have_10_digits(seed, kernel, small_batches):
    small_batches(4_000)
    random = np.random.default_rng(1000 + seed)
    X, y = hard_design(random, 11_000)
    weights = random.uniform(0.1, 9, len(y)) if seed % 3 == 0 else None
    fit, exact = sw.fit_xy(X, y, weights=weights), Exact([np.ones(len(y)), *X.T], y, weights)
    assert (abs(values(fit.coef) - exact.coef) <= 1e-10 * np.maximum(abs(exact.coef), exact.se)).all()
    close(fit.se, exact.se, 10)


@pytest.mark.parametrize("n, digits", [(60, 13), (12_000, 10)])
@pytest.mark.parametrize("weighted", [False, True])
def test_categories_crossed_with_hard_numbers(n, digits, weighted):
    random = np.random.default_rng(n)
    t, g = random.integers(1990, 2021, n), random.choice(list("abc"), n)
    y, w = (t - 2005.0) ** 3 + 5 * (g == "b") * (t - 2000) + random.normal(size=n), random.uniform(1, 2, n)
    fit = sw.fit("y ~ g * t + t^2 + t^3", {"y": y, "g": g, "t": t, "w": w}, weights="w" if weighted else None)
    dummies = [1.0 * (g == level) for level in "bc"]
    exact = Exact(
        [np.ones(n), *dummies, *powers(t, 3)[1:], *[each * t for each in dummies]], y, w if weighted else None
    )
    close(fit.coef, exact.coef, digits)
    close(fit.se, exact.se, digits)


@pytest.mark.parametrize("n", [40, 15_000])
def test_a_fit_to_the_last_bit_has_its_own_residuals(n):
    X = np.random.default_rng(3).normal(size=(n, 2))
    y = X @ [0.1, 0.7] + 0.3
    close(sw.fit_xy(X, y).sigma, Exact([np.ones(n), *X.T], y).sigma, 9)


@pytest.mark.parametrize("n", [50, 9_000])
def test_rank_is_decided_by_the_rounding_of_the_input(n):
    random = np.random.default_rng(n)
    a, b, c, y = random.normal(size=(4, n))
    fit = sw.fit_xy(np.column_stack([a, b, 0.1 * a + 0.7 * b + 3, c, 0 * a + 0.1, a + 1e-12 * y**2]), y)
    assert fit.aliased == ["x3", "x5"] and "aliased" in codes(fit)
    exact = Exact([np.ones(n), a, b, c, a + 1e-12 * y**2], y)
    close([value for value in fit.se.values() if value is not None], exact.se, 10)


@pytest.mark.parametrize("seed", range(90))
def test_planted_aliases_leave_the_other_terms_as_they_were(seed):
    random = np.random.default_rng(seed)
    n, intercept = [25, 300, 8_000][seed % 3], seed % 4 != 0
    X, y = hard_design(random, n)
    columns, planted = [], []
    for column in X.T:
        columns.append(column)
        if random.uniform() < 0.6:
            real = [each for at, each in enumerate(columns) if at not in planted]
            planted.append(len(columns))
            columns.append(sum(random.normal() * each / abs(each).max() for each in real[-2:]))
    fit, plain = sw.fit_xy(np.column_stack(columns), y, intercept), sw.fit_xy(X, y, intercept)
    assert fit.aliased == [f"x{at + 1}" for at in planted]
    coef, se = (values(each)[~np.isnan(values(each))] for each in (fit.coef, fit.se))
    assert (abs(coef - values(plain.coef)) <= 1e-10 * np.maximum(abs(coef), se)).all()
    close(se, plain.se, 10)
    close(fit.r2, plain.r2, 9)
    assert not np.isnan(fit.predict(np.column_stack(columns))).any()


def test_a_difference_of_products_is_formed_before_rounding():
    random = np.random.default_rng(0)
    a, y = 1e6 + random.uniform(size=30), random.normal(size=30)
    column = [Fraction(each) ** 2 - 10**12 for each in a]
    close(sw.fit("y ~ I(a*a - 1e12)", {"a": a, "y": y}).coef, Exact([np.ones(30), column], y).coef, 13)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_extreme_units_work_up_to_the_limit(scale):
    x, y = np.random.default_rng(0).normal(size=(2, 30))
    for noise in (y, x + 1e-9 * y):
        fit, exact = sw.fit_xy(x * scale, noise / scale), Exact([np.ones(30), x * scale], noise / scale)
        close(fit.coef, exact.coef, 13)
        close(fit.se, exact.se, 13)
    with refuses("x1", "limits"):
        sw.fit_xy(x * scale**2, y)


@pytest.mark.parametrize(
    "name, column, degree",
    [("nist/Filip", "x", 10), ("traps/year_cubic", "year", 3), ("traps/timestamp_offset", "t", 1)],
)
def test_hard_cases_keep_their_digits_after_the_fit(reference, tmp_path, name, column, degree):
    data, formula = pl.read_csv(reference / f"{name}.csv").sort(column), f"y ~ poly({column}, {degree})"
    columns, half = powers(data[column], degree), data.height // 2
    exact = Exact(columns, data["y"])
    sw.fit(formula, data[:half]).save(tmp_path / "half.json")
    fitted, leverage = zip(*map(exact.at, zip(*columns, strict=True)), strict=True)
    margin = [
        stats.t.ppf(0.975, data.height - degree - 1) * float(mpmath.sqrt(exact.variance * each))
        for each in leverage
    ]
    for fit in (sw.fit(formula, data), sw.load(tmp_path / "half.json").update(data[half:])):
        close(fit.coef, exact.coef, 13)
        close(fit.se, exact.se, 13)
        rows = fit.augment(data)
        close(rows["prediction"], fitted, 13)
        close(rows["mean_upper"], np.array(fitted, float) + margin, 12)
        close(rows["mean_upper"] - rows["prediction"], margin, 11)

    meat = mpmath.zeros(degree + 1)
    for row, y, value, own in zip(zip(*columns, strict=True), data["y"], fitted, leverage, strict=True):
        pull = mpmath.matrix([mpmath.mpf(each.numerator) / each.denominator for each in row]) * (
            (y - value) / (1 - own)
        )
        meat += pull * pull.T
    robust = exact.inverse * meat * exact.inverse
    close(sw.fit(formula, data, cov="hc3").se, [mpmath.sqrt(robust[j, j]) for j in range(degree + 1)], 12)


@pytest.mark.parametrize("count", [12, 200, 9000])
def test_an_exact_weighted_fit_has_exact_zeros(count):
    random = np.random.default_rng(count)
    x, z = random.integers(-50, 50, (2, count)) / 8
    fit = sw.fit("y ~ x * z", {"x": x, "z": z, "y": 3 * x, "w": random.uniform(0.5, 2, count)}, weights="w")
    assert list(fit.coef.values()) == [0, 3, 0, 0]


@pytest.mark.parametrize("seed", range(12))
def test_the_quick_bound_clears_only_what_the_full_estimate_does(seed, monkeypatch):
    random, verdicts = np.random.default_rng(seed), []
    X = random.normal(size=(900, 70)) + random.uniform(0, 3) * random.normal(size=(900, 1))
    slopes = random.normal(size=70) * (random.random(70) < 0.9)
    for noise in np.geomspace(1e-4, 1, 25):
        y = X @ slopes + noise * random.normal(size=900)
        rows = Rows(range(900), (Dense(as_extended(X)),), as_extended(y))
        factor = factorise(summarise(rows, np.zeros(71)), Columns(intercept=True))
        verdicts.append(accuracy.safety(factor, None))
        with monkeypatch.context() as patch:
            patch.setattr(accuracy, "MANY_COLUMNS", 1_000)
            assert accuracy.safety(factor, None) == verdicts[-1]
    assert set(verdicts) == {(True, False), (True, True)}
