"""Columns that a design lacks but spans, as combinations of those that it has."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from slopewise.design.design import Design
from slopewise.formula.tree import Category, Expression
from slopewise.support.arrays import Array
from slopewise.support.level import Level


class Span:
    """A base level has no column: it is its term's margin, less the other levels."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.places = [dict(zip(block.cells(), block.columns, strict=True)) for block in design.blocks]

    def _unit(self, column: int) -> Array:
        return np.eye(1, self.design.width, column).ravel()

    def of_cell(self, at: int, cell: tuple[Level, ...]) -> Array:
        """The column that block `at` would have for these levels."""
        block, levels = self.design.blocks[at], self.design.levels
        if cell in self.places[at]:
            return self._unit(self.places[at][cell])
        fixed = dict(zip(block.categories, cell, strict=True))
        if any(level not in levels[category] for category, level in fixed.items()):
            return np.zeros(self.design.width)
        base = next(index for index, level in enumerate(cell) if level not in block.levels[index])
        del fixed[block.categories[base]]
        margin = self.of_product(block.numbers, fixed)
        assert margin is not None
        for level in block.levels[base]:
            margin -= self.of_cell(at, (*cell[:base], level, *cell[base + 1 :]))
        return margin

    def of_product(self, numbers: tuple[Expression, ...], fixed: Mapping[Category, Level]) -> Array | None:
        """A product of numbers on the rows that have some levels, if the design spans it."""
        design = self.design
        if design.formula.intercept and not numbers and not fixed:
            return self._unit(0)
        for at, block in enumerate(design.blocks):
            if block.numbers == numbers and fixed.keys() <= set(block.categories):
                levels = [
                    (fixed[each],) if each in fixed else design.levels[each] for each in block.categories
                ]
                cells = replace(block, levels=tuple(levels)).cells()
                return sum((self.of_cell(at, cell) for cell in cells), np.zeros(design.width))
        return None
