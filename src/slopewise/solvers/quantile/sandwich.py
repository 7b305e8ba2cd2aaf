"""Powell's (1991) sandwich, with a normal kernel and Hall and Sheather's (1988) bandwidth."""

import math

import numpy as np

from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowSource
from slopewise.linalg.whitening import Whitening
from slopewise.solvers.kept_rows import gram, totals
from slopewise.solvers.protocol import Inference
from slopewise.solvers.quantile.vertex import Hyperplane
from slopewise.support.arrays import Array


def bandwidth(e: Array, tau: float, rounding: float) -> float:
    """In the residuals' units, and 0 if their spread is only rounding. It reorders them."""
    from statistics import NormalDist

    normal = NormalDist()
    x = normal.inv_cdf(tau)
    h = (1.5 * normal.pdf(x) ** 2 / (2 * x**2 + 1) * normal.inv_cdf(0.975) ** 2 / len(e)) ** (1 / 3)
    while h >= min(tau, 1 - tau):
        h /= 2
    first, third = np.quantile(e, [0.25, 0.75], overwrite_input=True)
    if third - first <= 2 * rounding:
        return 0.0
    spread = min(float(e.std(ddof=1)), float(third - first) / 1.34)
    return (normal.inv_cdf(tau + h) - normal.inv_cdf(tau - h)) * spread


def loss_and_inference(
    source: RowSource, whitening: Whitening, plane: Hyperplane, tau: float, h: float
) -> tuple[float, Inference | None]:
    """The total loss, and the covariance if the bandwidth `h` allows one, from one pass."""

    def work(rows: Rows) -> tuple[float | Array, ...]:
        e, w = plane.residuals(rows), rows.w
        scores = np.where(e == 0, 0.0, w * (tau - (e < 0)))
        if not h:
            return (scores @ e,)
        density = np.exp(-np.square(np.minimum(np.abs(e) / h, 20.0)) / 2) / (h * math.sqrt(2 * math.pi))
        on_line = rows.take(np.flatnonzero(e == 0))
        return (
            scores @ e,
            gram(whitening, rows, w * density),
            0.0 if rows.weights is None else gram(whitening, rows, w * w),
            gram(whitening, on_line, on_line.w) if on_line.count else np.zeros((whitening.rank,) * 2),
            whitening.sums(rows, scores),
        )

    loss, *sums = totals(source, work)
    if not h:
        return float(loss), None
    H, J, of_line, imbalance = sums
    bread = np.linalg.inv(H)
    classical = tau * (1 - tau) * (bread @ J @ bread if np.ndim(J) else bread @ bread)
    # Rows on the line get the scores that make all sum to zero, as they do at the minimum. Then a
    # variance that is zero by algebra, such as that of a cluster's own level, comes out as zero.
    balance = whitening.coefficients(np.linalg.lstsq(of_line, -imbalance)[0])

    def scores(rows: Rows) -> Rows:
        e = plane.residuals(rows)
        signs, on_line = tau - (e < 0), np.flatnonzero(e == 0)
        if len(on_line):
            signs[on_line] = rows.take(on_line).times(balance, whitening.precision).high
        return rows.reweighted(rows.weights, rows.w * signs)

    return float(loss), Inference(classical, scores, bread)
