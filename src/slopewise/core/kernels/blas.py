"""Cross-products by NumPy: BLAS for dense columns, counting for coded ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slopewise.arrays import Array
from slopewise.core.rows import CHUNK_CELLS, Coded, Rows
from slopewise.core.wide import wide

FEW_COLUMNS = 4  # up to here, dot products beat the packing that a matrix product does first


@dataclass(frozen=True, slots=True, eq=False)
class Panel:
    """A chunk ready to multiply: (ones, dense, response) transposed, and the coded columns."""

    dense: Array
    coded: Sequence[Coded]


def chunk_rows(rows: Rows) -> int:
    """Enough rows that the work on them outweighs adding up the chunks' results."""
    read = 2 + rows.dense_width + len(rows.coded)
    return max(CHUNK_CELLS // read, 2048, 4 * rows.width**2 // read)


def cross_products(rows: Rows, shift: Array) -> tuple[Array, Array, Array]:
    """Weighted cross-products about `shift`, with each dense column's least and greatest values."""
    size = min(chunk_rows(rows), rows.count)
    buffer = np.empty((len(shift), size))
    parts = [part.high for part in (*rows.dense, rows.response) if part is not None]
    gram = low = high = None
    for start in range(0, rows.count, size):
        span = slice(start, start + size)
        dense = buffer[:, : min(size, rows.count - start)]
        dense[0], at = 1.0, 1
        for part in parts:
            width = 1 if part.ndim == 1 else part.shape[1]
            dense[at : at + width] = part[span].T
            at += width
        least, greatest = dense.min(axis=1), dense.max(axis=1)
        dense -= shift[:, None]
        coded = [part.take(span) for part in rows.coded]
        if rows.weights is not None:
            roots = np.sqrt(rows.weights[span])
            dense *= roots
            coded = [
                Coded(
                    part.codes, part.width, wide(roots if part.values is None else roots * part.values.high)
                )
                for part in coded
            ]
        panel = Panel(dense, coded)
        products = cross(panel, panel)
        if gram is None or low is None or high is None:
            gram, low, high = products, least, greatest
        else:
            gram += products
            low, high = np.minimum(low, least), np.maximum(high, greatest)
    assert gram is not None and low is not None and high is not None
    return gram, low, high


def cross(a: Panel, b: Panel) -> Array:
    """aᵀb, with the coded columns after all the dense ones."""
    few = len(a.dense) <= FEW_COLUMNS and a.dense.shape[1] > 1024
    dense: Array = np.vecdot(a.dense[:, None], b.dense) if few else a.dense @ b.dense.T
    if not a.coded:
        return dense
    below = [_sums_by_code(part, b.dense) for part in a.coded]
    beside = below if a is b else [_sums_by_code(part, a.dense) for part in b.coded]
    pairs = [[_sums_by_pair(left, right) for right in b.coded] for left in a.coded]
    return np.block(
        [[dense, *[sums.T for sums in beside]], *[[x, *y] for x, y in zip(below, pairs, strict=True)]]
    )


def _sums_by_code(part: Coded, dense: Array) -> Array:
    values = dense if part.values is None else dense * part.values.high
    return _sums(part.codes, part.width + 1, list(values))[:-1]


def _sums_by_pair(a: Coded, b: Coded) -> Array:
    factors = [part.values.high for part in (a, b) if part.values is not None]
    values = None if not factors else factors[0] if len(factors) == 1 else factors[0] * factors[1]
    if a.codes is b.codes:
        return np.diag(_sums(a.codes, a.width + 1, [values])[:-1, 0])
    cells = _sums(a.codes.astype(np.intp) * (b.width + 1) + b.codes, (a.width + 1) * (b.width + 1), [values])
    return cells.reshape(a.width + 1, -1)[:-1, :-1]


def _sums(codes: Array, size: int, columns: Sequence[Array | None]) -> Array:
    """Sums by code. Each is spread over lanes, since one long running sum gathers rounding error."""
    lanes = min(max(len(codes) // (16 * size), 1), 1024)
    keys = codes.astype(np.intp) * lanes
    whole = len(keys) - len(keys) % lanes
    keys[:whole].reshape(-1, lanes)[...] += np.arange(lanes)
    sums = [np.bincount(keys, column, size * lanes).reshape(size, lanes).sum(axis=1) for column in columns]
    return np.stack(sums, axis=1, dtype=np.float64)
