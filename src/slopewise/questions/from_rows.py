"""The sum over some rows of a prediction, or of its slope, with some variables set; and its gradient.

The rows are encoded once. Each setting encodes again only the blocks that it changes, and the slopes
of all the variables share whatever does not depend on the variable.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from slopewise.design.design import Block
from slopewise.design.encoding import _cells, _product
from slopewise.design.evaluation import levels_in
from slopewise.design.slopes import slope_of_product
from slopewise.families.links import IDENTITY
from slopewise.formula.tree import Category, Column
from slopewise.linalg.blocks import Coded, Dense
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import PLAIN
from slopewise.model.model import Model
from slopewise.model.prediction import Predicted, first_unseen, predict_batch, unpredicted
from slopewise.questions.variables import Setting, Variable, Variables
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.table.batch import Batch, Labels


class Average(NamedTuple):
    """Of the prediction, or of its `slope` along one variable."""

    setting: Setting
    slope: Variable | None = None


class _Part(NamedTuple):
    """An average, with the blocks that its setting changes and those that have a slope."""

    setting: Setting
    slope: Variable | None
    changed: list[Block]
    sloping: list[Block]


@dataclass(frozen=True, eq=False)
class Summing:
    """It holds no rows, so it can be sent to a worker."""

    model: Model
    parts: Sequence[_Part]

    @staticmethod
    def of(variables: Variables, averages: Sequence[Average]) -> "Summing":
        parts = [
            _Part(setting, slope, variables.touched(setting), variables.touched([slope] if slope else []))
            for setting, slope in averages
        ]
        return Summing(variables.model.without_training, parts)

    @cached_property
    def centre(self) -> Array:
        """What the columns are summed about, where their size would cost digits."""
        return self.model.moments.shift[:-1] * (self.model.predictor.precision > PLAIN)

    def sums(self, batch: Batch, weights: Array | None) -> Array:
        """A row for each average: its gradient about the centre, its value, and the rows' weight."""
        predicted = predict_batch(self.model, batch)
        if notes := unpredicted(
            predicted.counts(), first_unseen(self.model, batch) if predicted.status is not None else ""
        ):
            raise SlopewiseError(f"Cannot average over these rows. {notes[0].message}")
        sums = np.empty((len(self.parts), len(self.centre) + 2))
        sums[:, -1] = batch.count if weights is None else weights.sum()
        with np.errstate(all="ignore"):
            for _, group in groupby(enumerate(self.parts), lambda pair: pair[1].setting):
                alike = list(group)
                scene = _Scene(self, batch, weights, predicted, alike[0][1])
                for at, part in alike:
                    sums[at, :-2], sums[at, -2] = scene.mean() if part.slope is None else scene.slope(part)
        return sums

    def averages(self, sums: Array) -> tuple[ExtendedArray, ExtendedArray]:
        """The gradients, and the values. Under the identity link, only what absorbed effects add to them."""
        gradients, values = sums[:, :-2] / sums[:, -1:], sums[:, -2] / sums[:, -1]
        if self.model.family.link is IDENTITY:
            gradients[:, 0] = [part.slope is None for part in self.parts]
        with np.errstate(all="ignore"):
            back = as_extended(gradients[:, :1]).padded(2) * as_extended(self.centre)
            return as_extended(gradients) + back, as_extended(values)


class _Scene:
    """One batch under one setting."""

    def __init__(
        self, summing: Summing, batch: Batch, weights: Array | None, given: Predicted, part: _Part
    ) -> None:
        model = summing.model
        self.design, self.predictor, self.link = model.design, model.predictor, model.family.link
        self.centre, self.weights, self.given, self.batch = summing.centre, weights, given, batch
        self.levels: dict[Category, Labels] = {}
        self.columns, self.linear = _columns_of(part.changed), given.linear
        self.changed = None
        if not part.setting:
            return
        before = self._encoded(part.changed) if self.link is not IDENTITY else None
        numbers = {
            each.column.name: np.full(batch.count, float(value))
            for each, value in part.setting.items()
            if each.column is not None
        }
        self.batch = replace(
            batch,
            columns={name: batch.numbers(name) for name in batch.matrix_columns}
            | {**batch.columns}
            | numbers,
            matrix=None,
            matrix_columns={},
        )
        self.levels = {
            each.category: Labels(np.zeros(batch.count, np.int32), [value])
            for each, value in part.setting.items()
            if each.category is not None
        }
        self.changed = self._encoded(part.changed)
        if before is not None:
            self.linear = (
                self.linear
                + (self._times(self.changed, self.columns) - self._times(before, self.columns)).high
            )

    def mean(self) -> tuple[Array, float]:
        values = self.given.of_effects if self.link is IDENTITY else self.link.mean(self.linear)
        return self._sums(self._slopes), float(
            np.sum(self._weighted(np.broadcast_to(values, self.batch.count)))
        )

    def slope(self, part: _Part) -> tuple[Array, float]:
        """With m the mean and D the columns' slopes, it is m′·Db, and its gradient m′·D + m″·Db·X."""
        assert part.slope is not None and part.slope.column is not None
        blocks, columns = part.sloping, _columns_of(part.sloping)
        rates = [slope_of_product(each.formed, part.slope.column, self.batch, self.design) for each in blocks]
        gradient, is_linear = np.zeros(len(self.centre)), self.link is IDENTITY
        if not any(each.categories or np.ndim(rate) for each, rate in zip(blocks, rates, strict=True)):
            rise = float(self.predictor.coefficients.high[columns[1:]] @ np.array(rates))
            gradient[columns[1:]] = self._total_slope * np.array(rates)
            return (gradient, 0.0) if is_linear else (gradient + rise * self._bends, rise * self._total_slope)
        rows = self._rows(blocks, [as_extended(np.broadcast_to(each, self.batch.count)) for each in rates])
        gradient[columns[1:]] = rows.sums(self._slopes)[1:]
        if is_linear:
            return gradient, 0.0
        rises = self._times(rows, columns).high
        return gradient + self._sums(self._curvatures * rises), float(self._slopes @ rises)

    @cached_property
    def _slopes(self) -> Array:
        return self._weighted(self.link.slope(self.linear))

    @cached_property
    def _total_slope(self) -> float:
        return float(self._slopes.sum())

    @cached_property
    def _curvatures(self) -> Array:
        return self._weighted(self.link.curvature(self.linear))

    @cached_property
    def _bends(self) -> Array:
        return self._sums(self._curvatures)

    def _weighted(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights

    def _sums(self, values: Array) -> Array:
        """Xᵀ·values, for the columns as they are set."""
        sums = _sums_about(self.given.rows, self.centre, values)
        if self.changed is not None:
            sums[self.columns] = _sums_about(self.changed, self.centre[self.columns], values)
        return sums

    def _times(self, rows: Rows, columns: Array) -> ExtendedArray:
        slopes = self.predictor.coefficients[columns].each(lambda word: np.append(0.0, word[1:]))
        return rows.times(slopes, self.predictor.precision)

    def _encoded(self, blocks: list[Block]) -> Rows:
        extended = self.predictor.precision > PLAIN
        values = [
            _product(each.formed, self.batch, self.design, extended) if each.numbers else None
            for each in blocks
        ]
        return self._rows(blocks, values)

    def _rows(self, blocks: list[Block], values: Sequence[ExtendedArray | None]) -> Rows:
        encoded: list[Dense | Coded] = []
        for block, each in zip(blocks, values, strict=True):
            for category in set(block.categories) - self.levels.keys():
                self.levels[category] = levels_in(category, self.batch, self.design)
            if any(
                not set(self.levels[one].present()) <= set(self.design.levels[one])
                for one in block.categories
            ):
                each = as_extended(np.full(self.batch.count, np.nan))  # a setting made a level of its own
                encoded.append(Coded(np.zeros(self.batch.count, np.int32), block.width, each))
            elif block.categories:
                encoded.append(Coded(_cells(block, self.levels), block.width, each))
            elif each is not None:
                encoded.append(Dense(each))
        return Rows(self.batch.places, tuple(encoded))


def slopes_in(model: Model, batch: Batch, blocks: list[Block], column: Column) -> Array:
    """Of each row's linear predictor along a column, which only these blocks use."""
    design, slopes = model.design, np.zeros(batch.count)
    for block in blocks:
        labels = {each: levels_in(each, batch, design) for each in block.categories}
        own = np.append(model.predictor.coefficients.high[block.columns], 0.0)
        slopes += own[_cells(block, labels) if labels else 0] * slope_of_product(
            block.formed, column, batch, design
        )
    return slopes


def _columns_of(blocks: list[Block]) -> Array:
    return np.array([0, *[column for block in blocks for column in block.columns]])


def _sums_about(rows: Rows, centre: Array, values: Array) -> Array:
    sums = rows.sums(values)
    if centre.any():
        sums[rows.dense_columns] = rows.centred_panel(centre) @ values
    return sums
