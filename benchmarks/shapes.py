"""Shapes other than long and dense: wide, sparse, many levels, thin panels, many groups, and small."""

import data
import numpy as np
import polars as pl
from harness import InR, Race, case
from least_squares import INTELEX, SKLEARN, estimator, slopes
from objectives import fitted, line_of

import slopewise as sw

WITH_LEVELS = data.formula(6) + " + a + b + c"


def penalised(penalty, rows, columns):
    X, y = data.correlated(rows, columns)
    y = X[:, :20].sum(axis=1) / 2 + np.random.default_rng(1).normal(size=rows) if columns > rows else y
    if penalty == "ridge":
        from sklearn.linear_model import RidgeCV

        def peer():
            return RidgeCV(np.geomspace(1e-3, 1e6, 100)).fit(X, y)
    else:
        peer = InR(
            pl.DataFrame(np.column_stack([y, X])),
            "glmnet",
            "cv.glmnet(X, y, nfolds = 5)$lambda.min",
            "X <- as.matrix(rows[, -1]); y <- rows[[1]]",
        )
    return Race(lambda: sw.fit_xy(X, y, penalty=penalty).coef, peer, None)


def sparse_rows(rows, columns):
    X, y = data.sparse_arrays(rows, columns)
    theirs = estimator(SKLEARN)
    return Race(lambda: slopes(sw.fit_xy(X, y)), lambda: theirs().fit(X, y).coef_, 4)


def targets(rows, columns, count):
    from slopewise.sklearn import LinearRegression

    X, theirs = data.arrays(rows, columns)[0], estimator(INTELEX)
    Y = X @ data.arrays(columns, count, seed=1)[0] + data.arrays(rows, count, seed=2)[0]
    return Race(lambda: LinearRegression().fit(X, Y).coef_, lambda: theirs().fit(X, Y).coef_)


def many_levels(family):
    import glum

    frame = data.with_categories(2_000_000, 6, {"a": 5, "b": 50, "c": 500})
    frame = frame.with_columns(y=(pl.col("y") > 0) * 1.0) if family == "logistic" else frame
    X = frame.drop("y").to_pandas().astype(dict.fromkeys("abc", "category"))
    pandas, y = X.assign(y=frame["y"].to_numpy()), frame["y"].to_numpy()
    peer = glum.GeneralizedLinearRegressor(
        family={"logistic": "binomial"}.get(family, family), alpha=0, drop_first=True
    )
    return Race(
        lambda: slopes(sw.fit(WITH_LEVELS, pandas, family=family))[:6], lambda: peer.fit(X, y).coef_[:6], 3
    )


def after_many_levels(work):
    frame = data.with_categories(2_000_000, 6, {"a": 5, "b": 50, "c": 500}).to_pandas()
    frame = frame.astype(dict.fromkeys("abc", "category"))
    fit = sw.fit(WITH_LEVELS, frame)
    ours = {"augment": lambda: fit.augment(frame), "anova": fit.anova}
    return Race(
        ours.get(work, lambda: sw.fit(WITH_LEVELS, frame, cov=work).se),
        lambda: sw.fit(WITH_LEVELS, frame).se,
        None,
    )


def dense_logistic(rows, columns):
    from sklearnex.linear_model import LogisticRegression

    X, y = data.correlated(rows, columns)
    y = 1.0 * (y > 0)
    return Race(
        lambda: sw.fit_xy(X, y, family="logistic"),
        lambda: LogisticRegression(C=1e12).fit(X, y),
        12,
        True,
        lambda model: np.logaddexp(0, (1 - 2 * y) * fitted(X, model)).mean(),
    )


def thin_panel(rows):
    """Workers who rarely move, and only to nearby firms."""
    random, workers, firms = np.random.default_rng(0), rows // 10, rows // 100
    moves = (random.random((workers, 10)) < 0.02) * random.integers(-3, 4, (workers, 10))
    firm = np.clip(random.integers(0, firms, (workers, 1)) + moves.cumsum(axis=1), 0, firms - 1).ravel()
    frame = data.frame(rows, 2).with_columns(firm=firm, worker=np.arange(rows) // 10)
    frame = frame.with_columns(pl.col("y", "x1") + pl.Series(random.normal(size=firms)[firm]))
    return Race(
        lambda: list(sw.fit("y ~ x1 + x2", frame, absorb=["worker", "firm"]).coef.values()),
        InR(frame, "fixest", "coef(feols(y ~ x1 + x2 | worker + firm, rows, notes = FALSE, warn = FALSE))"),
        4,
    )


def long_quantile(rows, columns):
    X, y = data.correlated(rows, columns)
    peer = InR(
        pl.DataFrame(np.column_stack([y, X])),
        "quantreg",
        "suppressWarnings(rq.fit(X, y, method = 'pfn'))$coefficients",
        "X <- cbind(1, as.matrix(rows[, -1])); y <- rows[[1]]",
    )
    return Race(
        lambda: sw.fit_xy(X, y, loss="quantile"),
        peer,
        12,
        True,
        lambda line: abs(y - fitted(X, line if isinstance(line, sw.Fit) else np.array(line, float))).mean(),
    )


def many_groups(more, **options):
    frame = data.frame(200_000, 3, levels=4).with_columns(
        firm=np.random.default_rng(1).permutation(200_000) // 100
    )
    return Race(
        lambda: sw.fit_by(data.formula(3) + more, frame, "firm", **options),
        lambda: sw.fit_by(data.formula(3), frame, "firm"),
        None,
    )


def small(kind):
    from sklearn import linear_model

    X, y = data.correlated(*((2_000, 9) if kind == "null slopes" else (500, 8)))
    y = 1.0 * (y > 0) if kind == "logistic" else y
    options, peer = {
        "null slopes": ({}, linear_model.LinearRegression()),
        "logistic": ({"family": "logistic"}, linear_model.LogisticRegression(C=np.inf)),
        "Huber": ({"loss": "huber"}, linear_model.HuberRegressor(alpha=0)),
        "lasso": ({"penalty": "lasso", "alpha": 0.02}, linear_model.Lasso(0.02)),
        "lasso, alpha chosen": ({"penalty": "lasso"}, linear_model.LassoCV()),
    }[kind]
    return Race(
        lambda: line_of(sw.fit_xy(X, y, **options)),
        lambda: line_of(peer.fit(X, y)),
        None if "chosen" in kind else 0.5,
    )


case("ridge, alpha chosen, 300×5,000", "RidgeCV", 1, penalised, "ridge", 300, 5_000)
case("lasso, alpha chosen, 300×5,000", "glmnet", 2, penalised, "lasso", 300, 5_000)
case("lasso, alpha chosen, 3,000×600", "glmnet", 2, penalised, "lasso", 3_000, 600)
case("sparse 200k×2,000, 0.5% full", SKLEARN, 0.3, sparse_rows, 200_000, 2_000)
case("50 targets, 200k×30, scikit-learn class", INTELEX, 2, targets, 200_000, 30, 50)
case("555 levels, 2M rows", "glum", 4, many_levels, "gaussian")
case("555 levels, 2M rows, logistic", "glum", 2, many_levels, "logistic")
for work in ("hc1", "hc3", "augment", "anova"):
    case(f"555 levels, 2M rows, {work}", "ourselves, the fit", 1 / 3, after_many_levels, work)
case("logistic 400k×40", INTELEX, 2, dense_logistic, 400_000, 40)
case("thinly linked panel, 1M rows", "fixest", 5, thin_panel, 1_000_000)
for rows, columns in [(1_000_000, 5), (800_000, 20)]:
    case(f"quantile {rows // 1000}k×{columns}", "quantreg's pfn", 2, long_quantile, rows, columns)
case("2,000 groups, with a category", "ourselves, without", 1 / 5, many_groups, " + g")
case("2,000 groups, with hc1", "ourselves, without", 1 / 5, many_groups, "", cov="hc1")
for kind in ("null slopes", "logistic", "Huber", "lasso", "lasso, alpha chosen"):
    case(f"small, {kind}", SKLEARN, 1, small, kind)
