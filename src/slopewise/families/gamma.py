"""A positive amount, such as a cost, whose standard deviation is in proportion to its mean."""

import math

import numpy as np

from slopewise.families.log_linear import FARTHEST, LogLinear
from slopewise.families.protocol import Baseline, Response
from slopewise.families.stirling import remainder
from slopewise.linalg.kernels.elementary import exp, expm1, log
from slopewise.support.arrays import Array


class Gamma(LogLinear):
    name, has_dispersion = "gamma", True

    def impossible(self, y: Array, trials: Array | None) -> Array:
        return ~(y > 0)

    def needs(self, response: Response) -> str:
        return "a response above zero"

    @staticmethod
    def formulas(y: Array, linear: Array) -> tuple[Array, Array, Array]:
        gap = log(y) - linear
        bounded = np.maximum(np.minimum(gap, FARTHEST), -FARTHEST)
        scores = expm1(bounded)
        return scores, exp(bounded), scores - np.minimum(gap, FARTHEST)

    def expected(self, information: Array) -> Array:
        return np.ones_like(information)

    def free_directions(self, y: Array) -> Array:
        return np.zeros(len(y))

    def constant_step(self, score: float, information: float, weight: float) -> float:
        return math.log(information / weight)

    def constants(self, y: Array, trials: Array | None) -> list[Array]:
        return [-np.log(y)]

    def log_likelihood(self, loss: float, baseline: Baseline) -> float | None:
        """As in R, at the dispersion that the mean deviance gives."""
        if loss <= 1e-24 * baseline.weight:
            return None
        shape = baseline.weight / (2 * loss)
        return baseline.weight * (remainder(shape) + math.log(shape)) - shape * loss + baseline.constants[0]


FAMILY = Gamma()
