"""The functions that a formula may call. Everything about one function stands on its line here."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from slopewise.support.arrays import Array


@dataclass(frozen=True, slots=True)
class Function:
    compute: Callable[[Array], Array]
    sql: str  # `{0}` stands for the argument
    javascript: str
    needs: str = "values that give a finite result"
    inverse: Callable[[Array], Array] | None = None  # given for logarithms
    multiplies: bool = False  # whether adding to the result multiplies the argument


def _logarithm(
    compute: Callable[[Array], Array], name: str, divisor: str, inverse: Callable[[Array], Array]
) -> Function:
    sql = "(LN(CASE WHEN {0} > 0 THEN {0} END)" + divisor + ")"
    return Function(compute, sql, f"Math.{name}({{0}})", "values above zero", inverse, multiplies=True)


FUNCTIONS = {
    "log": _logarithm(np.log, "log", "", np.exp),
    "log2": _logarithm(np.log2, "log2", " / LN(2e0)", np.exp2),
    "log10": _logarithm(np.log10, "log10", " / LN(10e0)", lambda values: 10.0**values),
    "log1p": Function(
        np.log1p,
        # Kahan's correction: what rounding added to 1 + x is divided out again.
        "(CASE WHEN 1 + {0} = 1 THEN {0} WHEN {0} > -1 THEN LN(1 + {0}) * {0} / ((1 + {0}) - 1) END)",
        "Math.log1p({0})",
        "values above -1",
        np.expm1,
    ),
    "exp": Function(np.exp, "EXP({0})", "Math.exp({0})", "values below 709"),
    "sqrt": Function(
        np.sqrt, "SQRT(CASE WHEN {0} >= 0 THEN {0} END)", "Math.sqrt({0})", "values of zero or more"
    ),
    "abs": Function(np.abs, "ABS({0})", "Math.abs({0})"),
    "sin": Function(np.sin, "SIN({0})", "Math.sin({0})"),
    "cos": Function(np.cos, "COS({0})", "Math.cos({0})"),
}
# These two subtract a mean and divide by a spread that are learned from the rows of the fit.
LEARNED = ("center", "scale")
