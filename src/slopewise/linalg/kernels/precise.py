"""Cross-products in extended precision: the BLAS kernel's own product, slice by slice."""

from functools import reduce
from operator import add

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.kernels.blas import Panel, chunk_rows, cross
from slopewise.linalg.rows import Coded, Rows
from slopewise.linalg.slices import Slicing


def cross_products(rows: Rows, precision: int) -> ExtendedArray:
    return reduce(add, (_of_chunk(chunk, precision) for chunk in rows.chunks(chunk_rows(rows))))


def _of_chunk(rows: Rows, precision: int) -> ExtendedArray:
    dense = rows.panel(with_response=True)
    values = [as_extended(np.ones(rows.count)) if part.values is None else part.values for part in rows.coded]
    if rows.weights is not None:
        roots = as_extended(rows.weights).root()
        dense, values = dense * roots, [each * roots for each in values]
    slicing = Slicing.of(rows.count, precision)
    coded_slices = [slicing.cut(each, -1) for each in values]
    panels = [
        Panel(
            piece,
            [
                Coded(part.codes, part.width, as_extended(pieces[index]))
                for part, pieces in zip(rows.coded, coded_slices, strict=True)
            ],
        )
        for index, piece in enumerate(slicing.cut(dense, -1))
    ]
    return slicing.product(panels, panels, cross)
