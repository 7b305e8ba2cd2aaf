"""The average row of a design, or its slope, with some variables set: from the summary alone.

Setting a variable turns each of its columns into a multiple of a shorter product, and so does
differentiating a power. A model that holds its lower terms has summed that product already.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import product
from typing import TypeAlias

import numpy as np

from slopewise.design.centring import powers_in
from slopewise.design.design import Block
from slopewise.design.evaluation import evaluate, levels_in
from slopewise.design.slopes import slope_of
from slopewise.formula.tree import Call, Category, Column, Expression, Number, columns_in
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.moments import Moments
from slopewise.model.predictor import times_exactly
from slopewise.questions.answers import constant
from slopewise.questions.variables import Setting, Variable, Variables, columns_set, decided
from slopewise.support.arrays import Array
from slopewise.support.level import Level
from slopewise.table.batch import Batch, Labels

Cells: TypeAlias = tuple[tuple[Category, tuple[Level, ...]], ...]
# The mean of a product of powers, times the indicator of each cell. The first category varies fastest.
MeanOf: TypeAlias = Callable[[Counter[Expression], Cells], ExtendedArray]


class NeedsRows(Exception):
    """The summary does not hold what the question asks."""


class Summed:
    """Means over all the fitted rows, or over some of them."""

    def __init__(self, variables: Variables, means: ExtendedArray | None = None) -> None:
        self.variables, self.known = variables, dict[object, ExtendedArray]()
        self.means = variables.model.moments.means() if means is None else means

    @cached_property
    def _written(self) -> dict[frozenset[tuple[Expression, int]], tuple[Expression, ...]]:
        return {
            frozenset(powers_in(each.formed).items()): each.numbers for each in self.variables.design.blocks
        }

    def __call__(self, powers: Counter[Expression], cells: Cells) -> ExtendedArray:
        if (key := (frozenset(powers.items()), cells)) not in self.known:
            self.known[key] = self._mean(powers, cells)
        return self.known[key]

    def _mean(self, powers: Counter[Expression], cells: Cells) -> ExtendedArray:
        if not powers and not cells:
            return constant(1.0)
        if (numbers := self._written.get(frozenset(powers.items())) if powers else ()) is not None:
            choices = product(*[[(each, level) for level in levels] for each, levels in cells[::-1]])
            columns = [self.variables.span.of_product(numbers, dict(chosen)) for chosen in choices]
            if all(each is not None for each in columns):
                return times_exactly(as_extended(np.array(columns)), self.means)
        for atom, power in powers.items():
            match atom:
                case Call("-", (inner, Number(centre))) if power == 1:
                    rest = powers - Counter([atom])
                    return self(rest + Counter([inner]), cells) - constant(centre) * self(rest, cells)
        raise NeedsRows

    def within(self, by: Variable) -> dict[Level, "Summed"]:
        """A level's indicator is a combination of columns, so its products with them all are known."""
        moments, span, found = self.variables.model.moments, self.variables.span, {}
        if not isinstance(moments, Moments) or (by.condition and by.levels != (0, 1)):
            raise NeedsRows
        scatter = moments.scatter() / moments.weight
        number = tuple(each for each in (by.column, by.condition) if each is not None)
        for level in by.levels:
            if by.category is not None:
                indicator = span.of_product((), {by.category: level})
            elif (indicator := span.of_product(number, {})) is not None:
                indicator = indicator if level else np.eye(1, len(indicator))[0] - indicator
            if indicator is None:
                raise NeedsRows
            shift = scatter @ indicator / (indicator @ self.means.high)
            found[level] = Summed(self.variables, self.means + as_extended(shift))
        return found


def balanced(variables: Variables) -> MeanOf:
    """Every level weighs alike. The numbers must all be set."""

    def mean_of(powers: Counter[Expression], cells: Cells) -> ExtendedArray:
        count = math.prod(len(variables.design.levels[each]) for each, _ in cells)
        return as_extended(np.ones(math.prod(len(levels) for _, levels in cells))) / constant(count)

    return mean_of


def average_row(
    variables: Variables, mean_of: MeanOf, setting: Setting, slope: Variable | None
) -> ExtendedArray:
    design = variables.design
    words = np.zeros((2, design.width - 1))
    if slope is not None:
        blocks = variables.touched([slope])
    elif isinstance(mean_of, Summed):
        blocks, words[:] = (
            variables.touched(setting),
            [word[:-1] for word in mean_of.means.padded(2).words[:2]],
        )
    else:
        blocks = design.blocks
    words[:, 0] = slope is None, 0.0
    columns = columns_set(setting, 1)
    levels = {each.category: value for each, value in setting.items() if each.category is not None}
    with np.errstate(all="ignore"):
        for block in decided(blocks, setting):
            found = _average(variables, block, mean_of, columns, levels, slope.column if slope else None)
            words[:, block.columns] = found.padded(2).words[:2]
    return ExtendedArray(tuple(words))


def _average(
    variables: Variables,
    block: Block,
    mean_of: MeanOf,
    columns: Mapping[str, Array | Labels],
    levels: Mapping[Category, Level],
    slope: Column | None,
) -> ExtendedArray:
    design = variables.design
    row = Batch(
        range(1), {each.name: columns.get(each.name, np.full(1, np.nan)) for each in columns_in(*block.term)}
    )

    def is_set(factor: Expression | Category) -> bool:
        return all(each.name in columns for each in columns_in(factor))

    def is_alone(category: Category) -> bool:
        """Otherwise a balanced mean runs over its levels, as over the months along a trend."""
        return variables.computed_from.isdisjoint(columns_in(category))

    free, picked, places = list[tuple[Category, tuple[Level, ...]]](), np.ones(1), np.zeros(1, int)
    for category, own in zip(block.categories, block.levels, strict=True):
        level = levels.get(category)
        if level is None and is_set(category) and (isinstance(mean_of, Summed) or is_alone(category)):
            level = next(iter(levels_in(category, row, design).present()), np.nan)
        if level is None:
            if isinstance(mean_of, Summed) and any(each.name in columns for each in columns_in(category)):
                raise NeedsRows
            steps = np.arange(len(own)) * math.prod([len(each) for _, each in free])
            weights: Array = np.ones(len(own))
            free.append((category, own))
        else:
            steps = np.zeros(len(own), int)
            weights = np.array([each == level for each in own]) * (
                1.0 if level in design.levels[category] else np.nan
            )
        picked, places = np.outer(weights, picked).ravel(), np.add.outer(steps, places).ravel()

    def mean(powers: Counter[Expression]) -> ExtendedArray:
        left, multiple = Counter[Expression](), constant(1.0)
        for atom, power in powers.items():
            if is_set(atom):
                multiple = multiple * evaluate(atom, row, design, True).padded(2) ** power
            elif any(each.name in columns for each in columns_in(atom)):
                raise NeedsRows
            else:
                left[atom] = power
        return multiple * mean_of(left, tuple(free))[places].each(lambda word: word * picked)

    powers = powers_in(block.formed)
    if slope is None:
        return mean(powers)
    total = as_extended(np.zeros(block.width))
    for atom in [atom for atom in powers if slope in columns_in(atom)]:
        rate = np.atleast_1d(slope_of(atom, slope, row, design))
        if np.isnan(rate[0]) and not is_set(atom):
            raise NeedsRows
        total = total + as_extended(powers[atom] * rate) * mean(powers - Counter([atom]))
    return total
