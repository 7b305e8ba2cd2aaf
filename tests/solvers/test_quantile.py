"""Quantile fits reach the minimum of their linear programme, by few passes and few kept rows."""

import mpmath
import numpy as np
import pytest
from awkward import FORMULA, KINDS, awkward, costs
from oracles import close, codes, refuses, values
from scipy import optimize, sparse, stats

import slopewise as sw
from slopewise.solvers.quantile import band


def fitted(data, tau=0.5, formula=FORMULA, **options):
    return sw.fit(formula, data, loss="quantile", quantile=tau, **options)


def loss(e, tau, w=1.0):
    return np.sum(w * e * (tau - (e < 0)))


def assert_minimum(b, A, y, w, tau):
    """HiGHS must find scores for the rows on the line that balance those of all the others."""
    e = y - A @ b
    on = abs(e) <= 2e-14 * (abs(A) @ abs(b)) + 1e-13
    rows, which = np.unique(A[on], axis=0, return_inverse=True)
    weights = np.bincount(which.ravel(), w[on])
    found = optimize.linprog(
        np.zeros(len(rows)),
        A_eq=rows.T,
        b_eq=-(w * (tau - (e < 0)))[~on] @ A[~on],
        bounds=np.column_stack([(tau - 1) * weights, tau * weights]),
        method="highs-ipm",
        options={"presolve": False},
    )
    assert found.status == 0 and np.linalg.matrix_rank(rows) == len(b)


@pytest.mark.parametrize("kind", KINDS)
def test_the_loss_is_that_of_the_linear_programme(kind):
    for seed, (n, tau) in enumerate([(14, 0.5), (60, 0.001), (60, 0.75), (300, 0.5), (300, 0.99)]):
        data, A = awkward(kind, n, seed)
        y, w, fit = data["y"], data["w"], fitted(data, tau, weights="w")
        assert_minimum(values(fit.coef), A, y, w, tau)
        if kind != "far_x":  # where HiGHS itself lacks the digits
            bounds = np.column_stack([(tau - 1) * w, tau * w])
            best = -optimize.linprog(-y, A_eq=A.T, b_eq=np.zeros(A.shape[1]), bounds=bounds).fun
            assert loss(fit.residuals(data), tau, w) == pytest.approx(best, rel=1e-9, abs=1e-12)
        assert all(se is None or se > 1e-12 for se in fit.se.values())


@pytest.mark.parametrize(("kind", "tau"), list(zip(KINDS, [0.5, 0.9, 0.002, 0.3] * 4, strict=False)))
def test_a_band_gives_the_minimum_of_all_rows(kind, tau):
    data, A = awkward(kind, 12_000)
    assert_minimum(values(fitted(data, tau, weights="w").coef), A, data["y"], data["w"], tau)


@pytest.mark.parametrize("kind", ["normal", "ties", "zeros", "sorted", "tiny_levels"])
def test_many_rows_take_few_passes_and_few_are_kept(kind, monkeypatch):
    cost = costs(monkeypatch)
    fitted(awkward(kind, 60_000)[0])
    assert cost["passes"] <= 5 and cost["kept"] < 12_000


@pytest.mark.parametrize("reach", [0.3, 1.0])
def test_a_band_that_is_too_narrow_is_repaired(reach, monkeypatch):
    data = awkward("fan", 20_000)[0]
    want = fitted(data, 0.7)
    monkeypatch.setattr(band, "REACH", reach)
    cost = costs(monkeypatch)
    close(fitted(data, 0.7).coef, want.coef, 13)
    assert cost["passes"] > 4


def test_wide_and_sparse_blocks_and_no_intercept(small_batches):
    random, n = np.random.default_rng(0), 15_000
    x, g, e = random.normal(size=n), random.integers(0, 30, n), random.standard_t(3, n)
    data, levels = {"x": x, "g": g, "y": x + g + e}, g[:, None] == np.arange(1, 30)
    A = np.column_stack([np.ones(n), x, levels])
    small_batches(4_000)
    fit = fitted(data, 0.4, "y ~ x + C(g)")
    assert_minimum(values(fit.coef), A, data["y"], np.ones(n), 0.4)
    from_sparse = sw.fit_xy(sparse.csr_array(A[:, 1:]), data["y"], loss="quantile", quantile=0.4)
    close(from_sparse.coef, values(fit.coef), 12)
    assert_minimum(values(fitted(data, 0.4, "y ~ x - 1").coef), x[:, None], data["y"], np.ones(n), 0.4)


@pytest.mark.parametrize("offset", [0.0, 1e6, 1.7e12])
def test_the_vertex_has_every_digit(offset):
    random = np.random.default_rng(1)
    x, z = random.integers(0, 10_000, (2, 400)).astype(float)
    y = np.round(8 * (3 * x - z + random.normal(size=400))) / 8
    plain, shifted = (fitted({"x": x + by, "z": z, "y": y + by}, 0.3, "y ~ x + z") for by in (0, offset))
    basis = np.argsort(abs(plain.residuals({"x": x, "z": z, "y": y})))[:3]
    rows = mpmath.matrix(np.column_stack([np.ones(3), x[basis] + offset, z[basis]]))
    close(shifted.coef, list(mpmath.lu_solve(rows, mpmath.matrix(y[basis] + offset))), 14)
    close(values(shifted.se)[1:], values(plain.se)[1:], 11)


@pytest.mark.parametrize("wild", [1e14, -9.97e36])
def test_how_wild_a_row_is_does_not_matter(wild):
    data = awkward("normal", 200)[0]
    fits = [fitted(data | {"y": np.append(each, data["y"][1:])}) for each in (np.sign(wild) * 1e3, wild)]
    close(fits[1].coef, fits[0].coef, 13)
    close(fits[1].se, fits[0].se, 11)


@pytest.mark.parametrize("kind", ["ties", "counts", "tiny_levels"])
def test_row_order_batches_and_repeats_pick_the_same_of_many_minima(kind, small_batches):
    data = awkward(kind, 90)[0] | {"w": 1 + np.arange(90) % 2}
    want = values(fitted(data, weights="w").coef)
    order = np.random.default_rng(0).permutation(np.repeat(np.arange(90), data["w"]))
    small_batches()
    got = values(fitted({name: each[order] for name, each in data.items()}).coef)
    assert got == pytest.approx(want, rel=1e-12, abs=1e-14)
    assert fitted({"y": [4, 1, 3, 2]}, formula="y ~ 1").coef["Intercept"] == 2


@pytest.mark.parametrize("n", [2, 40, 15_000])
@pytest.mark.parametrize(("intercept", "slope"), [(0, 0), (7.3, 0), (0.1, 0.7), (1e9, 1 / 3)])
def test_an_exact_line_has_no_standard_errors(n, intercept, slope):
    x = np.random.default_rng(0).normal(size=n)
    y = intercept + slope * x + 5 * (np.arange(n) % 9 == 4)
    fit = sw.fit_xy(x, y, loss="quantile")
    assert values(fit.coef) == pytest.approx([intercept, slope], rel=1e-6 if intercept > 10 else 1e-13, abs=0)
    assert set(fit.se.values()) == {None} and "no_standard_errors" in codes(fit)


def test_a_level_of_far_smaller_numbers_keeps_its_own_median():
    g, y = np.arange(303) % 3, np.random.default_rng(0).normal(size=303)
    y *= np.where(g, 1e6, 1e-9)
    close(fitted({"g": g, "y": y}, formula="y ~ C(g)").coef["Intercept"], np.median(y[g == 0]), 13)


def test_standard_errors_are_powells():
    data, A = awkward("weights", 500)
    fit, w = fitted(data, 0.3, weights="w"), data["w"]
    e, x = fit.residuals(data), stats.norm.ppf(0.3)
    h = (1.5 * stats.norm.pdf(x) ** 2 / (2 * x**2 + 1) * stats.norm.ppf(0.975) ** 2 / 500) ** (1 / 3)
    h = (stats.norm.ppf(0.3 + h) - stats.norm.ppf(0.3 - h)) * min(e.std(ddof=1), stats.iqr(e) / 1.34)
    bread = np.linalg.inv(A.T * w * stats.norm.pdf(e, scale=h) @ A)
    close(fit.se, np.sqrt(0.21 * (bread @ (A.T * w**2 @ A) @ bread).diagonal()), 10)


def test_a_variance_that_is_zero_by_algebra_is_none_term_by_term():
    g, y = np.repeat(np.arange(40), 9), np.random.default_rng(0).normal(size=360)
    assert set(fitted({"g": g, "y": y}, 0.3, "y ~ C(g)", cluster="g").se.values()) == {None}
    fit = fitted({"g": g % 4, "y": np.where(g % 4, y, 2.0)}, formula="y ~ C(g)", cov="hc1")
    assert [se is None for se in fit.se.values()] == [True, False, False, False]
    assert "undefined_standard_error" in codes(fit)


def test_aliased_columns_and_leverages():
    x, y = np.random.default_rng(0).normal(size=(2, 31))
    data = {"x": x, "twice": 2 * x, "zero": 0 * x, "y": y}
    close(values(fitted(data, formula="y ~ x + twice").coef)[:2], fitted(data, formula="y ~ x").coef, 14)
    assert fitted(data, formula="y ~ zero - 1").coef == {"zero": None}
    with refuses("cov='hc3'", "cov='hc1'"):
        fitted(data, formula="y ~ x", cov="hc3")


@pytest.mark.parametrize(
    ("tau", "warns", "has_errors"),
    [
        (1e-4, True, False),
        (0.996, True, False),
        (0.995, True, True),
        (0.02, True, True),
        (0.975, False, True),
    ],
)
def test_a_quantile_with_few_rows_beyond_it_says_so(tau, warns, has_errors):
    x, e = np.random.default_rng(0).normal(size=(2, 200))
    fit = sw.fit("y ~ x", {"x": x, "y": x + e}, loss="quantile", quantile=tau)
    assert ("extreme_quantile" in codes(fit), fit.se["x"] is not None) == (warns, has_errors)
