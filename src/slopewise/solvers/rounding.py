"""Tell the residuals of a robust line from rounding.

What least squares found about its own residuals does not carry over: one wild row can make those
many orders larger than these.
"""

from dataclasses import dataclass

import numpy as np

from slopewise.linalg.accuracy import LARGE_ERROR, SMALL_ERROR
from slopewise.linalg.blocks import Dense
from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.factorisation import EXTENDED_ROWS
from slopewise.linalg.moments import Moments
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import PLAIN
from slopewise.support.arrays import EPSILON, Array

TYPICAL_ROWS = 2_000
STORED = 2 * EPSILON  # the share of its size by which storing a row can move it off a line
NEGLIGIBLE = 1e-20  # of a typical response: a line that shrinks to zero has no rounding of its own


def magnitudes(rows: Rows, b: Array) -> Array:
    """The size of what is summed to make each fitted value."""
    sizes, at = np.full(rows.count, abs(b[0])), 1
    for block in rows.blocks:
        part = np.abs(b[at : (at := at + block.width)])
        if isinstance(block, Dense):
            sizes += np.abs(block.values.high).reshape(rows.count, block.width) @ part
        else:
            sizes += np.abs(block.times(part))
    return sizes


def order_statistic(values: Array, share: float) -> float:
    """The value with that share of the others below it, or 0 if there are none."""
    at = int(share * (len(values) - 1))
    return float(np.partition(values, at)[at]) if len(values) else 0.0


@dataclass(frozen=True, slots=True, eq=False)
class Rounding:
    rows: Rows  # a few, to learn typical sizes from
    largest: Array  # each column's largest size
    least: float
    allowed: float  # the error that a residual may have, as a share of a typical one

    @staticmethod
    def of(rows: Rows, moments: Moments) -> "Rounding":
        y = np.abs(rows.y)
        if rows.count > TYPICAL_ROWS:
            rows = rows.take(np.linspace(0, rows.count - 1, TYPICAL_ROWS).astype(np.intp))
        largest = np.append(1.0, np.maximum(-moments.low, moments.high)[1:-1])
        allowed = SMALL_ERROR if moments.is_small else LARGE_ERROR / 10
        return Rounding(rows, largest, NEGLIGIBLE * order_statistic(y[y > 0], 0.5), allowed)

    def of_inputs(self, b: ExtendedArray) -> float:
        """The residual that a row on this line can have, from being stored in float64."""
        return STORED * order_statistic(magnitudes(self.rows, b.high), 0.9) + self.least

    def precision(self, b: ExtendedArray, error: float) -> int:
        """What it takes to find residuals to within `error`."""
        return PLAIN if 2 * EPSILON * (np.abs(b.high) @ self.largest) <= error else EXTENDED_ROWS

    def without_noise(self, b: ExtendedArray, noise: float) -> ExtendedArray:
        """A coefficient that moves no fitted value by more than `noise` is zero."""
        is_real = np.abs(b.high) * self.largest > noise
        return b.each(lambda word: np.where(is_real, word, 0.0))
