"""Many roots at once, each within its own bracket."""

from collections.abc import Callable

import numpy as np

from slopewise.support.arrays import EPSILON, Array

MOST_STEPS = 200


def root_between(function: Callable[[Array], Array], a: Array, b: Array) -> Array:
    """By the Illinois method. `function` has opposite signs at `a` and `b`; NaN stays NaN."""
    with np.errstate(all="ignore"):
        at_a, at_b, width = function(a), function(b), np.abs(b - a)
        for _ in range(MOST_STEPS):
            step = np.where(at_b == at_a, 0.0, at_b / (at_b - at_a) * (a - b))
            if not (np.abs(step) > EPSILON * (np.abs(b) + EPSILON * width)).any():
                break
            at_new = function(b + step)
            crossed = (at_new > 0) != (at_b > 0)
            a, at_a = np.where(crossed, b, a), np.where(crossed, at_b, at_a / 2)
            b, at_b = b + step, at_new
    return np.where(np.isnan(at_a + at_b), np.nan, b)
