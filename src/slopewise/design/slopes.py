"""Exact derivatives of a design's columns with respect to one variable."""

from collections.abc import Sequence

import numpy as np

from slopewise.design.design import Design
from slopewise.design.evaluation import evaluate
from slopewise.formula.transforms.registry import TRANSFORMS
from slopewise.formula.tree import Call, Column, Expression, Number, columns_in, matched_level
from slopewise.support.arrays import Array
from slopewise.table.batch import Batch


def slope_of(expression: Expression, column: Column, batch: Batch, design: Design) -> Array | float:
    """By the chain rule. It is one number, and costs nothing, where every row has the same."""
    if not isinstance(expression, Call):
        return float(expression == column)
    if matched_level(expression):
        return 0.0
    arguments = expression.arguments
    partials = TRANSFORMS[expression.function].derivatives(
        expression, design.state_of(expression), [_value(each, batch, design) for each in arguments]
    )
    total: Array | float = 0.0
    for partial, argument in zip(partials, arguments, strict=True):
        if column in columns_in(argument):
            total = total + partial * slope_of(argument, column, batch, design)
    return total


def slope_of_product(
    numbers: Sequence[Expression], column: Column, batch: Batch, design: Design
) -> Array | float:
    total: Array | float = 0.0
    for at, number in enumerate(numbers):
        if column in columns_in(number):
            part = slope_of(number, column, batch, design)
            for other in (*numbers[:at], *numbers[at + 1 :]):
                part = part * _value(other, batch, design)
            total = total + part
    return total


def _value(expression: Expression, batch: Batch, design: Design) -> Array:
    if isinstance(expression, Number):
        return np.array(expression.value)
    return evaluate(expression, batch, design, False).high
