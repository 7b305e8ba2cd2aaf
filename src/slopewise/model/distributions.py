"""The tails of the normal, t, F and chi-squared distributions. `df` None stands for infinitely many.

Importing SciPy takes longer than most fits, so it serves only for many values, without the compiled loops.
"""

import math
from functools import lru_cache

import numpy as np

from slopewise.families import beta
from slopewise.linalg.kernels import library
from slopewise.support.arrays import Array

INFINITELY_MANY = 1e24
MANY_VALUES = 2_000


def f_tail(f: float, df: float, df_resid: float | None) -> float:
    return beta.f_tail(float(f), float(df), INFINITELY_MANY if df_resid is None else float(df_resid))


def chi_squared_tail(statistic: float, df: float) -> float:
    return f_tail(statistic / df, df, None) if df else math.nan


def two_sided(statistics: Array, df: Array | int | None) -> Array:
    given = np.array(statistics, np.float64, order="C")
    counts = np.full(given.shape, INFINITELY_MANY if df is None else df, np.float64)
    if library.is_loaded():
        library.call("t_tails", given, counts, given.size, given)
        return given
    if given.size > MANY_VALUES:
        from scipy.special import stdtr

        return np.asarray(2 * stdtr(np.inf if df is None else df, -np.abs(given)))
    pairs = zip(given.ravel().tolist(), counts.ravel().tolist(), strict=True)
    return np.array([beta.f_tail(t * t, 1.0, each) for t, each in pairs]).reshape(given.shape)


@lru_cache(maxsize=64)
def critical_value(level: float, df: int | None) -> float:
    """By Newton's method on the log of the tail, which is concave in the log of t²."""
    count, tail = INFINITELY_MANY if df is None else float(df), 1 - level
    if not (count > 0 and 0 < tail < 1):
        return {0.0: math.inf, 1.0: 0.0}.get(tail, math.nan)
    square, step = -2 * math.log(tail), 1.0
    while abs(step) > 1e-8:
        found, density = beta.incomplete_beta(count / 2, 0.5, square / count)
        step = math.log(found / tail) * found / density
        square *= math.exp(step)
    return math.sqrt(square)
