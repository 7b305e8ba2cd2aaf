"""Reading a curve backwards."""

import numpy as np
import polars as pl
import pytest
from oracles import close, refuses

import slopewise as sw


@pytest.mark.parametrize(
    "formula, options",
    [
        ("price ~ area * town + age", {"weights": "w"}),
        ("log(price) ~ log(area) + town + age", {}),
        ("price ~ area + area^2 + town + age", {"cov": "hc3"}),
        ("price ~ spline(area, 3) + town + age", {}),
        ("price ~ I(1 / area) + town + age", {}),
    ],
)
def test_the_curve_and_its_band_meet_the_reading(houses, formula, options, tmp_path):
    sw.fit(formula, houses, **options).save(tmp_path / "model.json")
    fit, readings = (
        sw.load(tmp_path / "model.json"),
        houses.filter(pl.col("area").is_between(70, 100))[:6].drop("area"),
    )
    found = fit.invert(readings)
    assert found.columns[: readings.width] == readings.columns and set(found["status"]) == {"ok"}
    y = np.log(readings["price"]) if formula.startswith("log") else readings["price"]
    for ours, theirs in (("estimate", "prediction"), ("lower", "upper"), ("upper", "lower")):
        close(fit.augment(readings.with_columns(area=found[ours]))[theirs], y, 12)


def test_every_status():
    x = np.linspace(0, 10, 21)
    noise = np.random.default_rng(0).normal(size=21) / 10
    arch = sw.fit("y ~ x + x^2", {"x": x, "y": x * (12 - x) + noise})
    found = arch.invert({"y": [11, 27, 50, -13, None]})
    assert found["status"].to_list() == ["ok", "two_answers", "no_solution", "extrapolated", "missing"]
    close([*found["estimate"].drop_nulls(), found["other"][1]], [1, 3, -1, 9], 1)
    assert arch.invert(50).select("estimate", "status").row(0) == (None, "no_solution")
    flat = sw.fit("y ~ x", {"x": x, "y": noise - noise @ (x - 5) / (x @ (x - 5)) * x * 0.9}).invert(
        {"y": [0, 1]}
    )
    assert flat.select("lower", "upper", "status").rows() == [(-np.inf, np.inf, "unbounded")] * 2
    exact = sw.fit("y ~ x", {"x": x, "y": 2 * x}).invert([0, 20, 7])
    assert exact["estimate"].to_list() == pytest.approx([0, 10, 3.5]) and set(exact["status"]) == {"ok"}


def test_rows_that_cannot_be_read(houses, houses_csv):
    fit = sw.fit("price ~ area + town", houses, weights="w")
    found = fit.invert({"price": [300, 300, 300], "town": ["east", "south", None]})
    assert found["status"].to_list() == ["no_weight", "unseen_level", "missing"] and found["estimate"][0]
    assert fit.invert(houses[:0]).is_empty() and fit.invert(houses_csv).height == 240


@pytest.mark.parametrize("term", ["area", "log(area)", "scale(area)", "spline(area, 3)"])
def test_a_loaded_model_knows_a_variables_range(houses, term, tmp_path):
    sw.fit(f"price ~ {term}", houses).save(tmp_path / "model.json")
    low, high = houses["area"].min(), houses["area"].max()
    found = sw.load(tmp_path / "model.json").means(at={"area": [low - 0.01, low, high, high + 0.01]})
    assert found["status"].to_list() == ["extrapolated", "ok", "ok", "extrapolated"]


def test_a_probability_gives_its_dose(houses):
    fit = sw.fit("sold ~ area", houses, family="logistic")
    close(
        *(
            each.select("estimate", "se")
            for each in (fit.invert({"sold": 0.5}), fit.estimate("-Intercept / area"))
        )
    )


def test_refusals(houses):
    fit = sw.fit("price ~ area + age + town", houses)
    with refuses("Which of 'area' and 'age'", "variable"):
        fit.invert({"price": 1, "town": "east"})
    with refuses("not for a category"):
        fit.invert(houses, "town")
    with refuses("replicates"):
        fit.invert(houses, "area", 0)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("formula", ["y ~ x * g + x^2", "y ~ x + x^2", "y ~ abs(x - 4.3217)"])
def test_a_reading_just_short_of_a_peak_has_both_answers(formula, sign):
    x, g = np.tile(np.linspace(0, 10, 20), 2), np.repeat(["a", "b"], 20)
    y = sign * (50 - (x - 4.3 - (g == "b")) ** 2) + np.random.default_rng(0).normal(size=40) / 10
    fit = sw.fit(formula, {"x": x, "g": g, "y": y})
    fine = np.linspace(3, 7, 40_001)
    for level in "ab":
        peak = sign * (sign * fit.predict({"x": fine, "g": level})).max()
        found = fit.invert({"y": [peak - sign * 1e-7, peak + sign * 1e-2], "g": level})
        assert found["status"].to_list() == ["two_answers", "no_solution"]
        both = [found["estimate"][0], found["other"][0]]
        close(fit.predict({"x": both, "g": level}), [found["y"][0]] * 2, 12)
        assert found["lower"][0] < both[0] < both[1] < found["upper"][0]


@pytest.mark.parametrize("term", ["spline(x, 4)", "spline(log(x), 4)"])
def test_a_spline_extrapolates_only_beyond_its_standards(term, tmp_path):
    x = np.repeat(2.0 ** np.arange(-3, 5), 2)
    sw.fit(f"y ~ {term}", {"x": x, "y": np.sqrt(x) + np.resize([0.01, -0.01], 16)}).save(tmp_path / "m.json")
    fit, new = sw.load(tmp_path / "m.json"), {"x": [0.12, *np.geomspace(0.13, 15.9, 50), 16.1]}
    statuses = ["extrapolated", *["ok"] * 50, "extrapolated"]
    assert fit.augment(new)["status"].to_list() == statuses
    found = fit.invert(fit.predict(new))
    assert found["status"].to_list() == statuses
    close(found["estimate"], new["x"])
