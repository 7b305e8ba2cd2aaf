"""`center` and `scale`. They learn a mean, in two words since it may dwarf the spread, and that spread."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slopewise.formula.transforms.protocol import Code, Evaluate, State, Transform, literal
from slopewise.formula.tree import Call, label
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.moments import Moments, merge, provisional_centre, summarise, summarise_precisely
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import TRIPLE
from slopewise.linalg.sources import RowSource
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted


@dataclass
class Standardise(Transform):
    name: str
    divides: bool
    learns = is_arithmetic = True

    def learn(self, call: Call, values: RowSource) -> State:
        moments = values.fold(_summary, merge, True)
        if moments.count == 0:
            return 0.0, 0.0, 1.0
        mean, squares = moments.means()[1], moments.scatter()[1, 1]
        if self.divides and not squares > 0:
            raise SlopewiseError(
                f"Cannot compute {quoted(label(call))}: its values never vary. Remove it from the formula."
            )
        spread = math.sqrt(squares / (moments.count - 1)) if self.divides else 1.0
        return float(mean.words[0]), float(mean.words[1]), spread

    def compute(self, call: Call, state: State, of: Evaluate, extended: bool) -> ExtendedArray:
        high, low, spread = np.array(state)[:, None]
        centred = of(call.arguments[0], True) - ExtendedArray((high, low))
        return centred / as_extended(spread) if self.divides else centred

    def derivatives(self, call: Call, state: State, arguments: Sequence[Array]) -> Sequence[Array | float]:
        return (1 / state[-1] if self.divides else 1.0,)

    def code(self, call: Call, state: State) -> Code:
        high, low, spread = map(literal, state)
        centred = f"({{0}} - {high} - {low})"
        written = f"({centred} / {spread})" if self.divides else centred
        return Code(written, written)

    def step(self, call: Call) -> tuple[str, float]:
        if self.divides:
            return f"One standard deviation more {label(call.arguments[0])}", 1.0
        return super().step(call)


def _summary(rows: Rows) -> Moments:
    return summarise_precisely(rows, TRIPLE, summarise(rows, provisional_centre(rows)))


TRANSFORMS = (Standardise("center", divides=False), Standardise("scale", divides=True))
