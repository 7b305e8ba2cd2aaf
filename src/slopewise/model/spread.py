"""How wide the errors are from row to row, so that the interval for a new row can follow them.

An index of the roots of the errors' sizes is built up from the predictors, while any clearly helps.
Its relation to their standard deviation is then read off the rows, band by band.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from slopewise.linalg.blocks import Coded
from slopewise.linalg.extended import as_extended
from slopewise.linalg.rows import Rows
from slopewise.support.arrays import Array

FEWEST_ROWS, ROWS_PER_BAND, MOST_BANDS, MOST_STEPS = 20, 150, 12, 10
CLEAR, LIKELY = 8.0, 2.0  # how much chi-squared a step needs, beyond its degrees of freedom and the search


@dataclass(frozen=True, slots=True, eq=False)
class Spread:
    """With z = (1, X)·directions, the index is the square of z₀ + Σ bends·zₖ², and at least `floor`."""

    directions: Array
    bends: Array
    floor: float
    knots: Array  # values of the index
    ratios: Array  # the standard deviation over the index, at each

    def index(self, rows: Rows) -> Array:
        along = rows.times(as_extended(self.directions)).high
        index: Array = np.maximum(
            np.maximum(along[:, 0] + np.square(along[:, 1:]) @ self.bends, 0.0) ** 2, self.floor
        )
        return index

    def of(self, rows: Rows) -> Array:
        """The standard deviation of each row's error, for a weight of 1."""
        index = self.index(rows)
        deviations: Array = index * np.interp(index, self.knots, self.ratios)
        return deviations


def spread_for_intervals(rows: Rows, errors: Array, coefficients: Array) -> Spread | None:
    """To miss a spread costs an interval far more than to follow a chance one, so a likely one will do."""
    if (spread := spread_of(rows, errors, coefficients, LIKELY)) is None:
        return None
    # Student's t allows for one estimated variance. A shape that is estimated too needs this much more.
    return replace(spread, ratios=spread.ratios * (1 + 4 * max(1, len(spread.bends)) / rows.count))


def spread_of(rows: Rows, errors: Array, coefficients: Array, first_bar: float = CLEAR) -> Spread | None:
    """None if nothing shows that the `errors`, scaled to a weight of 1, differ in their spread."""
    sizes = np.abs(errors)
    if rows.count < FEWEST_ROWS or not (
        found := _index(rows, np.sqrt(np.minimum(sizes, np.quantile(sizes, 0.99))), coefficients, first_bar)
    ):
        return None
    index = Spread(*found, -np.inf, np.zeros(1), np.ones(1)).index(rows)
    narrowest = index <= np.quantile(index, max(0.05, 5 / rows.count)) + 1e-6 * sizes.mean()
    floor = max(float(index.min()), float(sizes[narrowest].mean()) / 2, 1e-3 * float(sizes.mean()))
    index = np.maximum(index, floor)
    count = min(MOST_BANDS, max(1, rows.count // ROWS_PER_BAND))
    edges = np.quantile(index, np.arange(1, count) / count) * (1 + 1e-6)  # so that ties stay together
    bands = np.unique(edges.searchsorted(index), return_inverse=True)[1]
    knots, squares = (
        np.bincount(bands, each) / np.bincount(bands) for each in (index, (errors / index) ** 2)
    )
    return Spread(*found, floor, knots, np.sqrt(squares))


def _index(rows: Rows, sizes: Array, coefficients: Array, first_bar: float) -> tuple[Array, Array] | None:
    """Stagewise regression on a parabola in the fitted values or in one number, or on a category."""
    dense = rows.dense_columns[1:]
    values = np.vstack([rows.panel(with_response=False).high[1:], rows.times(as_extended(coefficients)).high])
    means = values.mean(axis=1)
    scales = np.where(np.ptp(values, axis=1) > 1e-12 * np.abs(means), values.std(axis=1), np.inf)
    z = (values - means[:, None]) / scales[:, None]
    skews = (z * z * z).mean(axis=1)
    bowls = z * z - skews[:, None] * z - np.isfinite(scales)[:, None]  # unrelated to z and to a constant
    depths = (bowls * bowls).mean(axis=1)
    depths[depths < 1e-6] = np.inf
    categories = [
        (span, block) for span, block in rows.scattered() if isinstance(block, Coded) and block.values is None
    ]
    search = 2 * math.log(len(z) + len(categories))

    line, slopes, bends = np.zeros(len(coefficients)), np.zeros(len(z)), np.zeros(len(z))
    line[0], left = sizes.mean(), sizes - sizes.mean()
    for step in range(MOST_STEPS):
        needed = search + (CLEAR if step else first_bar)
        noise = float(left @ left) / rows.count or np.inf
        slope, bend = z @ left / rows.count, bowls @ left / rows.count / depths
        gains = rows.count * (slope**2 + bend * (bowls @ left) / rows.count) / noise - 2
        by_level = [_level_means(block, left, noise) for _, block in categories]
        best = int(np.argmax([*gains * (1 - 1e-6 * np.arange(len(z))), *[gain for gain, _ in by_level]]))
        if best >= len(z) and by_level[best - len(z)][0] > needed:
            (span, block), shifts = categories[best - len(z)], by_level[best - len(z)][1]
            line[span] += shifts[:-1] - shifts[-1]
            line[0] += shifts[-1]
            left = left - shifts[block.codes]
        elif best < len(z) and gains[best] > needed:
            slopes[best] += slope[best] - bend[best] * skews[best]
            bends[best] += bend[best]
            line[0] -= bend[best]
            left = left - slope[best] * z[best] - bend[best] * bowls[best]
        else:
            break
    used = np.flatnonzero((slopes != 0) | (bends != 0))
    if not len(used) and not line[1:].any():
        return None
    directions = np.zeros((len(line), len(used)))
    for at, each in enumerate(used):
        directions[:, at] = coefficients if each == len(dense) else np.arange(len(line)) == dense[each]
    directions[0] -= means[used]
    directions /= scales[used]
    return np.column_stack([line + directions @ slopes[used], directions]), bends[used]


def _level_means(block: Coded, values: Array, noise: float) -> tuple[float, Array]:
    """How clearly the levels differ, and their means, shrunk as far as they may differ by chance."""
    counts, sums = (np.bincount(block.codes, each, block.width + 1) for each in (None, values))
    means, df = sums / np.maximum(counts, 1), max(1, int(np.count_nonzero(counts)) - 1)
    excess = max(float(sums @ means) / noise - df, 0.0)
    signal = counts * excess / len(values)
    return excess / math.sqrt(max(1, df / 4)), means * signal / (1 + signal)
