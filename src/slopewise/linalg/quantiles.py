"""Exact quantiles of the response of any source of rows, in two passes and little memory."""

from itertools import product
from operator import add

import numpy as np

from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowSource
from slopewise.support.arrays import Array

MARKS = 2_048  # kept from each batch in the first pass
CACHED_ROWS = 40_000
THINNING = 61  # it looks at one row in so many; a prime, to miss any period in the rows


def quantiles(source: RowSource, shares: Array, thinning: int = THINNING) -> Array:
    """Interpolated as R does by default, so that 0 and 1 give the ends. Empty if there are no rows."""

    def marks_of(rows: Rows) -> list[tuple[Array, int, Array]]:
        if not rows.count:
            return []
        y, thin = rows.y, thinning if rows.count > 4 * MARKS else 1
        step = rows.count // thin // MARKS + 1
        return [
            (np.sort(y[::thin])[step - 1 :: step].copy(), step * thin, np.array([y.min(), y.max(), len(y)]))
        ]

    source = source.cached()
    if not (batches := source.fold(marks_of, add)):
        return np.empty(0)
    pieces, steps, ends = zip(*batches, strict=True)
    marks, (lows, highs, counts) = np.concatenate(pieces), np.transpose(ends)
    if max(steps) == 1:
        return np.asarray(np.quantile(marks, shares))
    # At least `reached` rows lie at or below a mark, and fewer than that plus all the steps, but for chance.
    order, chance = np.argsort(marks), 2.5 * np.sqrt(counts.sum() * (thinning - 1))
    marks, reached = marks[order], np.repeat(steps, list(map(len, pieces)))[order].cumsum()
    reached, places = reached[marks.searchsorted(marks, "right") - 1], (counts.sum() - 1) * shares
    is_inner = (shares > 0) & (shares < 1)
    ranks = np.floor(places[is_inner])
    after = np.append(-np.inf, marks)[reached.searchsorted(ranks - sum(steps) - chance, "right")]
    up_to = np.append(marks, np.inf)[reached.searchsorted(ranks + 2 + chance)]

    def between(rows: Rows) -> list[list[tuple[int, Array, Array]]]:
        pieces = [
            np.ascontiguousarray(each) for each in np.array_split(rows.y, rows.count // CACHED_ROWS + 1)
        ]
        below, near = np.zeros(len(after), int), [list[Array]() for _ in after]
        for y, (at, low) in product(pieces, enumerate(after)):
            above = y > low
            below[at] += len(y) - np.count_nonzero(above)
            above &= y <= up_to[at]
            near[at].append(y.take(above.nonzero()[0]))
        return [
            [
                (count, *np.unique(np.concatenate(each), return_counts=True))
                for count, each in zip(below, near, strict=True)
            ]
        ]

    results = np.where(shares == 0, lows.min(), highs.max())
    brackets = zip(*source.fold(between, add), strict=True) if len(ranks) else ()
    for at, rank, found in zip(is_inner.nonzero()[0], ranks, brackets, strict=True):
        below, near, times = zip(*found, strict=True)
        order = np.argsort(values := np.concatenate(near))
        reached = sum(below) + np.concatenate(times)[order].cumsum()
        if thinning > 1 and not sum(below) <= rank <= reached.max(initial=0) - 2:
            return quantiles(source, shares, 1)
        first, second = values[order][np.minimum(reached.searchsorted([rank + 1, rank + 2]), len(order) - 1)]
        results[at] = first + (places[at] - rank) * (second - first)
    return np.asarray(results)
