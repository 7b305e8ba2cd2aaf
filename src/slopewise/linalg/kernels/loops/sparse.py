"""Cross-products of a CSR matrix, one row of the result at a time (Gustavson, 1978).

That row's sums stay in the first-level cache, where compensating them costs little.
"""

from slopewise.linalg.kernels.loops.declaring import Doubles, Integers, Integers32, loop
from slopewise.linalg.kernels.loops.vectors import add_number, address_of, prefetch

ENTRIES_AHEAD = 12  # a column's entries lie far apart, so they are fetched this long before their turn


@loop
def tally_columns(columns: Integers32, values: Doubles, entries: int, tallies: Doubles) -> None:
    """Each column has three `tallies`: its number of entries, the least and the greatest."""
    for place in range(entries):
        at, value = 3 * columns[place], values[place]
        tallies[at] += 1
        tallies[at + 1], tallies[at + 2] = min(tallies[at + 1], value), max(tallies[at + 2], value)


@loop
def list_by_column(
    starts: Integers32,
    columns: Integers32,
    weighted: Doubles,
    count: int,
    dense: Doubles,
    width: int,
    ends: Integers,
    listed: Integers32,
    sums: Doubles,
) -> None:
    """List each entry's place and the end of its row. `ends` moves from each list's start to its end.

    On the way, each column's products with the `width` of `dense` go to `sums`, in two words.
    """
    for row in range(count):
        for place in range(starts[row], starts[row + 1]):
            column = columns[place]
            at = ends[column]
            listed[2 * at], listed[2 * at + 1], ends[column] = place, starts[row + 1], at + 1
            for j in range(width):
                total = address_of(sums) + 16 * (column * width + j)
                add_number(total, total + 8, weighted[place] * dense[row * width + j])


@loop
def sparse_products(
    columns: Integers32,
    values: Doubles,
    weighted: Doubles,
    bounds: Integers,
    listed: Integers32,
    first: int,
    last: int,
    size: int,
    sums: Doubles,
    gram: Doubles,
    corner: int,
    order: int,
) -> None:
    """Of the columns from `first` to `last`, with themselves and the later ones of all `size`.

    They go on and beside the diagonal of `gram` that starts at `corner`. The matrix's columns must be
    sorted in each row, without repeats. `sums` has two zeros for each column.
    """
    for column in range(first, last):
        for at in range(bounds[column], bounds[column + 1]):
            ahead = 2 * min(at + ENTRIES_AHEAD, bounds[size] - 1)
            prefetch(address_of(weighted) + 8 * listed[ahead])
            prefetch(address_of(values) + 8 * listed[ahead])
            prefetch(address_of(values) + 8 * listed[ahead + 1] - 8)
            prefetch(address_of(columns) + 4 * listed[ahead])
            value = weighted[listed[2 * at]]
            for other in range(listed[2 * at], listed[2 * at + 1]):
                total = address_of(sums) + 16 * columns[other]
                add_number(total, total + 8, value * values[other])
        for j in range(column, size):
            gram[(corner + column) * order + corner + j] = sums[2 * j] + sums[2 * j + 1]
            sums[2 * j] = sums[2 * j + 1] = 0.0
