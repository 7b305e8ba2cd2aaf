"""Cross-products of a CSR matrix, one row of the result at a time (Gustavson, 1978).

That row's sums stay in the first-level cache, where compensating them costs little.
"""

from slopewise.linalg.kernels.loops.declaring import Doubles, Integers, Integers32, helper, loop
from slopewise.linalg.kernels.loops.summary import mirror
from slopewise.linalg.kernels.loops.vectors import add_number, address_of, prefetch

ENTRIES_AHEAD = 8  # a column's entries lie far apart, so they are fetched this long before their turn


@helper
def _list_by_column(
    starts: Integers32, columns: Integers32, count: int, width: int, ends: Integers, listed: Integers32
) -> None:
    """Each entry's place and row, sorted by column, and where each column's list ends."""
    for place in range(starts[0], starts[count]):
        ends[columns[place]] += 1
    total = 0
    for column in range(width):
        ends[column], total = total, total + ends[column]
    for row in range(count):
        for place in range(starts[row], starts[row + 1]):
            at = ends[columns[place]]
            listed[2 * at], listed[2 * at + 1] = place, row
            ends[columns[place]] = at + 1


@loop
def summarise_sparse(
    starts: Integers32,
    columns: Integers32,
    values: Doubles,
    count: int,
    weights: Doubles,
    dense: Doubles,
    width: int,
    order: int,
    ends: Integers,
    listed: Integers32,
    sums: Doubles,
    gram: Doubles,
) -> None:
    """Fill in what `gram` lacks, given the upper triangle for the `width` columns of `dense`.

    The matrix's columns must be sorted in each row, without repeats. The zeros to work in are
    one of `ends` and two of `sums` for each column, and two of `listed` for each entry.
    """
    _list_by_column(starts, columns, count, order - width, ends, listed)
    beside, first, last = address_of(sums) + 16 * width, 0, ends[order - width - 1] - 1
    for column in range(width, order):
        for at in range(first, ends[column - width]):
            ahead = 2 * min(at + ENTRIES_AHEAD, last)
            prefetch(address_of(values) + 8 * listed[ahead])
            prefetch(address_of(values) + 8 * listed[ahead] + 48)
            prefetch(address_of(columns) + 4 * listed[ahead])
            prefetch(address_of(starts) + 4 * listed[ahead + 1] + 4)
            prefetch(address_of(dense) + 8 * width * listed[ahead + 1])
            if address_of(weights):
                prefetch(address_of(weights) + 8 * listed[ahead + 1])
            place, row = listed[2 * at], listed[2 * at + 1]
            value = values[place] * weights[row] if address_of(weights) else values[place]
            for j in range(width):
                total = address_of(sums) + 16 * j
                add_number(total, total + 8, value * dense[row * width + j])
            for other in range(place, starts[row + 1]):
                total = beside + 16 * columns[other]
                add_number(total, total + 8, value * values[other])
        first = ends[column - width]
        for j in range(width):
            gram[j * order + column] = _taken(sums, j)
        for j in range(column, order):
            gram[column * order + j] = _taken(sums, j)
    mirror(gram, order)


@helper
def _taken(sums: Doubles, index: int) -> float:
    total: float = sums[2 * index] + sums[2 * index + 1]
    sums[2 * index] = sums[2 * index + 1] = 0.0
    return total
