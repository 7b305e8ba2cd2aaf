"""Least squares for many windows at once, in float64, with a verdict on each window's digits."""

from dataclasses import dataclass, replace

import numpy as np

from slopewise.linalg.window_moments import WindowMoments
from slopewise.support import limits
from slopewise.support.arrays import EPSILON, Array

LEAST_VARIATION = 1e-13  # of a column's size; below it, whether the column varies is for a full fit to say
CLEAR = 1e-6  # a share of a sum of squares that rounding cannot account for


@dataclass(frozen=True, slots=True, eq=False)
class Rules:
    intercept: bool
    rounded: Array  # which of (X, y) carry the rounding of arithmetic
    target: float  # the relative error allowed


@dataclass(frozen=True, slots=True, eq=False)
class WindowSolutions:
    """For the columns (1, X), with the last axis over the windows. Only `safe` ones mean anything."""

    safe: Array
    constant: Array  # the columns of X that have no estimate, since they do not vary
    means: Array
    coefficients: Array
    variances: Array
    r2: Array
    error: Array  # a bound on the variances' relative error
    inverse: Array  # of the triangle


@np.errstate(all="ignore")
def from_sums(found: WindowMoments, counts: Array, rules: Rules) -> WindowSolutions:
    """By Cholesky's method, in the memory of the sums."""
    weight, sums, triangle = found.gram[0, 0], found.gram[0, 1:], found.gram[1:, 1:]
    size, squares, gaps = len(sums), triangle.diagonal().T.copy(), sums / weight
    constant = squares[:-1] == 0
    for at in range(size if rules.intercept else 0):
        triangle[at, at:] -= gaps[at] * sums[at:]
    total = triangle[-1, -1].copy()
    for at in range(size):
        row = triangle[at, at:]
        row[0] = np.sqrt(row[0] + constant[at] if at < size - 1 else row[0])
        row[1:] /= row[0]
        for later in range(1, size - at):
            triangle[at + later, at + later :] -= row[later] * row[later:]
    means = found.centres + gaps
    return _solved(triangle, means, weight, counts, total, constant, squares, found.rounding, 0.0, rules)


@np.errstate(all="ignore")
def from_rows(panel: Array, weights: Array, rules: Rules, cov: str) -> WindowSolutions:
    """By Householder's method, which loses half as many digits. `panel` is (columns, windows, rows)."""
    size, weight, counts = len(panel), weights.sum(axis=1), np.count_nonzero(weights, axis=1)
    means = np.vecdot(panel, weights) / weight
    if rules.intercept:
        anchors = panel[:, np.arange(len(weights)), weights.argmax(axis=1)]
        is_constant = ((panel == anchors[..., None]) | (weights == 0)).all(axis=-1)
        panel = panel - (means := np.where(is_constant, anchors, means))[..., None]
        panel -= (gaps := np.vecdot(panel, weights) / weight)[..., None]
        means = means + gaps
    panel = np.nan_to_num(panel * np.sqrt(weights))
    squares = np.vecdot(panel, panel)
    constant = squares[:-1] == 0
    # A row of its own stands in for each constant column, which then changes no other.
    fillers = np.eye(size)[:, None] * (squares == 0)[..., None]
    stacked = np.concatenate([fillers, panel], -1).transpose(1, 2, 0)
    triangle = np.asarray(np.linalg.qr(stacked, "r")).transpose(1, 2, 0)
    found = _solved(triangle, means, weight, counts, squares[-1], constant, squares, 0.0, 4 * EPSILON, rules)
    return found if cov == "classical" else _robust(found, panel, weights, counts, rules, cov)


def _solved(
    triangle: Array,
    means: Array,
    weight: Array,
    counts: Array,
    total: Array,
    constant: Array,
    squares: Array,
    of_products: float,
    of_columns: float,
    rules: Rules,
) -> WindowSolutions:
    """Rounding is `of_products` or `of_columns`, relative to columns whose sums of squares are `squares`."""
    width, rss = len(triangle) - 1, triangle[-1, -1] ** 2
    inverse, coefficients, unscaled = np.zeros((width, width, len(rss))), *np.empty((2, 1 + width, len(rss)))
    for at in reversed(range(width)):
        inverse[at, at] = ~constant[at] / triangle[at, at]
        for later in range(at + 1, width):
            inverse[at, later:] -= triangle[at, later] * inverse[at, at] * inverse[later, later:]
    slopes = np.einsum("jkw,kw->jw", inverse, triangle[:-1, -1], out=coefficients[1:])
    np.einsum("jkw,jkw->jw", inverse, inverse, out=unscaled[1:])
    whitened, parts = np.einsum("jkw,jw->kw", inverse, means[:-1]), slopes * means[:-1]
    distance = np.einsum("kw,kw->w", whitened, whitened)
    coefficients[0], unscaled[0] = means[-1] - parts.sum(axis=0), 1 / weight + distance
    df = counts - width - rules.intercept + constant.sum(axis=0)

    # First-order bounds, as in `accuracy.safety`. `off` is in units of each coefficient's spread.
    def reach(lengths: Array) -> tuple[Array, Array]:
        pulled = np.einsum("jw,jw->w", lengths[:-1], unscaled[1:])
        return pulled, lengths[-1] + np.einsum("jw,jw,jw->w", lengths[:-1], slopes, slopes)

    (pulled, fit), raw = reach(squares), squares + weight * means**2
    error, off = of_products * (1 + pulled + fit / rss), of_products * np.sqrt((1 + pulled) * fit)
    if of_columns or rules.rounded.any():
        pulled, fit = reach(of_columns**2 * squares + EPSILON**2 * rules.rounded[:, None] * raw)
        error += 2 * np.sqrt(pulled) + 2 * np.sqrt(fit / rss)
        off += np.sqrt(fit) + np.sqrt(pulled * rss)
    variances = unscaled * (rss / df)
    allowed = rules.target**2 * np.maximum(coefficients**2, variances)
    safe = (df > 0) & (error <= rules.target) & (off**2 * unscaled[1:] <= allowed[1:]).all(axis=0)
    least = LEAST_VARIATION**2 * raw + weight * limits.SMALLEST_MAGNITUDE**2
    safe &= ((triangle.diagonal().T[:-1] ** 2 > least[:-1]) | constant).all(axis=0) & (rss > least[-1])
    if rules.intercept:
        cancelled = EPSILON * (np.abs(means[-1]) + np.abs(parts).sum(axis=0))
        safe &= off**2 * unscaled[0] + cancelled**2 <= allowed[0]
    else:  # R² would be centred if the predictors added up to a constant
        safe &= weight * distance < 1 - CLEAR
    return WindowSolutions(safe, constant, means, coefficients, variances, 1 - rss / total, error, inverse)


def _robust(
    found: WindowSolutions, panel: Array, weights: Array, counts: Array, rules: Rules, kind: str
) -> WindowSolutions:
    """As `hc0` to `hc3` give for one window."""
    residuals = panel[-1] - np.einsum("jw,jwr->wr", found.coefficients[1:], panel[:-1])
    whitened = np.einsum("jkw,jwr->kwr", found.inverse, panel[:-1])
    pulls = np.einsum("jkw,kwr->jwr", found.inverse, whitened)
    of_ones = np.sqrt(weights) / weights.sum(axis=1, keepdims=True)
    pulls = np.concatenate([[of_ones - np.einsum("jw,jwr->wr", found.means[:-1], pulls)], pulls])
    left = 1 - np.square(whitened).sum(axis=0) - rules.intercept * of_ones * np.sqrt(weights)
    variances = np.vecdot(pulls**2, residuals**2 / left ** {"hc2": 1, "hc3": 2}.get(kind, 0))
    if kind == "hc1":
        variances *= counts / (counts - rules.intercept - (~found.constant).sum(axis=0))
    shrunk = np.nan_to_num(found.variances / variances, nan=1.0)[not rules.intercept :].max(axis=0)
    least = left.min(axis=1)
    is_clear = (least > CLEAR) & (found.error * np.maximum(1, shrunk) / least <= rules.target)
    return replace(found, variances=variances, safe=found.safe & is_clear)
