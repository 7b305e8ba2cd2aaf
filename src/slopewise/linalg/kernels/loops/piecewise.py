"""Values on a line cut into a few pieces. Comparing with every cut runs in vectors; a search would not."""

import math

from slopewise.linalg.kernels.loops.declaring import Doubles, Integers, helper, loop
from slopewise.linalg.kernels.loops.vectors import (
    BYTES,
    address_of,
    load,
    onwards,
    repeated,
    store,
)


@helper
def _locate(values: Doubles, size: int, starts: Doubles, cuts: int, pieces: Integers) -> None:
    for i in range(size):
        pieces[i] = 0
    for cut in range(0, cuts, 2):
        first, second = starts[cut], starts[cut + 1] if cut + 1 < cuts else math.nan
        for i in range(size):
            pieces[i] += (values[i] >= first) + (values[i] >= second)


@loop
def piecewise_cubics(
    x: Doubles,
    count: int,
    starts: Doubles,
    cuts: int,
    table: Doubles,
    width: int,
    pieces: Integers,
    room: int,
    out: Doubles,
) -> None:
    """`table` is (pieces, 4, width), and `out` (count, width). Each needs a vector to spare at its end."""
    done, line = 0, 8 * width
    while done < count:
        size, values = min(room, count - done), onwards(x, done)
        _locate(values, size, onwards(starts, 1), cuts, pieces)
        for i in range(size):
            t, row = repeated(values[i] - starts[pieces[i]]), address_of(out) + (done + i) * line
            for at in range(0, line, BYTES):
                own = address_of(table) + 4 * line * pieces[i] + at
                store(
                    row + at,
                    ((load(own + 3 * line) * t + load(own + 2 * line)) * t + load(own + line)) * t
                    + load(own),
                )
        done += size


@loop
def sort_into_pieces(
    x: Doubles,
    count: int,
    starts: Doubles,
    cuts: int,
    is_kept: Integers,
    pieces: Integers,
    room: int,
    counts: Integers,
    kept: Doubles,
) -> int:
    """Says how many it kept. `pieces` has `room` to work in."""
    done = total = 0
    while done < count:
        size, values = min(room, count - done), onwards(x, done)
        _locate(values, size, starts, cuts, pieces)
        for i in range(size):
            piece, kept[total] = pieces[i], values[i]
            counts[piece] += 1
            total += is_kept[piece]
        done += size
    return total
