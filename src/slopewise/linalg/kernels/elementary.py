"""NumPy's functions, under names that a compiled loop can give its own forms of."""

import numpy as np

from slopewise.support.arrays import Array


def exp(x: Array) -> Array:
    """For x within ±700."""
    return np.asarray(np.exp(x))


def expm1(x: Array) -> Array:
    """For x within ±700."""
    return np.asarray(np.expm1(x))


def log(x: Array) -> Array:
    """For a finite x above 0."""
    return np.asarray(np.log(x))


def log1p(x: Array) -> Array:
    """For a finite x above −1."""
    return np.asarray(np.log1p(x))
