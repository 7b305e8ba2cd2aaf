"""One number for each row of dense and coded blocks, in one reading: X·b, and xᵀVx."""

import numpy as np

from slopewise.linalg.kernels.loops.declaring import Doubles, Integers, helper, loop
from slopewise.linalg.kernels.loops.tiles import FIELDS, described
from slopewise.linalg.kernels.loops.vectors import (
    LANES,
    address_of,
    doubles_at,
    gather,
    integers_at,
    load,
    onwards,
    prefetch,
    store,
    unsigned_at,
)
from slopewise.linalg.kernels.loops.words import two_product, two_sum

ROWS = 512  # worked on together


@helper
def _read_dense(out: Doubles, address: int, stride: int, size: int, centre: float, column: int) -> None:
    """The columns of a matrix of rows share out the fetching of its next rows."""
    if stride == 8:
        for i in range(0, size, 8):
            prefetch(address + 8 * (ROWS + i))
        for i in range(size):
            out[i] = doubles_at(address)[i] - centre
    else:
        for i in range(size):
            prefetch(address + ROWS * (stride + 8 * column) + 8 * i)
            out[i] = doubles_at(address + i * stride)[0] - centre


@helper
def _read_coded(
    levels: Integers, values: Doubles, blocks: Integers, block: int, start: int, size: int
) -> None:
    """A row without a level gets the first, with a value of zero."""
    codes, code_size, stride, _, width = described(blocks, 2 * block)
    given, _, given_stride, _, _ = described(blocks, 2 * block + 1)
    for i in range(size):
        levels[i] = unsigned_at(codes + (start + i) * stride, code_size)
    if given:
        _read_dense(values, given + start * given_stride, given_stride, size, 0.0, 0)
    for i in range(size):
        has_level = np.uint64(levels[i]) < np.uint64(width)
        levels[i], values[i] = levels[i] * has_level, (values[i] if given else 1.0) * has_level


@loop
def scratch_for_rows(entries: int) -> int:
    return 2 * ROWS * (entries + 1)


@helper
def _add_product(sums: Doubles, lost: Doubles, i: int, x: float, high: float, low: float) -> None:
    """Add x·(high + low), and keep what the product and the sum round away (Ogita, Rump and Oishi's Dot2)."""
    product, of_product = two_product(x, high)
    sums[i], of_sum = two_sum(sums[i], product)
    lost[i] += of_sum + (of_product + x * low)


@helper
def _add_gathered(sums: Doubles, table: Doubles, offsets: Integers, values: Doubles, size: int) -> None:
    """`values` times what lies at some `offsets`, in bytes. The compiler's own loop is slower."""
    whole = size // LANES * LANES
    for i in range(0, whole, LANES):
        at, found = address_of(sums) + 8 * i, gather(address_of(table), address_of(offsets) + 8 * i, 8)
        store(at, load(at) + found * load(address_of(values) + 8 * i))
    for i in range(whole, size):
        sums[i] += table[offsets[i] // 8] * values[i]


@loop
def multiply(
    arrays: Integers,
    count: int,
    blocks: int,
    rows: int,
    columns: Integers,
    b: Doubles,
    low: Doubles,
    scratch: Doubles,
    out: Doubles,
) -> None:
    """`columns` says where each dense column, and then each coded block, lies in `b`.

    If `b` has a `low` word, the result has one too, in a second row of `out`.
    """
    levels = integers_at(address_of(scratch) + 8 * ROWS)
    codes = integers_at(address_of(arrays) + 8 * FIELDS * count)
    is_precise = address_of(low) != 0
    for start in range(0, rows, ROWS):
        size, sums, entry = min(ROWS, rows - start), onwards(out, start), 0
        lost = onwards(sums, rows)
        for i in range(size):
            sums[i] = b[0]
        for i in range(size * is_precise):
            lost[i] = low[0]
        for index in range(count):
            address, _, stride, across, width = described(arrays, index)
            for j in range(width):
                _read_dense(scratch, address + j * across + start * stride, stride, size, 0.0, j)
                slope, rest = b[columns[entry]], low[columns[entry]] if is_precise else 0.0
                for i in range(size * is_precise):
                    _add_product(sums, lost, i, scratch[i], slope, rest)
                for i in range(0 if is_precise else size):
                    sums[i] += slope * scratch[i]
                entry += 1
        for block in range(blocks):
            _read_coded(levels, scratch, codes, block, start, size)
            first = columns[entry + block]
            for i in range(size * is_precise):
                _add_product(sums, lost, i, scratch[i], b[first + levels[i]], low[first + levels[i]])
            for i in range(0 if is_precise else size):
                sums[i] += b[first + levels[i]] * scratch[i]
        for i in range(size * is_precise):
            sums[i], lost[i] = two_sum(sums[i], lost[i])


@helper
def _entry(scratch: Doubles, index: int) -> tuple[Doubles, Integers]:
    at = address_of(scratch) + 16 * ROWS * index
    return doubles_at(at), integers_at(at + 8 * ROWS)


@loop
def quadratic_form(
    arrays: Integers,
    count: int,
    blocks: int,
    rows: int,
    columns: Integers,
    centre: Doubles,
    matrix: Doubles,
    order: int,
    scratch: Doubles,
    out: Doubles,
) -> None:
    """Each entry in turn meets the ones, the entries before it and itself."""
    codes, (half, offsets) = integers_at(address_of(arrays) + 8 * FIELDS * count), _entry(scratch, 0)
    for start in range(0, rows, ROWS):
        size, sums, dense = min(ROWS, rows - start), onwards(out, start), 0
        for i in range(size):
            sums[i] = matrix[0]
        for index in range(count):
            address, _, stride, across, width = described(arrays, index)
            for j in range(width):
                x, line = _entry(scratch, 1 + dense)[0], onwards(matrix, order * columns[dense])
                _read_dense(x, address + j * across + start * stride, stride, size, centre[columns[dense]], j)
                with_ones, with_itself = line[0], line[columns[dense]] / 2
                for i in range(size):
                    half[i] = with_ones + with_itself * x[i]
                for other in range(dense):
                    z, weight = _entry(scratch, 1 + other)[0], line[columns[other]]
                    for i in range(size):
                        half[i] += weight * z[i]
                for i in range(size):
                    sums[i] += 2 * half[i] * x[i]
                dense += 1
        for own in range(dense, dense + blocks):
            (x, levels), first = _entry(scratch, 1 + own), columns[own]
            _read_coded(levels, x, codes, own - dense, start, size)
            for i in range(size):
                level, offsets[i] = first + levels[i], 8 * levels[i]
                half[i] = matrix[level] + matrix[level * (order + 1)] / 2 * x[i]
            for other in range(own):
                z, others = _entry(scratch, 1 + other)
                line = onwards(matrix, columns[other] * order + first)
                if other < dense:
                    _add_gathered(half, line, offsets, z, size)
                else:
                    for i in range(size):
                        half[i] += line[others[i] * order + levels[i]] * z[i]
            for i in range(size):
                sums[i] += 2 * half[i] * x[i]
