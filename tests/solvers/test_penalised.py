"""Penalties: their digits, the choice of alpha, and more columns than rows."""

import mpmath
import numpy as np
import polars as pl
import pytest
from oracles import close, refuses, values
from scipy import sparse
from sklearn import linear_model
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import slopewise as sw
from slopewise.fitting import pipeline
from slopewise.linalg.splits import Folds


def exact_ridge(X, y, alpha):
    X, y, n = mpmath.matrix(X.tolist()), mpmath.matrix(y.tolist()), len(y)
    means = mpmath.ones(1, n) * X / n
    centred = X - mpmath.ones(n, 1) * means
    gram = centred.T * centred / n
    slopes = (gram + alpha * mpmath.diag([gram[j, j] for j in range(X.cols)])) ** -1 * (centred.T * y / n)
    intercept = sum(y) / n - (means * slopes)[0]
    errors = y - X * slopes - intercept * mpmath.ones(n, 1)
    return [float(each) for each in (intercept, *slopes)], float((errors.T * errors)[0] / n)


@pytest.mark.parametrize(
    "offset, gap, noise, alpha",
    [(0, 1, 1, 0.1), (1e9, 1, 1, 0.1), (0, 1e-6, 1, 1e-13), (1e6, 1e-4, 1e-7, 1e-11)],
)
def test_ridge_has_thirteen_digits_however_hard(kernel, offset, gap, noise, alpha):
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 3))
    X[:, 1] = X[:, 0] + gap * X[:, 1]
    y = X @ [1, -2, 0.5] + noise * random.normal(size=60)
    fit, (line, mse) = (
        sw.fit_xy(X + offset, y, penalty="ridge", alpha=alpha),
        exact_ridge(X + offset, y, alpha),
    )
    close(fit.coef, line, 13)
    close([fit.mse], [mse], 12)


@pytest.mark.parametrize("intercept", ["", "- 1"])
@pytest.mark.parametrize("options", [{"penalty": "ridge"}, {"penalty": "lasso"}, {"positive": True}], ids=str)
def test_a_centre_far_from_the_means_costs_no_digits(small_batches, options, intercept):
    random = np.random.default_rng(0)
    t = 1.7e9 + 10 * random.normal(size=200)
    rows = pl.DataFrame({"t": t, "y": (t - 1.7e9) / 10 + random.normal(size=200) + 3})
    blanks = pl.concat([rows.with_columns(t=pl.lit(None, pl.Float64))] * 330)[
        : 2**16 + 4
    ]  # a whole deal of the folds
    want = sw.fit(f"y ~ t {intercept}", rows, **options)
    small_batches(40_000)
    got = sw.fit(f"y ~ t {intercept}", pl.concat([blanks, rows]), **options)
    close(got.coef, want.coef, 11)
    close(got.residuals(rows), want.residuals(rows), 7)


def wide_rows(rows=40, columns=90):
    random = np.random.default_rng(1)
    X = (random.normal(size=(rows, columns)) + random.normal(size=(rows, 1))) * random.uniform(
        0.1, 9, columns
    )
    X[:, 7] = 3.0
    return X + 5, X[:, :4] @ [1, -1, 0.5, 0.3] + random.normal(size=rows), random.uniform(0.5, 2, rows)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("family", ["gaussian", "logistic"])
@pytest.mark.parametrize(
    "options",
    [{"penalty": "ridge"}, {"penalty": "lasso"}, {"penalty": "elastic_net", "l1_ratio": 0.05, "alpha": 0.1}],
    ids=str,
)
def test_the_rows_and_their_summary_give_the_same_fit(monkeypatch, options, family, intercept):
    X, y, w = wide_rows()
    y = y > np.median(y) if family == "logistic" else y
    fits = []
    for least in (0, 10**6):
        monkeypatch.setattr(pipeline, "FEWEST_WIDE_COLUMNS", least)
        monkeypatch.setattr(pipeline, "FEWEST_WITHOUT_UPDATES", least)
        fits.append(sw.fit_xy(X, y, intercept, weights=w, family=family, **options))
        if options["penalty"] == "ridge" and family == "gaussian":  # its folds differ in their spreads
            options = options | {"alpha": fits[0].alpha}
    close([fits[0].alpha], [fits[1].alpha], 12)
    np.testing.assert_allclose(*map(values, (each.coef for each in fits)), rtol=1e-7, atol=1e-11)
    close([fits[0].r2 or fits[0].pseudo_r2], [fits[1].r2 or fits[1].pseudo_r2], 7)


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_alpha_is_the_best_for_a_pipeline_fitted_to_each_fold(penalty):
    X, y, _ = wide_rows()
    y += 5 * np.random.default_rng(2).normal(size=len(y))
    fit, dealt = sw.fit_xy(X, y, penalty=penalty), Folds(5, 0).of(range(len(y)))

    def fitted(alpha, rows):
        ridge, lasso = (
            linear_model.Ridge(alpha * rows.sum()),
            linear_model.Lasso(alpha, tol=1e-11, max_iter=10**6),
        )
        steps = (
            (FrozenEstimator(StandardScaler().fit(X)), ridge)
            if penalty == "ridge"
            else (StandardScaler(), lasso)
        )
        return make_pipeline(*steps).fit(X[rows], y[rows])

    def loss(alpha):
        return sum(((fitted(alpha, dealt != k).predict(X) - y)[dealt == k] ** 2).sum() for k in range(5))

    others = (
        np.geomspace(1e3, 1e-6, 100)[:-1:7]
        if penalty == "ridge"
        else fit.alpha * 1e3 ** (np.array([-1, 1]) / 99)
    )
    assert loss(fit.alpha) < min(map(loss, others))
    close(fit.predict(X), fitted(fit.alpha, dealt >= 0).predict(X), 7)


def test_a_wide_model_is_small_and_whole(tmp_path):
    X, y, _ = wide_rows(30, 12_000)
    fit = sw.fit_xy(X, y, penalty="lasso")
    fit.save(tmp_path / "model.json")
    loaded = sw.load(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 300 * X.shape[1]
    assert (loaded.predict(X) == fit.predict(X)).all() and loaded.to_dict() == fit.to_dict()
    assert loaded.plot("penalty").axes and loaded.explain(X[:1]).prediction == pytest.approx(
        fit.predict(X[:1])[0]
    )
    with refuses("12,000 predictors", "penalty"):
        sw.fit_xy(X, y)


def test_a_wide_fit_is_updated_from_its_rows_while_it_has_them(tmp_path):
    X, y, _ = wide_rows(40, 600)
    first = sw.fit_xy(X[:25], y[:25], penalty="ridge", alpha=0.5)
    close(first.update(X[25:], y[25:]).predict(X), sw.fit_xy(X, y, penalty="ridge", alpha=0.5).predict(X))
    first.save(tmp_path / "model.json")
    with refuses("more columns than rows"):
        sw.load(tmp_path / "model.json").update(X[25:], y[25:])


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_wide_sparse_rows(penalty):
    X = sparse.random_array((60, 700), density=0.1, rng=0, format="csr")
    y = X[:, :20].sum(axis=1) + np.random.default_rng(0).normal(size=60) / 10
    fits = [sw.fit_xy(each, y, penalty=penalty) for each in (X, X.toarray())]
    np.testing.assert_allclose(*map(values, (each.coef for each in fits)), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_a_clock_among_wide_sparse_columns_keeps_its_slope(penalty):
    from scipy import sparse

    random = np.random.default_rng(0)
    X, seconds = sparse.random(600, 2000, 0.005, rng=random).toarray(), random.normal(size=600)
    X[:, 0], y = 1.7e9 + 10 * seconds, seconds + random.normal(0, 0.1, 600)
    given = sparse.csc_array(X)
    dense, scattered = (sw.fit_xy(each, y, penalty=penalty, alpha=0.1) for each in (X, given))
    assert scattered.coef["x1"] == pytest.approx(dense.coef["x1"], rel=1e-11) and dense.coef["x1"] > 0.01
    assert np.allclose(scattered.predict(given), dense.predict(X), 0, 1e-10)
    assert np.array_equal(given.toarray(), X)


def test_a_penalised_deviance_is_that_of_the_final_coefficients():
    from scipy.special import xlogy

    for seed in range(12):
        random = np.random.default_rng(seed)
        X = random.normal(size=(80, 3))
        y = random.poisson(np.exp(X @ [0.5, 0.2, 0]))
        fit = sw.fit_xy(X, y, family="poisson", penalty="lasso", alpha=random.uniform(0.02, 0.3))
        mean = fit.predict(X)
        assert fit.deviance == pytest.approx(2 * (xlogy(y, y / mean) - y + mean).sum(), rel=1e-13, abs=0)
