"""A piecewise polynomial of each of some values."""

import numpy as np

from slopewise.linalg.kernels import library
from slopewise.support.arrays import Array

FEWEST_ROWS = 64


def polynomial(x: Array, starts: Array, coefficients: Array) -> Array:
    """A piece has a column of `coefficients`, for the powers of x less its start. The first reaches back."""
    if len(x) >= FEWEST_ROWS and len(coefficients) == 4 and library.is_loaded():
        pieces, out = np.column_stack([starts, *coefficients]), np.empty(len(x))
        library.call("piecewise_cubic", np.ascontiguousarray(x), len(x), pieces, len(starts) - 1, out)
        return out
    piece = np.zeros(len(x), np.uint8)
    for start in starts[1:]:
        piece += (x >= start).view(np.uint8)
    at = piece.astype(np.intp)
    t, total = x - starts.take(at), coefficients[-1].take(at)
    for each in coefficients[-2::-1]:
        total *= t
        total += each.take(at)
    return np.asarray(total)
