"""Cross-products by NumPy: BLAS for dense columns, counting for coded ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from slopewise.linalg.extended import as_extended
from slopewise.linalg.rows import Coded, Rows
from slopewise.support.arrays import EPSILON, Array

CACHED_CELLS = 2**16  # a chunk and a few copies of it fit in the second-level cache
FEW_COLUMNS = 5  # up to here, dot products beat the packing that a matrix product does first
FEW_LEVELS, MANY_COLUMNS, FEW_PRODUCTS = 8, 48, 200_000
# The worst errors seen against the precise kernel, which come on data with few distinct values.
SHORT_SUMS, LONG_SUMS = 5 * EPSILON, 32 * EPSILON


class Sums(NamedTuple):
    gram: Array
    low: Array
    high: Array
    rounding: float  # the error of a cross-product, relative to the lengths of its two columns


@dataclass(frozen=True, slots=True, eq=False)
class Panel:
    """A chunk ready to multiply: (ones, dense, response) transposed, and the coded columns."""

    dense: Array
    coded: Sequence[Coded]


def chunk_rows(rows: Rows) -> int:
    """Enough rows that the work on them outweighs adding up the chunks' results."""
    read = 2 + rows.dense_width + len(rows.coded)
    return max(CACHED_CELLS // read, 2048, 4 * rows.width**2 // read)


def cross_products(rows: Rows, shift: Array) -> Sums:
    """Weighted cross-products about `shift`, with each dense column's least and greatest values."""
    size = min(chunk_rows(rows), rows.count)
    parts = rows.rounded_parts
    # Transposing wide rows would cost as much as multiplying them.
    is_by_rows = len(shift) > MANY_COLUMNS and parts[0].ndim == 2 and parts[0].flags.c_contiguous
    buffer = np.empty((len(shift), size), order="F" if is_by_rows else "C")
    is_tiny = rows.count * len(shift) ** 2 <= FEW_PRODUCTS and not (rows.coded and rows.count > 1_000)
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
        if rows.weights is not None:
            roots = np.sqrt(rows.weights[span])
            dense *= roots
            coded = [
                Coded(
                    part.codes,
                    part.width,
                    as_extended(roots if part.values is None else roots * part.values.high),
                )
                for part in coded
            ]
        panel = Panel(dense, coded)
        sums.append(cross(panel, panel, pairwise=is_tiny))
        # Add in pairs, as a binary counter carries.
        for _ in range((len(lows) & -len(lows)).bit_length() - 1):
            sums[-2:] = [sums[-2] + sums[-1]]
    rounding = SHORT_SUMS if is_tiny else LONG_SUMS
    return Sums(reduce(add, sums[::-1]), reduce(np.minimum, lows), reduce(np.maximum, highs), rounding)


def products(a: Array, b: Array) -> Array:
    """a·bᵀ, for long rows."""
    result: Array = np.vecdot(a[:, None], b) if len(a) <= FEW_COLUMNS else a @ b.T
    return result


def cross(a: Panel, b: Panel, pairwise: bool = False) -> Array:
    """aᵀb, with the coded columns after all the dense ones. NumPy's `pairwise` sums round less."""
    dense: Array
    if pairwise:
        dense = np.add.reduce(np.multiply(a.dense[:, None], b.dense, order="C"), axis=2)
    else:
        dense = products(a.dense, b.dense)
    if not a.coded:
        return dense
    below = [_sums_by_code(part, b.dense) for part in a.coded]
    beside = below if a is b else [_sums_by_code(part, a.dense) for part in b.coded]
    pairs = [[_sums_by_pair(left, right) for right in b.coded] for left in a.coded]
    return np.block(
        [[dense, *[sums.T for sums in beside]], *[[x, *y] for x, y in zip(below, pairs, strict=True)]]
    )


def _sums_by_code(part: Coded, dense: Array) -> Array:
    if part.width <= FEW_LEVELS and len(part.codes) > 1_000:  # BLAS then outruns counting
        chosen = part.codes == np.arange(part.width, dtype=part.codes.dtype)[:, None]
        sums: Array = (chosen * (1.0 if part.values is None else part.values.high)) @ dense.T
        return sums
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
    lanes = min(max(len(codes) // (32 * size), 1), 512)
    keys = codes.astype(np.intp) * lanes
    whole = len(keys) - len(keys) % lanes
    keys[:whole].reshape(-1, lanes)[...] += np.arange(lanes)
    sums = [np.bincount(keys, column, size * lanes).reshape(size, lanes).sum(axis=1) for column in columns]
    return np.stack(sums, axis=1, dtype=np.float64)
