"""Exact quantiles of the response of any source of rows, in two passes and little memory.

The first pass brackets each quantile. The second keeps the values in the brackets, and counts the rest.
"""

from operator import add

import numpy as np

from slopewise.linalg.kernels import piecewise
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
        marks = np.sort(y[::thin])[step - 1 :: step].copy()
        return [(marks, step * thin, np.array([y.min(), y.max(), len(y)]))]

    source = source.cached()
    if not (batches := source.fold(marks_of, add)):
        return np.empty(0)
    pieces, steps, ends = zip(*batches, strict=True)
    marks, (lows, highs, counts) = np.concatenate(pieces), np.transpose(ends)
    if max(steps) == 1:
        return np.asarray(np.quantile(marks, shares))
    # At least `reached` rows lie at or below a mark, and fewer than that plus all the steps, but for chance.
    order, chance = np.argsort(marks), 2 * np.sqrt(counts.sum() * (thinning - 1))
    marks, reached = marks[order], np.repeat(steps, list(map(len, pieces)))[order].cumsum()
    reached = reached[marks.searchsorted(marks, "right") - 1]  # tied marks all reach as far as the last
    results, is_inner = np.where(shares == 0, lows.min(), highs.max()), (shares > 0) & (shares < 1)
    places = (counts.sum() - 1) * shares[is_inner]
    if len(ranks := np.floor(places).astype(np.int64)):
        after = np.append(lows.min(), marks)[reached.searchsorted(ranks - sum(steps) - chance, "right")]
        up_to = np.append(marks, highs.max())[reached.searchsorted(ranks + 2 + chance)]
        if (found := _ranked(source, np.append(ranks, ranks + 1), after, up_to)) is None:
            return quantiles(source, shares, 1)
        first, second = np.split(found, 2)
        results[is_inner] = first + (places - ranks) * (second - first)
    return np.asarray(results)


def _ranked(source: RowSource, ranks: Array, after: Array, up_to: Array) -> Array | None:
    """The values of those ranks, unless one lies outside the brackets. Ties at an edge are only counted."""
    edges = np.union1d(after, up_to)
    starts = np.column_stack([edges, np.nextafter(edges, np.inf)]).ravel()  # an odd piece is just one value
    is_kept = np.zeros(len(starts) + 1, np.int64)
    is_kept[2::2] = ((after <= edges[:, None]) & (edges[:, None] < up_to)).any(axis=1)

    def work(rows: Rows) -> list[tuple[Array, Array]]:
        return [piecewise.sorted_into(rows.y, starts, is_kept)]

    each, kept = zip(*source.fold(work, add), strict=True)
    counts = np.sum(each, axis=0)
    pieces = counts.cumsum().searchsorted(ranks, "right")
    is_inside = pieces % 2 == 0
    if not is_kept[pieces[is_inside]].all():
        return None
    found, within = edges[(pieces - 1) // 2], ranks - (counts * (1 - is_kept)).cumsum()[pieces]
    found[is_inside] = np.sort(np.concatenate(kept))[within[is_inside]]
    return np.asarray(found)
