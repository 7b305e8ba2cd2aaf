"""Cross-products by NumPy: BLAS for dense columns, counting for coded ones, SciPy for sparse ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add, mul
from typing import Any, NamedTuple

import numpy as np

from slopewise.linalg.blocks import Coded
from slopewise.linalg.extended import as_extended
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import Slicing
from slopewise.support.arrays import EPSILON, Array

CACHED_CELLS = 2**16  # a chunk and a few copies of it fit in the second-level cache
FEW_BLOCKS = 5
FEW_COLUMNS = 5  # up to here, dot products beat the packing that a matrix product does first
DOT_ROWS = 2_048  # BLAS spreads a dot product over about 16 running sums, which must stay short
FEW_LEVELS, MANY_COLUMNS, FEW_PRODUCTS, FEW_CODES = 8, 48, 200_000, 1_000
# The worst errors seen against the precise kernel, which come on data with few distinct values.
SHORT_SUMS, LONG_SUMS = 5 * EPSILON, 32 * EPSILON
EACH_TERM = EPSILON / 6  # of one running sum, when its terms are all the same


class Sums(NamedTuple):
    gram: Array
    low: Array
    high: Array
    rounding: float  # the error of a cross-product, relative to the lengths of its two columns


@dataclass(frozen=True, slots=True, eq=False)
class Panel:
    """A chunk ready to multiply: (ones, dense, response) transposed, and the coded or sparse columns."""

    dense: Array
    coded: Sequence[Coded]
    sparse: Any = None


def sparse_matrix(rows: Rows) -> Any:
    """The sparse blocks as one CSR matrix with sorted columns and no repeats, if there are any."""
    if not (matrices := [block.matrix for block in rows.sparse]):
        return None
    if len(matrices) == 1 and matrices[0].has_canonical_format:
        return matrices[0]
    from scipy.sparse import hstack

    matrix = hstack(matrices, format="csr").copy()
    matrix.sum_duplicates()
    return matrix


def with_values(matrix: Any, values: Array) -> Any:
    return type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def chunk_rows(rows: Rows) -> int:
    """Enough rows that the work on them outweighs adding up the chunks' results."""
    read = 2 + rows.dense_width + rows.scattered_entries // max(rows.count, 1)
    return max(CACHED_CELLS // read, 2048, 4 * rows.width**2 // read)


def cross_products(rows: Rows, shift: Array) -> Sums:
    """Weighted cross-products about `shift`, with each dense column's least and greatest values."""
    size = min(chunk_rows(rows), rows.count)
    parts = rows.rounded_parts
    # Transposing wide rows would cost as much as multiplying them.
    is_by_rows = len(shift) > MANY_COLUMNS and parts[0].ndim == 2 and parts[0].flags.c_contiguous
    buffer = np.empty((len(shift), size), order="F" if is_by_rows else "C")
    is_tiny = rows.count * len(shift) ** 2 <= FEW_PRODUCTS and not (rows.coded and rows.count > FEW_CODES)
    rounding, matrix = SHORT_SUMS if is_tiny else LONG_SUMS, sparse_matrix(rows)
    sums, lows, highs = [], [], []
    for start in range(0, rows.count, size):
        span = slice(start, start + size)
        dense = buffer[:, : min(size, rows.count - start)]
        dense[0], at = 1.0, 1
        for part in parts:
            width = 1 if part.ndim == 1 else part.shape[1]
            dense[at : at + width] = part[span].T
            at += width
        lows.append(dense.min(axis=1))
        highs.append(dense.max(axis=1))
        dense -= shift[:, None]
        coded = [part.take(span) for part in rows.coded]
        sparse = matrix if matrix is None or size == rows.count else matrix[span]
        if rows.weights is not None:
            roots = np.sqrt(rows.weights[span])
            dense *= roots
            coded = [replace(part, values=as_extended(part.scaled(roots))) for part in coded]
            if sparse is not None:
                sparse = with_values(sparse, sparse.data * roots.repeat(np.diff(sparse.indptr)))
        if sparse is not None:  # SciPy keeps one running sum for each product
            rounding = max(rounding, EACH_TERM * int(np.bincount(sparse.indices).max(initial=0)))
        panel = Panel(dense, coded, sparse)
        sums.append(cross(panel, panel, pairwise=is_tiny))
        # Add in pairs, as a binary counter carries.
        for _ in range((len(lows) & -len(lows)).bit_length() - 1):
            sums[-2:] = [sums[-2] + sums[-1]]
    return Sums(reduce(add, sums[::-1]), reduce(np.minimum, lows), reduce(np.maximum, highs), rounding)


def products(a: Array, b: Array) -> Array:
    """a·bᵀ, for long rows."""
    result: Array
    if len(a) > FEW_COLUMNS:
        result = a @ b.T
    else:
        whole = a.shape[1] // DOT_ROWS * DOT_ROWS
        result = np.vecdot(a[:, None, whole:], b[:, whole:])
        if whole:
            left, right = (each[:, :whole].reshape(len(each), whole // DOT_ROWS, DOT_ROWS) for each in (a, b))
            result += np.vecdot(left[:, None], right).sum(axis=2)
    return result


def cross(a: Panel, b: Panel, pairwise: bool = False) -> Array:
    """aᵀb, with the coded or sparse columns after all the dense ones. NumPy's `pairwise` sums round less."""
    dense: Array
    are_narrow = len(a.coded) > FEW_BLOCKS and sum([part.width for part in a.coded]) <= 10 * len(a.coded)
    if are_narrow and not pairwise:
        left = _filled_in(a)  # one product is quicker than counting for every pair of narrow blocks
        return products(left, left if a is b else _filled_in(b))
    if pairwise:
        dense = np.add.reduce(np.multiply(a.dense[:, None], b.dense, order="C"), axis=2)
    else:
        dense = products(a.dense, b.dense)
    if a.sparse is not None:
        under = a.sparse.T @ b.dense.T
        over = under if a is b else b.sparse.T @ a.dense.T
        return np.block([[dense, over.T], [under, (a.sparse.T.tocsr() @ b.sparse).toarray()]])
    if not a.coded:
        return dense
    below = [_sums_by_code(part, b.dense) for part in a.coded]
    beside = below if a is b else [_sums_by_code(part, a.dense) for part in b.coded]
    pairs = [[_sums_by_pair(left, right) for right in b.coded] for left in a.coded]
    return np.block(
        [[dense, *[sums.T for sums in beside]], *[[x, *y] for x, y in zip(below, pairs, strict=True)]]
    )


def _filled_in(panel: Panel) -> Array:
    return np.vstack([panel.dense, *[part.dummies() for part in panel.coded]])


def _sums_by_code(part: Coded, dense: Array) -> Array:
    if part.width <= FEW_LEVELS and len(part.codes) > FEW_CODES:  # BLAS then outruns counting
        sums: Array = part.dummies() @ dense.T
        return sums
    return _sums(part.codes, part.width + 1, list(part.scaled(dense)))[:-1]


def _sums_by_pair(a: Coded, b: Coded) -> Array:
    factors = [part.values.high for part in (a, b) if part.values is not None]
    values = reduce(mul, factors) if factors else None
    if a.codes is b.codes:
        return np.diag(_sums(a.codes, a.width + 1, [values])[:-1, 0])
    cells = _sums(a.codes.astype(np.intp) * (b.width + 1) + b.codes, (a.width + 1) * (b.width + 1), [values])
    return cells.reshape(a.width + 1, -1)[:-1, :-1]


def _sums(codes: Array, size: int, columns: Sequence[Array | None]) -> Array:
    """Sums by code. Each is spread over lanes, since one long running sum gathers rounding error."""
    is_few = len(codes) <= FEW_CODES
    lanes = min(len(codes) // 16, 4_096 // size) if is_few else len(codes) // (32 * size)
    lanes = min(max(lanes, 1), 512)
    keys = codes.astype(np.intp) * lanes
    whole = len(keys) - len(keys) % lanes
    keys[:whole].reshape(-1, lanes)[...] += np.arange(lanes)
    counts = np.bincount(keys, minlength=size * lanes)
    is_lopsided = counts.max() * EACH_TERM > (SHORT_SUMS if is_few else LONG_SUMS)

    def by_lane(column: Array | None) -> Array:
        if column is None:
            return counts
        if not is_lopsided:
            return np.bincount(keys, column, len(counts))
        # The leading bits add up exactly, and the rest are too small for their rounding to matter.
        leading, _, rest = Slicing(1, 51 - len(keys).bit_length(), 1).cut(as_extended(column), -1)
        return np.bincount(keys, leading, len(counts)) + np.bincount(keys, rest, len(counts))

    sums = [by_lane(column).reshape(size, lanes).sum(axis=1) for column in columns]
    return np.stack(sums, axis=1, dtype=np.float64)
