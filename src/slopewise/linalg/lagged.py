"""Products of rows with their neighbours, under Bartlett's weights.

Those weights are the overlaps of two windows, so the products of moving sums give all lags at once.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from slopewise.linalg.kernels import by_code
from slopewise.linalg.kernels.blas import products
from slopewise.linalg.rows import Rows
from slopewise.linalg.whitening import Whitening
from slopewise.support.arrays import Array

BLAS_LEAD = 20  # dense multiplications, in the time of one lagged pair of entries
CELLS_IN_CACHE = 2**16


@dataclass(frozen=True, slots=True, eq=False)
class Stretch:
    """Consecutive rows, each times its response: about the whitening's centre or, lacking that, whitened."""

    products: Array  # of their moving sums
    head: Array  # the first `lags` of them, transposed
    tail: Array
    lags: int

    @staticmethod
    def of(rows: Rows, whitening: Whitening, lags: int) -> "Stretch":
        def formed(some: Rows) -> Array:
            matrix = whitening.rows(some) if whitening.centred is None else some.matrix() - whitening.centre
            return np.asarray(matrix.T * some.y)

        def filled_in(some: Rows) -> Stretch:
            lines = formed(some)
            return Stretch(_of_lines(lines, lags), lines[:, :lags].copy(), _last(lines, lags), lags)

        pairs = (rows.scattered_entries / rows.count) ** 2 * lags
        is_quicker = BLAS_LEAD * pairs > rows.width * (rows.width + 100)
        if whitening.centred is None or lags >= rows.count or is_quicker:
            return reduce(add, map(filled_in, rows.chunks()))
        head, tail = (formed(rows.take(end)) for end in (slice(lags), slice(rows.count - lags, None)))
        return Stretch(_of_blocks(rows, whitening.centre, lags), head, tail, lags)

    def __add__(self, later: "Stretch") -> "Stretch":
        lags, seam = self.lags, np.hstack([self.tail, later.head])
        across = _of_lines(seam, lags) - _of_lines(self.tail, lags) - _of_lines(later.head, lags)
        head, tail = np.hstack([self.head, later.head])[:, :lags], np.hstack([self.tail, later.tail])
        return Stretch(self.products + later.products + across, head, _last(tail, lags), lags)

    def whitened(self, whitening: Whitening) -> Array:
        centred, weighted = whitening.centred, self.products / (self.lags + 1)
        return weighted if centred is None else centred.T @ weighted @ centred


def _last(lines: Array, lags: int) -> Array:
    return lines[:, max(0, lines.shape[1] - lags) :].copy()


def _of_lines(lines: Array, lags: int) -> Array:
    windows = by_code.windows_of(lines, lags + 1)
    return products(windows, windows)


def _of_blocks(rows: Rows, centre: Array, lags: int) -> Array:
    dense, values, parts = rows.dense_columns, rows.y, rows.rounded_parts[:-1]
    total, matrix = np.zeros((len(centre), len(centre))), None
    if rows.scattered():
        from scipy import sparse

        places, columns, cells = rows.entries()
        matrix = sparse.csr_array((cells * values.take(places), (places, columns)), (rows.count, len(centre)))
        total = by_code.window_products(matrix, lags + 1)
    among, across = np.zeros((len(dense), len(dense))), np.zeros((len(dense), len(centre)))
    step = max(4_096, 8 * lags, CELLS_IN_CACHE // len(dense))
    for start in range(0, rows.count, step):
        # With its neighbours on both sides, a piece has every window that any of its rows is in.
        first, end = max(0, start - lags), min(start + step, rows.count)
        near = slice(first, end + lags)
        windows = by_code.moving_sums([part[near] for part in parts], centre[dense], values[near], lags + 1)
        windows = windows[:, start - first : end - first + lags]
        ending_here = windows if end == rows.count else windows[:, : end - start]
        among += ending_here @ ending_here.T
        if matrix is not None:
            across += by_code.windows_of(windows, lags + 1)[:, lags : lags + end - start] @ matrix[start:end]
    total[dense], total[:, dense] = across, across.T
    total[np.ix_(dense, dense)] = among
    return total
