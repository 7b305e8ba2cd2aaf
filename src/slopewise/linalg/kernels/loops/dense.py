"""Cross-products of a tile's columns, a block of them at a time in registers."""

from typing import Any

import numba
from numba.core import cgutils

from slopewise.linalg.kernels.loops.declaring import Doubles, Integers, helper
from slopewise.linalg.kernels.loops.tiles import COLUMN_BYTES
from slopewise.linalg.kernels.loops.vectors import (
    BYTES,
    DOUBLES,
    INTEGER,
    LANES,
    doubles_at,
    emit_prefetch,
    operation,
    read,
    shuffled,
    write,
)

# HELD columns stay in the first-level cache while the others stream past, STREAMED at a time.
# That takes HELD · STREAMED + STREAMED + 1 registers: all 16 of AVX2's, and 29 of AVX-512's 32.
HELD, STREAMED = (6, 4) if LANES == 8 else (4, 3)
BLOCK = HELD * STREAMED  # a multiple of LANES
PANEL_COLUMNS = 120  # streamed from the second-level cache: half of 512 kB
MOST_HALVINGS = 4  # of the pace at which the next tile is fetched


@operation(numba.void(*[INTEGER] * 6))
def _add_block(builder: Any, held: Any, streamed: Any, end: Any, sums: Any, ahead: Any, pace: Any) -> None:
    """Add a block of dot products to `sums`. Memory is idle meanwhile, so fetch from `ahead` on."""
    totals = [cgutils.alloca_once_value(builder, DOUBLES(None)) for _ in range(BLOCK)]
    fetched = cgutils.alloca_once_value(builder, ahead)
    with cgutils.for_range_slice(builder, end.type(0), end, end.type(BYTES)) as (at, _):
        emit_prefetch(builder, builder.load(fetched))
        builder.store(builder.add(builder.load(fetched), pace), fetched)
        right = [read(builder, builder.add(streamed, at), DOUBLES, k * COLUMN_BYTES) for k in range(STREAMED)]
        for j in range(HELD):
            left = read(builder, builder.add(held, at), DOUBLES, j * COLUMN_BYTES)
            for other, total in zip(right, totals[j * STREAMED :], strict=False):
                product = builder.fmul(left, other, flags=["contract"])
                builder.store(builder.fadd(product, builder.load(total), flags=["contract"]), total)
    vectors = [builder.load(total) for total in totals]
    # Fold two vectors into one until each lane is a whole sum. Neighbours first: those moves are cheapest.
    for span in [2**power for power in range(LANES.bit_length() - 1)]:
        kept = [lane + (LANES - span) * (lane // span % 2) for lane in range(LANES)]
        vectors = [
            builder.fadd(shuffled(builder, a, b, kept), shuffled(builder, a, b, [k + span for k in kept]))
            for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    for index, vector in enumerate(vectors):
        write(builder, sums, builder.fadd(read(builder, sums, DOUBLES, index * BYTES), vector), index * BYTES)


@helper
def _blocks(width: int) -> tuple[int, int]:
    return -(-width // HELD), -(-width // STREAMED)


@helper
def sums_bytes(width: int) -> int:
    down, across = _blocks(width)
    return 8 * BLOCK * down * across


@helper
def add_tile(sums: int, tile: int, length: int, width: int, responses: int, upcoming: Integers) -> None:
    """Every block that reaches the upper triangle; among the last `responses` columns, only the diagonal.

    Between them, they fetch the `upcoming` stretches.
    """
    down, across = _blocks(width)
    panels = -(-width // PANEL_COLUMNS)
    each, done, halvings = -(-across // panels), 0, 0
    while halvings < MOST_HALVINGS and 4 * width << halvings <= down * across:
        halvings += 1
    pace = BYTES >> halvings
    for panel in range(panels):
        end = min((panel + 1) * each, across)
        for j in range(min(down, -(-end * STREAMED // HELD))):
            last = end if j * HELD < width - responses else min(end, -(-(j + 1) * HELD // STREAMED))
            for k in range(max(panel * each, j * HELD // STREAMED), last):
                stretch = min(done >> halvings, width - 2)
                ahead = upcoming[stretch] + (done & ((1 << halvings) - 1)) * (8 * length >> halvings)
                held, streamed = tile + j * HELD * COLUMN_BYTES, tile + k * STREAMED * COLUMN_BYTES
                _add_block(held, streamed, 8 * length, sums + 8 * BLOCK * (j * across + k), ahead, pace)
                done += 1


@helper
def drain(sums: int, width: int, gram: Doubles, order: int) -> None:
    """Move the sums into the upper triangle of a matrix of `order` rows."""
    across = _blocks(width)[1]
    for row in range(width):
        for k in range(row // STREAMED, across):
            some = doubles_at(sums + 8 * (BLOCK * (row // HELD * across + k) + row % HELD * STREAMED))
            for i in range(STREAMED):
                if row <= k * STREAMED + i < width:
                    gram[row * order + k * STREAMED + i] += some[i]
                some[i] = 0.0
