"""Portnoy and Koenker's (1997) preprocessing: solve for many rows while keeping only a few.

Fits to a sample, at quantiles either side of τ, mark out a band that the line should lie in. Rows outside
it are summed as if their side were known. If a pass confirms every side, the minimum is that of all rows.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.factorisation import Factorisation
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowSource
from slopewise.linalg.whitening import Whitening, residuals
from slopewise.solvers.kept_rows import KeptRows, Unbounded, concatenated, leverages, totals
from slopewise.solvers.quantile.vertex import Hyperplane, Programme, not_converged
from slopewise.solvers.rounding import Rounding, order_statistic
from slopewise.support.arrays import Array

FEW_ROWS = 10_000
REACH = 3.0  # standard errors of the sample's fit
JITTER = 1e-4  # of a typical residual


def minimum(source: RowSource, factor: Factorisation, tau: float) -> tuple[Hyperplane, Array, Rounding]:
    """The optimal line, every row's residual, and their rounding."""
    n, p, whitening = factor.moments.count, factor.rank, Whitening.of(factor)

    def programme(Z: KeptRows) -> Programme:
        return Programme(Z, tau, np.zeros(p), Rounding.of(Z.rows, factor.moments), factor.moments.weight)

    # This size makes the sample and the band together the smallest.
    m = (REACH * n * math.sqrt(p) / 2) ** (2 / 3)
    if n > FEW_ROWS and 0 < m < n / 4:
        sample = programme(_sample(source, whitening, n, m))
        delta = REACH * (math.sqrt(tau * (1 - tau) * p / m) + p / m)
        while delta < 0.4:
            with suppress(Unbounded):
                band = Band.of(sample, factor.coefficients, delta, n, m)
                return *_within(band, source, sample), sample.rounding
            delta *= 3
    whole = programme(KeptRows.all_of(source, whitening))
    try:
        plane = whole.solve(factor.coefficients).plane
    except Unbounded:
        raise not_converged() from None
    return plane, plane.residuals(whole.Z.rows), whole.rounding


def _uniform(rows: Rows, stream: int) -> Array:
    """A number between 0 and 1 for each row, the same on every pass."""
    mixed = (rows.numbers.astype(np.uint64) + np.uint64(stream << 48)) * np.uint64(0x9E3779B97F4A7C15)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(multiplier)
    uniform: Array = mixed * 2.0**-64
    return uniform


def _sample(source: RowSource, whitening: Whitening, n: int, m: float) -> KeptRows:
    """About m rows, weighted to stand for all. Leverage raises a row's chance, so no level is missed."""
    leverage = leverages(whitening)

    def work(rows: Rows) -> tuple[list[Rows]]:
        chance = np.minimum(m * np.sqrt(leverage(rows) / (n * whitening.rank)), 1.0)
        drawn = np.flatnonzero(_uniform(rows, 1) < chance)
        return ([replace(rows.take(drawn), weights=rows.w[drawn] / chance[drawn])],)

    return KeptRows.of(totals(source, work)[0], whitening)


def _jittered(rows: Rows, jitter: float) -> Rows:
    assert rows.response is not None
    if not jitter:
        return rows
    return replace(rows, response=rows.response.padded(2) + as_extended(jitter * (_uniform(rows, 2) - 0.5)))


@dataclass(frozen=True, slots=True, eq=False)
class Band:
    centre: ExtendedArray
    half_width: ExtendedArray  # as coefficients, since the spread may differ from place to place
    least_width: float
    open_side: int  # on which every row is kept, for a quantile too extreme to bracket
    jitter: float  # which deals tied rows to the two sides, so that they need not all be kept
    precision: int
    usual_leverage: float
    high_leverage: float  # from which a row is always kept

    @staticmethod
    def of(sample: Programme, start: ExtendedArray, delta: float, n: int, m: float) -> "Band":
        tau, rows, p = sample.tau, sample.Z.rows, len(sample.g)
        taus = max(tau - delta, tau / 2), min(tau + delta, (1 + tau) / 2)
        planes = [replace(sample, tau=each).solve(start).plane for each in taus]
        typical, jitter = min(plane.typical for plane in planes), 0.0
        if max(np.count_nonzero(plane.residuals(rows) == 0) for plane in planes) > p + delta * m / 4:
            rows = _jittered(rows, jitter := JITTER * typical)
            sample = replace(sample, Z=replace(sample.Z, rows=rows))
            planes = [
                replace(sample, tau=each).solve(plane.b).plane
                for each, plane in zip(taus, planes, strict=True)
            ]
        lower, upper = (plane.b.each(lambda word: word / 2) for plane in planes)
        precision = sample.rounding.precision(lower + upper, 1e-6 * (jitter or typical))
        least_width = order_statistic(np.abs(residuals(rows, lower + upper, precision)), 1.5 * delta)
        open_side = (taus[1] < tau + delta) - (taus[0] > tau - delta)
        return Band(
            lower + upper, upper - lower, least_width, open_side, jitter, precision, p / n, n * p / m**2
        )

    def offsets(self, rows: Rows) -> Array:
        return residuals(_jittered(rows, self.jitter), self.centre, self.precision)

    def holds(self, rows: Rows, offsets: Array, leverage: Array) -> Array:
        width = np.maximum(np.abs(rows.times(self.half_width, self.precision).high), self.least_width)
        width *= np.sqrt(np.maximum(leverage / self.usual_leverage, 1.0))
        is_near = np.abs(offsets) <= 1.001 * width
        held: Array = is_near | (offsets * self.open_side > 0) | (leverage >= self.high_leverage)
        return held


def _within(band: Band, source: RowSource, sample: Programme) -> tuple[Hyperplane, Array]:
    whitening, tau = sample.Z.whitening, sample.tau
    leverage = leverages(whitening)

    def split(rows: Rows) -> tuple[list[Rows], Array]:
        offsets = band.offsets(rows)
        is_kept = band.holds(rows, offsets, leverage(rows))
        scores = np.where(is_kept, 0.0, rows.w * (tau - (offsets < 0)))
        return [rows.take(np.flatnonzero(is_kept))], whitening.sums(rows, scores)

    def check(plane: Hyperplane, rows: Rows) -> tuple[list[Rows], list[Array]]:
        e = plane.residuals(rows)
        return [rows.take(np.flatnonzero(e * np.sign(band.offsets(rows)) < 0))], [e]

    kept, g = totals(source, split)
    programme = replace(sample, Z=KeptRows.of(kept, whitening), g=g)
    vertex = programme.solve(band.centre)
    while True:
        plane, rows = vertex.plane, programme.Z.rows
        crossed, e = totals(source, partial(check, plane))
        wrong = crossed.take(np.flatnonzero(~np.isin(crossed.numbers, rows.numbers, kind="sort")))
        if not wrong.count:
            return plane, e
        del crossed, e
        scores = wrong.w * (tau - (band.offsets(wrong) < 0))
        g = programme.g - whitening.sums(wrong, scores)
        programme = replace(programme, Z=KeptRows.of(concatenated([rows, wrong]), whitening), g=g)
        if wrong.count > 10 * len(g):
            vertex = programme.solve(band.centre)
        else:
            vertex = programme.finish(replace(vertex, scores=np.append(vertex.scores, scores)))
