"""Cross-products by the compiled loops, which are told where the columns lie and read them there."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from slopewise.linalg.kernels.blas import SHORT_SUMS, Sums, sparse_matrix
from slopewise.linalg.kernels.library import call, described
from slopewise.linalg.rows import Rows
from slopewise.support import threads
from slopewise.support.arrays import EPSILON, Array

CELLS_AT_ONCE = 2**20  # of the matrices of parts that share a pass; wider ones gain nothing by sharing
FINE_CELLS = 40_000  # small data are promised more digits, and get shorter running sums
TILED_SUMS = 10 * EPSILON  # the worst error seen on the others
ENTRIES_WORTH_THREADS, LISTED_ENTRIES = 200_000, 2_048  # of a sparse matrix
PANEL_CELLS, MOST_PANELS = 2**18, 32  # of its products: few enough for the cache, but each panel reads it all
FLOATS = np.dtype(np.float64), np.dtype(np.float32)


def cross_products(rows: Rows, shift: Array, parts: Sequence[Array] | None, responses: int) -> list[Sums]:
    """As `blas.cross_products`: of all the rows, or of each of some `parts`."""
    sums = _dense_and_coded(rows, shift, parts, responses)
    if not rows.sparse:
        return sums
    pieces = [rows] if parts is None else map(rows.take, parts)
    return [_with_sparse(each, piece, shift) for each, piece in zip(sums, pieces, strict=True)]


def _dense_and_coded(rows: Rows, shift: Array, parts: Sequence[Array] | None, responses: int) -> list[Sums]:
    width, coded = len(shift), rows.coded
    order = width + sum([block.width for block in coded])
    # These lists keep any converted copy alive while the loop reads it.
    dense = [part if part.dtype in FLOATS else part.astype(np.float64) for part in rows.rounded_parts]
    values = [None if block.values is None else np.asarray(block.values.high, np.float64) for block in coded]
    fields = _side_by_side(dense)
    count_of_dense = len(fields) // 5
    assert 1 + sum(fields[4::5]) == width > 1
    for block, given in zip(coded, values, strict=True):
        fields += described(block.codes, block.width) + described(given, 1)
    arrays, shift = np.array(fields, np.int64), np.ascontiguousarray(shift, np.float64)
    weights, is_fine = _weights(rows), rows.count * width <= FINE_CELLS
    rounding = SHORT_SUMS if is_fine else TILED_SUMS

    def summed(sizes: list[int], picked: Array | None) -> list[Sums]:
        bounds, count = np.array([0, *accumulate(sizes)], np.int64), len(sizes)
        scratch = np.zeros(call("scratch_for_summary", width, order, len(coded), count))
        results = np.zeros((count, order + 2, order))
        inputs = arrays, count_of_dense, len(coded), bounds, count, picked, weights, shift
        call("summarise", *inputs, width, responses, order, is_fine, scratch, results)
        return [Sums(each[:order], each[-2, :width], each[-1, :width], rounding) for each in results]

    if parts is None:
        return summed([rows.count], None)
    step = max(1, CELLS_AT_ONCE // order**2)
    groups = [parts[at : at + step] for at in range(0, len(parts), step)]
    return [
        sums
        for group in groups
        for sums in summed(list(map(len, group)), np.concatenate(group, dtype=np.int64))
    ]


def _side_by_side(parts: Sequence[Array]) -> list[int]:
    """Their descriptions. Neighbouring columns of one matrix are read together, which is quicker."""
    fields: list[int] = []
    for part in parts:
        address, size, stride, *_ = own = described(part, part.shape[1] if part.ndim == 2 else 1)
        last = fields[-5:] if part.ndim == 1 and stride != size else None
        follows = last and last[:3] == [address - size * last[4], size, stride]
        if last and follows and (last[4] == 1 or last[3] == size):
            fields[-2:] = size, last[4] + 1
        else:
            fields += own
    return fields


def _with_sparse(sums: Sums, rows: Rows, shift: Array) -> Sums:
    matrix, width, order = sparse_matrix(rows), len(shift), rows.width
    dense = np.ascontiguousarray(np.column_stack([np.ones(rows.count), *rows.rounded_parts]) - shift)
    starts, columns = (np.ascontiguousarray(each, np.int32) for each in (matrix.indptr, matrix.indices))
    entries = starts, columns, np.ascontiguousarray(matrix.data, np.float64), _weights(rows), dense
    gram, size, is_heavy = np.empty((order, order)), order - width, matrix.nnz > ENTRIES_WORTH_THREADS
    gram[:width, :width] = sums.gram

    def multiply(edges: tuple[int, int]) -> None:
        first, last = edges
        panel, listed = np.zeros((last - first, order - first, 2)), np.empty(LISTED_ENTRIES, np.int64)
        call("sparse_products", *entries, rows.count, width, first, last, size, listed, len(listed), panel)
        call("drain_panel", panel, width, first, last, size, gram)

    # Each product is summed within one panel, in the order of the rows, so their number changes no result.
    panels = max(min(size**2 // (2 * PANEL_CELLS) + 1, MOST_PANELS), threads.allowed() if is_heavy else 1)
    edges = sorted({round(size * (1 - (at / panels) ** 0.5)) for at in range(panels + 1)})
    threads.each(multiply, pairwise(edges), is_heavy)
    return sums._replace(gram=gram)


def _weights(rows: Rows) -> Array | None:
    return None if rows.weights is None else np.ascontiguousarray(rows.weights, np.float64)
