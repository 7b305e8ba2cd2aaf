"""Powers. Whole ones are products, and so can be had in two words."""

from collections.abc import Sequence

import numpy as np

from slopewise.formula.transforms.protocol import Code, Evaluate, State, Transform
from slopewise.formula.tree import NEGATION, Call, Expression, Number
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.support import limits
from slopewise.support.arrays import Array


def whole_exponent(exponent: Expression) -> int | None:
    match exponent:
        case Number(value) if value.is_integer() and 1 <= value <= limits.POWER:
            return int(value)
        case Call(function, (Number() as size,)) if function == NEGATION:
            return -(whole_exponent(size) or 0) or None
    return None


class Power(Transform):
    name = "^"
    is_arithmetic = True

    def compute(self, call: Call, state: State, of: Evaluate, extended: bool) -> ExtendedArray:
        base, whole = of(call.arguments[0], extended), whole_exponent(call.arguments[1])
        if whole is None:  # a blank to the power 0 is still a blank
            return as_extended(np.power(base.high, of(call.arguments[1], False).high) + 0 * base.high)
        if not extended:
            return as_extended(base.high**whole)
        power = base.padded(2) ** abs(whole)
        return power if whole > 0 else as_extended(np.ones(1)) / power

    def derivatives(self, call: Call, state: State, arguments: Sequence[Array]) -> Sequence[Array | float]:
        base, exponent = arguments
        return exponent * base ** (exponent - 1), base**exponent * np.log(np.where(base > 0, base, 1.0))

    def code(self, call: Call, state: State) -> Code:
        whole = whole_exponent(call.arguments[1])
        defined = "CASE WHEN {0} > 0 OR ({0} = 0 AND {1} >= 0) OR ({0} < 0 AND {1} = FLOOR({1})) THEN {0} END"
        base = defined if whole is None else "{0}" if whole > 0 else "NULLIF({0}, 0)"
        return Code(f"POWER({base}, {{1}})", "Math.pow({0}, {1})")


TRANSFORMS = (Power(),)
