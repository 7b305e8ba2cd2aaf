"""`cycle(x, period, pairs)`: sines and cosines that repeat with the period, and with its fractions."""

import math
from collections.abc import Sequence

import numpy as np

from slopewise.formula.transforms.protocol import Code, Evaluate, State, Transform, literal
from slopewise.formula.tree import Call
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.support import limits
from slopewise.support.arrays import Array


class Cycle(Transform):
    name = "cycle"
    settings = ("period", "pairs")

    def problem_with(self, call: Call) -> str:
        period, pairs = call.setting("period"), call.setting("pairs", 1.0)
        if not (isinstance(period, float) and period > 0):
            return "cycle() needs a period above zero, as in cycle(month, 12)"
        if pairs not in range(1, limits.POWER + 1):
            return f"the pairs of cycle() must be a whole number from 1 to {limits.POWER}"
        return ""

    def columns(self, call: Call, state: State) -> Sequence[str]:
        return [
            f"{wave}{pair + 1}" for pair in range(int(call.setting("pairs", 1))) for wave in ("sin", "cos")
        ]

    def compute(self, call: Call, state: State, of: Evaluate, extended: bool) -> ExtendedArray:
        wave, frequency, period = _wave(call)
        return as_extended(_sine(of(call.arguments[0], False).high, frequency, period, wave == "cos"))

    def derivatives(self, call: Call, state: State, arguments: Sequence[Array]) -> Sequence[Array | float]:
        wave, frequency, period = _wave(call)
        return (math.tau * frequency / period * _sine(arguments[0], frequency, period, 1 + (wave == "cos")),)

    def code(self, call: Call, state: State) -> Code:
        wave, frequency, period = _wave(call)
        # SQL has no exact remainder. Whole turns times the period's leading bits are exact, even on a clock.
        fraction, exponent = math.frexp(period)
        leading = math.ldexp(round(fraction * 2**16), exponent - 16)
        turns = f"FLOOR({{0}} / {literal(period)})"
        within = "".join(f" - {literal(part)} * {turns}" for part in (leading, period - leading) if part)
        rate = literal(math.tau * frequency / period)
        return Code(
            f"{wave.upper()}({rate} * ({{0}}{within}))", f"Math.{wave}({rate} * ({{0}} % {literal(period)}))"
        )


def _wave(call: Call) -> tuple[str, int, float]:
    assert call.column is not None
    return call.column[:3], int(call.column[3:]), call.setting("period")


def _sine(x: Array, frequency: int, period: float, quarters: int) -> Array:
    """Some quarter turns ahead. Whole half turns are taken out first, so that a zero is exactly zero."""
    halves = 2 * frequency * np.remainder(x, period) / period + quarters / 2
    whole = np.round(halves)
    sines: Array = np.sin(np.pi * (halves - whole)) * (1 - 2 * np.remainder(whole, 2))
    return sines


TRANSFORMS = (Cycle(),)
