"""Each optimum is verified by its own optimality conditions."""

import numpy as np
import pytest
import statsmodels.api as sm
from oracles import close, codes, refuses, values
from scipy import optimize, special
from sklearn import linear_model, metrics

import slopewise as sw
from slopewise.linalg.splits import Folds


def problem(seed, n=120, p=5):
    random = np.random.default_rng(seed)
    Z = random.normal(size=(n, p)) + random.normal(size=(n, 1))
    y = Z[:, :2] @ [1.0, -1.0] + random.standard_t(3, n)
    return (
        Z * 10.0 ** random.uniform(-2, 2, p) + random.normal(size=p),
        y,
        random.uniform(0.5, 2, n) if seed % 2 else np.ones(n),
    )


def assert_penalised_optimum(fit, X, errors, w, alpha, ratio):
    spreads = np.sqrt(np.cov(X.T, aweights=w, ddof=0).diagonal())
    b = values(fit.coef)[1:] * spreads
    slope = (w * errors) @ X / w.sum() / spreads - alpha * (1 - ratio) * b
    assert abs(w @ errors) / w.sum() < 1e-10
    np.testing.assert_allclose(slope[b != 0], alpha * ratio * np.sign(b[b != 0]), atol=1e-8)
    assert (abs(slope[b == 0]) <= alpha * ratio + 1e-10).all() and set(fit.p.values()) == {None}


@pytest.mark.parametrize("penalty, ratio", [("ridge", 0), ("lasso", 1), ("elastic_net", 0.5)])
@pytest.mark.parametrize("seed, n, p", [(0, 120, 5), (1, 120, 5), (2, 20, 60), (3, 15, 40)])
def test_penalties(penalty, ratio, seed, n, p):
    X, y, w = problem(seed, n, p)
    X[:, -1] = X[:, 0]
    for alpha in (0.3, 0.002, None):
        fit = sw.fit_xy(X, y, penalty=penalty, alpha=alpha, weights=w)
        assert_penalised_optimum(fit, X, fit.residuals(X, y), w, fit.alpha, ratio)
    fit = sw.fit_xy(X, y > 0, penalty=penalty, alpha=0.01, weights=w, family="logistic")
    assert_penalised_optimum(fit, X, (y > 0) - fit.predict(X), w, 0.01, ratio)


def test_cross_validation_picks_the_alpha_with_least_held_out_error():
    X, y, _ = problem(0, 100, 12)
    fit, folds = sw.fit_xy(X, y, penalty="lasso"), Folds(5, 0).of(np.arange(100))

    def held_out(alpha):
        total = 0
        for fold in range(5):
            Z = (X - X[folds != fold].mean(0)) / X[folds != fold].std(0)
            peer = linear_model.Lasso(alpha, tol=1e-12, max_iter=10**5).fit(
                Z[folds != fold], y[folds != fold]
            )
            total += ((y - peer.predict(Z))[folds == fold] ** 2).sum()
        return total

    step = 1e4 ** (1 / 99)
    assert held_out(fit.alpha) < min(held_out(fit.alpha * step**k) for k in (-20, -1, 1, 20))


def test_and_for_a_family_the_alpha_with_least_held_out_deviance():
    X, y, _ = problem(0, 100, 12)
    fit, folds = sw.fit_xy(X, y > 0, family="logistic", penalty="ridge"), Folds(5, 0).of(np.arange(100))

    def held_out(alpha):
        total = 0
        for own in (folds == fold for fold in range(5)):
            Z = (X - X[~own].mean(0)) / X[~own].std(0)
            peer = linear_model.LogisticRegression(C=1 / (alpha * 80), tol=1e-10).fit(Z[~own], y[~own] > 0)
            total += metrics.log_loss(y[own] > 0, peer.predict_proba(Z[own]), normalize=False)
        return total

    assert fit.alpha == pytest.approx(min(np.geomspace(1e3, 1e-6, 30), key=held_out), rel=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_positive_agrees_with_scipy(seed):
    X, y, _ = problem(seed)
    close(sw.fit_xy(X, y, intercept=False, positive=True).coef, optimize.nnls(X, y)[0], 9)


@pytest.mark.parametrize("kind", ["classical", "hc0", "cluster"])
def test_logistic_agrees_with_statsmodels(kind):
    X, y, _ = problem(0, 400)
    groups = np.arange(400) % 40
    ours, theirs = {
        "classical": ({}, {}),
        "hc0": ({"cov": "hc0"}, {"cov_type": "HC0"}),
        "cluster": ({"cluster": groups}, {"cov_type": "cluster", "cov_kwds": {"groups": groups}}),
    }[kind]
    fit = sw.fit_xy(X, y > 0, family="logistic", **ours)
    peer = sm.Logit(y > 0, sm.add_constant(X)).fit(disp=0, tol=1e-13, use_t=kind == "cluster", **theirs)
    close(fit.coef, peer.params)
    close(fit.se, peer.bse, 8)
    close(fit.table()["odds_upper"], np.exp(peer.conf_int()[:, 1]), 7)
    score, p = fit.score(X, y > 0), peer.predict()
    close(
        [score.accuracy, score.auc, score.log_loss, fit.pseudo_r2],
        [
            metrics.accuracy_score(y > 0, p > 0.5),
            metrics.roc_auc_score(y > 0, p),
            metrics.log_loss(y > 0, p),
            peer.prsquared,
        ],
    )
    assert fit.r2 is None and list(fit.checks) == ["collinearity", "calibration"]


def test_logistic_keeps_its_digits_on_timestamps_and_many_rows():
    random = np.random.default_rng(0)
    t = random.integers(0, 300, 120_000)
    y, w = random.uniform(size=len(t)) < special.expit(t / 100 - 1), random.uniform(1, 2, len(t))
    near, far = (sw.fit_xy(t + offset, y, family="logistic", weights=w) for offset in (0, 1_700_000_000))
    close([far.coef["x1"], far.se["x1"]], [near.coef["x1"], near.se["x1"]], 9)
    assert abs((w * (y - near.predict(t))) @ t) < 1e-6


def test_two_words_name_their_event(houses):
    fit = sw.fit("sold ~ area", houses, family="logistic")
    assert "'sold' is 'yes'" in fit.notes[0].message and fit.coef["area"] < 0
    with refuses("two values", "'east'"):
        sw.fit("town ~ area", houses, family="logistic")
    with refuses("two values", "row 0"):
        sw.fit("price ~ area", houses, family="logistic")
    with refuses("'no' or 'yes'"):
        fit.score({"sold": ["maybe"], "area": [1]})
    assert codes(sw.fit_xy(houses["area"], houses["sold"] == "yes")) == ["two_valued_response"]


@pytest.mark.parametrize("seed", range(8))
def test_separation_is_explained(seed):
    X, y, _ = problem(seed, 40 * (1 + seed))
    with refuses("separation", "'x1'", "penalty"):
        sw.fit_xy(X, X[:, 0] > np.median(X[:, 0]), family="logistic")
    rare = (y > 0) & (np.arange(len(y)) % 5 == 0)
    with refuses("separation", "'x2'"):
        sw.fit_xy(np.column_stack([X[:, 3], rare]), y > 0, family="logistic")


@pytest.mark.parametrize("seed", range(6))
def test_huber(seed):
    X, y, w = problem(seed)
    y[0] = 1e9 if seed > 3 else y[0]
    fit = sw.fit_xy(X, y, loss="huber", weights=w)
    errors, A = fit.residuals(X, y) * w**0.5, sm.add_constant(X) * w[:, None] ** 0.5
    bend = 1.345 * np.median(abs(errors)) / 0.6745
    assert (abs(np.clip(errors, -bend, bend) @ A) < 1e-9 * abs(A).sum(0)).all()
    if seed < 4:
        close(fit.se, sm.RLM(y * w**0.5, A).fit(tol=1e-14, maxiter=500).bse, 4)
    assert fit.r2 is None and fit.aic is None


@pytest.mark.parametrize("seed", range(24))
def test_quantile_reaches_the_optimum_of_the_linear_programme(seed):
    X, y, w = problem(seed, 80, 3)
    X, y = (np.sign(X - X.mean(0)), y.round()) if seed % 3 == 0 else (X, y)
    level, A = [0.5, 0.9, 0.25, 0.02][seed % 4], sm.add_constant(X)
    best = optimize.linprog(
        np.r_[np.zeros(4), level * w, (1 - level) * w],
        A_eq=np.hstack([A, np.eye(80), -np.eye(80)]),
        b_eq=y,
        bounds=[(None, None)] * 4 + [(0, None)] * 160,
    )
    errors = sw.fit_xy(X, y, loss="quantile", quantile=level, weights=w).residuals(X, y)
    close(w @ (errors * (level - (errors < 0))), best.fun, 11)
    assert (abs(errors) < 1e-12).sum() >= 4


def test_a_wild_row_does_not_move_a_quantile_fit():
    X, y, _ = problem(0)
    fits = [sw.fit_xy(X, np.append(wild, y[1:]), loss="quantile") for wild in (1e3, 1e14)]
    close(fits[1].coef, fits[0].coef)


@pytest.mark.parametrize("loss", ["huber", "quantile"])
def test_robust_losses_on_exact_lines_and_their_standard_errors(loss):
    x = np.arange(20.0)
    close(sw.fit_xy(x, 1 + 2 * x, loss=loss).coef, [1, 2])
    close(sw.fit_xy(x, 1 + 2 * x + 50 * (x == 4), loss=loss).coef, [1, 2], 9)
    x, y = np.random.default_rng(0).normal(size=(2, 30_000))
    # Rows that come in identical fours say no more than one would, and only clusters can know it.
    fours = sw.fit_xy(x.repeat(4), y.repeat(4), loss=loss, cluster=np.arange(120_000) // 4)
    close(fours.se["x1"], sw.fit_xy(x, y, loss=loss, cov="hc1").se["x1"], 1.5)
    # Where the spread grows with |x|, the sandwich must match the slope's real variation.
    samples = np.random.default_rng(1).normal(size=(60, 2, 600))
    fits = [sw.fit_xy(a, b * (0.2 + a * a), loss=loss, cov="hc1") for a, b in samples]
    assert 0.8 < np.std([each.coef["x1"] for each in fits]) / np.mean([each.se["x1"] for each in fits]) < 1.3
    efficiency = {"huber": 0.95, "quantile": 2 / np.pi}[loss]
    for cov in (None, "hc1"):
        close(sw.fit_xy(x, y, loss=loss, cov=cov).se["x1"], (30_000 * efficiency) ** -0.5, 1.3)
