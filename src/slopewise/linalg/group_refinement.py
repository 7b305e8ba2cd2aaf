"""Least squares again for the groups whose digits are in doubt, on residuals found in extended precision.

A near-perfect fit cancels in its summary. A fit to its residuals does not, and corrects the coefficients.
"""

from dataclasses import fields
from functools import partial, reduce

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.factorisation import Columns
from slopewise.linalg.group_moments import GroupMoments, pooled
from slopewise.linalg.grouped import CELLS_FILLED_IN, GroupSolutions, Start, solve_groups
from slopewise.linalg.kernels import library
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowSource
from slopewise.support.arrays import CACHED_CELLS, Array

ROUNDS = 2  # the second finds the fits that are exact, whose coefficients the first has made so
Summed = list[tuple[Array, GroupMoments]]  # the groups that some rows had, with their summary, if any


def refined(found: GroupSolutions, source: RowSource, columns: Columns, dummies: Array) -> GroupSolutions:
    """For classical errors, and columns that are reported as formed. The rows' last code is their group."""
    doubtful = np.flatnonzero(~found.safe & found.is_refinable)
    for _ in range(ROUNDS):
        if not len(doubtful):
            break
        places = np.full(len(found.safe), -1)
        places[doubtful] = np.arange(len(doubtful))
        start = Start(found.coefficients[:, doubtful], found.total[doubtful], found.size[doubtful])
        work = partial(_of_residuals, places, np.ascontiguousarray(start.coefficients.T))
        moments = source.fold(work, _merged, True)[0][1]
        better = solve_groups(moments, np.arange(len(moments.means)), columns, dummies, False, start)
        for name in [each.name for each in fields(found) if getattr(found, each.name).size]:
            getattr(found, name)[..., doubtful] = getattr(better, name)
        doubtful = doubtful[~better.safe & better.is_refinable]
    return found


def _of_residuals(places: Array, b: Array, rows: Rows) -> Summed:
    def of_chunk(some: Rows) -> Summed:
        codes = places.take(some.groups[-1])
        if len(wanted := np.flatnonzero(codes >= 0)) < some.count:
            some, codes = some.take(wanted), codes.take(wanted)
        if not some.count:
            return []
        columns = some.filled_in()
        columns.high[-1] = _residuals(columns, codes, b)
        return _pooled([(codes, GroupMoments.of_rows(columns.high, some.weights))])

    return reduce(_merged, map(of_chunk, rows.chunks(CELLS_FILLED_IN // rows.width)))


def _merged(a: Summed, b: Summed) -> Summed:
    return _pooled(a + b) if a and b else a or b


def _pooled(parts: Summed) -> Summed:
    codes, width = np.concatenate([own for own, _ in parts]), len(parts[0][1].means)
    is_seen = np.bincount(codes) > 0
    groups, lines = np.flatnonzero(is_seen), (np.cumsum(is_seen) - 1).take(codes)
    summaries, columns = [each for _, each in parts], [np.arange(width)] * len(parts)
    return [(groups, pooled(summaries, columns, lines, width, len(groups)))]


def _residuals(columns: ExtendedArray, codes: Array, b: Array) -> Array:
    """`b` has a line for each group."""
    (width, count), out = columns.high.shape, np.empty(len(codes))
    if library.is_loaded() and len(columns.words) == 1:
        library.call("residuals_by_group", columns.high, width, count, codes.astype(np.int64), b, out)
        return out
    for start in range(0, count, CACHED_CELLS):
        span = slice(start, start + CACHED_CELLS)
        some, own = columns[:, span].padded(2), b[codes[span]].T
        left = some[-1] - as_extended(own[0])
        for at in range(1, width):
            left = left - some[at - 1] * as_extended(own[at])
        out[span] = left.high
    return out
