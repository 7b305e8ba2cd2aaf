"""The sum over some rows of a prediction, or of its slope, with some variables set; and its gradient.

The rows are encoded once. Each setting encodes again only the blocks that it changes, and the slopes
of all the variables share whatever does not depend on the variable.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, repeat
from typing import NamedTuple

import numpy as np

from slopewise.design.design import Block, Design
from slopewise.design.encoding import cells_of, product_of
from slopewise.design.evaluation import evaluate, levels_in
from slopewise.design.slopes import slope_of, slope_of_product
from slopewise.families.links import IDENTITY
from slopewise.formula.tree import Category, Column, columns_in
from slopewise.linalg.blocks import Coded, Dense
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import PLAIN
from slopewise.model.model import Model
from slopewise.model.prediction import Predicted, first_unseen, predict_batch, unpredicted
from slopewise.questions.answers import Tangent, constant
from slopewise.questions.precise_sums import precise_sums
from slopewise.questions.variables import Setting, Variable, Variables, columns_set, decided
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.table.batch import Batch, Labels, zone_of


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

    def sums(self, batch: Batch, weights: Array | None) -> ExtendedArray:
        """A row for each average: its gradient, its value, and the rows' weight."""
        model, batch = self.model, self.model.design.filling.filled(batch)
        predicted = predict_batch(model, batch)
        if predicted.status is not None and predicted.status.any():
            why = unpredicted(predicted.counts(), first_unseen(model, batch))[0].message
            raise SlopewiseError(f"Cannot average over these rows. {why}")
        words = np.zeros((2, len(self.parts), model.design.width + 1))
        if weights is None:
            words[0, :, -1] = batch.count
        else:
            words[..., -1] = _sums(model, Rows(batch.places, ()), weights).words
        with np.errstate(all="ignore"):
            for _, group in groupby(enumerate(self.parts), lambda pair: pair[1].setting):
                alike = list(group)
                scene = _Scene(model, batch, weights, predicted, alike[0][1])
                for at, part in alike:
                    gradient, words[0, at, -2] = scene.mean() if part.slope is None else scene.slope(part)
                    words[:, at, :-2] = gradient.words
        return ExtendedArray(tuple(words))

    def tangent(self, sums: ExtendedArray) -> Tangent:
        """Under the identity link, the values hold only what absorbed effects and any offset add."""
        with np.errstate(all="ignore"):
            averages = sums[:, :-1] / sums[:, -1:]
        return Tangent.of(self.model, averages[:, :-1], averages[:, -1], self.model.family.link is IDENTITY)


class _Scene:
    """One batch under one setting."""

    def __init__(
        self, model: Model, batch: Batch, weights: Array | None, given: Predicted, part: _Part
    ) -> None:
        self.model, self.design, self.link = model, model.design, model.family.link
        self.weights, self.given, self.linear = weights, given, given.linear
        self.columns, setting = _columns_of(part.changed), part.setting.items()
        columns = columns_set(part.setting, batch.count)
        self.batch = with_columns(batch, columns) if columns else batch
        self.levels = {
            each.category: Labels(np.zeros(batch.count, np.int32), [value])
            for each, value in setting
            if each.category
        }
        self.changed = _encoded(model, self.batch, decided(part.changed, part.setting), self.levels)
        self.extras = given.of_effects
        if (offset := self.design.formula.offset) and columns and given.rows.offset is not None:
            moved = evaluate(offset, self.batch, self.design, False).high - given.rows.offset
            self.linear, self.extras = self.linear + moved, self.extras + moved
        if part.changed and self.link is not IDENTITY:
            before = _encoded(model, batch, part.changed, {})
            self.linear = (
                self.linear
                + (_times(model, self.changed, self.columns) - _times(model, before, self.columns)).high
            )

    def mean(self) -> tuple[ExtendedArray, float]:
        values = self.extras if self.link is IDENTITY else self.link.mean(self.linear)
        total = self._weighted(np.broadcast_to(values, self.batch.count)).sum()
        return self._sums(self._slopes), float(total)

    def slope(self, part: _Part) -> tuple[ExtendedArray, float]:
        """With m the mean and D the columns' slopes, it is m′·Db, and its gradient m′·D + m″·Db·X."""
        assert part.slope is not None and part.slope.column is not None
        model, blocks, columns = self.model, decided(part.sloping, part.setting), _columns_of(part.sloping)
        rates = [slope_of_product(each.formed, part.slope.column, self.batch, self.design) for each in blocks]
        of_offset = _slope_of_offset(self.design, self.batch, part.slope.column)
        words = np.zeros((2, self.design.width - 1))
        if of_offset is None and not any(
            each.categories or np.ndim(rate) for each, rate in zip(blocks, rates, strict=True)
        ):
            words[0, columns[1:]] = self._total_slope * np.array(rates)  # the same in every row
            if self.link is IDENTITY:
                return ExtendedArray(tuple(words)), 0.0
            rise = model.predictor.coefficients.high[columns[1:]] @ np.array(rates)
            if model.predictor.precision == PLAIN:
                words[0] += rise * self._bends.high
                return ExtendedArray(tuple(words)), rise * self._total_slope
            return ExtendedArray(tuple(words)) + constant(rise) * self._bends, rise * self._total_slope
        rows = _rows(
            self.design,
            self.batch,
            blocks,
            self.levels,
            map(as_extended, np.broadcast_arrays(*rates, self.linear)),
        )
        words[:, columns[1:]] = _sums(model, rows, self._slopes)[1:].words
        rises = np.zeros(self.batch.count) if of_offset is None else of_offset
        if self.link is IDENTITY:
            return ExtendedArray(tuple(words)), float(self._slopes @ rises)
        rises = rises + _times(model, rows, columns).high
        return ExtendedArray(tuple(words)) + self._sums(self._curvatures * rises), float(self._slopes @ rises)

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
    def _bends(self) -> ExtendedArray:
        return self._sums(self._curvatures)

    def _weighted(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights

    def _sums(self, values: Array) -> ExtendedArray:
        """Xᵀ·values, for the columns as they are set."""
        words = np.array(_sums(self.model, self.given.rows, values).words)
        words[:, self.columns] = _sums(self.model, self.changed, values).words
        return ExtendedArray(tuple(words))


def with_columns(batch: Batch, columns: Mapping[str, Array | Labels]) -> Batch:
    loose = {name: batch.numbers(name) for name in batch.matrix_columns if name not in columns}
    zones = set(map(zone_of, columns))  # a date that is set has no zone
    kept = {name: each for name, each in batch.columns.items() if name not in zones}
    return Batch(batch.places, {**loose, **kept, **columns})


def slopes_in(model: Model, batch: Batch, blocks: list[Block], column: Column) -> Array:
    """Of each row's linear predictor along a column, which no other blocks use."""
    design = model.design
    rates = [slope_of_product(each.formed, column, batch, design) + np.zeros(batch.count) for each in blocks]
    slopes = _times(
        model, _rows(design, batch, blocks, {}, map(as_extended, rates)), _columns_of(blocks)
    ).high
    return slopes if (more := _slope_of_offset(design, batch, column)) is None else slopes + more


def _slope_of_offset(design: Design, batch: Batch, column: Column) -> Array | None:
    offset = design.formula.offset
    if offset is None or column not in columns_in(offset):
        return None
    return np.broadcast_to(slope_of(offset, column, batch, design), batch.count)


def _columns_of(blocks: list[Block]) -> Array:
    return np.array([0, *[column for block in blocks for column in block.columns]])


def _sums(model: Model, rows: Rows, values: Array) -> ExtendedArray:
    if model.predictor.precision > PLAIN:
        return precise_sums(rows, values)
    return as_extended(rows.sums(values)).padded(2)


def _times(model: Model, rows: Rows, columns: Array) -> ExtendedArray:
    """What some of the columns add to the linear predictor."""
    slopes = model.predictor.coefficients[columns].each(lambda word: np.append(0.0, word[1:]))
    return rows.times(slopes, model.predictor.precision)


def _encoded(model: Model, batch: Batch, blocks: list[Block], levels: Mapping[Category, Labels]) -> Rows:
    design, extended = model.design, model.predictor.precision > PLAIN
    values = (product_of(each.formed, batch, design, extended) if each.numbers else None for each in blocks)
    return _rows(design, batch, blocks, levels, values)


def _rows(
    design: Design,
    batch: Batch,
    blocks: list[Block],
    levels: Mapping[Category, Labels],
    values: Iterable[ExtendedArray | None],
) -> Rows:
    """Only these blocks, with these values. The `levels` that are set stand for the batch's own."""
    used = {each for block in blocks for each in block.categories}
    labels = {each: levels.get(each) or levels_in(each, batch, design) for each in used}
    computed = [each for each in used if not isinstance(each.values, Column)]
    if any(
        labels[each].recoded(dict.fromkeys(design.levels[each], 0)).min(initial=0) < 0 for each in computed
    ):
        values = repeat(as_extended(np.full(batch.count, np.nan)))  # the setting made an unseen level
    encoded: list[Dense | Coded] = []
    for block, each in zip(blocks, values, strict=False):
        if block.categories:
            encoded.append(Coded(cells_of(block, labels), block.width, each))
        elif each is not None:
            encoded.append(Dense(each))
    return Rows(batch.places, tuple(encoded))
