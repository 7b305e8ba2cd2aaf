"""Work out an expression on a batch of rows."""

import operator

import numpy as np

from slopewise import limits
from slopewise.core.wide import Wide, wide
from slopewise.design.design import Design
from slopewise.formula.functions import FUNCTIONS
from slopewise.formula.tree import Arithmetic, Call, Category, Column, Expression, Negation, Number
from slopewise.table.batch import Batch, Labels, labels_of

_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def evaluate(expression: Expression, batch: Batch, design: Design, extended: bool) -> Wide:
    """In float64, or with `extended` in two words. What cannot be computed is NaN or infinite."""

    def of(inner: Expression, extended: bool = extended) -> Wide:
        return evaluate(inner, batch, design, extended)

    def is_rounded(inner: Expression) -> bool:
        return not isinstance(inner, Column | Number | Call) or inner in design.standards

    match expression:
        case Column(name):
            return wide(batch.numbers(name).astype(np.float64, copy=False))
        case Number(value):
            return wide(np.broadcast_to(value, batch.count))
        case Negation(operand):
            return -of(operand)
        case Call(function, argument) if function in FUNCTIONS:
            return wide(FUNCTIONS[function].compute(of(argument, False).high))
        case Call(function, argument):
            standard = design.standards[expression]
            mean = Wide(tuple(np.array([word]) for word in standard.mean))
            result = of(argument, True) - mean
            result = result / wide(np.array([standard.spread])) if function == "scale" else result
        case Arithmetic("^", left, right):
            result = _power(of(left), right, of(right), extended)
        case Arithmetic(sign, left, right):
            # A difference magnifies whatever its two sides lost to rounding.
            careful = extended or (sign in "+-" and (is_rounded(left) or is_rounded(right)))
            result = _OPERATIONS[sign](of(left, careful).widened(1 + careful), of(right, careful))
    return result if extended else wide(result.high)


def _power(base: Wide, exponent: Expression, values: Wide, extended: bool) -> Wide:
    size = exponent.operand if isinstance(exponent, Negation) else exponent
    if not (isinstance(size, Number) and size.value.is_integer() and 1 <= size.value <= limits.POWER):
        return wide(np.power(base.high, values.high) + 0 * base.high)
    if not extended:
        return wide(base.high ** int(size.value if size is exponent else -size.value))
    power = base.widened(2) ** int(size.value)
    return power if size is exponent else wide(np.ones(1)) / power


def levels_in(category: Category, batch: Batch, design: Design) -> Labels:
    if isinstance(category.values, Column):
        return batch.labels(category.values.name)
    return labels_of(evaluate(category.values, batch, design, False).high)
