"""Rows that stay sparse give what the same rows give when dense."""

import numpy as np
import pytest
from oracles import close, refuses, values
from scipy import sparse

import slopewise as sw
from slopewise.linalg.kernels import compiled

N = 3_000


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    X = sparse.random_array((N, 40), density=0.05, rng=0, format="lil")
    X[:, 3] = random.normal(size=(N, 1)) + 7
    return X.tocsr(), X @ random.normal(size=40) + random.normal(size=N), random.uniform(1, 2, N)


def near(a, b):
    np.testing.assert_allclose(values(a), values(b), rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cov": "hc3"},
        {"cov": "hac"},
        {"cluster": np.arange(N) % 99},
        {"absorb": np.arange(N) % 9},
        {"penalty": "lasso"},
        {"loss": "huber"},
        {"loss": "quantile"},
        {"family": "logistic"},
        {"method": "gd"},
    ],
    ids=lambda options: ",".join(options),
)
def test_every_kind_of_fit(rows, options, kernel):
    X, y, w = rows
    y = y > np.median(y) if "family" in options else y
    fit, dense = (sw.fit_xy(each, y, weights=w, **options) for each in (X, X.toarray()))
    near(fit.coef, dense.coef)
    near(fit.se, dense.se)
    assert [check.ok for check in fit.checks.values()] == [check.ok for check in dense.checks.values()]


def test_old_and_new_rows_may_differ_in_kind(rows):
    X, y, _ = rows
    whole = sw.fit_xy(X.toarray(), y)
    close(whole.predict(X), whole.predict(X.toarray()))
    close(whole.influence(X, y)["leverage"], whole.influence()["leverage"])
    near(sw.fit_xy(X[:1500].toarray(), y[:1500]).update(X[1500:], y[1500:]).coef, whole.coef)
    near(sw.fit_xy(X[:1500], y[:1500]).update(X[1500:].toarray(), y[1500:]).coef, whole.coef)


def test_blanks_offsets_and_aliases(rows):
    X, y, _ = rows
    X = sparse.hstack([X, X[:, [0]] * 0.3, 1e9 + X[:, [3]].toarray() ** 2, np.ones((N, 1))], "csr")
    X.data[5] = np.nan
    fit, dense = sw.fit_xy(X, y), sw.fit_xy(X.toarray(), y)
    assert (fit.n, fit.aliased) == (N - 1, ["x41", "x43"])
    near(fit.coef, dense.coef)
    X.data[5] = np.inf
    with refuses("finite"):
        sw.fit_xy(X, y)


@pytest.mark.parametrize("cells", [1, 90, 10**6])
def test_the_number_of_panels_changes_no_bit(rows, kernel, cells, monkeypatch):
    X, y, w = rows
    whole = sw.fit_xy(X, y, weights=w)
    monkeypatch.setattr(compiled, "PANEL_CELLS", cells)
    monkeypatch.setattr(compiled, "LISTED_ENTRIES", 7)
    monkeypatch.setattr(compiled, "ENTRIES_WORTH_THREADS", 0)
    assert sw.fit_xy(X, y, weights=w).se == whole.se
