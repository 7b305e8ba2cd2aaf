"""Exact quantiles of the response of any source of rows, in two passes and little memory."""

from operator import add

import numpy as np

from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowSource
from slopewise.support.arrays import Array

MARKS = 2_048  # kept from each batch in the first pass


def quantiles(source: RowSource, shares: Array) -> Array:
    """Interpolated as R does by default, so that 0 and 1 give the ends. Empty if there are no rows."""

    def marks_of(rows: Rows) -> list[tuple[Array, int, Array]]:
        step, ordered = rows.count // MARKS + 1, np.sort(rows.y)
        return (
            [(ordered[step - 1 :: step].copy(), step, np.append(ordered[[0, -1]], rows.count))]
            if rows.count
            else []
        )

    if not (batches := source.fold(marks_of, add)):
        return np.empty(0)
    pieces, steps, ends = zip(*batches, strict=True)
    marks, (lows, highs, counts) = np.concatenate(pieces), np.transpose(ends)
    if max(steps) == 1:
        return np.asarray(np.quantile(marks, shares))
    # At least `reached` rows lie at or below a mark, and fewer than that plus all the steps.
    order = np.argsort(marks)
    marks, reached = marks[order], np.repeat(steps, list(map(len, pieces)))[order].cumsum()
    reached, places = reached[marks.searchsorted(marks, "right") - 1], (counts.sum() - 1) * shares
    is_inner = (shares > 0) & (shares < 1)
    ranks = np.floor(places[is_inner])
    after = np.append(-np.inf, marks)[reached.searchsorted(ranks - sum(steps), "right")]
    up_to = np.append(marks, np.inf)[reached.searchsorted(ranks + 2)]

    def between(rows: Rows) -> list[list[tuple[int, Array, Array]]]:
        y, found = rows.y, []
        for low, high in zip(after, up_to, strict=True):
            above = y > low
            found.append(
                (
                    rows.count - int(np.count_nonzero(above)),
                    *np.unique(y[above & (y <= high)], return_counts=True),
                )
            )
        return [found]

    results = np.where(shares == 0, lows.min(), highs.max())
    for at, rank, found in zip(
        is_inner.nonzero()[0], ranks, zip(*source.fold(between, add), strict=True), strict=True
    ):
        below, near, times = zip(*found, strict=True)
        order = np.argsort(values := np.concatenate(near))
        reached = sum(below) + np.concatenate(times)[order].cumsum()
        first, second = values[order][np.minimum(reached.searchsorted([rank + 1, rank + 2]), len(order) - 1)]
        results[at] = first + (places[at] - rank) * (second - first)
    return np.asarray(results)
