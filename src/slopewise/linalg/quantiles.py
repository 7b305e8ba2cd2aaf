"""Exact quantiles of the response of any source of rows, in two passes and little memory."""

from operator import add

import numpy as np

from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowSource
from slopewise.support.arrays import Array

MARKS = 2_048  # kept from each batch in the first pass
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
        y, found = np.ascontiguousarray(rows.y), []
        for low, high in zip(after, up_to, strict=True):
            above = y > low
            near = y.take((above & (y <= high)).nonzero()[0])
            found.append((rows.count - int(np.count_nonzero(above)), *np.unique(near, return_counts=True)))
        return [found]

    results = np.where(shares == 0, lows.min(), highs.max())
    brackets = zip(*source.fold(between, add), strict=True) if len(ranks) else ()
    for at, rank, found in zip(is_inner.nonzero()[0], ranks, brackets, strict=True):
        below, near, times = zip(*found, strict=True)
        order = np.argsort(values := np.concatenate(near), kind="stable")
        reached = sum(below) + np.concatenate(times)[order].cumsum()
        if thinning > 1 and not sum(below) <= rank <= reached.max(initial=0) - 2:
            return quantiles(source, shares, 1)
        first, second = values[order][np.minimum(reached.searchsorted([rank + 1, rank + 2]), len(order) - 1)]
        results[at] = first + (places[at] - rank) * (second - first)
    return np.asarray(results)
