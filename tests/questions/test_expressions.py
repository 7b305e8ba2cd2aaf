"""`estimate` and `test`: the delta method, the names of terms, and what is refused."""

import numpy as np
import polars as pl
import pytest
from oracles import close, refuses
from scipy import stats

import slopewise as sw


@pytest.mark.parametrize("options", [{}, {"cov": "hc3"}, {"cluster": "street"}, {"weights": "w"}])
def test_the_delta_method_follows_the_covariance(houses, options):
    fit = sw.fit("price ~ area + age", houses, level=0.9, **options)
    _, a, b = fit.coef.values()
    gradient = np.array([0, 1 / b + b * a ** (b - 1), -a / b**2 + a**b * np.log(a)])
    found = fit.estimate("area / age + area^age", "age")
    close(found["estimate"][0], a / b + a**b, 13)
    close(found["se"][0], np.sqrt(gradient @ fit.covariance @ gradient), 11)
    close(
        found.row(1)[1:7], [getattr(fit, each)["age"] for each in ("coef", "se", "t", "p", "lower", "upper")]
    )


@pytest.mark.parametrize("cov", ["classical", "hc3"])
@pytest.mark.parametrize("origin", [1.7e9, 1.7e12])
def test_a_peak_in_epoch_time_keeps_its_digits(origin, cov):
    t = np.arange(200.0)
    y = np.round(-((t - 80) ** 2) / 50 + np.random.default_rng(0).normal(size=200), 3)
    near, far = (sw.fit("y ~ t + t^2", {"t": t + each, "y": y}, cov=cov) for each in (0, origin))
    want, got = (fit.estimate("-t / (2 * t^2)") for fit in (near, far))
    close(got["se"], want["se"], 12)
    close(got["estimate"], want["estimate"] + origin, 15)
    close(far.test(f"-t / (2 * t^2) = {origin + 80}")["p"], near.test("-t / (2 * t^2) = 80")["p"], 10)
    close(far.test("t")["statistic"], near.test("t")["statistic"], 12)
    for question in ("means", "effects"):
        want, got = (getattr(fit, question)(at={"t": each + 30}) for fit, each in ((near, 0), (far, origin)))
        close(got.select("estimate", "se"), want.select("estimate", "se"), 12)
    close(far.effects().select("estimate", "se"), near.effects().select("estimate", "se"), 12)
    close(far.invert({"y": -200})["se"], near.invert({"y": -200})["se"], 4)


def test_a_terms_name_wins_over_arithmetic(houses):
    rows = houses.rename({"w": "floor area"}).with_columns(pl.col("town").replace("west", "w <= 1"))
    fit = sw.fit("price ~ area + area^2 + log(area) + town * age + I(year - street) + `floor area`", rows)
    b = fit.coef
    for text, want in {
        "area^2": b["area^2"],
        "area ** 2 + I(area^2)": 2 * b["area^2"],
        "(area)^2": b["area"] ** 2,
        "`area`^2": b["area"] ** 2,
        "area^20": b["area"] ** 20,
        "log(area)": b["log(area)"],
        "year-street": b["year - street"],
        "town[w <= 1] - C(town)[north]": b["town[w <= 1]"] - b["town[north]"],
        "age:town[north] / AGE": b["town[north]:age"] / b["age"],
        "floor area + `floor area`": 2 * b["floor area"],
    }.items():
        close(fit.estimate(text)["estimate"], [want], 13)


def test_a_joint_test_is_walds(houses):
    fit = sw.fit("price ~ area + age * town", houses, cov="hc1")
    b, names = np.array(list(fit.coef.values())), list(fit.coef)
    uses = np.eye(len(b))[[at for at, name in enumerate(names) if "age" in name or "town" in name]]
    rows, values = np.vstack([uses, np.eye(len(b))[1]]), np.append(np.zeros(5), 2)
    gap = rows @ b - values
    f = gap @ np.linalg.solve(rows @ fit.covariance @ rows.T, gap) / 6
    close(fit.test("age", "town", "area == 2").row(0)[1:5], [f, 6, 233, stats.f.sf(f, 6, 233)], 9)
    assert fit.test("town[north] = town[west] = 0")["df"][0] == fit.test("age:town")["df"][0] == 2


def test_what_aliasing_hides_is_not_estimable(houses):
    rows = houses.with_columns(twice=2 * pl.col("area"))
    fit, plain = sw.fit("price ~ area + twice + age", rows), sw.fit("price ~ area + age", rows)
    found = fit.estimate("area", "area + 2 * twice", "age", "log(age)")
    assert found["status"].to_list() == ["not_estimable", "ok", "ok", "not_estimable"]
    close(found["se"][1:3], [plain.se["area"], plain.se["age"]])
    assert fit.test("area = 2")["status"][0] == fit.test("twice")["status"][0] == "not_estimable"
    close(fit.test("area", "twice").row(0)[1:3], plain.test("area").row(0)[1:3])


@pytest.mark.parametrize(
    "question, texts, words",
    [
        ("estimate", ["aera"], "Did you mean 'area'"),
        ("estimate", ["town[wets]"], "Did you mean 'town[west]'"),
        ("estimate", ["town[east]"], "base level"),
        ("estimate", ["area = 1"], "hypothesis"),
        ("estimate", ["__import__('os')"], "no function"),
        ("estimate", ["area +"], "Cannot read the expression"),
        ("estimate", ["scale(area)"], "does not apply"),
        ("estimate", [], "one or more"),
        ("test", ["area = age", "age = 1", "area = 1"], "redundant"),
        ("test", ["area = age", "age = 1", "area = 2"], "contradicts"),
        ("test", ["town", "town[west] = 1"], "contradicts"),
        ("test", ["area > age"], "only be said to be equal"),
        ("test", ["area = area"], "always true"),
        ("test", ["1 = 2"], "never true"),
        ("test", ["log(age) = 0"], "cannot be computed"),
    ],
)
def test_refusals(houses, question, texts, words):
    with refuses(words):
        getattr(sw.fit("price ~ area + age + town", houses), question)(*texts)
