"""Notice when a source that is computed afresh for each pass gives other rows, or another order."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError

_GOLDEN = 0.6180339887498949
# A computed column may differ in its last bits from pass to pass, as when threads sum in another order.
_TOLERANCE = {2: 1e-3, 4: 1e-6, 8: 1e-12}  # by the bytes in a number


@dataclass(frozen=True, slots=True, eq=False)
class Checksum:
    """A sum weighted by position, for one column or for each of a matrix's."""

    total: Array
    tolerance: Array


def checksums_of(columns: Mapping[str, Array | pl.Series], count: int) -> dict[str, Checksum]:
    weights = np.arange(1, count + 1) * _GOLDEN
    weights -= np.floor(weights) + 0.5
    return {name: _checksum(_as_floats(column), weights) for name, column in columns.items()}


def _as_floats(column: Array | pl.Series) -> Array:
    if isinstance(column, pl.Series):
        if isinstance(column.dtype, pl.Categorical | pl.Enum):  # its codes may be given out afresh
            column = column.cast(pl.String)
        column = (column if column.dtype.is_float() else column.hash()).to_numpy()
    return column if column.dtype.kind == "f" else column.astype(float)


def _checksum(values: Array, weights: Array) -> Checksum:
    with np.errstate(all="ignore"):
        if not np.isfinite(total := weights @ values).all():
            values = np.where(np.isfinite(values), values, _GOLDEN)
            total = weights @ values
        size = np.sqrt(np.einsum("i...,i...", values, values))
    return Checksum(total, size * _TOLERANCE[values.itemsize])


class Checksums:
    """What each stretch of each column held when it was first read."""

    def __init__(self, refusal: str) -> None:
        self._first: dict[tuple[range, str], Checksum] = {}
        self.refusal = refusal

    def compare(self, places: range, found: Mapping[str, Checksum]) -> None:
        for name, each in found.items():
            first = self._first.setdefault((places, name), each)
            if np.any(np.abs(first.total - each.total) > first.tolerance):
                raise SlopewiseError(self.refusal)
