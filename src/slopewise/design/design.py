"""A formula together with what the data taught it: types, levels and means."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np

from slopewise.formula.tree import (
    BINDING,
    Call,
    Category,
    Column,
    Expression,
    Factor,
    Formula,
    Term,
    columns_in,
    label,
)
from slopewise.linalg.accuracy import Columns
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level, level_label
from slopewise.support.phrases import named
from slopewise.table.batch import ColumnType, Role

INTERCEPT = "Intercept"


@dataclass(frozen=True, slots=True)
class Standard:
    """What `center` or `scale` learned. The mean has two words, since it may dwarf the spread."""

    mean: tuple[float, float]
    spread: float


@dataclass(frozen=True, slots=True)
class Block:
    """The columns of one term: a product of numbers, once for each combination of levels."""

    term: Term
    numbers: tuple[Expression, ...]
    categories: tuple[Category, ...]
    levels: tuple[tuple[Level, ...], ...]  # of each category, less the base where that has no column
    start: int

    @property
    def width(self) -> int:
        return math.prod(map(len, self.levels))

    @property
    def columns(self) -> range:
        return range(self.start, self.start + self.width)

    @property
    def name(self) -> str:
        return ":".join(label(factor) for factor in self.term)

    def cells(self) -> list[tuple[Level, ...]]:
        """The levels of each column, the first category varying fastest."""
        return [cell[::-1] for cell in product(*self.levels[::-1])]

    def names(self) -> list[str]:
        def name(factor: Factor, cell: tuple[Level, ...]) -> str:
            if isinstance(factor, Category):
                return f"{label(factor, BINDING['^'])}[{level_label(cell[self.categories.index(factor)])}]"
            return label(factor, BINDING["^"] if len(self.term) > 1 else 0)

        return [":".join([name(factor, cell) for factor in self.term]) for cell in self.cells()]


@dataclass(frozen=True, eq=False)
class Design:
    """Its columns are laid out as `core` expects: the ones, each term's block, and the response."""

    formula: Formula
    kinds: Mapping[str, ColumnType]
    weights: str | None = None
    levels: Mapping[Category, tuple[Level, ...]] = field(default_factory=dict)  # the base first
    standards: Mapping[Call, Standard] = field(default_factory=dict)
    outcomes: tuple[Level, Level] | None = None  # of a yes/no response: the event is the second
    from_arrays: bool = False  # whether new data may be a bare array, with columns in this order
    every_cell: bool = False  # a column for the base levels too, while those are not yet known

    @cached_property
    def categories(self) -> list[Category]:
        found: dict[Category, Category] = {}
        for term in self.formula.terms:
            for factor in term:
                if isinstance(factor, Category) and (factor not in found or factor.base is not None):
                    found[factor] = factor
        return list(found.values())

    @cached_property
    def blocks(self) -> list[Block]:
        blocks: list[Block] = []
        start = 1
        for term in self.formula.terms:
            categories = tuple([factor for factor in term if isinstance(factor, Category)])
            numbers = tuple([factor for factor in term if not isinstance(factor, Category)])
            levels = tuple(
                [
                    self.levels[each][self._has_margin(blocks, numbers, set(categories) - {each}) :]
                    for each in categories
                ]
            )
            blocks.append(Block(term, numbers, categories, levels, start))
            start += blocks[-1].width
        return blocks

    def _has_margin(
        self, earlier: list[Block], numbers: tuple[Expression, ...], others: set[Category]
    ) -> bool:
        """R's rule: a category drops its base where the term without it is in the model already."""
        if self.every_cell:
            return False
        if self.formula.intercept and not numbers and not others:
            return True
        return any(block.numbers == numbers and others <= set(block.categories) for block in earlier)

    @cached_property
    def width(self) -> int:
        """With the ones and the response."""
        return 2 + sum([block.width for block in self.blocks])

    @cached_property
    def names(self) -> list[str]:
        """Of the ones and each predictor."""
        names = [INTERCEPT, *[name for block in self.blocks for name in block.names()]]
        shown = names if self.formula.intercept else names[1:]
        if len(set(shown)) < len(shown):
            twice = [name for name, times in Counter(shown).items() if times > 1]
            raise SlopewiseError(
                f"Two terms would both be named {named(twice)}. Remove one, or rename a column."
            )
        return names

    @cached_property
    def columns(self) -> Columns:
        has_full_category = any(not block.numbers for block in self.blocks)
        return Columns(self.formula.intercept, self._rounded(), None, has_full_category)

    def terms(self, absorbing: bool) -> list[str]:
        """The names that get a coefficient. Absorbed effects take the intercept's place."""
        return self.names[1:] if absorbing or not self.formula.intercept else self.names

    def _rounded(self) -> Array | None:
        """Which columns are worked out by arithmetic, which rounds."""

        def rounds(numbers: tuple[Expression, ...]) -> bool:
            return len(numbers) > 1 or any(
                not isinstance(each, Column | Call) or each in self.standards for each in numbers
            )

        flags = [False, *[rounds(block.numbers) for block in self.blocks], rounds((self.formula.response,))]
        return np.repeat(flags, [1, *[block.width for block in self.blocks], 1]) if any(flags) else None

    @cached_property
    def bare_columns(self) -> dict[str, int] | None:
        """The predictors and their places, if each term is just a column of numbers."""
        names = [
            term[0].name for term in self.formula.terms if len(term) == 1 and isinstance(term[0], Column)
        ]
        return {name: at for at, name in enumerate(names)} if len(names) == len(self.formula.terms) else None

    @cached_property
    def has_transforms(self) -> bool:
        factors = [self.formula.response, *self.formula.factors]
        return not all(
            isinstance(each.values if isinstance(each, Category) else each, Column) for each in factors
        )

    @cached_property
    def variables(self) -> list[Column]:
        """The columns that a prediction needs."""
        return columns_in(*self.formula.factors)

    @cached_property
    def predictor_roles(self) -> dict[str, Role]:
        factors = self.formula.factors
        computed = [
            each for each in factors if not (isinstance(each, Category) and isinstance(each.values, Column))
        ]
        numbers = {column.name for column in columns_in(*computed)}
        return {
            each.name: "number" if each.name in numbers else self.role_of_levels(each.name)
            for each in self.variables
        }

    @cached_property
    def response_roles(self) -> dict[str, Role]:
        columns = columns_in(self.formula.response)
        return {each.name: "text" if self.kinds[each.name] == "text" else "number" for each in columns}

    @cached_property
    def roles(self) -> dict[str, Role]:
        """How to read every column that a fit needs."""
        weights: dict[str, Role] = {} if self.weights is None else {self.weights: "number"}
        return self.predictor_roles | self.response_roles | weights

    def role_of_levels(self, name: str) -> Role:
        return "text" if self.kinds[name] == "text" else "level"

    @property
    def response_name(self) -> str:
        return label(self.formula.response)
