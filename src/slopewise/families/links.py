"""Links: how the linear predictor becomes the mean of the response."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from slopewise.support.arrays import Array
from slopewise.support.exponential import EXP_IN_SQL


@dataclass(frozen=True, slots=True)
class Link:
    linear: Callable[[Array], Array]  # from the mean
    mean: Callable[[Array], Array]
    slope: Callable[[Array], Array]  # of the mean, by the linear predictor
    curvature: Callable[[Array], Array]  # and its second derivative
    sql: str  # the mean, with `{0}` for the linear predictor
    javascript: str
    ratio: str = ""  # what the exponential of a coefficient multiplies, if that has a meaning


def _same(values: Array) -> Array:
    return values


def _expit(log_odds: Array) -> Array:
    small = np.exp(-np.abs(log_odds))
    probability: Array = np.where(log_odds > 0, 1.0, small) / (1 + small)
    return probability


def _logit_slope(log_odds: Array) -> Array:
    small = np.exp(-np.abs(log_odds))
    slope: Array = small / np.square(1 + small)
    return slope


IDENTITY = Link(_same, _same, np.ones_like, np.zeros_like, "{0}", "{0}")
LOG = Link(np.log, np.exp, np.exp, np.exp, EXP_IN_SQL, "Math.exp({0})", "rate")
LOGIT = Link(
    lambda mean: np.log(mean) - np.log1p(-mean),
    _expit,
    _logit_slope,
    lambda linear: -_logit_slope(linear) * np.tanh(linear / 2),
    "CASE WHEN ABS({0}) > 708 THEN (1 + SIGN({0})) / 2e0 ELSE 1 / (1 + EXP(-{0})) END",
    "1 / (1 + Math.exp(-{0}))",
    "odds",
)
