"""`spline(x, df)` or `spline(x, knots=[...])`: a natural cubic spline, straight beyond the data.

It learns its knots: the ends of the data and, unless given, their quantiles. Column k is the spline
that is 1 at knot k and 0 at the others, so its coefficient is the curve's rise from the first knot.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from slopewise.formula.transforms.protocol import Code, Evaluate, State, Transform, literal
from slopewise.formula.tree import Call, label
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.kernels import piecewise
from slopewise.linalg.quantiles import quantiles
from slopewise.linalg.sources import RowSource
from slopewise.support import limits
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import figure, quoted

USUAL_COLUMNS = 4.0


class Spline(Transform):
    name, settings, learns = "spline", ("df", "knots"), True

    def problem_with(self, call: Call) -> str:
        if call.setting("knots") is not None:
            if call.setting("df") is not None or np.size(call.setting("knots")) >= limits.POWER:
                return f"spline() takes a number of columns or under {limits.POWER} knots, not both"
        elif call.setting("df", USUAL_COLUMNS) not in range(1, limits.POWER + 1):
            return f"spline() takes a whole number of columns from 1 to {limits.POWER}, or knots=[...]"
        return ""

    def learn(self, call: Call, values: RowSource) -> State:
        given = call.setting("knots")
        pieces = 1 if given is not None else int(call.setting("df", USUAL_COLUMNS))
        if not len(knots := quantiles(values, np.arange(pieces + 1) / pieces)):
            return 0.0, 1.0
        if given is not None:
            if not knots[0] < np.min(given) <= np.max(given) < knots[-1]:
                raise SlopewiseError(
                    f"The knots of {quoted(label(call))} must lie inside its values, which run from "
                    f"{figure(knots[0], 6)} to {figure(knots[-1], 6)}. Move or remove the others."
                )
            knots = np.append(knots, given)
        if knots.min() == knots.max():
            raise SlopewiseError(
                f"Cannot compute {quoted(label(call))}: its values never vary. Remove it from the formula."
            )
        return tuple(np.unique(knots).tolist())  # ties among the values can leave fewer

    def columns(self, call: Call, state: State) -> Sequence[str]:
        return [str(knot) for knot in range(1, max(2, len(state)))]

    def compute(self, call: Call, state: State, of: Evaluate, extended: bool) -> ExtendedArray:
        return as_extended(
            _piecewise(of(call.arguments[0], False).high, state, pieces_of(state, call.column))[:, 0]
        )

    def compute_together(self, call: Call, state: State, of: Evaluate) -> Mapping[str, Array]:
        names = self.columns(call, state)
        curves = _piecewise(
            of(call.arguments[0], False).high, state, *[pieces_of(state, name) for name in names]
        )
        return dict(zip(names, curves.T, strict=True))

    def derivatives(self, call: Call, state: State, arguments: Sequence[Array]) -> Sequence[Array | float]:
        slopes = np.roll(pieces_of(state, call.column) * np.arange(4)[:, None], -1, axis=0)
        return (_piecewise(arguments[0], state, slopes)[:, 0],)

    def code(self, call: Call, state: State) -> Code:
        return piecewise_code("{0}", state, pieces_of(state, call.column), literal)


def piecewise_code(x: str, knots: State, pieces: Array, spell: Callable[[Any], str]) -> Code:
    """A curve in `x`. `pieces` is laid out as by `pieces_of`, and `spell` writes each entry."""

    def polynomial(start: float, coefficients: Array) -> str:
        *lower, text = map(spell, coefficients if coefficients[2:].any() else coefficients[:2])
        for each in reversed(lower):
            text = f"({each} + ({x} - {literal(start)}) * {text})"
        return text

    *before, last = map(polynomial, (knots[0], *knots), pieces.swapaxes(0, 1))
    arms = [(f"{x} < {literal(knot)}", piece) for knot, piece in zip(knots, before, strict=True)]
    sql = " ".join(f"WHEN {test} THEN {piece}" for test, piece in arms)
    javascript = "".join(f"{test} ? {piece} : " for test, piece in arms)
    return Code(f"(CASE {sql} ELSE {last} END)", f"({javascript}{last})")


@lru_cache(maxsize=256)
def pieces_of(knots: State, column: str) -> Array:
    """The coefficients of 1, t, t² and t³, with t measured from a knot: before the first, and after each."""
    gaps, heights = np.diff(knots), 1.0 * (np.arange(len(knots)) == int(column))
    rises, bends = np.diff(heights) / gaps, np.zeros(len(knots))
    if len(knots) > 2:  # the second derivatives, which are zero at the ends
        system = np.diag(2 * (gaps[:-1] + gaps[1:])) + np.diag(gaps[1:-1], 1) + np.diag(gaps[1:-1], -1)
        bends[1:-1] = np.linalg.solve(system, 6 * np.diff(rises))
    slopes = rises - gaps * (2 * bends[:-1] + bends[1:]) / 6
    inner = [heights[:-1], slopes, bends[:-1] / 2, np.diff(bends) / gaps / 6]
    last = [heights[-1], rises[-1] + gaps[-1] * bends[-2] / 6, 0, 0]
    return np.column_stack([[heights[0], slopes[0], 0, 0], np.array(inner), last])


def _piecewise(x: Array, knots: State, *curves: Array) -> Array:
    return piecewise.cubics(x, np.array([knots[0], *knots]), np.transpose(curves))


TRANSFORMS = (Spline(),)
