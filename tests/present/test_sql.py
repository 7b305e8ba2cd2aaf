import datetime
import sqlite3

import duckdb
import numpy as np
import polars as pl
import pytest

import slopewise as sw


def in_duckdb(expression, frame):
    return duckdb.sql(f"SELECT {expression} FROM frame").fetchall()


def in_sqlite(expression, frame):
    with sqlite3.connect(":memory:") as database:
        frame.with_columns(pl.selectors.temporal().cast(pl.String)).to_pandas().to_sql(
            "frame", database, index=False
        )
        return database.execute(f"SELECT {expression} FROM frame").fetchall()


@pytest.mark.parametrize("run", [in_duckdb, in_sqlite])
@pytest.mark.parametrize(
    "formula, options",
    [
        ('price ~ `a "b"; --` * town * heat + I(age / street)', {}),
        (
            "price ~ log(w) + log2(area) + log10(street) + log1p(age) + exp(w) + sqrt(area) + abs(age - 9) "
            "+ sin(w) + cos(w)",
            {},
        ),
        ("price ~ scale(area) + center(age)^2 + w^-1 + area^0.5 + I(-w^3) + C(year) + C(I(abs(w - w)))", {}),
        ("price ~ day + moment + big", {}),
        ("price ~ C(day) + area", {}),
        ("price ~ area + twice + town:heat", {}),
        ("price ~ area + age + town", {"penalty": "lasso", "alpha": 30}),
        ("sold ~ area + town", {"family": "logistic"}),
        ("price ~ area + twice", {"absorb": ["town", "year"]}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_sql_predicts_as_predict_does(houses, run, formula, options):
    houses = houses.with_columns(
        pl.col("town") + "'); DROP TABLE frame; --",
        pl.col("street") + 1,
        pl.col("area").alias('a "b"; --'),
        twice=2 * pl.col("area"),
        big=pl.col("area") > 99,
        day=pl.date(1999, 12, 1) + pl.duration(days=pl.col("street") * 3),
        moment=pl.lit(datetime.datetime(2024, 2, 28)) + pl.duration(seconds=pl.col("age") * 7_777),
    )
    fit = sw.fit(formula, houses, **options)
    for row, (name, value) in enumerate(
        [
            ("town", "new"),
            ("town", None),
            ("area", None),
            ("area", -1.0),
            ("w", 0.0),
            ("street", 0),
            ("year", 1),
            ("twice", 1.0),
            ("day", None),
        ]
    ):
        houses[row, name] = value
    got = np.array([value for (value,) in run(fit.to_sql(), houses)], dtype=float)
    np.testing.assert_allclose(got, fit.predict(houses), rtol=1e-10)


def test_a_wide_model_stays_within_sqlites_depth():
    X = np.random.default_rng(0).normal(size=(30, 1_100))
    fit = sw.fit_xy(X, X[:, 0], penalty="ridge", alpha=1)
    frame = pl.DataFrame(X, schema=list(fit.coef)[1:])
    np.testing.assert_allclose(np.ravel(in_sqlite(fit.to_sql(), frame)), fit.predict(X), atol=1e-12)
