"""Minimise ½·bᵀ(A + ridge·I)b − cᵀb + threshold·|b|₁ exactly, by finding which coefficients are not zero.

Once their signs are known the problem is linear. So guess them, solve, drop any coefficient that
crosses zero on the way, and admit those whose slope exceeds the threshold.
"""

import numpy as np

from slopewise.support.arrays import EPSILON, Array
from slopewise.support.errors import SlopewiseError

DAMPING = 1e-13  # lets a singular step run to the first crossing; repeating the step removes its bias


def minimise(
    gram: Array, target: Array, threshold: float, start: Array, ridge: float = 0.0, positive: bool = False
) -> Array:
    point, signs = start.copy(), np.sign(start)
    for _ in range(200 + 20 * len(point)):
        _descend(gram, ridge, target - threshold * signs, point, signs)
        active = signs.nonzero()[0]
        slope = target - point[active] @ gram[active] - ridge * point
        tolerance = (
            8
            * EPSILON
            * (
                np.abs(target).max(initial=0.0)
                + (gram.diagonal().max(initial=0.0) + ridge) * np.abs(point).sum()
            )
        )
        pressure = np.where(signs == 0, (slope if positive else np.abs(slope)) - threshold, 0.0)
        pressing = np.flatnonzero(pressure > tolerance)
        if not len(pressing) and (np.abs(slope - threshold * signs)[signs != 0] <= tolerance).all():
            return point
        admitted = pressing[np.argsort(-pressure[pressing])[: 4 + np.count_nonzero(signs) // 4]]
        signs[admitted] = np.sign(slope[admitted])
    raise SlopewiseError(
        "The solver did not converge: the predictors are too nearly collinear. Remove some, or penalise more."
    )


def _descend(gram: Array, ridge: float, target: Array, point: Array, signs: Array) -> None:
    """Move `point` to the optimum for its signs, in place, dropping what reaches zero."""
    while len(active := np.flatnonzero(signs)):
        block, current = gram[active[:, None], active], point[active]
        block.flat[:: len(active) + 1] += ridge
        slope = target[active] - block @ current
        block.flat[:: len(active) + 1] *= 1 + DAMPING
        step = np.linalg.solve(block, slope)
        crosses = (current + step) * signs[active] < 0
        if not crosses.any():
            point[active] = current + step
            signs[point == 0] = 0
            return
        shares = -current[crosses] / step[crosses]
        point[active] = current + shares.min() * step
        dropped = active[crosses][shares == shares.min()]
        point[dropped], signs[dropped] = 0.0, 0
