"""What all packages say of arrays: their type, their rounding and the places of their rows."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

EPSILON = 2.0**-52
EXACT_IN_FLOAT = 2**53  # past this, float64 runs whole numbers together
CACHED_CELLS = 2**14


def spelled_out(places: range | Array) -> Array:
    """The places of consecutive rows are kept as a range until each one is needed."""
    return np.arange(places.start, places.stop) if isinstance(places, range) else places


def as_dense(matrix: Any) -> Array:
    """An array as it is, or one of SciPy's sparse matrices filled in."""
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)


def stacked(parts: Sequence[Array], count: int) -> Array:
    """Columns and blocks of columns, transposed into the rows of one float64 array."""
    blocks = [part[None] if part.ndim == 1 else part.T for part in parts]
    out = np.empty((sum(map(len, blocks)), count))
    at = 0
    for block in blocks:
        lines = out[at : (at := at + len(block))]
        # Turning rows into columns is several times as quick a few rows at a time, in cache.
        step = (
            max(128, CACHED_CELLS // len(block))
            if block.strides[0] < block.strides[1] and len(block) > 1
            else count
        )
        for start in range(0, count, step or 1):
            lines[:, start : start + step] = block[:, start : start + step]
    return out
