"""Data with known faults, for the tests and for benchmarks/simulations.py."""

import re

import numpy as np
from scipy import signal

import slopewise as sw

FAULTS = ["curvature", "unequal_spread", "outliers", "collinearity", "autocorrelation", "non_normal"]


def alarms(fit):
    return {name for name, check in fit.checks.items() if not check.ok}


def simulated(seed, n, fault=None):
    random = np.random.default_rng(seed)
    x, z, e = random.uniform(0, 10, n), random.normal(size=n), random.normal(size=n)
    match fault:
        case "curvature":
            e += 0.1 * (x - 5) ** 2
        case "unequal_spread":
            e *= 0.3 + 0.3 * x
        case "outliers":
            e[17] = 8
        case "collinearity":
            z = x + 0.3 * z
        case "autocorrelation":
            e = signal.lfilter([1], [1, -0.5], e)
        case "non_normal":
            e = random.exponential(size=n)
    return {"x": x, "z": z, "g": random.choice(["a", "b"], n), "y": 20 + x + z + e}


def wide(random, n, count):
    data = {f"x{at}": random.normal(size=n) for at in range(count)}
    return "y ~ .", data | {"y": sum(data.values()) + random.normal(size=n)}, {}


def line(random, x, signal=0.0, spread=1.0):
    return "y ~ x", {"x": x, "y": x + signal + spread * random.normal(size=len(x))}, {}


def by_level(random, n, levels, spread=lambda g: 1.0):
    x, g = random.normal(size=n), np.sort(random.integers(0, levels, n))
    y = x + random.normal(size=levels)[g] + spread(g) * random.normal(size=n)
    return "y ~ x + C(g)", {"x": x, "g": g, "y": y}, {}


def weighted(random, n):
    x, w = random.normal(size=n), random.lognormal(size=n)
    return "y ~ x", {"x": x, "w": w, "y": x + random.normal(size=n) / w**0.5}, {"weights": "w"}


def panel(random, units, periods, echo=0.0, by="unit", absorb=("unit", "period"), bend=0.0):
    """The errors follow one another within each unit by `echo`, and the rows are sorted `by` a column."""
    unit, period = np.indices((units, periods))
    x = random.normal(size=(units, 1)) + random.normal(size=unit.shape)
    errors = signal.lfilter([1], [1, -echo], random.normal(size=unit.shape))
    y = x + bend * x**2 + 3 * random.normal(size=(units, 1)) + errors
    columns = {"x": x, "y": y, "unit": unit, "period": period, "state": unit // 2}
    data = {name: values.ravel("C" if by == "unit" else "F") for name, values in columns.items()}
    return "y ~ x", data, {"absorb": list(absorb)}


def sparse_panel(random, n, *levels):
    groups = {f"g{at}": random.integers(0, count, n) for at, count in enumerate(levels)}
    groups["g0"].sort()
    x = random.normal(size=n) + 1 / np.bincount(groups["g0"])[groups["g0"]]
    return "y ~ x", groups | {"x": x, "y": x + random.normal(size=n)}, {"absorb": list(groups)}


def crossed(random, n):
    _, data, _ = wide(random, n, 3)
    return "y ~ x0 + x1 + x2", data | {"y": data["y"] + data["x1"] * data["x2"]}, {}


# Each makes a formula, data and options from a generator.
CLEAN = {
    "20 rows": lambda r: line(r, r.normal(size=20)),
    "20 rows, 10 predictors": lambda r: wide(r, 20, 10),
    "25 rows, 5 doses": lambda r: line(r, np.repeat(np.arange(5.0), 5)),
    "30 rows, 4 levels": lambda r: by_level(r, 30, 4),
    "60 rows in time order": lambda r: line(r, np.arange(60.0)),
    "60 rows, 3 predictors": lambda r: wide(r, 60, 3),
    "100 rows, a skewed predictor": lambda r: line(r, r.lognormal(size=100)),
    "100 weighted rows": lambda r: weighted(r, 100),
    "200 rows, 30 predictors": lambda r: wide(r, 200, 30),
    "300 rows, 120 levels": lambda r: by_level(r, 300, 120),
    "1,000 rows": lambda r: line(r, r.uniform(size=1_000)),
    "8 units of 5 periods": lambda r: panel(r, 8, 5),
    "100 units of 2 periods": lambda r: panel(r, 100, 2),
    "60 units of 3 periods, by period": lambda r: panel(r, 60, 3, by="period"),
    "40 units within states": lambda r: panel(r, 40, 4, by="period", absorb=("unit", "state")),
    "sparse, 1 absorbed column": lambda r: sparse_panel(r, 300, 150),
    "sparse, 2 absorbed columns": lambda r: sparse_panel(r, 1_000, 450, 250),
    "sparse, 3 absorbed columns": lambda r: sparse_panel(r, 600, 150, 40, 10),
}
FAULTY = {
    "curvature": {
        "an S-curve": lambda r: line(r, x := r.uniform(-1, 1, 200), np.tanh(4 * x), 0.1),
        "an S-curve in order": lambda r: line(r, x := np.linspace(-1, 1, 60), np.tanh(4 * x), 0.1),
        "a step": lambda r: line(r, x := r.uniform(0, 10, 200), 3.0 * (x > 5)),
        "a corner": lambda r: line(r, x := r.uniform(0, 10, 200), 3 * np.maximum(x - 7, 0), 0.3),
        "a logarithm": lambda r: line(r, x := r.lognormal(size=200), 3 * np.log(x)),
        "a wave": lambda r: line(r, x := r.uniform(0, 30, 200), 1.2 * np.sin(x)),
        "a weekly pattern": lambda r: line(r, x := np.arange(400.0), 2.0 * (x % 7 > 4)),
        "lack of fit": lambda r: line(
            r, np.repeat(np.arange(8.0), 4), np.repeat([0, 3, -1, -1, 2, -2, 2, 0], 4)
        ),
        "an interaction": lambda r: crossed(r, 200),
        "a bend within units": lambda r: panel(r, 40, 5, bend=0.3),
    },
    "unequal_spread": {
        "wide at both ends": lambda r: line(r, x := r.uniform(-1, 1, 200), 0.0, 0.3 + abs(x)),
        "one wide level of 6": lambda r: by_level(r, 300, 6, lambda g: 1 + 1.5 * (g == 3)),
        "wide levels among 50": lambda r: by_level(r, 600, 50, lambda g: 1 + 1.5 * (g % 2)),
    },
    "autocorrelation": {
        "within units": lambda r: panel(r, 50, 10, 0.5),
        "within units, by period": lambda r: panel(r, 50, 10, 0.5, "period"),
        "within units of 4 periods": lambda r: panel(r, 200, 4, 0.6, "period", ["unit"]),
        "along a trend": lambda r: line(
            r, np.arange(200.0), signal.lfilter([1], [1, -0.6], r.normal(size=200)), 0.0
        ),
    },
}


def fitted(design, seed):
    formula, data, options = design(np.random.default_rng(seed))
    return sw.fit(formula, data, **options)


def refitted(design, seed, check):
    """With the first fix that the check names, as a user would type it."""
    formula, data, options = design(np.random.default_rng(seed))
    if terms := re.search(r"Fix: add (.+?)(, or |, which |\.$)", check.message):
        return sw.fit(f"{formula} + {terms[1]}", data, **options)
    return sw.fit(formula, data, **options, **{check.advice[0].option: check.advice[0].value})


def coverage(n, options, trials):
    """How often the slope's interval holds the truth. With any options, the spread is unequal."""
    random, covered, g = np.random.default_rng(0), 0, np.arange(n) // 4
    for _ in range(trials):
        x, e = random.normal(size=(2, n))
        if "cluster" in options:
            x, e = x + random.normal(size=n)[g], e + random.normal(size=n)[g]
        fit = sw.fit("y ~ x", {"x": x, "y": 2 * x + e * (1 + abs(x) * bool(options)), "g": g}, **options)
        covered += fit.lower["x"] <= 2 <= fit.upper["x"]
    return covered / trials
