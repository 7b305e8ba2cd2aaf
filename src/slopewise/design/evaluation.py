"""Work out an expression on a batch of rows."""

import numpy as np

from slopewise.design.design import Design
from slopewise.formula.transforms.registry import TRANSFORMS
from slopewise.formula.tree import Category, Column, Expression, Number
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.table.batch import Batch, Labels, labels_of


def evaluate(expression: Expression, batch: Batch, design: Design, extended: bool) -> ExtendedArray:
    """In float64, or with `extended` in two words. What cannot be computed is NaN or infinite."""
    if isinstance(expression, Column):
        return as_extended(batch.numbers(expression.name).astype(np.float64, copy=False))
    if isinstance(expression, Number):
        return as_extended(np.broadcast_to(expression.value, batch.count))
    result = TRANSFORMS[expression.function].compute(
        expression,
        design.state_of(expression),
        lambda inner, words: evaluate(inner, batch, design, words),
        extended,
    )
    return result if extended else as_extended(result.high)


def levels_in(category: Category, batch: Batch, design: Design) -> Labels:
    if isinstance(category.values, Column):
        return batch.labels(category.values.name)
    return labels_of(evaluate(category.values, batch, design, False).high)
