"""Each kind of fault is found, and its fix works when typed."""

import numpy as np
import pytest
from simulated import CLEAN, FAULTY, alarms, fitted, line, refitted, wide

import slopewise as sw

CASES = [(fault, name) for fault, designs in FAULTY.items() for name in designs if name != "an interaction"]


@pytest.mark.parametrize("fault, name", CASES)
def test_a_fault_is_found_and_its_fix_silences_the_alarm(fault, name):
    for seed in (2, 3, 4):
        check = fitted(FAULTY[fault][name], seed).checks[fault]
        assert check.verdict == "failed"
        assert refitted(FAULTY[fault][name], seed, check).checks[fault].ok


@pytest.mark.parametrize(
    "name, fix",
    [
        ("an S-curve", "add spline(x, "),
        ("a step", "add I(x > 5.0"),
        ("a corner", "add abs(x - 7)."),
        ("a logarithm", "add log(x)."),
        ("a weekly pattern", "add cycle(x, 7, "),
        ("lack of fit", "add C(x), "),
        ("a bend within units", "add x^2."),
    ],
)
def test_the_fix_has_the_shape_of_the_fault(name, fix):
    fit = fitted(FAULTY["curvature"][name], 2)
    assert alarms(fit) == {"curvature"} and fix in fit.checks["curvature"].message


def test_clean_designs_of_every_kind_seldom_raise_an_alarm():
    raised = [bool(alarms(fitted(design, seed))) for design in CLEAN.values() for seed in range(15)]
    assert np.mean(raised) < 0.05


def test_the_fix_covers_every_predictor_that_bends_among_many():
    formula, data, _ = wide(np.random.default_rng(0), 600, 40)
    data["y"] += data["x31"] ** 2 + 0.6 * data["x7"] ** 2
    assert sw.fit(formula, data).checks["curvature"].message.endswith("Fix: add x31^2 + x7^2.")


def test_the_interaction_named_is_the_one_that_is_missing():
    _, data, _ = wide(np.random.default_rng(0), 500, 3)
    data["y"] += 2 * (data["x1"] + data["x2"]) + data["x1"] * data["x2"]
    assert sw.fit("y ~ .", data).checks["curvature"].message.endswith("Fix: add x1:x2.")


def test_a_term_of_several_columns_is_one_predictor():
    random = np.random.default_rng(0)
    _, data, _ = line(random, x := random.uniform(0, 48, 300), 2 * np.sin(np.pi * x / 3))
    checks = sw.fit("y ~ x + cycle(x, 12)", data).checks
    assert checks["curvature"].message.endswith("Fix: add cycle(x, 6).")
    data["z"] = np.cos(np.pi * x / 6) + random.normal(size=300) / 20
    assert not sw.fit("y ~ cycle(x, 12) + z", data).checks["collinearity"].ok


def test_a_missing_intercept_is_named():
    random = np.random.default_rng(0)
    _, data, _ = line(random, random.uniform(1, 10, 100), 8.0)
    assert "Fix: add the intercept" in sw.fit("y ~ x - 1", data).checks["curvature"].message


def test_a_log_is_offered_only_where_it_helps():
    random = np.random.default_rng(0)
    x, e = random.uniform(-1, 1, 400), random.normal(size=400)
    growing = sw.fit("y ~ x + x^2", {"x": x, "y": np.exp(x + e / 5)}).checks["unequal_spread"]
    bowl = sw.fit("y ~ x", {"x": x, "y": 50 + x + (0.3 + abs(x)) * e}).checks["unequal_spread"]
    assert "fit log(y)" in growing.message and not bowl.ok and "log" not in bowl.message


@pytest.mark.parametrize("name", FAULTY["unequal_spread"])
def test_wide_rows_are_not_also_outliers_or_heavy_tails(name):
    for seed in (2, 3, 4):
        assert alarms(fitted(FAULTY["unequal_spread"][name], seed)) == {"unequal_spread"}
