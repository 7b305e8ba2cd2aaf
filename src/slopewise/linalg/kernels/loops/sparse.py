"""Cross-products of a CSR matrix, a panel of the result's rows at a time.

A panel's sums stay in cache, where compensating them costs little, while the matrix streams past.
"""

import numpy as np

from slopewise.linalg.kernels.loops.declaring import Doubles, Integers, Integers32, helper, loop
from slopewise.linalg.kernels.loops.vectors import add_number, address_of, onwards


@loop
def tally_columns(columns: Integers32, values: Doubles, entries: int, tallies: Doubles) -> None:
    """Each column has three `tallies`: its number of entries, the least and the greatest."""
    for place in range(entries):
        at, value = 3 * columns[place], values[place]
        tallies[at] += 1
        tallies[at + 1], tallies[at + 2] = min(tallies[at + 1], value), max(tallies[at + 2], value)


@helper
def _list_between(columns: Integers32, start: int, stop: int, first: int, last: int, listed: Integers) -> int:
    """Without a branch, since which entries lie in the panel cannot be foreseen."""
    found = 0
    for place in range(start, stop):
        listed[found] = place
        found += int(np.uint64(columns[place] - first) < np.uint64(last - first))
    return found


@loop
def sparse_products(
    starts: Integers32,
    columns: Integers32,
    values: Doubles,
    weights: Doubles,
    dense: Doubles,
    count: int,
    width: int,
    first: int,
    last: int,
    size: int,
    listed: Integers,
    room: int,
    sums: Doubles,
) -> None:
    """Of the columns from `first` to `last`, with the `width` of `dense` and with their later ones of `size`.

    The matrix's columns must be sorted in each row, without repeats. `listed` has `room` for some places.
    `sums` has two zeros for each product: a line of `width + size - first` pairs for each column.
    """
    row, entries, start = 0, starts[count], 0
    while start < entries:
        for at in range(_list_between(columns, start, min(start + room, entries), first, last, listed)):
            place = listed[at]
            while starts[row + 1] <= place:
                row += 1
            value = values[place] * weights[row] if address_of(weights) else values[place]
            line = address_of(sums) + 16 * (columns[place] - first) * (width + size - first)
            for j in range(width):
                add_number(line + 16 * j, line + 16 * j + 8, value * dense[row * width + j])
            for other in range(place, starts[row + 1]):
                total = line + 16 * (width + columns[other] - first)
                add_number(total, total + 8, value * values[other])
        start += room


@loop
def drain_panel(sums: Doubles, width: int, first: int, last: int, size: int, gram: Doubles) -> None:
    """Into both triangles of a matrix of the dense columns and then the sparse ones."""
    order, length = width + size, width + size - first
    for column in range(first, last):
        line, at = onwards(sums, 2 * (column - first) * length), width + column
        for j in range(width):
            gram[at * order + j] = gram[j * order + at] = line[2 * j] + line[2 * j + 1]
        for j in range(at - first, length):
            gram[at * order + first + j] = line[2 * j] + line[2 * j + 1]
    for row in range(width + first, order):
        for column in range(width + first, min(width + last, row)):
            gram[row * order + column] = gram[column * order + row]
