"""Huber's estimate from rows that are all in memory, with residuals found afresh as the scale falls."""

import math
from dataclasses import dataclass

import numpy as np

from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.whitening import residuals
from slopewise.solvers.huber.newton import BEND_PER_MEDIAN, Equations, Point, Rest, not_converged
from slopewise.solvers.kept_rows import KeptRows, Unbounded
from slopewise.solvers.rounding import Rounding, order_statistic

MOST_STARTS = 100
NEAR = 30.0  # bends; a line that moves no further keeps its residuals' digits


@dataclass(frozen=True, slots=True, eq=False)
class Estimate:
    b: ExtendedArray
    precision: int  # what its residuals take
    point: Point | None = None  # None where the scale is zero
    equations: Equations | None = None


def estimate_from(Z: KeptRows, b: ExtendedArray, rounding: Rounding) -> Estimate:
    rest, c, precision = Rest.none(Z.whitening.rank), 0.0, Z.whitening.precision
    for _ in range(MOST_STARTS):
        equations = Equations(Z, residuals(Z.rows, b, precision), rest)
        median = float(np.abs(equations.r[equations.middle(equations.r)]).sum()) / 2
        if (needed := residual_precision(b, median, rounding)) > precision:
            precision = needed
            continue
        if median <= (least := least_median(b, rounding)):
            return Estimate(rounding.without_noise(b, 100 * rounding.of_inputs(b)), precision)
        try:
            point = equations.solve(c or BEND_PER_MEDIAN * median, least / 4)
        except Unbounded:
            break
        b, c = b + Z.whitening.coefficients(point.beta), point.c
        if equations.move(point) <= NEAR * c and c > max(median / NEAR, BEND_PER_MEDIAN * least):
            return Estimate(b, precision, point, equations)
    raise not_converged()


def least_median(b: ExtendedArray, rounding: Rounding) -> float:
    """A median weighted residual no larger than this is only rounding."""
    return rounding.of_inputs(b) * math.sqrt(order_statistic(rounding.rows.w, 0.5))


def residual_precision(b: ExtendedArray, median: float, rounding: Rounding) -> int:
    return rounding.precision(b, rounding.allowed * median / math.sqrt(rounding.rows.w.max()))
