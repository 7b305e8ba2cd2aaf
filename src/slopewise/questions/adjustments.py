"""Tests and intervals that hold for a whole family of comparisons at once."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from slopewise.model.distributions import critical_value
from slopewise.model.model import Model
from slopewise.questions.roots import root_between
from slopewise.support.arrays import Array

Columns: TypeAlias = dict[str, Array]
MOST_INTEGRALS = 600  # beyond which the tail is interpolated


def _tukey(model: Model, columns: Columns, levels: int) -> Columns:
    if model.covariance is None or levels == 2:
        return columns
    df = model.covariance.df
    p = range_tail(math.sqrt(2) * np.abs(columns["t"]), levels, df)
    return _widened(columns, _critical_range(model.options.level, levels, df) / math.sqrt(2)) | {"p": p}


def _holm(model: Model, columns: Columns, levels: int) -> Columns:
    """Holm's steps give no intervals, so these are Bonferroni's."""
    p = columns["p"].copy()
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    if model.covariance is None or not len(order):
        return columns
    p[order] = np.minimum(1.0, np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)))
    level = 1 - (1 - model.options.level) / len(order)
    return _widened(columns, critical_value(level, model.covariance.df)) | {"p": p}


def _widened(columns: Columns, critical: float) -> Columns:
    margin = critical * columns["se"]
    return columns | {"lower": columns["estimate"] - margin, "upper": columns["estimate"] + margin}


ADJUSTMENTS: dict[str, Callable[[Model, Columns, int], Columns]] = {
    "tukey": _tukey,
    "holm": _holm,
    "none": lambda model, columns, levels: columns,
}


@lru_cache(maxsize=64)
def _critical_range(level: float, count: int, df: int | None) -> float:
    """It lies between what one pair would need and what Bonferroni asks for them all."""
    pairs = count * (count - 1) / 2
    ends = [np.array([math.sqrt(2) * critical_value(each, df)]) for each in (level, 1 - (1 - level) / pairs)]
    return float(root_between(lambda q: np.log(range_tail(q, count, df) / (1 - level)), *ends)[0])


def range_tail(ranges: Array, count: int, df: int | None) -> Array:
    """The upper tail of the studentized range of `count` means.

    SciPy's takes far longer for each value and, being one less the other tail, loses small p-values.
    """
    tails, known = np.full(len(ranges), np.nan), np.isfinite(ranges)
    if known.sum() <= MOST_INTEGRALS:
        tails[known] = [_tail(each, count, df) for each in ranges[known]]
    else:
        from scipy.interpolate import CubicSpline

        knots = np.linspace(0, np.log1p(ranges[known].max()) + 0.1, MOST_INTEGRALS)
        logs = np.log([max(_tail(each, count, df), 1e-300) for each in np.expm1(knots)])
        tails[known] = np.exp(CubicSpline(knots, logs)(np.log1p(ranges[known])))
    return np.asarray(np.minimum(tails, 1.0))


def _tail(size: float, count: int, df: int | None) -> float:
    """By the trapezoid rule, which converges geometrically here: over the greatest mean, and over log s."""
    from scipy.special import ndtr

    logs, weights = np.zeros(1), np.ones(1)
    if df is not None:
        spread, likeliest = 1 / math.sqrt(2 * df), -math.log1p(size * size / (2 * df)) / 2
        ends = likeliest - 30 / df - 8 * spread, min(0.0, likeliest + 3) + 8 * spread
        logs, step = np.linspace(*ends, 400 if df < 20 else 120, retstep=True)
        peak = math.log(2) + df / 2 * (math.log(df / 2) - 1) - math.lgamma(df / 2)
        weights = step * np.exp(peak + df * (logs - np.expm1(2 * logs) / 2))
    widths = size * np.exp(logs)[:, None]
    greatest = widths / 2 + 0.2 * np.arange(-42, 43)
    below = ndtr(greatest)
    with np.errstate(divide="ignore"):
        some_are_far = -np.expm1((count - 1) * np.log1p(-np.minimum(ndtr(greatest - widths) / below, 1.0)))
    density = count * np.exp(-greatest * greatest / 2) / math.sqrt(math.tau) * below ** (count - 1)
    return float(weights @ (density * some_are_far).sum(axis=1)) * 0.2
