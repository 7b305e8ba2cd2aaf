"""y·log(y) − y − log(y!), which every family's likelihood has. As written, it cancels for a large y."""

import math

import numpy as np

from slopewise.support.arrays import Array
from slopewise.support.stirling import LARGE, stirling_series

COMMON_COUNTS = 256


def _series(y: Array) -> Array:
    return np.asarray(-np.log(2 * math.pi * y) / 2 - stirling_series(y))


def remainder(y: float) -> float:
    return y * math.log(y or 1) - y - math.lgamma(y + 1) if y < LARGE else float(_series(np.array(y, float)))


_OF_COMMON_COUNTS = np.append([*map(remainder, range(LARGE))], _series(np.arange(LARGE, COMMON_COUNTS)))


def remainders(y: Array) -> Array:
    counts = np.minimum(y, COMMON_COUNTS - 1).astype(np.intp)
    found, rare = _OF_COMMON_COUNTS.take(counts), np.flatnonzero(counts != y)
    large, small = rare[y[rare] >= LARGE], rare[y[rare] < LARGE]
    found[large] = _series(y[large])
    if len(small):
        from scipy.special import gammaln

        found[small] = y[small] * np.log(y[small]) - y[small] - gammaln(y[small] + 1)
    return found
