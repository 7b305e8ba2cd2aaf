"""The lasso's path on both routes, against scikit-learn's exact one; and the rule of one standard error."""

import numpy as np
import pytest
from sklearn.linear_model import lars_path

import slopewise as sw
from slopewise.solvers.penalised import homotopy


def correlated(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns)) + 2 * random.normal(size=(rows, 1))
    return (X - X.mean(axis=0)) / X.std(axis=0), X[:, :6] @ [1, -1, 2, -2, 1, 0.5] + 2 * random.normal(
        size=rows
    )


def exact_path(X, y, alphas):
    knots, _, slopes = lars_path(X, y - y.mean(), method="lasso")
    return np.column_stack([np.interp(-alphas, -knots, each) for each in slopes])


@pytest.mark.parametrize("shape", [(200, 30), (50, 45), (40, 190)], ids=str)
def test_the_path_is_exact(kernel, shape):
    X, y = correlated(*shape)
    path = sw.fit_xy(X, y, penalty="lasso")._model.path
    np.testing.assert_allclose(path.coefficients, exact_path(X, y, path.alphas), atol=1e-6)


def test_a_repeated_column_and_ties_change_no_fitted_value(kernel):
    X, y = correlated(80, 8)
    X = np.sign(X)
    once, twice = (sw.fit_xy(each, y.round(), penalty="lasso") for each in (X, np.tile(X, 2)))
    assert once.alpha == pytest.approx(twice.alpha, rel=1e-12)
    np.testing.assert_allclose(once.predict(X), twice.predict(np.tile(X, 2)), atol=1e-9)


@pytest.mark.parametrize("kernel", ["compiled"], indirect=True)
def test_the_loop_reaches_the_end_and_a_false_start_is_not_believed(kernel):
    X, y = correlated(60, 50)
    gram, target, alphas = X.T @ X / 60, y @ X / 60, np.geomspace(1, 1e-4, 40)
    assert len(homotopy.minima(gram, target, alphas, np.zeros(50))) == 40
    assert len(homotopy.minima(gram, target, alphas, np.ones(50))) == 0


@pytest.mark.parametrize("shape", [(150, 12), (40, 90)], ids=str)
@pytest.mark.parametrize("family", ["gaussian", "logistic"])
@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_one_standard_error(shape, family, penalty):
    X, y = correlated(*shape)
    y, options = y > 0 if family == "logistic" else y, {"family": family, "penalty": penalty}
    fit = sw.fit_xy(X, y, alpha="1se", **options)
    path = fit._model.path
    assert fit.alpha == path.alphas[path.loss <= (path.loss + path.loss_error)[path.loss.argmin()]].max()
    np.testing.assert_allclose(
        fit.predict(X), sw.fit_xy(X, y, alpha=fit.alpha, **options).predict(X), atol=1e-8
    )


def test_the_rule_is_a_flag_and_is_saved(cli, houses_csv):
    status, out, _ = cli(
        "fit", houses_csv, "price ~ .", "--penalty", "lasso", "--alpha", "1se", "--save", "m.json"
    )
    assert status == 0 and "standard error of the best" in " ".join(out.split())
    assert sw.load("m.json").options["alpha"] == "1se"
