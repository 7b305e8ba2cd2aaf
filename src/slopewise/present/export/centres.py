"""Take far-off terms about a centre, for languages that have only float64.

On a clock, the intercept and the slope's term cancel in all their leading digits. `predict` carries more
digits through that sum. Here the cancelling is done once, in the coefficients.
"""

from dataclasses import dataclass

import numpy as np

from slopewise.design.span import Span
from slopewise.families.links import IDENTITY
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.model.model import Model
from slopewise.model.predictor import times_exactly
from slopewise.support.arrays import Array

CANCELLATION_THAT_MATTERS = 100.0


@dataclass(frozen=True, slots=True, eq=False)
class Centres:
    of_blocks: list[float]  # what to take from each block's product; mostly zero
    moved: Array  # the columns that this changes
    taken: Array  # what each of them loses, as a combination of all the columns

    def converted(self, combinations: ExtendedArray) -> Array:
        """Coefficients that give the same values from the centred columns."""
        if not len(self.moved):
            return combinations.high
        return (
            combinations.padded(3) + times_exactly(as_extended(self.taken), combinations[self.moved])
        ).high


def centres_of(model: Model) -> Centres:
    design, moments = model.design, model.moments
    means, squares = moments.means().high, moments.sizes() ** 2 / moments.weight
    # This is a column's mean over the rows of its own level, if it varies little there.
    typical = np.divide(squares, means, out=np.zeros(len(means)), where=means != 0)[:-1]
    largest = np.maximum(np.abs(moments.low), np.abs(moments.high))[:-1]
    result = squares[-1] ** 0.5 if model.family.link is IDENTITY else 1.0
    cancels = (np.abs(np.abs(typical) - largest) < largest / 10) & (
        np.abs(typical * model.predictor.coefficients.high) > CANCELLATION_THAT_MATTERS * result
    )
    centres, moved, taken = [0.0] * len(design.blocks), list[int](), list[Array]()
    span = Span(design) if cancels[1:].any() else None
    for at, block in enumerate(design.blocks):
        if span and block.numbers and len(far := np.flatnonzero(cancels[block.start : block.columns.stop])):
            ones = [
                span.of_product((), dict(zip(block.categories, cell, strict=True)))
                if cell
                else np.eye(1, design.width)[0]
                for cell in block.cells()
            ]
            if all(each is not None for each in ones):
                centres[at] = float(typical[block.start + far[0]])
                moved += block.columns
                taken += [centres[at] * each[:-1] for each in ones if each is not None]
    return Centres(centres, np.array(moved, int), np.transpose(taken))
