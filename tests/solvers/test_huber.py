"""Huber fits solve their own equations, by few passes and few kept rows."""

import numpy as np
import pytest
from awkward import FORMULA, KINDS, awkward, costs
from oracles import close, codes, same_fit, values
from scipy.linalg import null_space

import slopewise as sw
from slopewise.solvers.huber import band, solver


def fitted(data, formula=FORMULA, **options):
    return sw.fit(formula, data, loss="huber", **options)


def reweighted(A, y, steps=3_000):
    """The textbook's iteration from least squares, and its last scale."""
    weights = np.ones(len(y))
    for _ in range(steps):
        b = np.linalg.solve(A.T * weights @ A, A.T * weights @ y)
        sizes = abs(y - A @ b)
        if (scale := np.median(sizes) / 0.6745) < 1e-12:
            break
        weights = 1.345 * scale / np.maximum(sizes, 1.345 * scale)
    return b, scale


def assert_solved(fit, data, A):
    roots = data["w"] ** 0.5
    r = roots * fit.residuals(data)
    c = 1.345 * np.median(abs(r)) / 0.6745
    if fit.se["a"] is None:
        assert c < 1e-12 and "perfect_fit" in codes(fit)
    else:
        assert (abs(np.clip(r, -c, c) * roots @ A) < 1e-10 * c * (roots @ abs(A))).all()
        inside = np.linalg.qr(A[abs(r) < 0.999_999 * c], "r")
        is_free = (abs(null_space(inside, 1e-10)) > 1e-8).any(axis=1)
        assert [se is None for se in fit.se.values()] == is_free.tolist()
        assert min(filter(None, fit.se.values())) > 1e-12


@pytest.mark.parametrize("kind", KINDS)
def test_the_equations_hold(kind):
    for seed, n in enumerate([14, 14, 60, 60, 500]):
        data, A = awkward(kind, n, seed)
        assert_solved(fitted(data, weights="w"), data, A)


@pytest.mark.parametrize("kind", ["cauchy", "skewed", "counts", "ties", "few_zeros", "wild_y"])
def test_the_solution_is_the_one_that_reweighting_reaches(kind):
    data, A = awkward(kind, 100)
    close(fitted(data).coef, reweighted(A, data["y"], 300)[0], 11)


@pytest.mark.parametrize("kind", KINDS)
def test_a_band_gives_the_fit_of_all_rows(kind, monkeypatch, small_batches):
    data, A = awkward(kind, 25_000)
    options = {"weights": "w", "cov": "hc1" if len(kind) % 2 else None}
    want = fitted(data, **options)
    monkeypatch.setattr(solver, "FEW_ROWS", 0)
    small_batches(9_000)
    fit = fitted(data, **options)
    assert_solved(fit, data, A)
    unique = slice(5)  # a tiny level whose rows are all far out has many solutions
    np.testing.assert_allclose(values(fit.coef)[unique], values(want.coef)[unique], 1e-9, 1e-13)
    close(fit.se, want.se, 8)


@pytest.mark.parametrize("kind", ["normal", "cauchy", "sorted"])
def test_many_rows_take_one_more_pass(kind, monkeypatch):
    data, cost = awkward(kind, 80_000)[0], costs(monkeypatch)
    fit = fitted(data)
    assert cost["passes"] == 1 and cost["kept"] <= 20_000
    monkeypatch.setattr(band, "MOST_SHARE", 0.0)  # as where a band would be too large
    same_fit(fitted(data), fit, 10)
    assert cost["passes"] <= 5


@pytest.mark.parametrize("share", [0.6, 0.7, 0.73, 0.76, 0.9])
@pytest.mark.parametrize("level", [0.0, 0.3])
def test_a_scale_is_zero_only_where_reweighting_shrinks_it(share, level):
    random = np.random.default_rng(3)
    x = random.normal(size=200)
    y = level + np.where(np.arange(200) < 200 * share, 0, random.exponential(size=200))
    fit, (b, scale) = sw.fit_xy(x, y, loss="huber"), reweighted(np.column_stack([np.ones(200), x]), y)
    assert values(fit.coef) == pytest.approx(b, abs=1e-10)
    assert (fit.se["x1"] is None) == (scale < 1e-11) == (fit.coef["x1"] == 0)


@pytest.mark.parametrize("n", [2, 40, 60_000])
@pytest.mark.parametrize(("intercept", "slope"), [(0, 0), (7.3, 0), (0.1, 0.7), (1e9, 1 / 3)])
def test_an_exact_line_has_no_standard_errors(n, intercept, slope):
    x = np.random.default_rng(0).normal(size=n)
    fit = sw.fit_xy(x, intercept + slope * x + 5 * (np.arange(n) % 9 == 4), loss="huber")
    assert values(fit.coef) == pytest.approx([intercept, slope], rel=1e-6 if intercept > 10 else 1e-13, abs=0)
    assert set(fit.se.values()) == {None} and "perfect_fit" in codes(fit)


@pytest.mark.parametrize("n", [300, 60_000])
def test_offsets_and_wild_rows_cost_no_digits(n):
    random = np.random.default_rng(1)
    x = random.integers(0, 10_000, n).astype(float)
    y = np.round(64 * (3 * x + random.standard_t(3, n))) / 64
    y[5] = 1e6
    want = sw.fit_xy(x, y, loss="huber")
    wild = [(x, np.where(y == 1e6, each, y)) for each in (1e14, 9.97e36)]
    for other in [(x + 1.7e12, y + 1e13), *wild]:
        fit = sw.fit_xy(*other, loss="huber")
        close([fit.coef["x1"], fit.se["x1"]], [want.coef["x1"], want.se["x1"]], 12 if n < 1_000 else 10)


def test_many_tiny_levels_with_long_tails():
    random, g = np.random.default_rng(0), np.arange(3_000) % 100
    g[-150:] = 100 + np.arange(150) // 3
    a, b = random.normal(size=(2, 3_000))
    data = {"a": a, "b": b, "g": g, "w": np.ones(3_000), "y": a + random.standard_cauchy(3_000) ** 3}
    assert_solved(fitted(data), data, np.column_stack([a, b, g[:, None] == np.unique(g)]))


def test_a_variance_that_is_zero_by_algebra_is_none_term_by_term():
    g, y = np.repeat(np.arange(40), 9), np.random.default_rng(0).normal(size=360)
    assert set(fitted({"g": g, "y": y}, "y ~ C(g)", cluster="g").se.values()) == {None}
    fit = fitted({"g": g % 4, "y": np.where(g % 4, y, 2.0)}, "y ~ C(g)", cov="hc1")
    assert [se is None for se in fit.se.values()] == [True, False, False, False]


def test_aliased_columns():
    x, y = np.random.default_rng(0).normal(size=(2, 31))
    data = {"x": x, "twice": 2 * x, "zero": 0 * x, "y": y}
    close(values(fitted(data, "y ~ x + twice").coef)[:2], fitted(data, "y ~ x").coef, 13)
    assert fitted(data, "y ~ zero - 1").coef == {"zero": None}


@pytest.mark.parametrize("far", [[-40, 50], [-90, -50, 60, 1000], [-900, -30, 20, 21]])
@pytest.mark.parametrize("options", [{}, {"cov": "hc1"}, {"cov": "hc3"}])
def test_a_level_of_outliers_alone_has_no_standard_error(far, options):
    random = np.random.default_rng(3)
    x, e = random.normal(size=(2, 80))
    g = np.array(["a", "b"] * 40)
    e[: len(far)], g[: len(far)] = far, "c"
    fit = fitted({"x": x, "g": g, "y": x + e}, "y ~ x + g", **options)
    assert [term for term, se in fit.se.items() if se is None] == ["g[c]"]
    assert {"not_unique", "undefined_standard_error"} <= set(codes(fit))
    g[len(far)] = "c"  # one more row decides it
    fit = fitted({"x": x, "g": g, "y": x + e}, "y ~ x + g")
    assert fit.se["g[c]"] > 0 and "not_unique" not in codes(fit)
