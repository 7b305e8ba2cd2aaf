"""Data with known faults, for the tests and for benchmarks/simulations.py."""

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
