"""Every kind of fit, read off the registry of solvers, so that a new solver or family joins by itself."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

import slopewise as sw
from slopewise.families.links import IDENTITY
from slopewise.families.registry import FAMILIES
from slopewise.solvers.registry import SOLVERS

# Each is tried with every solver that accepts all its options.
VARIATIONS = [
    {},
    {"cov": "hc1"},
    {"cov": "hac"},
    {"cluster": "school"},
    {"absorb": ["school", "term"]},
    {"alpha": 0.02},
]
# These share their code with solvers that are tried in every way.
FEWER = {
    "logistic": VARIATIONS[:4],
    "poisson": [{}, {"absorb": ["school", "term"]}],
    "gamma": [{}],
    "penalised_poisson": [{"alpha": 0.02}],
    "penalised_gamma": [{"alpha": 0.02}],
    "two_stage": [{"cluster": "school"}],
}
ALWAYS = {"quantile": 0.37}  # at which the best line is unique
ROUGH = {"gd": 5, "step": 1, "sgd": 1}  # the digits that descent reaches by itself


@dataclass(frozen=True)
class Kind:
    options: dict

    def __str__(self):
        return ",".join(f"{name}={value}".replace(" ", "") for name, value in self.options.items()) or "plain"

    @property
    def family(self):
        return FAMILIES[self.options.get("family", "gaussian")]

    @property
    def is_linear(self):
        return self.family.link is IDENTITY

    @property
    def digits(self):
        return ROUGH.get(self.options.get("method"), 8)

    @property
    def follows_row_order(self):
        """Lags and folds go by the rows' places."""
        return self.options.get("cov") == "hac" or ("penalty" in self.options and "alpha" not in self.options)

    def fit(self, data, formula="y ~ x + z + g", **more):
        options = dict(self.options)
        instruments = " | z ~ lever + handle" if options.pop("instruments", False) else ""
        return sw.fit(formula + instruments, data, **options, **more)

    def rows(self, count=150):
        """Generated, with numbers that stay exact when a billion is added."""
        random = np.random.default_rng(0)
        x, z = np.round(random.normal(size=(2, count)) * 1024) / 1024
        g, school = random.choice(["east", "north", "west"], count), random.integers(0, 12, count)
        mean = self.family.link.mean(0.9 * x + 0.6 * z + 0.7 * (g == "west"))
        if self.family.takes_labels:
            y = 1.0 * (random.random(count) < mean)
        else:
            y = (
                mean + random.normal(size=count) / 2
                if self.is_linear
                else mean * random.gamma(4, 0.25, count)
            )
        columns = {"y": np.round(y * 2**20) / 2**20, "x": x, "z": z, "g": g, "school": school}
        columns |= {"term": random.integers(0, 3, count), "times": random.integers(1, 4, count)}
        lever, handle = np.round((z + random.normal(size=(2, count))) * 1024) / 1024
        return pl.DataFrame(columns | {"lever": lever, "handle": handle})


def _kinds():
    for solver in SOLVERS.values():
        always = {name: value for name, value in ALWAYS.items() if name in solver.accepts}
        for values, variation in product(product(*solver.chosen_by.values()), VARIATIONS):
            is_repeat = variation and "absorb" not in variation and "learning_rate" in solver.accepts
            is_repeat = is_repeat or variation not in FEWER.get(solver.kind, VARIATIONS)
            is_repeat = is_repeat or (solver.kind in FEWER and values[-1] in ("ridge", "lasso"))
            if variation.keys() <= solver.accepts and not is_repeat:
                yield Kind(dict(zip(solver.chosen_by, values, strict=True)) | always | variation)


KINDS = list(_kinds())
