"""Least squares for many small groups at once: one summary each, all solved as one batch."""

from dataclasses import dataclass
from operator import add

import numpy as np

from slopewise.linalg.accuracy import LARGE_ERROR
from slopewise.linalg.factorisation import INPUT_ROUNDING
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowSource
from slopewise.support.arrays import EPSILON, Array


@dataclass(frozen=True, slots=True, eq=False)
class GroupFits:
    """The last axis runs over the groups. Only those that are `safe` have their digits."""

    counts: Array
    coefficients: Array
    errors: Array
    r2: Array
    safe: Array


def fit_groups(source: RowSource, groups: int) -> GroupFits:
    """For dense rows with an intercept, whose last group code says which group each is in."""

    def totals(rows: Rows) -> Array:
        codes = rows.groups[-1].astype(np.intp)
        columns = rows.rounded_parts
        weighted = (
            columns if rows.weights is None else [rows.weights, *[rows.weights * each for each in columns]]
        )
        return np.array([np.bincount(codes, each, groups) for each in (None, *weighted)])

    sums = source.fold(totals, add)
    size = len(sums) - 1 - (next(source.stream()).weights is not None)
    counts, weights = sums[0], sums[-size - 1]
    means = sums[-size:] / weights

    def products(rows: Rows) -> Array:
        codes = rows.groups[-1].astype(np.intp)
        parts = rows.rounded_parts
        centred = [each - mean.take(codes) for each, mean in zip(parts, means, strict=True)]
        weighted = centred if rows.weights is None else [rows.weights * each for each in centred]
        return np.array(
            [
                np.bincount(codes, weighted[j] * centred[k], groups)
                for j, k in zip(*np.triu_indices(size), strict=True)
            ]
        )

    scatter = np.empty((size, size, groups))
    scatter[np.triu_indices(size)] = scatter[np.triu_indices(size)[::-1]] = source.fold(products, add)
    with np.errstate(all="ignore"):
        return _solved(counts, weights, means, scatter)


def _solved(counts: Array, weights: Array, means: Array, scatter: Array) -> GroupFits:
    """Sweep each predictor out in turn. That leaves minus the inverse, the slopes and the RSS."""
    slopes, squares = len(means) - 1, scatter.diagonal().T.copy()
    for pivot in range(slopes):
        inverse, column = 1 / scatter[pivot, pivot], scatter[pivot].copy()
        scaled = column * inverse
        for row in range(slopes + 1):
            scatter[row] -= column[row] * scaled
        scatter[pivot], scatter[:, pivot], scatter[pivot, pivot] = scaled, scaled, -inverse
    rss, found, inverse = scatter[-1, -1], scatter[:-1, -1], -scatter[:-1, :-1]
    variances = inverse.diagonal().T
    at_origin = 1 / weights + np.einsum("jg,jkg,kg->g", means[:-1], inverse, means[:-1])
    df = counts - slopes - 1
    coefficients = np.vstack([means[-1] - (means[:-1] * found).sum(axis=0), found])
    errors = np.sqrt(np.vstack([at_origin, variances]) * (rss / df))

    # The bounds of `accuracy.safety`, loosened to a few numbers for each group.
    rounding = EPSILON * (2 + np.sqrt(counts))
    raw = squares + weights * means**2
    inflation = (squares[:-1] * variances).sum(axis=0) + 1
    raw_inflation = (raw[:-1] * variances).sum(axis=0)
    size, raw_size = ((each[:-1] * found**2).sum(axis=0) + each[-1] for each in (squares, raw))
    error = rounding * (inflation + size / rss + np.sqrt(df * inflation * size / rss))
    error += rounding * np.sqrt(raw_inflation + raw_size / rss) * np.sqrt(counts)
    safe = (
        (df > 0)
        & (rss > 0)
        & (variances > 0).all(axis=0)
        & (error <= LARGE_ERROR)
        & (raw_inflation < INPUT_ROUNDING**-1)
    )
    return GroupFits(counts.astype(np.int64), coefficients, errors, 1 - rss / squares[-1], safe)
