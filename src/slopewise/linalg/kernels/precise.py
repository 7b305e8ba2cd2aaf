"""Cross-products in extended precision: by a compiled loop, or the BLAS kernel's product slice by slice."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np

from slopewise.linalg.blocks import Coded
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.kernels import library
from slopewise.linalg.kernels.blas import Panel, chunk_rows, cross, sparse_matrix, with_values
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import PLAIN, Slicing, powers_of_two


def cross_products(rows: Rows, precision: int) -> ExtendedArray:
    return reduce(add, (_of_chunk(chunk, precision) for chunk in rows.chunks(chunk_rows(rows))))


def _of_chunk(rows: Rows, precision: int) -> ExtendedArray:
    dense = rows.panel(with_response=True)
    values = [as_extended(np.ones(rows.count)) if part.values is None else part.values for part in rows.coded]
    roots = None if rows.weights is None else as_extended(rows.weights).root()
    if roots is not None:
        dense, values = dense * roots, [each * roots for each in values]
    if library.is_loaded() and not rows.scattered():
        return _by_loop(dense, precision)
    slicing = Slicing.of(rows.count, precision)
    coded_slices = [slicing.cut(each, -1) for each in values]
    matrix = sparse_matrix(rows)
    sparse_slices = None if matrix is None else _sliced(matrix, roots, slicing)
    panels = [
        Panel(
            piece,
            [
                Coded(part.codes, part.width, as_extended(pieces[index]))
                for part, pieces in zip(rows.coded, coded_slices, strict=True)
            ],
            None if sparse_slices is None else sparse_slices[index],
        )
        for index, piece in enumerate(slicing.cut(dense, -1))
    ]
    return slicing.product(panels, panels, cross)


def _by_loop(dense: ExtendedArray, precision: int) -> ExtendedArray:
    panel = dense.high[None] if len(dense.words) == 1 else np.array(dense.words[:2])
    words = -(-precision // PLAIN)
    out = np.empty((3, len(dense.high), len(dense.high)))
    library.call("precise_products", panel, *panel.shape, words > 2, out)
    return ExtendedArray(tuple(out[:words]))


def _sliced(matrix: Any, roots: ExtendedArray | None, slicing: Slicing) -> list[Any]:
    """Slices of a weighted sparse matrix, each column on a grid of its own."""
    values = as_extended(matrix.data)
    if roots is not None:
        values = values * roots[np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))]
    largest = np.zeros(matrix.shape[1])
    np.maximum.at(largest, matrix.indices, np.abs(values.high))
    scale = powers_of_two(largest)[matrix.indices]
    pieces = slicing.cut(values.each(lambda word: word / scale), -1)
    return [with_values(matrix, piece * scale) for piece in pieces]
