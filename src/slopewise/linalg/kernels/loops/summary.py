"""The one pass that folds dense and coded columns into cross-products."""

import numpy as np

from slopewise.linalg.kernels.loops import coded, dense, tiles
from slopewise.linalg.kernels.loops.declaring import Doubles, Integers, helper, loop
from slopewise.linalg.kernels.loops.tiles import COLUMN_BYTES, FIELDS, RANGE_BYTES, STRIP_ROWS, TILE_ROWS
from slopewise.linalg.kernels.loops.vectors import LANES, address_of, doubles_at, integers_at, onwards

# Short running sums gather little rounding error. Few rows can afford shorter ones still.
ROWS_PER_RUN, TILES_PER_SUM = TILE_ROWS, 32
FINE_ROWS_PER_RUN, FINE_TILES_PER_SUM = 64, 2
SPARE_COLUMNS = 8  # of zeros, for the blocks and vectors that reach past a tile's last column
LINE_BYTES = 64
MIRROR_ROWS = 8  # a cache line of the lower triangle is written at once


@helper
def _in_lines(size: int) -> int:
    return -(-size // LINE_BYTES) * LINE_BYTES


@helper
def _shared_memory(start: int, width: int, blocks: int) -> tuple[int, int, int, int, int, int]:
    """Addresses: the tile, its rows' numbers, their offsets, the coded entries, what to fetch, the end."""
    tile = _in_lines(start)
    rows = tile + (width + SPARE_COLUMNS) * COLUMN_BYTES
    entries = rows + 2 * COLUMN_BYTES
    upcoming = entries + blocks * coded.ENTRIES_BYTES
    return tile, rows, rows + COLUMN_BYTES, entries, upcoming, _in_lines(upcoming + 8 * width)


@helper
def _own_memory(start: int, part: int, width: int, order: int) -> tuple[int, int, int]:
    """Addresses of one part's ranges, dense sums and tables by level."""
    sums = width * RANGE_BYTES
    tables = _in_lines(sums + dense.sums_bytes(width))
    start += part * (tables + coded.tables_bytes(width, order - width))
    return start, start + sums, start + tables


@loop
def scratch_for_summary(width: int, order: int, blocks: int, parts: int) -> int:
    """How many zeros `summarise` needs to work in."""
    return _own_memory(_shared_memory(0, width, blocks)[5] + LINE_BYTES, parts, width, order)[0] // 8


@helper
def mirror(gram: Doubles, order: int) -> None:
    """Make a matrix symmetric, with the sum of its two triangles in each."""
    for first in range(0, order, MIRROR_ROWS):
        for column in range(first, order):
            for row in range(first, min(first + MIRROR_ROWS, column)):
                total = gram[row * order + column] + gram[column * order + row]
                gram[row * order + column] = gram[column * order + row] = total


@loop
def summarise(
    arrays: Integers,
    count: int,
    blocks: int,
    bounds: Integers,
    parts: int,
    picked: Integers,
    weights: Doubles,
    shift: Doubles,
    width: int,
    responses: int,
    order: int,
    is_fine: int,
    scratch: Doubles,
    results: Doubles,
) -> None:
    """Sum `count` dense arrays, which make `width` columns with the ones, and some coded `blocks`.

    Each part is the rows, or any `picked` rows, between two `bounds`. The parts take turns, so that rows
    which they interleave are read from memory once. Each has `order + 2` rows of zeros in `results`,
    for its matrix and then its least and greatest values.
    """
    tile, numbers, offsets, entries, upcoming, own = _shared_memory(address_of(scratch), width, blocks)
    rows, roots = integers_at(numbers), doubles_at(tile)
    codes = integers_at(address_of(arrays) + 8 * FIELDS * count)
    is_picked, is_weighted, longest = address_of(picked) != 0, address_of(weights) != 0, 0
    for part in range(parts):
        longest = max(longest, bounds[part + 1] - bounds[part])
        extremes = doubles_at(_own_memory(own, part, width, order)[0])
        for i in range(2 * LANES * width):
            extremes[i] = -np.inf if i & LANES else np.inf
        for i in range(2 * LANES):  # the ones
            extremes[i] = 1.0
    run, tiles_per_sum = (FINE_ROWS_PER_RUN, FINE_TILES_PER_SUM) if is_fine else (ROWS_PER_RUN, TILES_PER_SUM)
    for done in range(0, longest, TILE_ROWS):
        for part in range(parts):
            start = bounds[part] + done
            size = min(TILE_ROWS, bounds[part + 1] - start)
            if size <= 0:
                continue
            length = -(-size // STRIP_ROWS) * STRIP_ROWS
            for i in range(size):
                rows[i] = picked[start + i] if is_picked else start + i
            for i in range(size):
                roots[i] = weights[rows[i]] if is_weighted else 1.0
            for i in range(size if is_weighted else 0):  # apart, so that the roots are taken in vectors
                roots[i] = np.sqrt(roots[i])
            for i in range(size, length):
                rows[i], roots[i] = rows[0], 0.0
            ranges, sums, tables = _own_memory(own, part, width, order)
            gram = onwards(results, part * order * (order + 2))
            is_consecutive = size == length and not is_picked
            tiles.fill(tile, arrays, count, rows, length, is_consecutive, shift, ranges, integers_at(offsets))
            tiles.list_upcoming(integers_at(upcoming), arrays, count, rows[0] + (parts + part) * TILE_ROWS)
            for at in range(0, length, run):
                dense.add_tile(
                    sums, tile + 8 * at, min(run, length - at), width, responses, integers_at(upcoming)
                )
            if blocks:
                coded.read_entries(entries, codes, blocks, rows, size, roots)
                coded.add_by_level(tables, order - width, entries, blocks, tile, size, width)
                coded.add_by_pair(tables, gram, order, width, entries, codes, blocks, size, is_weighted)
            is_last = start + size == bounds[part + 1]
            if is_last or (done // TILE_ROWS + 1) % tiles_per_sum == 0:
                dense.drain(sums, width, gram, order)
            if is_last:
                coded.drain(tables, gram, order, width, codes, blocks)
                mirror(gram, order)
                _note_ranges(gram, order, width, ranges)


@helper
def _note_ranges(result: Doubles, order: int, width: int, ranges: int) -> None:
    for j in range(width):
        lanes, low, high = doubles_at(ranges + j * RANGE_BYTES), np.inf, -np.inf
        for lane in range(LANES):
            low, high = min(low, lanes[lane]), max(high, lanes[LANES + lane])
        result[order * order + j], result[order * (order + 1) + j] = low, high
