"""Two-stage least squares, against its textbook formulas and against statsmodels."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from oracles import values

import slopewise as sw

FORMULA = "y ~ x | w + v ~ a + b + c"


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(1)
    x, a, b, c, noise, e, f = np.round(random.normal(size=(7, 600)) * 1024) / 1024
    firm = random.integers(0, 40, 600)
    w, v = a + b / 2 + x + noise + firm / 8, c - b + noise / 2 + f
    columns = {"y": 1 + x + 2 * w - v + noise + e, "x": x, "w": w, "v": v, "a": a, "b": b, "c": c}
    return pl.DataFrame(
        columns | {"firm": firm, "year": random.integers(0, 5, 600), "n": 1 + firm % 3, "e": e}
    )


def matrix(rows, names):
    return sm.add_constant(rows.select(*names).to_numpy())


def close(got, want, digits=10):
    np.testing.assert_allclose(got, want, 10.0**-digits)


def test_estimates_errors_and_tests(rows):
    X, Z, y = matrix(rows, "wvx"), matrix(rows, "xabc"), rows["y"].to_numpy()
    fitted = Z @ np.linalg.lstsq(Z, X)[0]
    bread = np.linalg.inv(fitted.T @ fitted)
    b = bread @ fitted.T @ y
    e, order = y - X @ b, ["Intercept", "w", "v", "x"]
    meats = {"classical": fitted.T @ fitted * (e @ e) / 596, "hc0": (fitted.T * e**2) @ fitted}
    for cov, meat in meats.items():
        fit, kind = sw.fit(FORMULA, rows, cov=cov), {"classical": "nonrobust", "hc0": "HC0"}[cov]
        close([fit.coef[name] for name in order], b)
        close([fit.se[name] for name in order], (bread @ meat @ bread).diagonal() ** 0.5)
        first = sm.OLS(X[:, 2], Z).fit(cov_type=kind).f_test(np.eye(5)[2:])
        close(fit.first_stage_f["v"], first.fvalue)
        control = sm.OLS(y, np.hstack([X, fitted[:, 1:3]])).fit(cov_type=kind).f_test(np.eye(6)[4:])
        close(fit.checks["endogeneity"].statistic, control.fvalue)
        weight = np.linalg.inv((Z.T * (e**2 if cov == "hc0" else (e**2).mean())) @ Z)
        efficient = np.linalg.solve(X.T @ Z @ weight @ Z.T @ X, X.T @ Z @ weight @ Z.T @ y)
        gap = Z.T @ (y - X @ efficient)
        close(fit.checks["overidentification"].statistic, gap @ weight @ gap, 8)
    close(fit.predict(rows.select("x", "w", "v")), X @ b)


@pytest.mark.parametrize("options", [{}, {"cov": "hc1"}, {"cov": "hac"}, {"weights": "n"}])
def test_absorbed_effects_are_dummies(rows, options):
    fit = sw.fit("y ~ x | firm + year | w + v ~ a + b + c", rows, **options)
    want = sw.fit("y ~ x + C(firm) + C(year) | w + v ~ a + b + c", rows, **options)
    for name in fit.coef:
        close([fit.coef[name], fit.se[name]], [want.coef[name], want.se[name]])
    close(values(fit.first_stage_f), values(want.first_stage_f))
    close(fit.predict(rows), want.predict(rows), 8)


def test_a_huge_offset_costs_no_digits(rows):
    moved = rows.with_columns(pl.col("w", "a", "y") + 2.0**32)
    fit, want = sw.fit(FORMULA, moved, cov="hc1"), sw.fit(FORMULA, rows, cov="hc1")
    close([*values(fit.coef)[1:], *values(fit.se)[1:]], [*values(want.coef)[1:], *values(want.se)[1:]], 12)


def test_categories_on_either_side(rows):
    rows = rows.with_columns(
        band=(pl.col("w") > 2).cast(int) + (pl.col("w") > 4), side=pl.col("a").round().clip(-1, 1)
    )
    spelled = rows.to_dummies(["band", "side"]).rename({"side_1.0": "up", "side_-1.0": "down"})
    fit = sw.fit("y ~ x | C(band) ~ C(side) + b", rows)
    want = sw.fit("y ~ x | band_1 + band_2 ~ up + down + b", spelled)
    close(sorted([*values(fit.coef), *values(fit.se)]), sorted([*values(want.coef), *values(want.se)]))


def test_a_blank_instrument_drops_its_row_everywhere(rows):
    holed = rows.with_columns(a=pl.when(pl.col("year") > 0).then("a"))
    fit, want = sw.fit(FORMULA, holed), sw.fit(FORMULA, holed.drop_nulls())
    close(values(fit.coef), values(want.coef))
    close(fit.means(at={"x": [1]})["estimate"], want.means(at={"x": [1]})["estimate"])


def test_the_checks(rows):
    checks = sw.fit(FORMULA, rows).checks
    verdicts = [checks[name].verdict for name in ("weak_instruments", "overidentification", "endogeneity")]
    assert verdicts == ["passed", "passed", "allowed for"]
    assert not sw.fit("y ~ x | w ~ c", rows).checks["weak_instruments"].ok
    assert not sw.fit("y ~ x + v | w ~ a + I(b + e)", rows).checks["overidentification"].ok
    alike = sw.fit("y ~ x | w + I(w + e) ~ a + b", rows).checks["weak_instruments"]
    assert "almost alike" in alike.message


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x | w + v ~ a", {}, "too few instruments: 1 for 2"),
        ("y ~ x | w ~ x", {}, "too few instruments"),
        ("y ~ x | firm | w ~ n", {}, "too few instruments: 0 for 1.*explains 'n'"),
        ("y ~ x + w^2 | w ~ a", {}, "Instrument it too"),
        ("y ~ x | w ~ y", {}, "cannot be an instrument"),
        (FORMULA, {"family": "poisson"}, "cannot be combined with instruments"),
        (FORMULA, {"penalty": "ridge"}, "cannot be combined with instruments"),
    ],
)
def test_refusals(rows, formula, options, words):
    with pytest.raises(sw.SlopewiseError, match=words):
        sw.fit(formula, rows, **options)
