import subprocess
import sys

import numpy as np
import pytest
from oracles import close
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import slopewise as sw
from slopewise.options import FIT_OPTIONS, DataOptions
from slopewise.sklearn import BinaryClassifier, LinearRegression


@parametrize_with_checks([LinearRegression(), BinaryClassifier()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("parameters", [{}, {"fit_intercept": False}, {"positive": True}])
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
def test_it_replaces_theirs(parameters, targets):
    random = np.random.default_rng(0)
    X, y, w = random.normal(size=(60, 4)), random.normal(size=(60, *targets)), random.uniform(size=60)
    theirs = linear_model.LinearRegression(**parameters).fit(X, y, w)
    for given in (X, X.tolist(), sparse.csc_array(X)):
        ours = LinearRegression(**parameters).fit(given, y, w)
        for name in ("coef_", "intercept_"):
            np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-12, strict=True)
        np.testing.assert_allclose(ours.predict(given), theirs.predict(X), atol=1e-12, strict=True)


@pytest.mark.parametrize("shape", [(40, 4), (5, 9)])
def test_rank_deficient_input_gives_the_minimum_norm(shape):
    X = np.random.default_rng(0).normal(size=shape)
    X[:, 2] = 3 * X[:, 0] + 1
    with pytest.warns(sw.SlopewiseWarning, match="minimum-norm"):
        ours = LinearRegression().fit(X, X[:, 1] ** 2)
    close(ours.coef_, linear_model.LinearRegression().fit(X, X[:, 1] ** 2).coef_, 9)


def test_partial_fit_and_feature_names(houses):
    X, y = houses.to_pandas()[["area", "age"]], houses["price"].to_numpy()
    ours = (
        LinearRegression().partial_fit(X[:2], y[:2]).partial_fit(X[2:99], y[2:99]).partial_fit(X[99:], y[99:])
    )
    assert list(ours.fit_.coef) == ["Intercept", *ours.feature_names_in_]
    close(ours.fit_.se, sw.fit("price ~ area + age", houses).se)


def test_partial_fit_takes_weights_from_any_batch(houses):
    X, y, w = houses.select("area").to_numpy(), houses["price"].to_numpy(), np.repeat([1, 3, 1], 80)
    ours = (
        LinearRegression()
        .partial_fit(X[:80], y[:80])
        .partial_fit(X[80:160], y[80:160], w[80:160])
        .partial_fit(X[160:], y[160:])
    )
    close(ours.coef_, linear_model.LinearRegression().fit(X, y, w).coef_)


def test_pipelines_and_searches(houses):
    X = houses.select("area", "age").to_numpy()
    search = GridSearchCV(
        make_pipeline(StandardScaler(), LinearRegression(penalty="ridge")),
        {"linearregression__alpha": [1e-4, 10]},
    )
    assert search.fit(X, houses["price"]).best_params_ == {"linearregression__alpha": 1e-4}
    ours = make_pipeline(StandardScaler(), BinaryClassifier()).fit(X, houses["sold"])
    theirs = make_pipeline(StandardScaler(), linear_model.LogisticRegression(C=1 / 0.24, tol=1e-12)).fit(
        X, houses["sold"]
    )
    close(ours.predict_proba(X), theirs.predict_proba(X), 6)
    assert (
        GridSearchCV(BinaryClassifier(), {"penalty": [None, "lasso"]}, error_score="raise")
        .fit(X, houses["sold"])
        .best_score_
        > 0.6
    )


def test_a_missing_extra_says_what_to_install():
    code = "import sys; sys.modules['sklearn'] = None; import slopewise.sklearn"
    assert "[sklearn]" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


def test_parameters_follow_the_declared_options():
    theirs = {"fit_intercept", "copy_X", "tol", "n_jobs"}
    assert (
        LinearRegression().get_params().keys()
        == theirs | FIT_OPTIONS.keys() - DataOptions.__annotations__.keys()
    )
    assert repr(clone(LinearRegression(cov="hc3"))) == "LinearRegression(cov='hc3')"
    assert BinaryClassifier().get_params()["penalty"] == "ridge"
    with pytest.raises(TypeError, match="loss"):
        BinaryClassifier(loss="huber")


@pytest.mark.filterwarnings("error:X is rank-deficient")
def test_a_penalty_needs_no_minimum_norm(houses):
    X = houses.select("area", twice=2 * houses["area"], constant=1.0).to_numpy()
    close(LinearRegression(penalty="ridge", alpha=1e-3).fit(X, X[:, 0]).coef_[:2], [0.5, 0.25], 3)


@pytest.mark.parametrize("options", [{}, {"cov": "hc3"}, {"penalty": "lasso"}, {"loss": "huber"}], ids=str)
@pytest.mark.parametrize("has_blank", [False, True])
def test_each_of_several_targets_is_its_own_fit(options, has_blank):
    random = np.random.default_rng(0)
    X, Y, w = random.normal(size=(90, 3)), random.normal(size=(90, 4)) + 1e6, random.uniform(1, 2, 90)
    Y[:, 1] = X @ [1, 2, 3] + 1e-9 * Y[:, 1]
    Y[5, 2] = np.nan if has_blank else 0.0
    for fit, y in zip(sw.fit_targets(X, Y, weights=w, **options), Y.T, strict=True):
        own = sw.fit_xy(X, y, weights=w, **options)
        close(fit.coef, own.coef, 11)
        close(fit.se, own.se, 11)
        assert fit.n == own.n and list(fit.checks) == list(own.checks)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("trouble", ["", "exact", "constant", "aliased", "far"])
def test_many_targets_of_long_data_keep_their_digits(kernel, intercept, trouble):
    random = np.random.default_rng(1)
    X, Y = random.normal(size=(6_000, 4)), random.normal(size=(6_000, 60))
    X[:, 3] = {"aliased": X[:, 0] - X[:, 1], "far": 1e9 + X[:, 3]}.get(trouble, X[:, 3])
    Y[:, 7] = {"exact": X @ [1, 2, 3, 4] + 1e-11 * Y[:, 7], "constant": 5.0}.get(trouble, Y[:, 7])
    fits = sw.fit_targets(X, Y, intercept)
    own = {at: sw.fit_xy(X, Y[:, at], intercept) for at in (0, 7, 59)}
    X[:], Y[:] = 0.0, 0.0  # what is put together later must not look at the rows again
    for at, fit in own.items():
        np.testing.assert_allclose(fits.coefficients[at], [*fit.minimum_norm().values()], 1e-10, 1e-12)
        close(fits[at].se, fit.se, 10)
