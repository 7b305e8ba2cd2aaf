"""Minimise ½·bᵀ(A + ridge·I)b − cᵀb + threshold·|b|₁ exactly, by finding which coefficients are not zero.

Once their signs are known the problem is linear. So admit those whose slope exceeds the threshold,
solve, and drop any that cross zero on the way.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from slopewise.support.arrays import EPSILON, Array
from slopewise.support.errors import SlopewiseError

DAMPING = 1e-13  # lets a singular step run to the first crossing; repeating the step removes its bias
EXACT, ALONG_A_PATH = 8 * EPSILON, 1e-11


class Curvature(Protocol):
    """The matrix A, however it is held."""

    @property
    def largest(self) -> float: ...

    def times(self, b: Array) -> Array: ...

    def solved(self, active: Array, ridge: float, values: Array) -> Array:
        """(A + ridge·I)⁻¹·values, among the `active` coefficients."""


@dataclass(frozen=True, slots=True, eq=False)
class Gram:
    matrix: Array

    @property
    def largest(self) -> float:
        return float(self.matrix.diagonal().max(initial=0.0))

    def times(self, b: Array) -> Array:
        product: Array = b @ self.matrix
        return product

    def solved(self, active: Array, ridge: float, values: Array) -> Array:
        return damped_solution(self.matrix.take(active, axis=0).take(active, axis=1), ridge, values)


def damped_solution(block: Array, ridge: float, values: Array) -> Array:
    """It overwrites `block`."""
    diagonal = block.reshape(-1)[:: len(block) + 1]
    diagonal += ridge + DAMPING * (diagonal + ridge)
    return np.linalg.solve(block, values)


def minimise(
    a: Curvature,
    c: Array,
    threshold: float,
    start: Array,
    ridge: float = 0.0,
    positive: bool = False,
    accuracy: float = EXACT,
) -> Array:
    b, scale, largest = start.copy(), float(np.abs(c).max(initial=0.0)), a.largest + ridge
    for count in range(200 + 20 * len(b)):
        slope, signs = c - a.times(b) - ridge * b, np.sign(b)
        tolerance = accuracy * (scale + largest * np.abs(b).sum())
        is_free = signs != 0
        pressure = np.where(is_free, 0.0, (slope if positive else np.abs(slope)) - threshold)
        pressing = (pressure > tolerance).nonzero()[0]
        is_level = (np.abs(slope - threshold * signs)[is_free] <= tolerance).all()
        if is_level and not len(pressing):
            return b
        # Admitting several at once is quick. The steepest alone, from a level point, is sure to make way.
        most = 4 + np.count_nonzero(is_free) // 2 if count < 30 or count % 3 == 0 else is_level
        admitted = pressing[np.argsort(-pressure[pressing])[: int(most)]]
        signs[admitted] = np.sign(slope[admitted])
        b = _descended(a, ridge, slope - threshold * signs, b, signs)
    raise SlopewiseError(
        "The solver did not converge: the predictors are too nearly collinear. Remove some, or penalise more."
    )


def _descended(a: Curvature, ridge: float, slope: Array, b: Array, signs: Array) -> Array:
    """The optimum for these signs, less any that would cross zero. `slope` is downhill at `b`."""

    def slope_after(move: Array) -> Array:
        return slope - a.times(move) - ridge * move if move.any() else slope

    for is_bold in (True, False):
        point, active = b.copy(), signs.nonzero()[0]
        while len(active):
            current = point[active]
            step = a.solved(active, ridge, slope_after(point - b)[active])
            crosses = (current + step) * signs[active] <= 0
            if not crosses.any():
                point[active] += step
                break
            if not is_bold:  # only as far as the first crossing
                shares = np.full(len(active), np.inf)
                np.divide(-current, step, out=shares, where=crosses & (step != 0))
                shares[crosses & (step == 0)] = 0.0
                point[active] += shares.min() * step
                crosses = shares == shares.min()
            point[active[crosses]], active = 0.0, active[~crosses]
        # Dropping all that cross at one go nearly always leads downhill too.
        if len(active) == np.count_nonzero(signs) or (point - b) @ (slope + slope_after(point - b)) > 0:
            break
    return point
