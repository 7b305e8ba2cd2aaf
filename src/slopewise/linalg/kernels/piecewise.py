"""Values on a line that is cut into a few pieces: a polynomial on each, or a count of each."""

import numpy as np

from slopewise.linalg.kernels import library
from slopewise.support.arrays import Array

STRIP_ROWS = 512
LONGEST_VECTOR = 8


def cubics(x: Array, starts: Array, table: Array) -> Array:
    """A column for each curve. The first piece also reaches back before its start.

    `table` has for each piece, and each power of x less the piece's start, a coefficient for each curve.
    """
    width = table.shape[2]
    if library.is_loaded():
        out, strip = np.empty(len(x) * width + LONGEST_VECTOR), np.empty(STRIP_ROWS, np.int64)
        padded = np.append(table, np.zeros(LONGEST_VECTOR))
        given = np.ascontiguousarray(x), len(x), starts, len(starts) - 1, padded, width
        library.call("piecewise_cubics", *given, strip, len(strip), out)
        return out[: len(x) * width].reshape(-1, width)
    at, lines = _pieces(x, starts[1:]), np.empty((width, len(x)))
    t = x - starts.take(at)
    for line, coefficients in zip(lines, table.T, strict=True):
        line[:] = coefficients[3].take(at)
        for each in coefficients[2::-1]:
            line *= t
            line += each.take(at)
    return lines.T


def sorted_into(x: Array, starts: Array, is_kept: Array) -> tuple[Array, Array]:
    """How many lie before the first of the `starts` and after each; and the values in the pieces to keep."""
    if not library.is_loaded():
        at = _pieces(x, starts)
        return np.bincount(at, minlength=len(is_kept)), x[is_kept.astype(bool).take(at)]
    counts, kept = np.zeros(len(is_kept), np.int64), np.empty(len(x) + 1)
    strip = np.empty(STRIP_ROWS, np.int64)
    given = np.ascontiguousarray(x), len(x), starts, len(starts), is_kept
    return counts, kept[: library.call("sort_into_pieces", *given, strip, len(strip), counts, kept)].copy()


def _pieces(x: Array, starts: Array) -> Array:
    piece = np.zeros(len(x), np.min_scalar_type(len(starts)))
    for start in starts:
        piece += (x >= start).view(np.uint8)
    return piece.astype(np.intp)
