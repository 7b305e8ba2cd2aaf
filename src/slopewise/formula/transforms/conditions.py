"""Comparisons and logic. True is 1 and false is 0; a blank stays one unless the other side decides."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from slopewise.formula.transforms.protocol import Code, Evaluate, State, Transform
from slopewise.formula.tree import Call, label
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.support.arrays import Array


@dataclass
class Condition(Transform):
    name: str
    holds: Callable[..., Array]
    sql: str
    javascript: str
    decisive: bool | None = None  # what one side can be, for the other not to matter

    is_stepped = True

    @property
    def is_logical(self) -> bool:
        """Whether its sides are truths, and not numbers."""
        return self.name in ("&", "|", "!")

    def compute(self, call: Call, state: State, of: Evaluate, extended: bool) -> ExtendedArray:
        sides = [of(argument, False).high for argument in call.arguments]
        result, unknown = self.holds(*sides).astype(np.float64), np.isnan(sides[0]) | np.isnan(sides[-1])
        for side in sides if self.decisive is not None and unknown.any() else ():
            decides = ((side != 0) == self.decisive) & ~np.isnan(side)
            result[decides], unknown[decides] = self.decisive, False
        result[unknown] = np.nan
        return as_extended(result)

    def derivatives(self, call: Call, state: State, arguments: Sequence[Array]) -> Sequence[Array | float]:
        return [0.0] * len(arguments)

    def code(self, call: Call, state: State) -> Code:
        truths = ["({0} <> 0)", "({1} <> 0)"] if self.is_logical else ["{0}", "{1}"]
        return Code(indicator_sql(self.sql.format(*truths)), f"({self.javascript} ? 1 : 0)")

    def step(self, call: Call) -> tuple[str, float]:
        return f"{label(call)} being true", 1.0


def indicator_sql(truth: str) -> str:
    return f"(CASE WHEN {truth} THEN 1e0 WHEN NOT ({truth}) THEN 0e0 END)"


_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
TRANSFORMS = (
    *[
        Condition(
            sign, holds, f"{{0}} {({'==': '=', '!=': '<>'}).get(sign, sign)} {{1}}", f"{{0}} {sign} {{1}}"
        )
        for sign, holds in _COMPARISONS.items()
    ],
    Condition("&", np.logical_and, "{0} AND {1}", "{0} && {1}", decisive=False),
    Condition("|", np.logical_or, "{0} OR {1}", "{0} || {1}", decisive=True),
    Condition("!", np.logical_not, "NOT {0}", "!{0}"),
)
