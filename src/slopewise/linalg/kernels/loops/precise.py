"""Cross-products of dense columns in two or three words (Ogita, Rump and Oishi's DotK, 2005)."""

from typing import Any

from slopewise.linalg.kernels.loops.declaring import Doubles, helper, loop
from slopewise.linalg.kernels.loops.vectors import (
    BYTES,
    LANES,
    address_of,
    doubles_at,
    lane_of,
    load,
    repeated,
)
from slopewise.linalg.kernels.loops.words import put, three_product, three_sum, tidied, two_product, two_sum

RUN_BYTES = 16 * BYTES  # the lower words gather error as the cube of a run's length


@helper
def _with_product(total: Any, a0: Any, a1: Any, b0: Any, b1: Any, has_low: bool, is_triple: bool) -> Any:
    if is_triple and has_low:
        return three_sum(total, *three_product(a0, a1, b0, b1))
    large, lost = two_product(a0, b0)
    if is_triple:
        return three_sum(total, large, lost, a0 * 0.0)
    first, carried = two_sum(total[0], large)
    return first, total[1] + (carried + (lost + a0 * b1 + a1 * b0 if has_low else lost)), total[2]


@helper
def _dot(a: int, b: int, count: int, low: int, has_low: bool, is_triple: bool) -> Any:
    """Of the columns at two addresses, whose low words lie `low` bytes further on."""
    zero, whole = repeated(0.0), count // LANES * BYTES
    lanes = zero, zero, zero
    for start in range(0, whole, RUN_BYTES):
        run = zero, zero, zero
        for at in range(start, min(start + RUN_BYTES, whole), BYTES):
            x, y = a + at, b + at
            run = _with_product(run, load(x), load(x + low), load(y), load(y + low), has_low, is_triple)
        lanes = tidied(three_sum(lanes, *run))
    total = 0.0, 0.0, 0.0
    for k in range(LANES):
        total = tidied(three_sum(total, lane_of(lanes[0], k), lane_of(lanes[1], k), lane_of(lanes[2], k)))
    left, right = doubles_at(a), doubles_at(b)
    for i in range(whole // 8, count):
        rest = left[i + low // 8], right[i + low // 8]
        total = tidied(_with_product(total, left[i], rest[0], right[i], rest[1], has_low, is_triple))
    return total


@loop
def precise_products(
    panel: Doubles, words: int, width: int, count: int, is_triple: int, out: Doubles
) -> None:
    """`panel` has one or two words of `width` columns, each contiguous. `out` has three words."""
    low = 8 * width * count
    for j in range(width):
        for k in range(j, width):
            a, b = address_of(panel) + 8 * j * count, address_of(panel) + 8 * k * count
            # Constant arguments, so that each case gets a loop of its own.
            if words > 1:
                total = (
                    _dot(a, b, count, low, True, True) if is_triple else _dot(a, b, count, low, True, False)
                )
            else:
                total = _dot(a, b, count, 0, False, True) if is_triple else _dot(a, b, count, 0, False, False)
            put(total, out, j * width + k, width * width)
            put(total, out, k * width + j, width * width)
