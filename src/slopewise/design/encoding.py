"""A batch of columns to rows of numbers."""

from collections.abc import Mapping
from functools import reduce
from operator import mul

import numpy as np

from slopewise.design.design import Block, Design
from slopewise.design.evaluation import Shared, evaluate, levels_in, trials_in, weights_in
from slopewise.families.links import IDENTITY
from slopewise.formula.tree import Category, Column, Expression
from slopewise.linalg.blocks import Coded, Dense, Sparse
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.rows import Rows
from slopewise.support.arrays import Array
from slopewise.table.batch import Batch, Labels


def encode(
    design: Design,
    batch: Batch,
    extended: bool = False,
    *,
    with_response: bool = True,
    with_weights: bool = True,
    groups: tuple[Array, ...] = (),
    labels: Mapping[Category, Labels] | None = None,
) -> Rows:
    """Nothing is checked here: what cannot be computed is NaN, and an unknown level has no column.

    Rows `with_weights` are to be fitted, so where the link allows, any offset is taken from their response.
    """
    blocks: list[Dense | Coded | Sparse] = []
    with np.errstate(all="ignore"):
        if batch.matrix is not None and (loose := design.columns_after(batch.matrix_columns)) is not None:
            whole = Sparse(batch.matrix) if batch.is_sparse else Dense(as_extended(batch.matrix))
            blocks += [whole] if batch.matrix_columns else []
            blocks += [Dense(as_extended(batch.numbers(name))) for name in loose]
        elif design.bare_columns is not None:
            blocks += [Dense(as_extended(batch.numbers(name))) for name in design.bare_columns]
        else:
            labels = labels or {each: levels_in(each, batch, design) for each in design.categories}
            shared = Shared()
            for block in design.blocks:
                values = product_of(block.formed, batch, design, extended, shared) if block.numbers else None
                if block.categories:
                    blocks.append(
                        Coded(cells_of(block, labels), block.width, values and values.each(_as_float64))
                    )
                elif values is not None:
                    blocks.append(Dense(values))
        response = _response(design, batch, extended) if with_response else None
        formula = design.formula
        offset = None if formula.offset is None else evaluate(formula.offset, batch, design, False).high
        if with_weights and response is not None and offset is not None and design.family.link is IDENTITY:
            response, offset = response.each(_as_float64).padded(1 + extended) - as_extended(offset), None
    trials = trials_in(batch, design) if with_response else None
    weights = weights_in(batch, design) if with_weights else None
    return Rows(batch.places, tuple(blocks), response, weights, groups, offset, trials)


def _as_float64(values: Array) -> Array:
    return values.astype(np.float64, copy=False)


def product_of(
    numbers: tuple[Expression, ...],
    batch: Batch,
    design: Design,
    extended: bool,
    shared: Shared | None = None,
) -> ExtendedArray:
    if len(numbers) == 1 and isinstance(numbers[0], Column):
        return as_extended(batch.numbers(numbers[0].name))  # the kernels convert it as they read it
    first, *rest = [evaluate(each, batch, design, extended, shared) for each in numbers]
    return reduce(mul, rest, first.padded(2) if rest and extended else first)


def cells_of(block: Block, labels: Mapping[Category, Labels]) -> Array:
    """Each row's column within the block, or the block's width where it has none."""
    cells, stride, width = None, 1, block.width
    for category, levels in zip(block.categories, block.levels, strict=True):
        codes = labels[category].recoded(
            {level: code * stride for code, level in enumerate(levels)}, width, width
        )
        cells = codes if cells is None else np.minimum(cells + codes, width)
        stride *= len(levels)
    assert cells is not None
    return cells


def _response(design: Design, batch: Batch, extended: bool) -> ExtendedArray:
    response = design.formula.response
    if design.outcomes and isinstance(response, Column) and design.kinds[response.name] == "text":
        codes = batch.labels(response.name).recoded(
            {level: code for code, level in enumerate(design.outcomes)}
        )
        return as_extended(np.where(codes < 0, np.nan, codes))
    values = product_of((response,), batch, design, extended)
    if (trials := trials_in(batch, design)) is not None:
        return as_extended(values.high / trials)
    return as_extended(1.0 - values.high) if design.outcomes[-1:] in ((0,), ("false",)) else values
