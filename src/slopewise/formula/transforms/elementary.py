"""Functions of one number that learn nothing. Everything about one stands in its entry."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from slopewise.formula.transforms.protocol import Code, Evaluate, State, Transform
from slopewise.formula.tree import Call, label
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.support.arrays import Array
from slopewise.support.exponential import EXP_IN_SQL


@dataclass
class Elementary(Transform):
    name: str
    function: Callable[[Array], Array]
    slope: Callable[[Array], Array]
    sql: str
    needs: str = "values that give a finite result"
    inverse: Callable[[Array], Array] | None = None
    multiplies: bool = False

    def compute(self, call: Call, state: State, of: Evaluate, extended: bool) -> ExtendedArray:
        return as_extended(self.function(of(call.arguments[0], False).high))

    def derivatives(self, call: Call, state: State, arguments: Sequence[Array]) -> Sequence[Array | float]:
        return (self.slope(arguments[0]),)

    def code(self, call: Call, state: State) -> Code:
        return Code(self.sql, f"Math.{self.name}({{0}})")

    def step(self, call: Call) -> tuple[str, float]:
        if not self.multiplies:
            return super().step(call)
        return f"10% more {label(call.arguments[0])}", float(self.function(np.array(1.1)))


def _logarithm(name: str, base: float, divisor: str, inverse: Callable[[Array], Array]) -> Elementary:
    sql = "(LN(CASE WHEN {0} > 0 THEN {0} END)" + divisor + ")"
    return Elementary(
        name, getattr(np, name), lambda x: 1 / (x * math.log(base)), sql, "values above zero", inverse, True
    )


TRANSFORMS = (
    _logarithm("log", math.e, "", np.exp),
    _logarithm("log2", 2, " / LN(2e0)", np.exp2),
    _logarithm("log10", 10, " / LN(10e0)", lambda values: 10.0**values),
    Elementary(
        "log1p",
        np.log1p,
        lambda x: 1 / (1 + x),
        # Kahan's correction: what rounding added to 1 + x is divided out again.
        "(CASE WHEN 1 + {0} = 1 THEN {0} WHEN {0} > -1 THEN LN(1 + {0}) * {0} / ((1 + {0}) - 1) END)",
        "values above -1",
        np.expm1,
    ),
    Elementary("exp", np.exp, np.exp, EXP_IN_SQL, "values below 709"),
    Elementary(
        "sqrt",
        np.sqrt,
        lambda x: 0.5 / np.sqrt(x),
        "SQRT(CASE WHEN {0} >= 0 THEN {0} END)",
        "values of zero or more",
    ),
    Elementary("abs", np.abs, np.sign, "ABS({0})"),
    Elementary("sin", np.sin, np.cos, "SIN({0})"),
    Elementary("cos", np.cos, lambda x: -np.sin(x), "COS({0})"),
)
