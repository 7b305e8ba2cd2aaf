"""Powers and products of far-off variables have the digits that they have near zero."""

import duckdb
import numpy as np
import polars as pl
import pytest
from oracles import Exact, close, powers, values

import slopewise as sw

CLOCKS = {"seconds": (1.8e9, 480, 2), "milliseconds": (1.8e12, 60_000, 3), "years": (1990, 35, 6)}


def readings(name, rows=120):
    start, span, _ = CLOCKS[name]
    random = np.random.default_rng(0)
    x = random.integers(0, span, rows).astype(float)
    y = np.sin(4 * x / span) + random.normal(size=rows) / 100
    return pl.DataFrame(
        {"x": start + x, "y": y, "g": random.choice(["a", "b", "c"], rows), "z": random.normal(size=rows)}
    )


@pytest.mark.parametrize("name", CLOCKS)
def test_the_coefficients_as_written_are_exact(name, tmp_path):
    rows, degree = readings(name), CLOCKS[name][2]
    fit, exact = sw.fit(f"y ~ poly(x, {degree})", rows), Exact(powers(rows["x"], degree), rows["y"])
    close(fit.coef, exact.coef, 13)
    close(fit.se, exact.se, 13)
    predicted = [float(exact.at(row)[0]) for row in zip(*powers(rows["x"], degree), strict=True)]
    fit.save(tmp_path / "model.json")
    np.testing.assert_allclose(sw.load(tmp_path / "model.json").predict(rows), predicted, atol=1e-13)
    close(fit.anova()["f"][:-1], (exact.coef / exact.se)[1:] ** 2, 12)
    explained = fit.explain(rows[:1])
    close([explained.baseline + explained.contributions["x"]], predicted[:1], 12)
    (in_sql,) = duckdb.from_arrow(rows.to_arrow()).project(fit.to_sql()).fetchnumpy().values()
    np.testing.assert_allclose(in_sql, predicted, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "formula",
    ["y ~ x^2 + x", "y ~ (x + x^2) * g", "y ~ g + x:g + x^2:g - 1", "y ~ x + I(x * x) + z + x:z + x^2:z"],
)
def test_every_way_of_writing_them(formula):
    rows = readings("milliseconds")
    near = rows.with_columns(pl.col("x") - 1.8e12)
    fits = sw.fit(formula, rows), sw.fit(formula, near)
    assert not fits[0].aliased
    np.testing.assert_allclose(fits[0].augment(rows)["upper"], fits[1].augment(near)["upper"], atol=1e-12)


def test_sequential_sums_of_squares_do_not_depend_on_the_origin():
    rows = readings("milliseconds")
    far, near = (sw.fit("y ~ poly(x, 3)", each) for each in (rows, rows.with_columns(pl.col("x") - 1.8e12)))
    close(far.anova(1)["sum_sq"], near.anova(1)["sum_sq"], 11)


def test_what_is_aliased_stays_so():
    rows = readings("seconds").with_columns(copy=pl.col("x") * 0.1, two=pl.col("x") % 2 + 1e9)
    fit = sw.fit("y ~ x + copy + x^2 + x:copy + two + two^2", rows)
    assert fit.aliased == ["copy", "two^2", "x:copy"]
    close([value for value in fit.coef.values() if value], sw.fit("y ~ x + x^2 + two", rows).coef, 12)
    assert np.isfinite(fit.predict(rows)).all()


def test_a_lower_power_that_is_aliased_has_no_coefficient():
    rows = readings("years").with_columns(age=pl.col("x") - 1900)
    fit = sw.fit("y ~ age + x + x^2", rows)
    exact = Exact([*powers(rows["age"], 1), powers(rows["x"], 2)[2]], rows["y"])
    close(values(fit.coef)[[0, 1, 3]], exact.coef, 12)
    close(values(fit.se)[[0, 1, 3]], exact.se, 12)


def test_an_update_with_a_new_base_level():
    rows, formula = readings("seconds").sort("g", descending=True), "y ~ (x + x^2) * g"
    close(sw.fit(formula, rows[:60]).update(rows[60:]).coef, sw.fit(formula, rows).coef, 10)


@pytest.mark.parametrize("name", CLOCKS)
def test_the_printed_equation_gives_the_predictions(name):
    rows = readings(name)
    fit = sw.fit(f"y ~ poly(x, {CLOCKS[name][2]})", rows)
    arithmetic = fit.equation.removeprefix("y = ").replace("×", "*")
    (printed,) = duckdb.from_arrow(rows.to_arrow()).project(arithmetic).fetchnumpy().values()
    assert np.abs(printed - fit.predict(rows)).max() < fit.rmse / 3
