"""Least squares with absorbed effects under one weighting after another, in one pass for each.

Each column first loses the effects that the last weights gave it. What is left to solve for is then small:
it takes few iterations, and cancels little when its products are taken from those of the columns.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from slopewise.linalg.demeaning import Demeaning
from slopewise.linalg.effects import NormalEquations
from slopewise.linalg.level_sums import LevelSums
from slopewise.linalg.projection import Projection
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import ChangedRows, RowSource
from slopewise.linalg.whitening import MOST_AMPLIFICATION, Whitening
from slopewise.support.arrays import Array

Working = Callable[[Rows], tuple[Rows, float]]  # the rows with their weights and response, and their loss
ROWS_IN_CACHE = 2**17
ROUGHER_SUMS = 30  # how much more sums by level round than cross-products do
# A step that moves the effects by more than FAR is not the last, and is solved only to a share of its square.
FAR, SHARE_OF_SQUARE, LOOSEST = 1e-3, 1e-3, 1e-5


class Weighed(NamedTuple):
    projection: Projection  # under those weights
    loss: float
    squares: float  # of the response
    information: Array  # ZᵀWZ, after the projection
    score: Array  # ZᵀWy


class Reweighting:
    """It keeps the last effects, and the pattern of their equations while the rows come in one order."""

    def __init__(self, first: Demeaning) -> None:
        self.last, self.sizes = first, first.sizes
        self.equations: NormalEquations | None = None
        self.codes: list[Array] = []

    def under(self, source: RowSource, working: Working, whitening: Whitening, most: float | None) -> Weighed:
        """Past the `most` loss nothing is solved: such weights could be too uneven to solve under."""
        start, found = self._start(), None

        def of_piece(rows: Rows) -> tuple[LevelSums, float]:
            rows, loss = working(rows)
            defers, rows = start.scattered is not None, start.in_blocks(rows)
            return LevelSums.of(self.sizes, 0 * start.centre, defers, rows, with_gram=True), loss

        def work(rows: Rows) -> tuple[LevelSums, float]:
            # A piece's many temporaries stay in cache. It has more rows than its sums have cells.
            size = max(ROWS_IN_CACHE, 2 * (sum(self.sizes) + rows.width) * rows.width)
            return reduce(_added, map(of_piece, rows.chunks(size)))

        if whitening.centred is not None and not start.is_thin:
            found, loss = source.fold(work, _added, True)
        else:
            loss = 0.0 if most is None else source.fold(lambda rows: working(rows)[1], add, True)
        if most is not None and not loss <= most:
            return Weighed(start, loss, 0.0, np.empty((0, 0)), np.empty(0))
        weighed = found and self._from_sums(start, found, loss, whitening)
        weighed = weighed or from_rows(start, source, working, whitening)
        assert isinstance(weighed.projection, Demeaning)
        self.last = weighed.projection
        return weighed

    def _start(self) -> Demeaning:
        """The response is another at each step, so nothing is known of its effects."""
        effects = tuple(each.copy("K") for each in self.last.effects)
        for each in effects:
            each[-1] = 0.0
        return replace(self.last, centre=np.append(self.last.centre[:-1], 0.0), effects=effects)

    def _from_sums(
        self, start: Demeaning, found: LevelSums, loss: float, whitening: Whitening
    ) -> Weighed | None:
        """None if that would cost digits."""
        assert whitening.centred is not None
        if not (solved := found.means() if len(self.sizes) == 1 else self._solved(found)):
            return None
        (more, explained), centred, own = solved, whitening.centred[1:], found.scattered
        half = centred.T @ (found.gram - explained)[:-1]
        information = half[:, :-1] @ centred
        summed = (found.gram.diagonal() + ROUGHER_SUMS * explained.diagonal())[:-1] @ np.square(centred)
        if not (summed <= MOST_AMPLIFICATION * information.diagonal()).all():
            return None
        for effects, earlier in zip(more, start.effects, strict=True):
            dense = np.delete(np.arange(len(effects)), own) if len(own) else slice(None)
            effects[dense] += earlier[dense]
        projection = replace(
            start, effects=more, level_weights=found.level_weights, explained=explained[np.ix_(own, own)]
        )
        return Weighed(projection, loss, float(found.gram[-1, -1]), information, half[:, -1])

    def _solved(self, found: LevelSums) -> tuple[tuple[Array, ...], Array] | None:
        if not all(each.min() > 0 for each in found.weights):  # a link may be gone
            return None
        codes = [each for batch in found.codes for each in batch]
        if (
            self.equations is None
            or len(codes) != len(self.codes)
            or not all(map(np.array_equal, codes, self.codes))
        ):
            self.equations, self.codes = found.equations(), codes
        else:
            self.equations.reweigh(np.concatenate(found.weights), found.level_weights)
        if self.equations.loses_digits:
            return None
        move = max(
            float(np.sqrt(np.cov(sums[-1] / weights, aweights=weights, ddof=0)))
            for sums, weights in zip(found.sums, found.level_weights, strict=True)
        )
        looseness = min(SHARE_OF_SQUARE * move**2, LOOSEST) if move > FAR else 0.0
        solved = self.equations.solve(found.sums, found.spread, looseness=looseness)
        return None if self.equations.loses_digits else solved


def _added(a: tuple[LevelSums, float], b: tuple[LevelSums, float]) -> tuple[LevelSums, float]:
    return a[0] + b[0], a[1] + b[1]


def from_rows(start: Projection, source: RowSource, working: Working, whitening: Whitening) -> Weighed:
    """With any effects found afresh, and then taken out of every row."""
    projection = start.under(ChangedRows(source, lambda rows: working(rows)[0]))

    def work(rows: Rows) -> Array:
        rows, loss = working(rows)
        return np.append(whitening.summed(projection.rows(rows)), [loss, (rows.w * rows.y) @ rows.y])

    total = source.fold(work, add, True)
    products = whitening.finished(total[:-2].reshape(whitening.summed_shape))
    return Weighed(projection, float(total[-2]), float(total[-1]), products[:, :-1], products[:, -1])
