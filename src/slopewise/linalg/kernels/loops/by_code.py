"""Dense columns and a code for each row, in one reading: sums by code, demeaning and moving sums."""

from slopewise.linalg.kernels.loops.declaring import Doubles, Integers, Integers32, helper, loop
from slopewise.linalg.kernels.loops.tiles import described
from slopewise.linalg.kernels.loops.vectors import doubles_at, onwards, unsigned_at

ROWS = 128  # worked on together


@loop
def rows_in_a_strip() -> int:
    return ROWS


@helper
def _read_scaled(
    out: Doubles,
    width: int,
    arrays: Integers,
    count: int,
    centre: Doubles,
    values: Doubles,
    start: int,
    size: int,
) -> None:
    """Row after row: the ones and the centred columns, times the row's own one of `values`."""
    for i in range(size):
        out[i * width] = values[start + i]
    column = 1
    for index in range(count):
        address, _, stride, across, columns = described(arrays, index)
        for j in range(columns):
            first, middle = address + j * across + start * stride, centre[column]
            for i in range(size):
                out[i * width + column] = (doubles_at(first + i * stride)[0] - middle) * values[start + i]
            column += 1


@loop
def sum_by_code(
    arrays: Integers,
    count: int,
    rows: int,
    centre: Doubles,
    values: Doubles,
    width: int,
    factors: Integers,
    ways: int,
    strip: Doubles,
) -> None:
    """Each factor is two arrays: its codes, and the table with a line for each that they are added to."""
    for start in range(0, rows, ROWS):
        size = min(ROWS, rows - start)
        _read_scaled(strip, width, arrays, count, centre, values, start, size)
        for way in range(ways):
            codes, code_size, stride, _, _ = described(factors, 2 * way)
            table = described(factors, 2 * way + 1)[0]
            for i in range(size):
                line = doubles_at(table + 8 * width * unsigned_at(codes + (start + i) * stride, code_size))
                row = onwards(strip, width * i)
                for j in range(width):
                    line[j] += row[j]


@loop
def subtract_by_code(
    arrays: Integers,
    count: int,
    rows: int,
    centre: Doubles,
    lines: Integers,
    factors: Integers,
    ways: int,
    offsets: Integers,
    out: Doubles,
) -> None:
    """Each factor is its codes and its effects. `lines` gives each column its own, and its `centre`."""
    for start in range(0, rows, ROWS):
        size, column = min(ROWS, rows - start), 0
        for way in range(ways):
            codes, code_size, stride, _, _ = described(factors, 2 * way)
            step = described(factors, 2 * way + 1)[3]
            for i in range(size):
                offsets[way * ROWS + i] = step * unsigned_at(codes + (start + i) * stride, code_size)
        for index in range(count):
            address, _, stride, across, columns = described(arrays, index)
            for j in range(columns):
                first, middle = address + j * across + start * stride, centre[lines[column]]
                left = onwards(out, column * rows + start)
                for i in range(size):
                    left[i] = doubles_at(first + i * stride)[0] - middle
                for way in range(ways):
                    table, _, between, _, _ = described(factors, 2 * way + 1)
                    table += between * lines[column]
                    for i in range(size):
                        left[i] -= doubles_at(table + offsets[way * ROWS + i])[0]
                column += 1


@loop
def moving_sums(
    arrays: Integers,
    count: int,
    rows: int,
    centre: Doubles,
    values: Doubles,
    width: int,
    span: int,
    out: Doubles,
) -> None:
    """A line of `out` for each window of `span` rows that holds any."""
    for start in range(0, rows, ROWS):
        size, strip = min(ROWS, rows - start), onwards(out, width * start)
        _read_scaled(strip, width, arrays, count, centre, values, start, size)
        for at in range(max(start, 1) * width, (start + size) * width):
            out[at] += out[at - width]
    cells, gap = (rows + span - 1) * width, span * width
    for at in range(rows * width, cells):
        out[at] = out[at - width]
    end = cells
    while end > gap:  # backwards, so that what is subtracted is still a running sum
        first = max(end - gap, gap)
        later, earlier = onwards(out, first), onwards(out, first - gap)
        for at in range(end - first):
            later[at] -= earlier[at]
        end = first


@loop
def lagged_pairs(
    starts: Integers32,
    columns: Integers32,
    places: Doubles,
    values: Doubles,
    rows: int,
    span: int,
    order: int,
    out: Doubles,
) -> None:
    """Each entry of a CSR matrix times those of earlier rows, and the windows that the two rows share."""
    for row in range(1, rows):
        first, edge = starts[max(0, row - span + 1)], float(row - span)
        for entry in range(starts[row], starts[row + 1]):
            line, value = onwards(out, order * columns[entry]), values[entry]
            for other in range(first, starts[row]):
                line[columns[other]] += value * values[other] * (places[other] - edge)
