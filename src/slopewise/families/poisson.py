"""A count, or any amount of zero or more, whose variance is its mean."""

import math

import numpy as np

from slopewise.families.log_linear import FARTHEST, LogLinear
from slopewise.families.protocol import Baseline, Response
from slopewise.families.stirling import remainders
from slopewise.linalg.kernels.elementary import exp, log1p
from slopewise.linalg.marginals import Marginals
from slopewise.linalg.moments import Moments
from slopewise.support.arrays import Array
from slopewise.support.phrases import quoted


class Poisson(LogLinear):
    name = "poisson"
    certainty = "can single out rows where the response is always 0"

    def impossible(self, y: Array, trials: Array | None) -> Array:
        return ~(y >= 0)

    def needs(self, response: Response) -> str:
        return "a response of zero or more"

    def lack_in(self, response: Response, moments: Moments | Marginals) -> str:
        if moments.high[-1] > 0:
            return ""
        return f"A poisson fit needs a value above 0, but {quoted(response.name)} is 0 in every row used."

    @staticmethod
    def formulas(y: Array, linear: Array) -> tuple[Array, Array, Array]:
        mean = exp(np.maximum(np.minimum(linear, FARTHEST), -FARTHEST))
        scores = y - mean
        # By log1p, since a large count that is fitted closely would otherwise lose its deviance to rounding.
        return scores, mean, y * log1p(np.maximum(scores / mean, 2.0**-53 - 1)) - scores

    def free_directions(self, y: Array) -> Array:
        return np.where(y == 0, -1.0, 0.0)

    def constant_step(self, score: float, information: float, weight: float) -> float:
        return math.log1p(max(score / information, 1e-12 - 1))

    def constants(self, y: Array, trials: Array | None) -> list[Array]:
        return [remainders(y)]

    def log_likelihood(self, loss: float, baseline: Baseline) -> float:
        return baseline.constants[0] - loss


FAMILY = Poisson()
