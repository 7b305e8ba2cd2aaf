"""The tails of the normal, t, F and chi-squared distributions. `df` None stands for infinitely many.

SciPy is imported on first need, since that takes longer than most fits.
"""

import numpy as np

from slopewise.support.arrays import Array


def critical_value(level: float, df: int | None) -> float:
    from scipy.special import ndtri, stdtrit

    tail = (1 - level) / 2
    return -float(ndtri(tail) if df is None else stdtrit(df, tail))


def two_sided(statistics: Array, df: Array | int | None) -> Array:
    from scipy.special import ndtr, stdtr

    tails: Array = 2 * (ndtr(-np.abs(statistics)) if df is None else stdtr(df, -np.abs(statistics)))
    return tails


def chi_squared_tail(statistic: float, df: float) -> float:
    from scipy.special import chdtrc

    return float(chdtrc(df, statistic))


def f_tail(f: float, df: float, df_resid: float | None) -> float:
    from scipy.special import fdtrc

    return chi_squared_tail(f * df, df) if df_resid is None else float(fdtrc(df, df_resid, f))
