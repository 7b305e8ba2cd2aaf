"""Many fits at a time: rolling windows, several formulas, and many folds."""

import sys

import data
import polars as pl
from harness import Command, Race, case

import slopewise as sw

MANY = "import sys, slopewise as sw; sw.fit_many(sys.argv[2:], sys.argv[1])"
ONE = "import sys, slopewise as sw; sw.fit(sys.argv[2], sys.argv[1])"


def rolling(rows, columns, window):
    import polars_ols

    frame, names = data.frame(rows, columns), data.names(columns)
    theirs = polars_ols.compute_rolling_least_squares(
        "y",
        *names,
        add_intercept=True,
        mode="coefficients",
        rolling_kwargs=polars_ols.RollingKwargs(window_size=window),
    )
    return Race(
        lambda: sw.fit_rolling(data.formula(columns), frame, window)["coef"][1 :: columns + 1].to_numpy(),
        lambda: frame.select(theirs.struct.field(names[0])).to_series()[window - 1 :].to_numpy(),
        6,
    )


def ten_formulas():
    path = data.saved(5_000_000, "csv")
    formulas = [*map(data.formula, range(1, 10)), data.formula(9) + " + g"]
    many, one = (
        Command(sys.executable, "-c", MANY, path, *formulas),
        Command(sys.executable, "-c", ONE, path, formulas[-1]),
    )
    return Race(many, one, None)


def many_folds(rows, columns, folds):
    frame = data.frame(rows, columns).select(pl.col("y", *data.names(columns)))
    return Race(
        lambda: sw.cross_validate("y ~ .", frame, folds).mse,
        lambda: sw.cross_validate("y ~ .", frame).mse,
        None,
    )


case("rolling, 1M × 3, window 250", "polars-ols", 2, rolling, 1_000_000, 3, 250)
case("ten formulas on a 5M-row CSV", "ourselves, the largest", 1 / 1.5, ten_formulas)
case("1,000 folds of 20k × 300", "ourselves, 5 folds", None, many_folds, 20_000, 300, 1_000)
