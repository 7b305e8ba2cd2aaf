"""The four operations, and negation."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from slopewise.formula.transforms.protocol import Code, Evaluate, State, Transform
from slopewise.formula.tree import NEGATION, Call
from slopewise.linalg.extended import ExtendedArray
from slopewise.support.arrays import Array


@dataclass
class Operator(Transform):
    name: str
    operate: Callable[..., ExtendedArray]
    slopes: Callable[..., Sequence[Array | float]]
    written: str
    sql: str = ""  # where it differs
    is_arithmetic = True

    def compute(self, call: Call, state: State, of: Evaluate, extended: bool) -> ExtendedArray:
        # A difference magnifies whatever its two sides lost to rounding.
        careful = extended or (self.name in "+-" and any(isinstance(each, Call) for each in call.arguments))
        first, *rest = [of(argument, careful) for argument in call.arguments]
        return self.operate(first.padded(1 + careful), *rest)

    def derivatives(self, call: Call, state: State, arguments: Sequence[Array]) -> Sequence[Array | float]:
        return self.slopes(*arguments)

    def code(self, call: Call, state: State) -> Code:
        return Code(self.sql or self.written, self.written)


TRANSFORMS = (
    Operator("+", operator.add, lambda a, b: (1.0, 1.0), "({0} + {1})"),
    Operator("-", operator.sub, lambda a, b: (1.0, -1.0), "({0} - {1})"),
    Operator("*", operator.mul, lambda a, b: (b, a), "({0} * {1})"),
    Operator("/", operator.truediv, lambda a, b: (1 / b, -a / b**2), "({0} / {1})", "({0} / NULLIF({1}, 0))"),
    Operator(NEGATION, operator.neg, lambda a: (-1.0,), "(-{0})"),
)
