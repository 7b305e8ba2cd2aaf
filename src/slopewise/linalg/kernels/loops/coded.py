"""Cross-products of a tile's coded blocks, at the cost of each row's non-zero entries.

Levels are numbered from 1 across all the blocks, and a row that has none adds zero to level 0.
One level may have most of the rows, so sums are compensated. Those of two levels go straight
into the upper triangle of the result, and what they lose into the lower.
"""

import numpy as np

from slopewise.linalg.kernels.loops.declaring import Doubles, Integers, helper
from slopewise.linalg.kernels.loops.tiles import COLUMN_BYTES, described
from slopewise.linalg.kernels.loops.vectors import (
    BYTES,
    LANES,
    add_number,
    add_vector,
    address_of,
    doubles_at,
    integers_at,
    load_strided,
    repeated,
    times,
    unsigned_at,
)

LEVEL_BYTES = 2 * BYTES  # a vector of sums, and what they have lost
ENTRIES_BYTES = 2 * COLUMN_BYTES  # one block's levels in a tile, and then its weighted values


@helper
def _table(tables: int, levels: int, index: int) -> int:
    """Table 0 has each level's squares, and the others its sums of LANES dense columns each."""
    return tables + index * (levels + 1) * LEVEL_BYTES


@helper
def tables_bytes(width: int, levels: int) -> int:
    return _table(0, levels, 1 - (-width // LANES))


@helper
def _entries(entries: int, block: int) -> tuple[Integers, Doubles]:
    at = entries + block * ENTRIES_BYTES
    return integers_at(at), doubles_at(at + COLUMN_BYTES)


@helper
def read_entries(
    entries: int, arrays: Integers, blocks: int, rows: Integers, size: int, roots: Doubles
) -> None:
    """Each block is two arrays: its codes, and its values, whose address is 0 if they are all 1."""
    first = 1
    for block in range(blocks):
        codes, code_size, stride, _, width = described(arrays, 2 * block)
        given, _, given_stride, _, _ = described(arrays, 2 * block + 1)
        levels, values = _entries(entries, block)
        for i in range(size):
            levels[i] = unsigned_at(codes + rows[i] * stride, code_size)
        for i in range(size if given else 0):
            values[i] = roots[i] * doubles_at(given + rows[i] * given_stride)[0]
        weighted = values if given else roots
        for i in range(size):
            code, value = levels[i], weighted[i]
            has_level = np.uint64(code) < np.uint64(width)
            levels[i], values[i] = (first + code) * has_level, value if has_level else 0.0
        first += width


@helper
def add_by_level(
    tables: int, levels: int, entries: int, blocks: int, tile: int, size: int, width: int
) -> None:
    """The blocks take turns in each row, so that rows of one level seldom wait for each other."""
    for first in range(0, width, LANES):
        table = _table(tables, levels, 1 + first // LANES)
        for i in range(size):
            row = load_strided(tile + first * COLUMN_BYTES + 8 * i, COLUMN_BYTES)
            for block in range(blocks):
                level, value = _entries(entries, block)
                sums = table + level[i] * LEVEL_BYTES
                add_vector(sums, sums + BYTES, times(row, repeated(value[i])))


@helper
def add_by_pair(
    tables: int,
    gram: Doubles,
    order: int,
    width: int,
    entries: int,
    arrays: Integers,
    blocks: int,
    size: int,
    is_weighted: bool,
) -> None:
    corner = address_of(gram) + 8 * (width - 1) * (order + 1)  # of level 0 with itself
    for a in range(blocks):
        left, x = _entries(entries, a)
        has_values = described(arrays, 2 * a + 1)[0] != 0
        for i in range(size if has_values else 0):
            squares = tables + left[i] * LEVEL_BYTES
            add_number(squares, squares + 8, x[i] * x[i])
        for b in range(a + 1, blocks):
            right, y = _entries(entries, b)
            if is_weighted or has_values or described(arrays, 2 * b + 1)[0]:
                for i in range(size):
                    above, below = left[i] * order + right[i], right[i] * order + left[i]
                    add_number(corner + 8 * above, corner + 8 * below, x[i] * y[i])
            else:
                for i in range(size):  # counts are exact
                    doubles_at(corner)[left[i] * order + right[i]] += x[i] * y[i]


@helper
def drain(tables: int, gram: Doubles, order: int, width: int, arrays: Integers, blocks: int) -> None:
    column = width
    for block in range(blocks):
        for _ in range(described(arrays, 2 * block)[4]):
            at = (column - width + 1) * LEVEL_BYTES
            for j in range(width):
                sums = doubles_at(_table(tables, order - width, 1 + j // LANES) + at)
                gram[j * order + column] = sums[j % LANES] + sums[LANES + j % LANES]
            squares, has_values = doubles_at(tables + at), described(arrays, 2 * block + 1)[0]
            gram[column * (order + 1)] = squares[0] + squares[1] if has_values else gram[column]
            column += 1
