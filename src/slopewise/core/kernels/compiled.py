"""Cross-products of long, dense rows by one fused Numba loop.

The loop reads each column by its address and stride, so one compiled function serves C order,
Fortran order, separate columns and float32 without copying them or compiling again.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from slopewise.arrays import Array
from slopewise.core.rows import Rows

TILE = 256  # rows transposed into cache at a time
TILES_PER_SUM = 32  # short running sums gather little rounding error


def cross_products(rows: Rows, shift: Array, only: Array | None = None) -> tuple[Array, Array, Array]:
    """As `blas.cross_products`, for rows without coded columns, or `only` some of them."""
    assert rows.response is not None
    parts = [_readable(part.high) for part in (*rows.dense, rows.response)]
    layout = np.array(
        [
            (part.ctypes.data + column * part.strides[-1], part.strides[0], part.itemsize)
            for part in parts
            for column in range(1 if part.ndim == 1 else part.shape[1])
        ]
    )
    weights = np.empty(0) if rows.weights is None else np.sqrt(rows.weights)
    picked = np.empty(0, np.intp) if only is None else only
    count = rows.count if only is None else len(only)
    result: tuple[Array, Array, Array] = _summarise(layout, count, picked, weights, np.array(shift))
    return result


def _readable(part: Array) -> Array:
    return part if part.dtype in (np.float64, np.float32) and part.flags.aligned else part.astype(np.float64)


def _compiled(*flags: str) -> Callable[[Callable[..., Any]], Any]:
    def compile_once(function: Callable[..., Any]) -> Any:
        settings = {"nogil": True, "fastmath": set(flags), "error_model": "numpy"}
        try:
            return numba.njit(cache=True, **settings)(function)
        except RuntimeError:  # nowhere to keep the cache
            return numba.njit(**settings)(function)

    return compile_once


def _pointer_to(element: Any) -> Any:
    def typed(context: Any, address: Any) -> Any:
        def emit(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], target.get_value_type(signature.return_type))

        return numba.types.CPointer(element)(address), emit

    return intrinsic(typed)


_doubles, _singles = _pointer_to(numba.float64), _pointer_to(numba.float32)


@_compiled()
def _load(out: Array, address: int, stride: int, size: int, start: int, count: int, picked: Array) -> None:
    if len(picked):
        for i in range(count):
            place = address + picked[start + i] * stride
            out[i] = _doubles(place)[0] if size == 8 else _singles(place)[0]
    elif size == 4:
        for i in range(count):
            out[i] = _singles(address + (start + i) * stride)[0]
    elif stride == 8:
        column = _doubles(address + start * 8)
        for i in range(count):
            out[i] = column[i]
    else:
        for i in range(count):
            out[i] = _doubles(address + (start + i) * stride)[0]


@_compiled()
def _note_range_and_shift(values: Array, low: Array, high: Array, shift: float, count: int) -> None:
    # One running extreme for each place in the tile keeps this loop free of reductions.
    for i in range(count):
        value = values[i]
        low[i] = value if value < low[i] else low[i]
        high[i] = value if value > high[i] else high[i]
        values[i] = value - shift


@_compiled("reassoc", "contract", "nsz")
def _add_block(tile: Array, j: int, k: int, gram: Array) -> None:
    """Sixteen dot products at once, so that each value loaded is used four times."""
    a0, a1, a2, a3 = tile[j], tile[j + 1], tile[j + 2], tile[j + 3]
    b0, b1, b2, b3 = tile[k], tile[k + 1], tile[k + 2], tile[k + 3]
    s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = s20 = s21 = s22 = s23 = s30 = s31 = s32 = s33 = 0.0
    for i in range(TILE):
        p, q, r, s = b0[i], b1[i], b2[i], b3[i]
        s00, s01, s02, s03 = s00 + a0[i] * p, s01 + a0[i] * q, s02 + a0[i] * r, s03 + a0[i] * s
        s10, s11, s12, s13 = s10 + a1[i] * p, s11 + a1[i] * q, s12 + a1[i] * r, s13 + a1[i] * s
        s20, s21, s22, s23 = s20 + a2[i] * p, s21 + a2[i] * q, s22 + a2[i] * r, s23 + a2[i] * s
        s30, s31, s32, s33 = s30 + a3[i] * p, s31 + a3[i] * q, s32 + a3[i] * r, s33 + a3[i] * s
    sums = (s00, s01, s02, s03, s10, s11, s12, s13, s20, s21, s22, s23, s30, s31, s32, s33)
    for index in range(16):
        gram[j + index // 4, k + index % 4] += sums[index]


@_compiled()
def _summarise(
    layout: Array, count: int, picked: Array, roots: Array, shift: Array
) -> tuple[Array, Array, Array]:
    width = len(layout) + 1
    padded = (width + 3) // 4 * 4
    tile = np.zeros((padded, TILE))
    low, high = np.full((width, TILE), np.inf), np.full((width, TILE), -np.inf)
    gram, recent = np.zeros((padded, padded)), np.zeros((padded, padded))
    tile[0] = 1.0
    for start in range(0, count, TILE):
        size = min(TILE, count - start)
        for j in range(1, width):
            _load(tile[j], layout[j - 1, 0], layout[j - 1, 1], layout[j - 1, 2], start, size, picked)
            _note_range_and_shift(tile[j], low[j], high[j], shift[j], size)
        if len(roots):
            for i in range(size):
                tile[0, i] = roots[picked[start + i] if len(picked) else start + i]
            for j in range(1, width):
                for i in range(size):
                    tile[j, i] *= tile[0, i]
        if size < TILE:
            tile[:, size:] = 0.0
        for j in range(0, padded, 4):
            for k in range(j, padded, 4):
                _add_block(tile, j, k, recent)
        if start // TILE % TILES_PER_SUM == TILES_PER_SUM - 1 or start + TILE >= count:
            for j in range(width):
                for k in range(j, width):
                    gram[j, k] += recent[j, k]
                    gram[k, j], recent[j, k] = gram[j, k], 0.0
    least, greatest = np.ones(width), np.ones(width)
    for j in range(1, width):
        least[j], greatest[j] = low[j].min(), high[j].max()
    return gram[:width, :width], least, greatest
