"""Work out an expression on a batch of rows."""

import operator

import numpy as np

from slopewise.design.design import Design
from slopewise.formula.functions import FUNCTIONS
from slopewise.formula.tree import Arithmetic, Call, Category, Column, Expression, Negation, Number
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.support import limits
from slopewise.table.batch import Batch, Labels, labels_of

_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def evaluate(expression: Expression, batch: Batch, design: Design, extended: bool) -> ExtendedArray:
    """In float64, or with `extended` in two words. What cannot be computed is NaN or infinite."""

    def of(inner: Expression, extended: bool = extended) -> ExtendedArray:
        return evaluate(inner, batch, design, extended)

    def is_rounded(inner: Expression) -> bool:
        return not isinstance(inner, Column | Number | Call) or inner in design.standards

    match expression:
        case Column(name):
            return as_extended(batch.numbers(name).astype(np.float64, copy=False))
        case Number(value):
            return as_extended(np.broadcast_to(value, batch.count))
        case Negation(operand):
            return -of(operand)
        case Call(function, argument) if function in FUNCTIONS:
            return as_extended(FUNCTIONS[function].compute(of(argument, False).high))
        case Call(function, argument):
            standard = design.standards[expression]
            mean = ExtendedArray(tuple(np.array([word]) for word in standard.mean))
            result = of(argument, True) - mean
            result = result / as_extended(np.array([standard.spread])) if function == "scale" else result
        case Arithmetic("^", left, right):
            result = _power(of(left), right, of(right), extended)
        case Arithmetic(sign, left, right):
            # A difference magnifies whatever its two sides lost to rounding.
            careful = extended or (sign in "+-" and (is_rounded(left) or is_rounded(right)))
            result = _OPERATIONS[sign](of(left, careful).padded(1 + careful), of(right, careful))
    return result if extended else as_extended(result.high)


def _power(base: ExtendedArray, exponent: Expression, values: ExtendedArray, extended: bool) -> ExtendedArray:
    size = exponent.operand if isinstance(exponent, Negation) else exponent
    if not (isinstance(size, Number) and size.value.is_integer() and 1 <= size.value <= limits.POWER):
        return as_extended(np.power(base.high, values.high) + 0 * base.high)
    if not extended:
        return as_extended(base.high ** int(size.value if size is exponent else -size.value))
    power = base.padded(2) ** int(size.value)
    return power if size is exponent else as_extended(np.ones(1)) / power


def levels_in(category: Category, batch: Batch, design: Design) -> Labels:
    if isinstance(category.values, Column):
        return batch.labels(category.values.name)
    return labels_of(evaluate(category.values, batch, design, False).high)
