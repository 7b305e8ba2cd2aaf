"""Cross-products of long, dense rows by one fused Numba loop.

The loop reads each column by its address and stride, so one compiled function serves C order,
Fortran order, separate columns and float32 without copying them or compiling again.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numba
import numpy as np

from slopewise.linalg.kernels.blas import SHORT_SUMS, Sums
from slopewise.linalg.kernels.vectors import (
    BYTES,
    LANES,
    add_to,
    double_at,
    fused,
    greater,
    lesser,
    load,
    load_strided,
    paired,
    prefetch,
    repeated,
    shifted_and_scaled,
    single_at,
    store,
)
from slopewise.linalg.rows import Rows
from slopewise.support.arrays import Array

TILE = 256  # rows transposed into cache at a time
ROW = 8 * TILE + BYTES  # bytes; the gap keeps a tile's columns from sharing cache sets
PANEL = 32
# With narrower registers the sixteen sums do not fit, and BLAS wins on wide rows.
MOST_COLUMNS = 4_000 if LANES == 8 else 64
TILES_PER_SUM = 32  # short running sums gather little rounding error


def cross_products(rows: Rows, shift: Array, parts: Sequence[Array] | None) -> list[Sums]:
    """As `blas.cross_products`, for rows without coded columns: of all, or of each of some `parts`."""
    assert rows.response is not None
    columns = [_readable(part.high) for part in (*rows.dense, rows.response)]
    layout = np.concatenate([_layout(each) for each in columns])
    picked = np.empty(0, np.intp) if parts is None else np.concatenate(parts)
    bounds = np.array([0, rows.count] if parts is None else [0, *accumulate(map(len, parts))])
    roots = (
        np.empty(0)
        if rows.weights is None
        else np.sqrt(rows.weights if parts is None else rows.weights[picked])
    )
    grams, lows, highs = _summarise(layout, bounds, picked, roots, np.array(shift))
    return [Sums(grams[at], lows[at], highs[at], SHORT_SUMS) for at in range(len(grams))]


def _layout(part: Array) -> Array:
    """The address, stride and item size of each column."""
    address = part.__array_interface__["data"][0]
    layout = np.array([(address, part.strides[0], part.itemsize)])
    if part.ndim == 2:
        layout = layout.repeat(part.shape[1], axis=0)
        layout[:, 0] += part.strides[1] * np.arange(part.shape[1])
    return layout


def _readable(part: Array) -> Array:
    return part if part.dtype in (np.float64, np.float32) and part.flags.aligned else part.astype(np.float64)


def _compiled(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(nogil=True, error_model="numpy", cache=True)(function)
    except RuntimeError:  # nowhere to keep the cache
        return numba.njit(nogil=True, error_model="numpy")(function)


@_compiled
def _gather(out: Array, address: int, stride: int, size: int, start: int, count: int, picked: Array) -> None:
    """Read a column's tile of any type and any rows. A short tile repeats its first value."""
    if len(picked):
        for i in range(count):
            place = address + picked[start + i] * stride
            out[i] = double_at(place) if size == 8 else single_at(place)
    elif size == 8:
        for i in range(count):
            out[i] = double_at(address + (start + i) * stride)
    else:
        for i in range(count):
            out[i] = single_at(address + (start + i) * stride)
    for i in range(count, TILE):
        out[i] = out[0]


@_compiled
def _pack(out: int, source: int, stride: int, shift: float, roots: int, extremes: int) -> None:
    """Shift and weight one column of a tile, and note its range on the way."""
    low, high, centre = load(extremes), load(extremes + BYTES), repeated(shift)
    for i in range(0, TILE, LANES):
        values = load(source + 8 * i) if stride == 8 else load_strided(source + stride * i, stride)
        low, high = lesser(values, low), greater(values, high)
        store(out + 8 * i, shifted_and_scaled(values, centre, load(roots + 8 * i)))
    store(extremes, low)
    store(extremes + BYTES, high)


@_compiled
def _add_block(a: int, b: int, sums: int, ahead: int) -> None:
    """Sixteen dot products at once, so that each value loaded is used four times.

    Meanwhile memory is idle, so the rows of the next tile are asked for, from `ahead` on.
    """
    s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = repeated(0.0)
    s20 = s21 = s22 = s23 = s30 = s31 = s32 = s33 = repeated(0.0)
    for i in range(0, 8 * TILE, BYTES):
        prefetch(ahead + i)
        b0 = load(b + i)
        b1 = load(b + ROW + i)
        b2 = load(b + 2 * ROW + i)
        b3 = load(b + 3 * ROW + i)
        x = load(a + i)
        s00 = fused(x, b0, s00)
        s01 = fused(x, b1, s01)
        s02 = fused(x, b2, s02)
        s03 = fused(x, b3, s03)
        x = load(a + ROW + i)
        s10 = fused(x, b0, s10)
        s11 = fused(x, b1, s11)
        s12 = fused(x, b2, s12)
        s13 = fused(x, b3, s13)
        x = load(a + 2 * ROW + i)
        s20 = fused(x, b0, s20)
        s21 = fused(x, b1, s21)
        s22 = fused(x, b2, s22)
        s23 = fused(x, b3, s23)
        x = load(a + 3 * ROW + i)
        s30 = fused(x, b0, s30)
        s31 = fused(x, b1, s31)
        s32 = fused(x, b2, s32)
        s33 = fused(x, b3, s33)
    q0 = paired(paired(s00, s01), paired(s02, s03))
    q1 = paired(paired(s10, s11), paired(s12, s13))
    q2 = paired(paired(s20, s21), paired(s22, s23))
    q3 = paired(paired(s30, s31), paired(s32, s33))
    if LANES == 8:
        q0, q1 = paired(q0, q1), paired(q2, q3)
    else:
        add_to(sums + 2 * BYTES, q2)
        add_to(sums + 3 * BYTES, q3)
    add_to(sums, q0)
    add_to(sums + BYTES, q1)


@_compiled
def _aligned_zeros(size: int) -> Array:
    memory = np.zeros(size + LANES)
    skip = -np.int64(memory.ctypes.data) % BYTES // 8
    return memory[skip : skip + size]


@_compiled
def _add_tile(tile: int, sums: int, blocks: int, layout: Array, next_row: int) -> None:
    """Every pair of blocks of four columns, in panels that stay in the second-level cache."""
    by_rows, done = layout[0, 1] > layout[0, 2], 0
    for panel in range(0, blocks, PANEL):
        end = min(panel + PANEL, blocks)
        for j in range(end):
            for k in range(max(j, panel), end):
                part = min(done, len(layout) - 1)  # each block fetches one column's worth of the next tile
                column = 0 if by_rows else part
                ahead = layout[column, 0] + next_row * layout[column, 1] + by_rows * part * 8 * TILE
                _add_block(tile + 4 * j * ROW, tile + 4 * k * ROW, sums + 128 * (j * blocks + k), ahead)
                done += 1


@_compiled
def _drain(sums: Array, gram: Array) -> None:
    for row in range(len(gram)):
        for column in range(row, len(gram)):
            gram[row, column] += sums[row // 4, column // 4, row % 4, column % 4]
            sums[row // 4, column // 4, row % 4, column % 4] = 0.0


@_compiled
def _fill(
    tile: Array, layout: Array, start: int, size: int, picked: Array, shift: Array, extremes: int
) -> None:
    """Transpose `size` rows into the tile, whose first row already holds the roots of their weights."""
    roots = np.int64(tile.ctypes.data)
    for j in range(1, len(shift)):
        address, stride, out = layout[j - 1, 0], layout[j - 1, 1], roots + j * ROW
        source = address + start * stride
        if size < TILE or len(picked) or layout[j - 1, 2] != 8:
            _gather(tile[j], address, stride, layout[j - 1, 2], start, size, picked)
            source, stride = out, 8
        _pack(out, source, stride, shift[j], roots, extremes + 2 * j * BYTES)


@_compiled
def _summarise(
    layout: Array, bounds: Array, picked: Array, roots: Array, shift: Array
) -> tuple[Array, Array, Array]:
    """The parts take turns, tile by tile, so that rows which they interleave are read from memory once."""
    width, parts = len(shift), len(bounds) - 1
    blocks = (width + 3) // 4
    tile = _aligned_zeros(4 * blocks * ROW // 8).reshape(4 * blocks, ROW // 8)
    sums = _aligned_zeros(parts * 16 * blocks * blocks).reshape(parts, blocks, blocks, 4, 4)
    extremes = _aligned_zeros(parts * width * 2 * LANES).reshape(parts, width, 2, LANES)
    grams = np.zeros((parts, width, width))
    low = np.ones((parts, width))
    high = np.ones((parts, width))
    for part, j, lane in np.ndindex(parts, width, LANES):
        extremes[part, j, 0, lane], extremes[part, j, 1, lane] = np.inf, -np.inf
    longest = 0
    for part in range(parts):
        longest = max(longest, bounds[part + 1] - bounds[part])
    for done in range(0, longest, TILE):
        for part in range(parts):
            start = bounds[part] + done
            size = min(TILE, bounds[part + 1] - start)
            if size <= 0:
                continue
            for i in range(TILE if done == 0 or size < TILE or len(roots) or parts > 1 else 0):
                tile[0, i] = 0.0 if i >= size else roots[start + i] if len(roots) else 1.0
            _fill(tile, layout, start, size, picked, shift, np.int64(extremes[part].ctypes.data))
            next_row = (picked[start] if len(picked) else start) + (parts + part) * TILE
            _add_tile(np.int64(tile.ctypes.data), np.int64(sums[part].ctypes.data), blocks, layout, next_row)
            if done // TILE % TILES_PER_SUM == TILES_PER_SUM - 1 or start + TILE >= bounds[part + 1]:
                _drain(sums[part], grams[part])
    for part, j in np.ndindex(parts, width - 1):
        low[part, j + 1], high[part, j + 1] = np.inf, -np.inf
        for lane in range(LANES):
            low[part, j + 1] = min(low[part, j + 1], extremes[part, j + 1, 0, lane])
            high[part, j + 1] = max(high[part, j + 1], extremes[part, j + 1, 1, lane])
        for k in range(j + 1):
            grams[part, j + 1, k] = grams[part, k, j + 1]
    return grams, low, high
