import numpy as np
import polars as pl
import pytest
from oracles import close, codes, refuses, values
from sklearn import metrics

import slopewise as sw
from slopewise.linalg.splits import Folds


@pytest.fixture
def xy():
    random = np.random.default_rng(0)
    X = random.uniform(0, 3, (50, 2))
    return X, 1 + X @ [2, -1] + random.normal(size=50)


def test_descent_is_the_learners_own_loop(xy):
    X, y = np.column_stack([np.ones(50), xy[0]]), xy[1]
    line, losses = np.array([0.0, 4.0, 0.0]), []
    for _ in range(30):
        losses.append(np.mean((X @ line - y) ** 2))
        line = line - 0.02 * 2 / 50 * X.T @ (X @ line - y)
    fit = sw.fit_xy(*xy, method="gd", learning_rate=0.02, epochs=30, start={"x1": 4})
    close(fit.coef, line, 12)
    close(fit.history["loss"][:-1], losses, 12)
    close([fit.mse, fit.r2], [np.mean((X @ line - y) ** 2), metrics.r2_score(y, X @ line)])
    assert fit.history.columns == ["epoch", "loss", "Intercept", "x1", "x2"]
    assert not fit.converged and set(fit.p.values()) == {None} and "not_converged" in codes(fit)


def test_step_search_is_the_learners_own_loop(xy):
    X, y = np.column_stack([np.ones(50), xy[0]]), xy[1]
    nudges = [sign * 0.05 * np.eye(3)[at] for at in (1, 2, 0) for sign in (1, -1)]
    path = [np.zeros(3)]
    while better := [
        path[-1] + nudge
        for nudge in nudges
        if np.mean((X @ (path[-1] + nudge) - y) ** 2) < np.mean((X @ path[-1] - y) ** 2)
    ]:
        path.append(better[0])
    np.testing.assert_allclose(
        sw.fit_xy(*xy, method="step", learning_rate=0.05).history[:, 2:], path, atol=1e-12
    )


@pytest.mark.parametrize(
    "formula", ["price ~ town * area + year + I(2 * area)", "price ~ 0 + area + age", "price ~ 1"]
)
@pytest.mark.parametrize("options", [{}, {"weights": "w", "start": "random", "seed": 4, "cov": "hc1"}])
def test_untuned_descent_reaches_the_exact_fit(houses, formula, options):
    fit = sw.fit(formula, houses, method="gd", **options)
    exact = sw.fit(formula, houses, weights=options.get("weights"), cov=options.get("cov"))
    assert fit.converged
    close(fit.coef, exact.coef, 7)
    close(fit.se, exact.se, 7)


@pytest.mark.parametrize("n", [30, 2_000, 150_000])
def test_untuned_sgd_is_close_and_seeded_even_on_sorted_rows(n):
    random = np.random.default_rng(n)
    X = random.normal(size=(n, 3)) * [1, 100, 1e-3] + [5, 2_000, 0]
    y = X @ [1, 0.01, 500] + random.normal(size=n)
    X, y = X[np.argsort(y)], np.sort(y)
    fit = sw.fit_xy(X, y, method="sgd", seed=1)
    assert fit.converged and fit.mse <= 1.001 * sw.fit_xy(X, y).mse
    assert (
        fit.coef == sw.fit_xy(X, y, method="sgd", seed=1).coef != sw.fit_xy(X, y, method="sgd", seed=2).coef
    )


@pytest.mark.parametrize("method", ["gd", "sgd"])
def test_a_diverging_rate_is_an_error_that_gives_a_stable_one(xy, method):
    with pytest.raises(sw.SlopewiseError, match="largest stable rate") as caught:
        sw.fit_xy(*xy, method=method, learning_rate=1.0)
    rate = float(str(caught.value).split("data is ")[1].split(". ")[0])
    assert sw.fit_xy(*xy, method=method, learning_rate=rate / 2, epochs=300).r2 > 0.3


def test_a_long_history_is_thinned(xy):
    history = sw.fit_xy(*xy, method="gd", learning_rate=1e-7, epochs=120_001).history
    assert history.height <= 50_001 and (history["epoch"][0], history["epoch"][-1]) == (0, 120_001)


def test_scores_agree_with_scikit_learn(houses):
    fit, test = sw.fit("price ~ area", houses[:100]), houses[100:].with_columns(pl.col("price") + 200)
    score, y, predicted = fit.score(test), test["price"], fit.predict(test)
    close(
        [score.r2, score.mse, score.mae],
        [
            each(y, predicted)
            for each in (metrics.r2_score, metrics.mean_squared_error, metrics.mean_absolute_error)
        ],
    )
    assert score.r2 < 0 and score.n == 140


@pytest.mark.parametrize(
    "formula, options",
    [
        ("price ~ area + town", {}),
        ("price ~ poly(year, 3) + town", {"weights": "w"}),
        ("price ~ area + town", {"penalty": "ridge", "alpha": 0.1}),
        ("price ~ area", {"absorb": "town"}),
    ],
)
def test_cross_validation_equals_fitting_each_fold(houses, formula, options):
    houses[7, "town"] = "alone"
    folds, predicted = Folds(4, 3).of(np.arange(240)), np.empty(240)
    for fold in range(4):
        predicted[folds == fold] = sw.fit(formula, houses.filter(folds != fold), **options).predict(
            houses.filter(folds == fold)
        )
    score, known = sw.cross_validate(formula, houses, folds=4, seed=3, **options), ~np.isnan(predicted)
    assert (score.n, score.left_out, sorted(fold.n for fold in score.folds)) == (239, 1, [59, 60, 60, 60])
    close(
        [score.r2, score.mae],
        [
            each(houses["price"].filter(known), predicted[known])
            for each in (metrics.r2_score, metrics.mean_absolute_error)
        ],
    )


def test_leave_one_out_equals_press(houses):
    rows = sw.fit("price ~ area", houses[:30]).influence(houses[:30])
    close(
        sw.cross_validate("price ~ area", houses[:30], folds=30).mse,
        ((rows["residual"] / (1 - rows["leverage"])) ** 2).mean(),
    )
    with refuses("fewer folds"):
        sw.cross_validate("price ~ area", houses[:3])


def test_describe_agrees_with_pandas(houses, small_batches):
    small_batches()
    houses = houses.with_columns(pl.when(pl.col("age") > 9).then("area").alias("area") + 1e9)
    description, frame = sw.describe(houses), houses.to_pandas()
    np.testing.assert_allclose(description.correlation[:, 1:], frame.corr(numeric_only=True), atol=1e-7)
    area = description.columns.row(1, named=True)
    close(
        [area[name] for name in ("blanks", "min", "mean", "sd")],
        [frame.area.isna().sum(), frame.area.min(), frame.area.mean(), frame.area.std()],
        8,
    )
    assert description.columns.row(3) == ("town", "text", 0, None, None, None, None, 3)


@pytest.mark.parametrize("options", [{}, {"absorb": ["street"]}, {"penalty": "lasso"}])
def test_explanations_add_up(houses, options):
    fit = sw.fit("log(price) ~ area + area^2 + age * town", houses, **options)
    why = fit.explain(houses[5])
    assert list(why.contributions) == ["area", "age", "town", "age:town", *options.get("absorb", [])]
    close(
        [why.baseline, why.baseline + sum(why.contributions.values())],
        [fit.predict(houses).mean(), fit.predict(houses)[5]],
    )
    close(why.contributions["age"], fit.coef["age"] * (houses["age"][5] - houses["age"].mean()))
    close(
        [why.median, why.baseline_median * values(why.factors).prod()], [fit.augment(houses)["median"][5]] * 2
    )
    with refuses("one row"):
        fit.explain(houses)
