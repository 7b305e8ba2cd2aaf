"""Descent, cross-validation and the other losses, on 500,000×50. Our loss must be no greater."""

import data
import numpy as np
from harness import Race, case

import slopewise as sw

ROWS, COLUMNS = 500_000, 50


def line_of(result):
    if isinstance(result, sw.Fit):
        return np.array(list(result.coef.values()))
    return np.append(result.intercept_, result.coef_) if hasattr(result, "coef_") else np.asarray(result)


def fitted(X, result):
    return line_of(result)[0] + X @ line_of(result)[1:]


def descent(method):
    from sklearn.linear_model import SGDRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    X, y = data.correlated(ROWS, COLUMNS)
    return Race(
        lambda: sw.fit_xy(X, y, method=method),
        lambda: make_pipeline(StandardScaler(), SGDRegressor(random_state=0)).fit(X, y),
        12,
        True,
        lambda model: np.mean((y - model.predict(X)) ** 2),
    )


def five_folds(in_file):
    frame = data.saved(ROWS, "csv", COLUMNS) if in_file else data.frame(ROWS, COLUMNS)
    formula = data.formula(COLUMNS)
    return Race(lambda: sw.cross_validate(formula, frame).r2, lambda: sw.fit(formula, frame).r2, 3)


def lasso():
    from sklearn.linear_model import LassoCV

    X, y = data.correlated(2 * ROWS, COLUMNS)
    seen, unseen = slice(ROWS), slice(ROWS, None)
    return Race(
        lambda: sw.fit_xy(X[seen], y[seen], penalty="lasso"),
        lambda: LassoCV().fit(X[seen], y[seen]),
        4,
        True,
        lambda model: np.mean((y[unseen] - fitted(X[unseen], model)) ** 2),
    )


def logistic(solver):
    X, y = data.correlated(ROWS, COLUMNS)
    y = 1.0 * (y > 0)
    if solver == "glum":
        import glum

        peer = glum.GeneralizedLinearRegressor(family="binomial", alpha=0)
    else:
        from sklearn.linear_model import LogisticRegression

        peer = LogisticRegression(C=np.inf, solver=solver)
    return Race(
        lambda: sw.fit_xy(X, y, family="logistic"),
        lambda: peer.fit(X, y),
        12,
        True,
        lambda model: np.logaddexp(0, (1 - 2 * y) * fitted(X, model)).mean(),
    )


def huber():
    from sklearn.linear_model import HuberRegressor

    X, y = data.correlated(
        ROWS, COLUMNS
    )  # the two estimate the scale differently, so they agree only roughly
    return Race(
        lambda: sw.fit_xy(X, y, loss="huber"), lambda: HuberRegressor(alpha=0).fit(X, y), 2, judge=line_of
    )


def quantile():
    import statsmodels.api as sm

    X, y = data.correlated(ROWS, COLUMNS)
    with_ones = sm.add_constant(X)
    return Race(
        lambda: sw.fit_xy(X, y, loss="quantile"),
        lambda: sm.QuantReg(y, with_ones).fit().params,
        13,
        True,
        lambda model: abs(y - fitted(X, model)).mean(),
    )


case("untuned gd", "scaled SGDRegressor", 20, descent, "gd")
case("untuned sgd", "scaled SGDRegressor", 2, descent, "sgd")
case("five-fold cross-validation, frame", "ourselves, one fit", 1 / 3, five_folds, False)
case("five-fold cross-validation, CSV", "ourselves, one fit", 1 / 3, five_folds, True)
case("cross-validated lasso", "LassoCV", 10, lasso)
for solver in ("lbfgs", "newton-cholesky", "glum"):
    case(f"logistic, against {solver}", solver, 2, logistic, solver)
case("Huber", "HuberRegressor", 5, huber)
case("quantile", "statsmodels", 5, quantile)
