"""How often the questions' intervals hold the truth: `python benchmarks/intervals.py [TRIALS] [CASE ...]`.

Each case keeps its predictors and draws new errors. Adjusted intervals count only if all of a family hold.
"""

import sys
import warnings
from collections import defaultdict

import numpy as np

import slopewise as sw

LEVELS = np.array(["a", "b", "c", "d"])
STEPS = np.array([0.0, 0.5, -0.3, 0.8])
PAIRS = np.array([STEPS[later] - STEPS[earlier] for earlier in range(4) for later in range(earlier + 1, 4)])


def holds(table, truth):
    return (table["lower"].to_numpy() <= truth) & (truth <= table["upper"].to_numpy())


def predictors(count):
    return np.random.default_rng(1).uniform(1, 9, count), np.arange(count) % 4


def curve(random, count=60, **options):
    x, g = predictors(count)
    spread = x / 10 if options else 0.5
    y = 2 * x - 0.2 * x * x + STEPS[g] + spread * random.normal(size=count)
    fit = sw.fit("y ~ x + x^2 + g", {"x": x, "g": LEVELS[g], "y": y}, **options)
    return {
        "estimate of the peak": holds(fit.estimate("-x / (2 * x^2)"), 5),
        "means": holds(fit.means("g"), (2 * x - 0.2 * x * x).mean() + STEPS),
        "contrasts, Tukey": holds(fit.contrasts("g"), PAIRS).all(),
        "contrasts, Holm": holds(fit.contrasts("g", against="a"), STEPS[1:]).all(),
        "effects": holds(fit.effects(), [2 - 0.4 * x.mean(), *STEPS[1:]]),
    }


def logistic(random, count=600):
    x, g = predictors(count)

    def chance(steps):
        return 1 / (1 + np.exp(3 - 0.6 * x - steps))

    fit = sw.fit(
        "y ~ x + g", {"x": x, "g": LEVELS[g], "y": random.random(count) < chance(STEPS[g])}, family="logistic"
    )
    means, own = chance(STEPS[:, None]).mean(axis=1), chance(STEPS[g])
    return {
        "means": holds(fit.means("g"), means),
        "effects": holds(fit.effects(), [0.6 * (own * (1 - own)).mean(), *means[1:] - means[0]]),
        "invert": holds(fit.invert({"y": 0.5, "g": "a"}), 5),
    }


def calibration(random, count=12):
    """A weighted curve, read at unknown values from the mean of three new readings."""
    x, unknown = np.linspace(1, 9, count), np.linspace(2, 8, 4)

    def read(values, replicates):
        return 3 * values - 0.08 * values**2 + values / 20 * random.normal(size=len(values)) / replicates**0.5

    fit = sw.fit("y ~ x + x^2", {"x": x, "y": read(x, 1), "w": x**-2}, weights="w")
    return {"invert": holds(fit.invert({"y": read(unknown, 3), "w": unknown**-2}, replicates=3), unknown)}


CASES = {
    "curve": curve,
    "robust": lambda random: curve(random, 400, cov="hc3"),
    "logistic": logistic,
    "calibration": calibration,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", sw.SlopewiseWarning)
    trials = int(sys.argv[1]) if sys.argv[1:] else 4_000
    for case in sys.argv[2:] or CASES:
        generator, shares = np.random.default_rng(0), defaultdict(list)
        for _ in range(trials):
            for name, held in CASES[case](generator).items():
                shares[name].append(np.mean(held))
        for name, each in shares.items():
            error = np.std(each) / trials**0.5
            print(f"{case}, {name}: {np.mean(each):.1%} ± {error:.1%} of {trials:,}", flush=True)
