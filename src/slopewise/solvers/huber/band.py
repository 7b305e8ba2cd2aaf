"""Huber's estimate for many rows, while keeping only those near the two bends and near the median.

A row of leverage h moves by at most √h·|β|. So if β and the bend stay within what the band allowed for,
no other row has changed sides, and the answer is that of all rows, with no pass to confirm it.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.factorisation import Factorisation
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowSource
from slopewise.linalg.whitening import Whitening, residuals
from slopewise.solvers.huber.estimate import Estimate, estimate_from, least_median, residual_precision
from slopewise.solvers.huber.newton import BEND_PER_MEDIAN, Equations, Point, Rest
from slopewise.solvers.kept_rows import KeptRows, Unbounded, leverages, totals
from slopewise.solvers.rounding import Rounding
from slopewise.support.arrays import Array

MOST_PASSES = 7
MOST_SHARE, MOST_CELLS = 0.3, 2**24  # past either, another pass is better than a band
FEW_IN_SAMPLE = 10  # rows of a level, or their like in leverage


@dataclass(frozen=True, slots=True, eq=False)
class Band:
    b: ExtendedArray
    c: float
    radius: float  # that β may move
    leeway: float  # that the bend may move
    high_leverage: float  # from which a row is always kept

    def holds(self, sizes: Array, leverage: Array) -> Array:
        reach = self.radius * np.sqrt(leverage)
        held: Array = (
            (np.abs(sizes - self.c) <= reach + self.leeway)
            | (np.abs(sizes - self.c / BEND_PER_MEDIAN) <= reach + self.leeway / BEND_PER_MEDIAN)
            | (leverage >= self.high_leverage)
        )
        return held

    def covers(self, point: Point) -> bool:
        is_near = abs(point.c - self.c) < min(self.leeway, self.c / 2)
        return is_near and bool(np.linalg.norm(point.beta) <= self.radius)


def estimate_by_band(source: RowSource, factor: Factorisation, sample: Rows) -> Estimate | None:
    """None where no band serves, as when the scale is zero."""
    whitening, rounding = Whitening.of(factor), Rounding.of(sample, factor.moments)
    Z, n = KeptRows.of(sample, whitening), factor.moments.count
    first = estimate_from(Z, factor.coefficients, rounding)
    if first.point is None:
        return None
    band, leverage = _about(first.b, first.point, Z, factor), leverages(whitening)(sample)
    precision = max(whitening.precision, residual_precision(band.b, band.c / BEND_PER_MEDIAN, rounding))
    for attempt in range(MOST_PASSES):
        share = band.holds(np.sqrt(sample.w) * np.abs(residuals(sample, band.b, precision)), leverage).mean()
        if attempt < 2 and (share > MOST_SHARE or share * n * (2 + sample.dense_width) > MOST_CELLS):
            band = replace(band, radius=0.0, leeway=0.0)
        equations, median = _split(source, whitening, band, precision)
        with suppress(Unbounded):
            if band.radius and band.covers(point := equations.solve(band.c, band.c - band.leeway)):
                return Estimate(band.b + whitening.coefficients(point.beta), precision, point, equations)
        # Short of the answer, the pass still gives a step of Newton's, which leaves a small part of the way.
        if median <= least_median(band.b, rounding):
            return None
        try:
            beta = equations.at_bend(c := BEND_PER_MEDIAN * median).beta
        except Unbounded:
            return None
        move, change, part = float(np.linalg.norm(beta)), abs(c - band.c), 2.0**attempt / 4
        radius = part * (move + change * math.sqrt(n) / 2) + band.c / 100
        leeway = part * (change + 2 * move / math.sqrt(n)) + 10 * c / n
        band = Band(band.b + whitening.coefficients(beta), c, radius, leeway, band.high_leverage)
    return None


def _about(b: ExtendedArray, point: Point, Z: KeptRows, factor: Factorisation) -> Band:
    """As wide as the sample's estimate is unsure."""
    n, m, p, roots = factor.moments.count, Z.rows.count, factor.rank, np.sqrt(Z.rows.w)
    psi = np.clip(point.r, -point.c, point.c)
    e = roots * residuals(Z.rows, factor.coefficients, factor.residual_precision)
    # How far the sample's least squares is from that of all rows is known. Unless the tails are long,
    # Huber's estimate is off in much the same way, so this serves as a control variate.
    if abs(e @ e / m - factor.rss / n) < 0.1 * factor.rss / n:
        e *= psi @ e / (e @ e)
        b, psi = b - Z.whitening.coefficients(point.newton(Z.sums(roots * e))), psi - e
    spread = np.linalg.norm(psi) / math.sqrt(m) / np.mean(point.sides == 0)
    radius = (math.sqrt(p) + 2) * float(spread) * math.sqrt(n / m)
    return Band(b, point.c, radius, 3.5 * point.c / math.sqrt(m), m / n / FEW_IN_SAMPLE)


def _split(source: RowSource, whitening: Whitening, band: Band, precision: int) -> tuple[Equations, float]:
    """One pass: the equations with the rows outside the band summed, and the median size of a residual."""
    leverage = leverages(whitening)

    def work(rows: Rows) -> tuple[object, ...]:
        e, roots = residuals(rows, band.b, precision), np.sqrt(rows.w)
        sizes = roots * np.abs(e)
        is_rest = ~band.holds(sizes, leverage(rows))
        inside, kept = is_rest & (sizes <= band.c), np.flatnonzero(~is_rest)
        near = np.where(inside, e, 0.0)
        products = whitening.products(rows.reweighted(rows.w * inside, near))
        rest = Rest(
            rows.count - len(kept),
            int(np.count_nonzero(is_rest & (sizes < band.c / BEND_PER_MEDIAN))),
            int(np.count_nonzero(inside)),
            float(np.square(near) @ rows.w),
            products[:, :-1],
            products[:, -1],
            whitening.sums(rows, np.copysign(roots, e) * (is_rest ^ inside)),
        )
        return [rows.take(kept)], [e[kept]], [sizes], *rest

    kept, e, sizes, *rest = totals(source, work)
    median = float(np.median(sizes, overwrite_input=True))
    del sizes
    return Equations(KeptRows.of(kept, whitening), e, Rest(*rest)), median
