"""Work out an expression on a batch of rows."""

from collections.abc import Mapping
from functools import reduce
from operator import mul

import numpy as np

from slopewise.design.crossing import labels_in
from slopewise.design.design import Design
from slopewise.formula.transforms.registry import TRANSFORMS, outermost
from slopewise.formula.tree import Call, Category, Column, Expression, Number, Text, matched_level
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.support.arrays import Array
from slopewise.support.level import level_label
from slopewise.table.batch import Batch, Labels, labels_of

Shared = dict[Call, Mapping[str, Array]]  # columns that were computed together, for one batch


def evaluate(
    expression: Expression, batch: Batch, design: Design, extended: bool, shared: Shared | None = None
) -> ExtendedArray:
    """In float64, or with `extended` in two words. What cannot be computed is NaN or infinite."""
    if isinstance(expression, Column):
        return as_extended(batch.numbers(expression.name).astype(np.float64, copy=False))
    if isinstance(expression, Number):
        return as_extended(np.broadcast_to(expression.value, batch.count))
    if isinstance(expression, Text):
        return as_extended(np.broadcast_to(expression.days or 0.0, batch.count))
    if (match := matched_level(expression)) is not None:
        labels = batch.labels(match[0].name)
        found = [(level_label(level) == match[1]) == (expression.function == "==") for level in labels.listed]
        return as_extended(np.array([*found, np.nan]).take(labels.codes))
    transform = TRANSFORMS[expression.function]

    def of(inner: Expression, words: bool) -> ExtendedArray:
        if transform.reads_clock and isinstance(inner, Column):
            return as_extended(batch.clock(inner.name))
        return evaluate(inner, batch, design, words)

    state = design.state_of(expression)
    if shared is not None and expression.column:
        if expression.whole not in shared:
            shared[expression.whole] = transform.compute_together(expression, state, of)
        if expression.column in shared[expression.whole]:
            return as_extended(shared[expression.whole][expression.column])
    result = transform.compute(expression, state, of, extended)
    return result if extended else as_extended(result.high)


def trials_in(batch: Batch, design: Design) -> Array | None:
    if design.formula.trials is None:
        return None
    with np.errstate(all="ignore"):
        return evaluate(design.formula.trials, batch, design, False).high


def weights_in(batch: Batch, design: Design) -> Array | None:
    """Each row's weight, times its trials."""
    if not (given := [*filter(None, (design.formula.weights, design.formula.trials))]):
        return None
    with np.errstate(all="ignore"):
        return reduce(mul, [evaluate(each, batch, design, False).high for each in given])


def levels_in(category: Category, batch: Batch, design: Design) -> Labels:
    if isinstance(category.values, Column):
        return labels_in(batch, category.values.name)
    values = evaluate(category.values, batch, design, False).high
    if (transform := outermost(category.values)) and transform.levels:
        return Labels(np.fmax(values - transform.first_level, -1).astype(np.int32), transform.levels)
    return labels_of(values)
