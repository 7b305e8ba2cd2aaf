"""Huber's equations over some kept rows, solved by Newton's method.

With r = √weight·(e − Z·β) and ψ(r) = clip(r, −c, c), they are Zᵀ·√weight·ψ(r) = 0 and
c = 1.345·median|r|/0.6745. Both are piecewise linear, so a step that leaves every row on its side of the
bend c is exact. For a given c the first minimises a convex loss, which leaves one equation in c.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slopewise.linalg.sweep import sweep
from slopewise.solvers.kept_rows import KeptRows, Unbounded
from slopewise.support.advice import Advice
from slopewise.support.arrays import EPSILON, Array
from slopewise.support.errors import SlopewiseError

TUNING = 1.345  # 95% as efficient as least squares when the errors are normal
BEND_PER_MEDIAN = TUNING / 0.6745
FEW_COLUMNS = 24
MOST_STEPS = 2_000
FLAT = 1e-11  # a curvature, as a share of the largest
ON_THE_BEND = 1e-10  # a share of it
DIGITS_SPENT = 1e-9  # a bend this small, beside how far the line has moved, needs fresh residuals


class Rest(NamedTuple):
    """Sums over the rows that were not kept, at β = 0."""

    rows: int
    below_median: int
    inside: int  # how many lie within the bend
    squares: float  # their Σr²
    products: Array  # their ZᵀWZ
    sums: Array  # their ZᵀWe
    signs: Array  # Zᵀ·√weight·sign(r) of the others

    @staticmethod
    def none(rank: int) -> "Rest":
        return Rest(0, 0, 0, 0.0, np.zeros((rank, rank)), np.zeros(rank), np.zeros(rank))


@dataclass(frozen=True, slots=True, eq=False)
class Point:
    beta: Array
    c: float
    r: Array
    sides: Array  # −1 or 1 beyond the bend, 0 within it
    curvatures: Array  # of the loss along each of `axes`; 0 where it is flat
    axes: Array

    def newton(self, gradient: Array) -> Array:
        step: Array = self.axes @ (gradient @ self.axes / np.where(self.curvatures, self.curvatures, np.inf))
        return step


class Equations:
    def __init__(self, Z: KeptRows, e: Array, rest: Rest) -> None:
        self.Z, self.rest, self.weights = Z, rest, Z.rows.w
        self.roots = np.sqrt(self.weights)
        self.r = self.roots * e
        self.count = len(e) + rest.rows

    def solve(self, c: float, least: float = 0.0) -> Point:
        """The solution, or a point on the way where the bend is down to `least` or to rounding."""
        point, low, high = self.at_bend(c), 0.0, math.inf
        before = point.sides[:0]
        for _ in range(MOST_STEPS):
            c, middle, move = point.c, self.middle(point.r), self.move(point)
            gap = BEND_PER_MEDIAN * float(np.abs(point.r[middle]).sum()) / 2 - c
            low, high = (c, high) if gap > 0 else (low, c)
            is_spent = c <= DIGITS_SPENT * move or (gap < 0 and c <= least)
            if is_spent or min(abs(gap), high - low) <= 16 * EPSILON * (c + move):
                return point
            rate = point.newton(self.Z.sums(self.roots * point.sides) + self.rest.signs)  # dβ/dc
            shift = self.shift(rate)
            slope = 1 + BEND_PER_MEDIAN * float(np.sign(point.r[middle]) @ shift[middle]) / 2
            aim = c + gap / slope if slope > 0 else math.copysign(math.inf, gap)
            # Long strides are taken only where nothing changes, lest they pass the nearest solution.
            stride = 1e3 if slope > 0 and _same(before, point.sides) else 2.0
            aim, before = min(max(aim, c / stride), c * stride), point.sides
            aim = aim if low < aim < high else (low + high) / 2
            point = self._minimum(point.beta + (aim - c) * rate, aim, point.r - (aim - c) * shift, point)
        raise not_converged()

    def at_bend(self, c: float) -> Point:
        """The least loss for that bend."""
        return self._minimum(np.zeros(len(self.rest.sums)), c, self.r, None)

    def shift(self, beta: Array) -> Array:
        return self.roots * self.Z.times(beta)

    def move(self, point: Point) -> float:
        """The most that any residual has changed."""
        return float(np.abs(self.shift(point.beta)).max(initial=0.0))

    def flat_directions(self, point: Point) -> Array | None:
        """Those in which the loss is level. A row on the bend is where such a stretch ends."""
        curvatures, axes = point.curvatures, point.axes
        is_inside = np.abs(point.r) < (1 - ON_THE_BEND) * point.c
        if not np.array_equal(is_inside, point.sides == 0):
            curvatures, axes = _conjugate_axes(self.Z.gram(self.weights * is_inside) + self.rest.products)
        return None if curvatures.all() else np.ascontiguousarray(axes[:, curvatures == 0])

    def middle(self, r: Array) -> Array:
        """The two rows whose sizes average to the median."""
        ranks = [(self.count - 1) // 2 - self.rest.below_median, self.count // 2 - self.rest.below_median]
        if ranks[0] < 0 or ranks[1] >= len(r):
            raise Unbounded
        return np.argpartition(np.abs(r), ranks)[ranks]

    def _minimum(self, beta: Array, c: float, r: Array, point: Point | None) -> Point:
        rest = self.rest
        for _ in range(MOST_STEPS):
            sides = _sides(r, c)
            if point is None or not _same(sides, point.sides):
                curvatures, axes = _conjugate_axes(self.Z.gram(self.weights * (sides == 0)) + rest.products)
            else:
                curvatures, axes = point.curvatures, point.axes
            point = Point(beta, c, r, sides, curvatures, axes)
            of_rest = rest.sums - rest.products @ beta + c * rest.signs
            gradient = self.Z.sums(self.roots * _psi(r, c)) + of_rest
            slide = None if curvatures[:1].all() else self._slide(point, gradient)
            step = point.newton(gradient) if slide is None else point.newton(gradient) + slide
            shift = self.shift(step)
            after = r - shift
            # Rows that sit on the bend may change sides for ever, by rounding.
            is_tiny = np.abs(shift).max(initial=0.0) <= 1e-13 * c
            if is_tiny or (slide is None and _same(_sides(after, c), sides)):
                return Point(beta + step, c, after, sides, curvatures, axes)
            length = _step_length(r, shift, c, float(of_rest @ step), float(step @ rest.products @ step))
            beta, r = beta + length * step, r - length * shift
            if c <= DIGITS_SPENT * length * np.abs(shift).max():
                return Point(beta, c, r, sides, curvatures, axes)
        raise not_converged()

    def _slide(self, point: Point, gradient: Array) -> Array | None:
        """A level whose rows are all beyond the bend has no curvature, so they are reweighted instead."""
        flat = point.axes[:, point.curvatures == 0]
        slopes = gradient @ flat
        if not np.abs(slopes).max(initial=0.0) > 1e-10 * point.c * math.sqrt(self.count):
            return None
        weights = self.weights * np.abs(point.sides) * point.c / np.maximum(np.abs(point.r), point.c)
        curvatures, axes = np.linalg.eigh(flat.T @ self.Z.gram(weights) @ flat)
        if not curvatures[-1] > 0:
            raise Unbounded
        slide: Array = flat @ (axes @ (slopes @ axes / np.maximum(curvatures, FLAT * curvatures[-1])))
        return slide


def _conjugate_axes(hessian: Array) -> tuple[Array, Array]:
    """The curvature along each, and the axes. Only eigenvectors show where it is flat, but they cost more."""
    if len(hessian) > FEW_COLUMNS:
        least = FLAT * max(float(hessian.trace()), 1e-4)
        axes, curvatures, is_strong = sweep(hessian, np.full(len(hessian), least))
        if is_strong.all() and least * (np.square(axes) / curvatures).sum() < 1:
            return curvatures, axes
    curvatures, axes = np.linalg.eigh(hessian)
    curvatures[curvatures <= FLAT * max(curvatures.max(initial=0.0), 1e-4)] = 0.0
    return curvatures, axes


def _psi(r: Array, c: float) -> Array:
    clipped: Array = np.minimum(np.maximum(r, -c), c)
    return clipped


def _sides(r: Array, c: float) -> Array:
    sides: Array = (r > c).view(np.int8) - (r < -c).view(np.int8)
    return sides


def _same(sides: Array, others: Array) -> bool:
    return sides.tobytes() == others.tobytes()


def _step_length(r: Array, shift: Array, c: float, slope_of_rest: float, curvature_of_rest: float) -> float:
    """Where the loss all but stops falling, along a step."""

    def fall(length: float) -> float:
        return float(_psi(r - length * shift, c) @ shift) + slope_of_rest - length * curvature_of_rest

    low, high, length, first = 0.0, math.inf, 1.0, fall(0.0)
    for _ in range(200):
        now = fall(length)
        if abs(now) <= 0.01 * first or first <= 0:
            return length
        low, high = (length, high) if now > 0 else (low, length)
        curvature = float(np.square(shift) @ (np.abs(r - length * shift) <= c)) + curvature_of_rest
        aim = length + now / curvature if curvature else math.inf
        length = aim if low < aim < min(high, 4 * length) else min((low + high) / 2, 4 * length)
        if high - low <= 4 * EPSILON * length:
            return length
    raise Unbounded


def not_converged() -> SlopewiseError:
    return SlopewiseError("The Huber fit did not converge. Try ", Advice("loss", "quantile"), ".")
