"""Counts and instruments, standard errors included."""

import data
import numpy as np
import polars as pl
from harness import InR, Race, case

import slopewise as sw

ROWS = 1_000_000


def poisson():
    from sklearn.linear_model import PoissonRegressor

    X, y = data.correlated(500_000, 30)
    y = 1.0 * np.random.default_rng(1).poisson(np.exp((y - y.mean()) / y.std() / 2))

    def ours():
        fit = sw.fit_xy(X, y, family="poisson")
        return fit.se and np.array(list(fit.coef.values()))

    def peer():
        fitted = PoissonRegressor(alpha=0).fit(X, y)
        return np.append(fitted.intercept_, fitted.coef_)

    def loss(line):
        linear = line[0] + X @ line[1:]
        return np.mean(np.exp(linear) - y * linear + y * np.log(np.maximum(y, 1)) - y)

    return Race(ours, peer, 12, True, loss)


def panel():
    random = np.random.default_rng(1)
    firm, year = random.integers(0, 10_000, ROWS), random.integers(0, 100, ROWS)
    effects = (random.normal(size=10_000)[firm] + random.normal(size=100)[year]) / 2
    x1, x2, z, noise = random.normal(size=(4, ROWS))
    w = z + noise + effects
    count = random.poisson(np.exp(0.3 * x1 - 0.2 * x2 + effects))
    y = w + x1 - x2 + effects + noise + random.normal(size=ROWS)
    return pl.DataFrame(
        {"y": y, "count": count, "x1": x1, "x2": x2, "w": w, "z": z, "firm": firm, "year": year}
    )


def against_fixest(function, formula, **options):
    frame = panel()
    return Race(
        lambda: list(sw.fit(formula, frame, cluster="firm", **options).se.values()),
        InR(frame, "fixest", f"se({function}({formula}, rows, vcov = ~firm))"),
        4,
    )


case("Poisson 500k×30", "lbfgs", 2, poisson)
case(
    "Poisson, two absorbed effects, clustered",
    "fixest",
    2,
    against_fixest,
    "fepois",
    "count ~ x1 + x2 | firm + year",
    family="poisson",
)
case(
    "instruments, two absorbed effects, clustered",
    "fixest",
    2,
    against_fixest,
    "feols",
    "y ~ x1 + x2 | firm + year | w ~ z",
)
