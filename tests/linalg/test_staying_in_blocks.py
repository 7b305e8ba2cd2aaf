"""Coded and sparse blocks are not filled in, and give what the same columns give when they are dense."""

from fractions import Fraction

import numpy as np
import pytest
from oracles import close
from scipy import sparse

import slopewise as sw
from slopewise.linalg import blocks, effects, reweighting
from slopewise.linalg.extended import as_extended
from slopewise.linalg.factorisation import EXTENDED_ROWS
from slopewise.linalg.kernels import by_code
from slopewise.solvers.huber import newton
from slopewise.solvers.quantile import simplex

ROWS, LEVELS = 4_400, 16
ERRORS = [{}, {"cov": "hc1"}, {"cluster": "firm"}, {"cluster": ["street", "year"]}]


def panel(seed=0):
    random = np.random.default_rng(seed)
    sizes = {"firm": 90, "year": 7, "street": 300, "g": LEVELS}
    data = {name: random.integers(0, size, ROWS) for name, size in sizes.items()}
    of_firm = random.normal(size=90)[data["firm"]]
    x, z = random.normal(size=(2, ROWS))
    linear = 0.3 * x + np.sin(data["g"]) / 3 + of_firm / 2 + data["year"] / 10
    return data | {
        "x": x + of_firm,
        "z": z,
        "size": 1e3 * of_firm,  # the effects explain it
        "w": np.exp(random.normal(size=ROWS)),
        "y": linear + random.normal(size=ROWS),
        "count": random.poisson(np.exp(linear + 1)),
        "cost": random.gamma(3, np.exp(linear)),
    }


def with_dummies(data):
    dummies = {f"d{level}": 1.0 * (data["g"] == level) for level in range(1, LEVELS)}
    return data | dummies, " + ".join(dummies)


def same(ours, dense, digits=10):
    assert ours.df_resid == dense.df_resid and len(ours.aliased) == len(dense.aliased)
    for mine, theirs in ((ours.coef, dense.coef), (ours.se, dense.se)):
        close(*([each for each in found.values() if each is not None] for found in (mine, theirs)), digits)


@pytest.fixture
def filled(monkeypatch):
    """How many rows of scattered blocks have been filled in at once, each time."""
    counts = [0]
    for kind in (blocks.Coded, blocks.Sparse):

        def counting(block, fill=kind.filled_in):
            counts.append(len((values := fill(block)).high))
            return values

        monkeypatch.setattr(kind, "filled_in", counting)
    return counts


@pytest.mark.parametrize(
    "absorb, errors",
    [
        (["firm"], ERRORS[1]),
        (["firm"], ERRORS[3]),
        (["firm", "year"], ERRORS[0]),
        (["firm", "year"], ERRORS[2]),
        (["street", "firm", "year"], ERRORS[1]),
    ],
    ids=str,
)
def test_absorbing_leaves_a_category_coded(kernel, filled, absorb, errors):
    data, dummies = with_dummies(panel())
    options = {"absorb": absorb, "weights": "w", **errors}
    ours = sw.fit("y ~ x + C(g) + z + size", data, **options)
    assert max(filled) == 0 and list(ours.aliased) == ["size"]
    same(ours, sw.fit(f"y ~ x + {dummies} + z + size", data, **options))


@pytest.mark.parametrize("errors", [{"cov": "hc3"}, {"cov": "hac"}, {"cluster": "street"}], ids=str)
def test_absorbing_across_batches(small_batches, errors):
    data, dummies = with_dummies(panel())
    absorb = "firm" if errors.get("cov") == "hc3" else ["firm", "year"]
    dense = sw.fit(f"y ~ {dummies} + x", data, absorb=absorb, **errors)
    small_batches(1_000)
    ours = sw.fit("y ~ C(g) + x", data, absorb=absorb, **errors)
    same(ours, dense)
    close(ours.predict(data), dense.predict(data), 8)


@pytest.mark.parametrize("errors", ERRORS[1:3], ids=str)
def test_absorbing_leaves_a_matrix_sparse(kernel, filled, errors):
    data, X = panel(), sparse.random_array((ROWS, 60), density=0.03, format="csr", rng=1)
    options = {"absorb": data["firm"]} | {name: data.get(value, value) for name, value in errors.items()}
    y = data["y"] + X @ np.arange(1.0, 61)
    ours = sw.fit_xy(X, y, **options)
    assert max(filled) == 0
    same(ours, sw.fit_xy(X.toarray(), y, **options))


@pytest.mark.parametrize("hard", ["large effects", "far", "nested", "nearly nested", "no noise", "collinear"])
def test_hard_columns_keep_their_digits(kernel, hard):
    data = panel()
    data |= {
        "large effects": {"y": data["y"] + 1e5 * data["size"], "x": data["x"] + 1e2 * data["size"]},
        "far": {"x": data["x"] + 1e9, "y": data["y"] + 1e9},
        "nested": {"g": np.where(data["firm"] < 9, 3, np.where(data["g"] == 3, 4, data["g"]))},
        "nearly nested": {"g": np.where(np.arange(ROWS) < 60, data["g"], data["firm"] % LEVELS)},
        "no noise": {"y": data["x"] + np.cos(data["g"]) + data["size"] / 1e3 + 1e-3 * data["y"]},
        "collinear": {"z": (data["g"] == 5) + 1e-4 * data["z"]},
    }[hard]
    data, dummies = with_dummies(data)
    fits = [sw.fit(f"y ~ x + z + {g}", data, absorb=["firm", "year"], cov="hc1") for g in ("C(g)", dummies)]
    same(*fits, 9)


@pytest.mark.parametrize(
    "absorb, response, family",
    [
        (["firm"], "count", "poisson"),
        (["street", "firm"], "count", "poisson"),
        (["firm", "year"], "cost", "gamma"),
    ],
    ids=str,
)
def test_a_family_steps_from_the_last_effects(kernel, filled, monkeypatch, absorb, response, family):
    data, built, build = panel(), [], effects.NormalEquations.__init__
    monkeypatch.setattr(effects.NormalEquations, "__init__", lambda *given: built.append(build(*given)))
    options = {"family": family, "absorb": absorb, "cluster": "street"}
    ours = sw.fit(f"{response} ~ x + C(g) + size", data, **options)
    assert max(filled) == 0 and len(built) <= 2
    monkeypatch.setattr(reweighting.Reweighting, "_from_sums", lambda *given: None)
    data, dummies = with_dummies(data)
    same(ours, sw.fit(f"{response} ~ x + {dummies} + size", data, **options), 9)


def test_absorbed_counts_agree_with_a_dummy_for_every_level(kernel):
    data = panel()
    ours = sw.fit("count ~ x + C(g)", data, family="poisson", absorb=["firm", "year"], cov="hc0")
    whole = sw.fit("count ~ x + C(g) + C(firm) + C(year)", data, family="poisson", cov="hc0")
    for mine, theirs in ((ours.coef, whole.coef), (ours.se, whole.se)):
        close(list(mine.values()), [theirs[name] for name in mine], 9)


def newey_west(X, y, lags):
    q, r = np.linalg.qr(np.column_stack([np.ones(len(y)), X]))
    scores = q * (y - q @ (q.T @ y))[:, None]
    meat = scores.T @ scores
    for lag in range(1, lags + 1):
        lagged = scores[lag:].T @ scores[:-lag]
        meat += (1 - lag / (lags + 1)) * (lagged + lagged.T)
    inverse = np.linalg.inv(r)
    return np.sqrt((inverse @ meat @ inverse.T).diagonal() * len(y) / (len(y) - len(r)))


@pytest.mark.parametrize("lags", [0, 9, 150])
def test_newey_west_in_blocks(kernel, filled, small_batches, lags):
    random, count = np.random.default_rng(2), 19_000
    small_batches(9_400)
    x, g = random.normal(size=(count, 15)) + 5, random.integers(0, 30, count)
    y = x.sum(axis=1) + np.convolve(random.normal(size=count), np.ones(5), "same")
    fit = sw.fit_xy(x, y, cov="hac", lags=lags)
    close(list(fit.se.values()), newey_west(x, y, lags), 10)
    if lags < 10:
        fit = sw.fit("y ~ x + C(g)", {"y": y, "x": x[:, 0], "g": g}, cov="hac", lags=lags)
        close(list(fit.se.values()), newey_west(np.c_[x[:, 0], np.eye(30)[g, 1:]], y, lags), 10)
        X = sparse.random_array((count, 40), density=0.05, format="csr", rng=1)
        close(list(sw.fit_xy(X, y, cov="hac", lags=lags).se.values()), newey_west(X.toarray(), y, lags), 10)
        assert max(filled) <= 200


@pytest.mark.parametrize("options", [{"loss": "huber"}, {"loss": "quantile", "quantile": 0.3}], ids=str)
def test_robust_losses_on_many_sparse_columns(filled, monkeypatch, options):
    random, X = np.random.default_rng(3), sparse.random_array((5_000, 100), density=0.02, format="csr", rng=1)
    y = X @ random.normal(0, 1e3, 100) + random.standard_t(3, 5_000)
    ours = sw.fit_xy(X, y, **options)
    assert max(filled) <= 101
    for solver in (newton, simplex):
        monkeypatch.setattr(solver, "FEW_COLUMNS", 1_000)
    same(ours, sw.fit_xy(X.toarray(), y, **options))


def test_sparse_rows_times_a_vector_in_two_words(filled):
    X = sparse.random_array((40, 200), density=0.03, format="csr", rng=4)
    b = as_extended(np.random.default_rng(4).normal(size=200)).padded(2) / as_extended(np.full(200, 3.0))
    product = blocks.Sparse(X).times_precisely(b, EXTENDED_ROWS)
    exact = np.vectorize(Fraction)
    errors = exact(X.toarray()) @ sum(map(exact, b.words)) - sum(map(exact, product.words))
    assert max(filled) == 0 and np.abs(errors).max() < 1e-31


@pytest.mark.parametrize("kernel", ["compiled"], indirect=True)
@pytest.mark.parametrize("stray", [-1, 5])
def test_a_loop_refuses_a_code_that_has_no_level(kernel, stray):
    values, codes = np.ones(ROWS), np.append(np.arange(ROWS - 1) % 5, stray)
    with pytest.raises(sw.SlopewiseError, match="changed while"):
        by_code.sums([values], np.zeros(2), values, [codes], [5])
