"""Copy some rows into a tile: each column shifted, weighted and contiguous, in cache.

Columns are read by address and stride, so C order, Fortran order, separate columns and float32
need no copy beforehand. A tile's first column holds the roots of the weights.
"""

from typing import Any

from slopewise.linalg.kernels.loops.declaring import Doubles, Integers, helper
from slopewise.linalg.kernels.loops.vectors import (
    BYTES,
    LANES,
    address_of,
    gather,
    gather_pairs,
    greater,
    lesser,
    load,
    load_floats,
    minus,
    repeated,
    store,
    times,
)

TILE_ROWS = 256
STRIP_ROWS = 32  # transposed together: so few stay in the first-level cache at nearly any stride
COLUMN_BYTES = 8 * TILE_ROWS + 64  # the gap keeps a tile's columns from sharing cache sets
RANGE_BYTES = 2 * BYTES  # a column's least and greatest values, lane by lane
FIELDS = 5


@helper
def described(arrays: Integers, index: int) -> tuple[int, int, int, int, int]:
    """An array's address, item size, stride between rows, stride between columns, and width."""
    at = FIELDS * index
    return arrays[at], arrays[at + 1], arrays[at + 2], arrays[at + 3], arrays[at + 4]


@helper
def _begin(ranges: int, shift: Doubles, column: int) -> Any:
    at = ranges + column * RANGE_BYTES
    return load(at), load(at + BYTES), repeated(shift[column])


@helper
def _put(state: Any, values: Any, tile: int, column: int, row: int) -> Any:
    low, high, centre = state
    store(tile + column * COLUMN_BYTES + 8 * row, times(minus(values, centre), load(tile + 8 * row)))
    return lesser(values, low), greater(values, high), centre


@helper
def _end(state: Any, ranges: int, column: int) -> None:
    store(ranges + column * RANGE_BYTES, state[0])
    store(ranges + column * RANGE_BYTES + BYTES, state[1])


@helper
def fill(
    tile: int,
    arrays: Integers,
    count: int,
    rows: Integers,
    length: int,
    is_consecutive: bool,
    shift: Doubles,
    ranges: int,
    offsets: Integers,
) -> None:
    """Read `count` arrays at `length` rows, which is a number of whole strips."""
    first, listed = 1, address_of(offsets)
    for index in range(count):
        address, size, stride, across, width = described(arrays, index)
        is_contiguous = is_consecutive and stride == size
        for i in range(0 if is_contiguous else length):
            offsets[i] = rows[i] * stride
        paired = width // 2 * 2 if across == size and not is_contiguous else 0
        for strip in range(0, length if paired else 0, STRIP_ROWS):
            for j in range(0, paired, 2):
                left, right = _begin(ranges, shift, first + j), _begin(ranges, shift, first + j + 1)
                for i in range(0, STRIP_ROWS, LANES):
                    a, b = gather_pairs(address + j * size, listed + 8 * (strip + i), size)
                    left = _put(left, a, tile, first + j, strip + i)
                    right = _put(right, b, tile, first + j + 1, strip + i)
                _end(left, ranges, first + j)
                _end(right, ranges, first + j + 1)
        for j in range(paired, width):
            state, column = _begin(ranges, shift, first + j), address + j * across
            if is_contiguous:
                column += rows[0] * size
                for i in range(0, length, LANES):
                    state = _put(state, load_floats(column + i * size, size), tile, first + j, i)
            else:
                for i in range(0, length, LANES):
                    state = _put(state, gather(column, listed + 8 * i, size), tile, first + j, i)
            _end(state, ranges, first + j)
        first += width


@helper
def list_upcoming(upcoming: Integers, arrays: Integers, count: int, row: int) -> None:
    """Cut the memory of the tile that starts at `row` into one stretch for each column."""
    first = 0
    for index in range(count):
        address, size, stride, across, width = described(arrays, index)
        step = TILE_ROWS * size if across == size else across
        for j in range(width):
            upcoming[first + j] = address + row * stride + j * step
        first += width
