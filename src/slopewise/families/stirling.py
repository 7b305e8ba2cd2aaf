"""y·log(y) − y − log(y!), which every family's likelihood has. As written, it cancels for a large y."""

import math
from typing import Any

import numpy as np

from slopewise.support.arrays import Array

LARGE, COMMON_COUNTS = 10, 256
_TERMS = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


def stirling_series(z: Any) -> Any:
    """What Stirling's formula leaves of log Γ(z), for a `LARGE` number or an array of them."""
    total, step = 0.0, 1 / z / z
    for term in _TERMS:
        total = total * step + term
    return total / z


def stirling_rest(z: float) -> float:
    """The same for any positive number."""
    rest = 0.0
    while z < LARGE:
        rest, z = rest + ((z + 0.5) * math.log1p(1 / z) - 1), z + 1
    large: float = stirling_series(z)
    return rest + large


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
