"""A formula together with what the data taught it: types, levels and means."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import TypeVar

import numpy as np

from slopewise.design.crossing import labels_across
from slopewise.design.filling import NO_FILLING, Filling
from slopewise.families.protocol import Family, Response
from slopewise.formula.transforms.protocol import State
from slopewise.formula.transforms.registry import TRANSFORMS, outermost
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
    term_label,
    used_as_numbers,
)
from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.factorisation import Columns
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level, level_label
from slopewise.support.phrases import named
from slopewise.table.batch import Batch, ColumnType, Labels, Role

INTERCEPT = "Intercept"
Item = TypeVar("Item")


def _either(a: dict[str, Role], b: dict[str, Role]) -> dict[str, Role]:
    """Numbers can serve as levels, but not the other way about."""
    return a | {name: role for name, role in b.items() if a.get(name) != "number"}


def _first_fastest(choices: Sequence[Sequence[Item]]) -> list[tuple[Item, ...]]:
    return [chosen[::-1] for chosen in product(*choices[::-1])]


@dataclass(frozen=True, slots=True)
class Block:
    """Some columns of one term: a product of numbers, once for each combination of levels.

    A term has one block, or one for each column of a transform that gives several.
    """

    term: Term
    numbers: tuple[Expression, ...]
    categories: tuple[Category, ...]
    levels: tuple[tuple[Level, ...], ...]  # of each category, less the base where that has no column
    start: int
    formed: tuple[Expression, ...]  # what is multiplied: `numbers`, or the same about their centres

    @property
    def width(self) -> int:
        return math.prod(map(len, self.levels))

    @property
    def columns(self) -> range:
        return range(self.start, self.start + self.width)

    @property
    def name(self) -> str:
        return term_label(self.term)

    def cells(self) -> list[tuple[Level, ...]]:
        """The levels of each column, the first category varying fastest."""
        return _first_fastest(self.levels)

    def names(self, within: int = 0) -> list[str]:
        """Of its columns; in brackets where they bind less than `within`."""
        within = BINDING["^"] if len(self.term) > 1 else within

        def name(cell: tuple[Level, ...]) -> str:
            numbers, levels = iter(self.numbers), iter(cell)
            return ":".join(
                [
                    f"{label(factor, BINDING['^'])}[{level_label(next(levels))}]"
                    if isinstance(factor, Category)
                    else label(next(numbers), within)
                    for factor in self.term
                ]
            )

        return [name(cell) for cell in self.cells()]


@dataclass(frozen=True, slots=True)
class Centring:
    """Products that are formed about a centre, so that a power of a clock keeps its digits."""

    formed: Mapping[int, tuple[Expression, ...]]  # by the block's place
    conversion: ExtendedArray  # from the coefficients of the columns as formed to those as written
    magnified: Array  # how many times its own rounding each column inherits from its inputs
    centres: Mapping[Expression, tuple[float, float]]  # each with the spread about it


@dataclass(frozen=True, eq=False)
class Design:
    """Its columns are laid out as in `Rows`: the ones, each term's blocks, and the response."""

    formula: Formula
    kinds: Mapping[str, ColumnType]
    family: Family
    levels: Mapping[Category, tuple[Level, ...]] = field(default_factory=dict)  # the base first
    learned: Mapping[Call, State] = field(default_factory=dict)
    outcomes: tuple[Level, ...] = ()  # of a response of labels, in the order of their codes
    from_arrays: bool = False  # whether new data may be a bare array, with columns in this order
    every_cell: bool = False  # a column for the base levels too, while those are not yet known
    centring: Centring | None = None
    filling: Filling = NO_FILLING
    responses: int = 1  # the last terms may be further responses, whose products with each other go unsummed

    def state_of(self, call: Call) -> State:
        return self.learned.get(call.whole, ()) if self.learned else ()

    def columns_of(self, number: Expression) -> list[Expression]:
        """The number itself, or each of its columns if it has several."""
        if not isinstance(number, Call):
            return [number]
        names = TRANSFORMS[number.function].columns(number, self.state_of(number))
        return [replace(number, column=name) for name in names] or [number]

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
        start, formed = 1, self.centring.formed if self.centring else {}
        for term in self.formula.terms:
            categories = tuple([factor for factor in term if isinstance(factor, Category)])
            choices = [self.columns_of(factor) for factor in term if not isinstance(factor, Category)]
            for numbers in _first_fastest(choices):
                levels = tuple(
                    [
                        self.levels[each][self._has_margin(blocks, numbers, set(categories) - {each}) :]
                        for each in categories
                    ]
                )
                blocks.append(
                    Block(term, numbers, categories, levels, start, formed.get(len(blocks), numbers))
                )
                start += blocks[-1].width
        return blocks

    @cached_property
    def term_columns(self) -> dict[Term, range]:
        columns: dict[Term, range] = {}
        for block in self.blocks:
            columns[block.term] = range(columns.get(block.term, block.columns).start, block.columns.stop)
        return columns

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
        return 2 + (len(self.bare_columns or ()) or sum([block.width for block in self.blocks]))

    @cached_property
    def names(self) -> list[str]:
        """Of the ones and each predictor."""
        if self.bare_columns is not None:  # there may be a million
            names = [INTERCEPT, *[each.typed for (each,) in self.formula.terms if isinstance(each, Column)]]
        else:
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
        has_full_category = bool(self.categories) and any(not block.numbers for block in self.blocks)
        return Columns(
            self.formula.intercept,
            self._rounded(),
            has_full_category=has_full_category,
            giving_way=self._named_bases(),
            conversion=self.centring.conversion if self.centring else None,
            magnified=self.centring.magnified if self.centring else None,
            responses=self.responses,
        )

    def _named_bases(self) -> tuple[int, ...]:
        """The columns of base levels that were asked for, where a term has kept them."""
        bases = {each: self.levels[each][0] for each in self.categories if each.base is not None}
        return tuple(
            column
            for block in (self.blocks if bases else ())
            for column, cell in zip(block.columns, block.cells(), strict=True)
            if any(bases.get(each) == level for each, level in zip(block.categories, cell, strict=True))
        )

    def terms(self, absorbing: bool) -> list[str]:
        """The names that get a coefficient. Absorbed effects take the intercept's place."""
        return self.names[1:] if absorbing or not self.formula.intercept else self.names

    def _rounded(self) -> Array | None:
        """Which columns are worked out by arithmetic, which rounds."""

        def rounds(numbers: tuple[Expression, ...]) -> bool:
            return len(numbers) > 1 or any(each and each.is_arithmetic for each in map(outermost, numbers))

        response = rounds((self.formula.response, *filter(None, [self.formula.offset])))
        if self.bare_columns is not None and not response:
            return None
        flags = [False, *[rounds(block.numbers) for block in self.blocks], response]
        return np.repeat(flags, [1, *[block.width for block in self.blocks], 1]) if any(flags) else None

    @cached_property
    def bare_columns(self) -> list[str] | None:
        """The predictors, if each term is just a column of numbers."""
        names = [
            term[0].name for term in self.formula.terms if len(term) == 1 and isinstance(term[0], Column)
        ]
        return names if len(names) == len(self.formula.terms) else None

    def columns_after(self, matrix: Collection[str]) -> list[str] | None:
        """The other predictors, if the first are just the columns of a matrix, which then needs no copy."""
        names = self.bare_columns
        return names[len(matrix) :] if names is not None and names[: len(matrix)] == list(matrix) else None

    @cached_property
    def has_transforms(self) -> bool:
        others = [each for each in self.formula.expressions if not isinstance(each, Column)]
        return not all(isinstance(each, Category) and isinstance(each.values, Column) for each in others)

    @cached_property
    def variables(self) -> list[Column]:
        """The columns that a prediction needs."""
        return [each for each in columns_in(*self.formula.factors) if each.name not in self.filling.flags]

    def roles_in(self, *factors: Factor | None) -> dict[str, Role]:
        given = [each for each in factors if each is not None]
        numbers = {column.name for each in given for column in used_as_numbers(each)}
        return {
            each.name: "number" if each.name in numbers else self.role_of_levels(each.name)
            for each in columns_in(*given)
            if each.name not in self.filling.flags
        }

    @cached_property
    def predictor_roles(self) -> dict[str, Role]:
        if self.bare_columns is not None and not (self.filling.flags or self.formula.offset):
            return dict.fromkeys(self.bare_columns, "number")
        return self.roles_in(*self.formula.factors)

    @cached_property
    def response_roles(self) -> dict[str, Role]:
        response = self.formula.response
        if isinstance(response, Column) and self.kinds[response.name] == "text":
            return {response.name: "text"}
        return self.roles_in(response, self.formula.trials)

    @cached_property
    def used_roles(self) -> dict[str, Role]:
        """How to read the columns that a row must have."""
        others = [self.formula.weights, *[factor for term in self.formula.instruments for factor in term]]
        return _either(self.predictor_roles, self.response_roles | self.roles_in(*others))

    @cached_property
    def roles(self) -> dict[str, Role]:
        """How to read every column that a fit needs."""
        return (
            _either(self.used_roles, self.roles_in(self.formula.where))
            if self.formula.where
            else self.used_roles
        )

    @property
    def weights(self) -> str | None:
        weights = self.formula.weights
        return None if weights is None else weights.name if isinstance(weights, Column) else label(weights)

    def columns_of_group(self, name: str) -> tuple[str, ...]:
        """The column of that name, or those that it crosses."""
        return self.formula.crossed.get(name, (name,))

    def roles_of_groups(self, names: Iterable[str]) -> dict[str, Role]:
        return {each: self.role_of_levels(each) for name in names for each in self.columns_of_group(name)}

    def groups_in(self, batch: Batch, name: str) -> Labels:
        return labels_across(batch, self.columns_of_group(name))

    def role_of_levels(self, name: str) -> Role:
        return "text" if self.kinds[name] == "text" else "level"

    @property
    def response_name(self) -> str:
        return label(self.formula.response)

    @property
    def response(self) -> Response:
        return Response(
            self.response_name, tuple(map(level_label, self.outcomes)), self.formula.trials is not None
        )
