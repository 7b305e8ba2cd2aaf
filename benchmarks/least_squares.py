"""Plain fits and predictions in memory. Our times include standard errors and p-values."""

import data
import numpy as np
import polars as pl
from harness import Race, case

import slopewise as sw

INTELEX, SKLEARN = "scikit-learn-intelex", "scikit-learn"


def estimator(peer):
    if peer == INTELEX:
        from sklearnex.linear_model import LinearRegression
    else:
        from sklearn.linear_model import LinearRegression
    return LinearRegression


def slopes(fit):
    assert fit.p and fit.se
    return list(fit.coef.values())[1:]


def on_arrays(rows, columns, peer=INTELEX, order="C", dtype="f8", noise=1.0):
    X, y = (np.asarray(each, dtype, order) for each in data.arrays(rows, columns, noise))
    theirs = estimator(peer)
    return Race(lambda: slopes(sw.fit_xy(X, y)), lambda: theirs().fit(X, y).coef_, 8 if dtype == "f8" else 3)


def on_frame(rows, columns, library):
    frame, theirs = data.frame(rows, columns), estimator(INTELEX)
    frame = frame.to_pandas() if library == "pandas" else frame
    X, y = data.arrays(rows, columns)  # the peer is spared the conversion
    return Race(lambda: slopes(sw.fit(data.formula(columns), frame)), lambda: theirs().fit(X, y).coef_)


def through_class(rows, columns):
    from slopewise.sklearn import LinearRegression

    (X, y), theirs = data.arrays(rows, columns), estimator(INTELEX)
    return Race(lambda: LinearRegression().fit(X, y).coef_, lambda: theirs().fit(X, y).coef_)


def weighted(rows, columns):
    (X, y), w, theirs = (
        data.arrays(rows, columns),
        np.random.default_rng(1).uniform(1, 2, rows),
        estimator(SKLEARN),
    )
    return Race(lambda: slopes(sw.fit_xy(X, y, weights=w)), lambda: theirs().fit(X, y, w).coef_)


def with_blanks(rows, columns):
    import polars_ds

    frame = data.frame(rows, columns).with_columns(pl.when(pl.col("x2") < 2).then("x1").alias("x1"))
    peer = polars_ds.lin_reg(*data.names(columns), target="y", add_bias=True, null_policy="skip")
    return Race(lambda: slopes(sw.fit(data.formula(columns), frame)), lambda: frame.select(peer).item()[:-1])


def tiny_formula():
    import statsmodels.formula.api as smf

    frame = data.frame(100, 2).to_pandas()
    return Race(
        lambda: list(sw.fit("y ~ x1 + x2", frame).p.values()),
        lambda: smf.ols("y ~ x1 + x2", frame).fit().pvalues,
    )


def precise(rows, columns):
    (X, y), theirs = data.arrays(rows, columns), estimator(SKLEARN)
    X[:, 1] = X[:, 0] + 1e-6 * X[:, 1]
    return Race(lambda: slopes(sw.fit_xy(X, y)), lambda: theirs(tol=1e-14).fit(X, y).coef_, 5)


def aliased(rows, columns):
    X, y = data.arrays(rows, columns)
    spoiled = X.copy()
    spoiled[:, 600] = 0.3 * X[:, 5] + 0.7 * X[:, 77]
    return Race(lambda: slopes(sw.fit_xy(spoiled, y)), lambda: slopes(sw.fit_xy(X, y)), None)


def category(rows, columns, levels):
    frame, formula = data.frame(rows, columns, levels), data.formula(columns)
    return Race(lambda: slopes(sw.fit(formula + " + g", frame)), lambda: slopes(sw.fit(formula, frame)), None)


def against_matrix_multiply(rows, columns):
    """The peer is a square product of as many operations as XᵀX, so the ratio is a share of its rate."""
    X, y = data.arrays(rows, columns)
    square = data.arrays(side := round((rows * (columns + 2) ** 2 / 2) ** (1 / 3)), side)[0]
    other, out = square.copy(), square.copy()
    return Race(lambda: slopes(sw.fit_xy(X, y)), lambda: np.matmul(square, other, out=out), None)


def prediction(rows, columns):
    X, y = data.arrays(max(rows, 100), columns)
    ours, theirs, new = sw.fit_xy(X[:100], y[:100]), estimator(SKLEARN)().fit(X[:100], y[:100]), X[:rows]
    return Race(lambda: ours.predict(new), lambda: theirs.predict(new))


def intervals(rows, columns):
    import statsmodels.api as sm

    frame, (X, y) = data.frame(rows, columns), data.arrays(rows, columns)
    X = sm.add_constant(X)
    ours, theirs = sw.fit(data.formula(columns), frame[:1000]), sm.OLS(y[:1000], X[:1000]).fit()
    return Race(
        lambda: ours.augment(frame)["upper"], lambda: theirs.get_prediction(X).summary_frame()["obs_ci_upper"]
    )


for rows, columns, size in [(10_000_000, 1, "10M×1"), (5_000_000, 3, "5M×3"), (2_000_000, 10, "2M×10")]:
    case(f"arrays {size}", INTELEX, 2, on_arrays, rows, columns)
case("Polars frame 2M×10", INTELEX, 2, on_frame, 2_000_000, 10, "polars")
case("pandas frame 5M×3", INTELEX, 2, on_frame, 5_000_000, 3, "pandas")
case("scikit-learn class 2M×10", INTELEX, 2, through_class, 2_000_000, 10)
for rows, columns, size, reach in [
    (1_000_000, 25, "1M×25", 2),
    (300_000, 100, "300k×100", 2),
    (40_000, 700, "40k×700", 1.4),
]:
    case(f"arrays {size}", INTELEX, reach, on_arrays, rows, columns)
    case(f"arrays {size}, share of matmul", "matrix multiply", None, against_matrix_multiply, rows, columns)
for rows, columns in [(10_000, 1), (10_000, 20), (70_000, 6), (130_000, 17), (500_000, 2), (500_000, 20)]:
    case(f"arrays {rows // 1000}k×{columns}", INTELEX, 2, on_arrays, rows, columns)
case("arrays 3M×7, Fortran order", INTELEX, 2, on_arrays, 3_000_000, 7, order="F")
case("arrays 3M×7, float32", INTELEX, 2, on_arrays, 3_000_000, 7, dtype="f4")
case("arrays 2M×10, no noise", INTELEX, None, on_arrays, 2_000_000, 10, noise=0.0)
case("arrays 100×2", SKLEARN, 1, on_arrays, 100, 2, SKLEARN)
case("arrays 100×2, R² 0.998", SKLEARN, 1, on_arrays, 100, 2, SKLEARN, noise=0.1)
case("formula 100×2", "statsmodels", 4, tiny_formula)
case("weights 2M×6", SKLEARN, 2, weighted, 2_000_000, 6)
case("blanks 2M×6", "polars-ds", 2, with_blanks, 2_000_000, 6)
case("precise route 2M×10", SKLEARN, 1, precise, 2_000_000, 10)
case("one of 1,000 columns aliased", "ourselves, full rank", 1 / 10, aliased, 20_000, 1_000)
case("1,000 levels on a 2M×10 frame", "ourselves, without them", 1 / 3, category, 2_000_000, 10, 1_000)
case("predict 5M×5", SKLEARN, 1, prediction, 5_000_000, 5)
case("predict one row", SKLEARN, 1, prediction, 1, 5)
case("intervals 5M×5", "statsmodels", 5, intervals, 5_000_000, 5)
