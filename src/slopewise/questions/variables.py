"""The variables of a model, as a question names them and sets them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from slopewise.design.design import Block
from slopewise.design.evaluation import evaluate
from slopewise.design.levels import in_place
from slopewise.design.span import Span
from slopewise.formula.transforms.conditions import Condition
from slopewise.formula.transforms.registry import TRANSFORMS, outermost
from slopewise.formula.transforms.spline import Spline
from slopewise.formula.tree import (
    Call,
    Category,
    Column,
    Expression,
    Factor,
    Number,
    calls_in,
    columns_in,
    label,
    parts,
    typed,
)
from slopewise.model.matching import matched
from slopewise.model.model import Model
from slopewise.questions.roots import root_between
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level, level_label
from slopewise.support.phrases import did_you_mean, named, quoted
from slopewise.table.base import folded
from slopewise.table.batch import Batch, Labels, concatenate
from slopewise.table.sources.opening import as_table
from slopewise.table.values.series import date_level


@dataclass(frozen=True, slots=True, eq=False)
class Variable:
    """A column, or a category or a condition that is computed from columns."""

    name: str
    levels: tuple[Level, ...] = ()  # of a category, a flag or a condition, the base first
    source: Column | None = None
    is_number: bool = False  # whether the model reads its source as one
    is_date: bool = False
    category: Category | None = None
    condition: Expression | None = None
    blank: Column | None = None  # the flag of its filled blanks

    @property
    def shown_levels(self) -> tuple[Level, ...]:
        return in_place(self.category, self.levels)

    @property
    def column(self) -> Column | None:
        return self.source if self.is_number else None

    @property
    def factors(self) -> list[Factor]:
        return [each for each in (self.source, self.category, self.condition, self.blank) if each is not None]

    def labels(self, values: Iterable[Level]) -> pl.Series:
        shown = [date_level(float(each)) for each in values] if self.is_date else list(values)
        return pl.Series(self.name, shown, strict=False)


Setting: TypeAlias = Mapping[Variable, Level]


def columns_set(setting: Setting, count: int) -> dict[str, Array | Labels]:
    """As a batch would hold them. A value that is set is no filled blank."""
    columns: dict[str, Array | Labels] = {each.blank.name: np.zeros(count) for each in setting if each.blank}
    for each, value in setting.items():
        if each.source is not None:
            columns[each.source.name] = (
                np.full(count, float(value)) if each.is_number else Labels(np.zeros(count, np.int32), [value])
            )
    return columns


def decided(blocks: list[Block], setting: Setting) -> list[Block]:
    """With each condition that is set replaced by its value."""
    values = {each.condition: Number(float(value)) for each, value in setting.items() if each.condition}

    def within(number: Expression) -> Expression:
        if number not in values and isinstance(number, Call) and not TRANSFORMS[number.function].learns:
            return replace(number, arguments=tuple(map(within, number.arguments)))
        return values.get(number, number)

    return [replace(each, formed=tuple(map(within, each.formed))) for each in blocks] if values else blocks


def grid_of(values: Mapping[Variable, tuple[Level, ...]]) -> list[dict[Variable, Level]]:
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]


def labels_of(variables: Iterable[Variable], settings: Sequence[Setting]) -> list[pl.Series]:
    return [each.labels(setting[each] for setting in settings) for each in variables]


def _is_condition(number: Expression) -> bool:
    return isinstance(outermost(number), Condition)


def _sloping(number: Expression) -> list[Column]:
    """The columns along which it has a slope, and does not only jump."""
    if not isinstance(number, Call):
        return columns_in(number)
    return (
        []
        if TRANSFORMS[number.function].is_stepped
        else [each for inner in number.arguments for each in _sloping(inner)]
    )


def _absorbed(name: str) -> SlopewiseError:
    return SlopewiseError(
        f"{quoted(name)} is absorbed, so its levels have no standard errors. To ask about it, put "
        f"C({name}) in the formula instead."
    )


class Variables:
    def __init__(self, model: Model) -> None:
        self.model, self.design, self.span = model, model.design, Span(model.design)
        self.blocks_with = defaultdict[Factor, list[Block]](list)
        for block in self.design.blocks:
            factors: list[Factor] = [
                *columns_in(*block.term),
                *block.categories,
                *dict.fromkeys(calls_in(*block.numbers)),
            ]
            for factor in factors:
                self.blocks_with[factor].append(block)
        self._ranges: dict[Column, tuple[float, float] | None] = {}

    @cached_property
    def all(self) -> list[Variable]:
        design, found = self.design, []
        blanks = {name: Column(flag, flag) for flag, name in design.filling.flags.items()}
        categories = {each.values: each for each in design.categories}
        for column in design.variables:
            category = categories.pop(column, None)
            is_number = design.predictor_roles[column.name] == "number"
            levels = design.levels[category] if category else (0, 1) if self._is_flag(column) else ()
            is_date = is_number and design.kinds[column.name] == "date"
            found.append(
                Variable(
                    column.typed, levels, column, is_number, is_date, category, blank=blanks.get(column.name)
                )
            )
        conditions = dict.fromkeys(
            each for block in design.blocks for each in block.numbers if _is_condition(each)
        )
        return [
            *found,
            *[Variable(label(each), design.levels[each], category=each) for each in categories.values()],
            *[Variable(label(each), (0, 1), condition=each) for each in conditions],
            *self._calendar_numbers(),
        ]

    def _calendar_numbers(self) -> list[Variable]:
        """A term such as year(d) is set as a condition is, to each whole value in its range."""
        moments, found = self.model.moments, []
        frozen = {part for call in self.design.learned for part in parts(call)}
        for (number, *others), at in self.design.term_columns.items():
            if (
                isinstance(number, Call)
                and TRANSFORMS[number.function].reads_clock
                and not others
                and number not in frozen
            ):
                values = range(int(moments.low[at.start]), int(moments.high[at.start]) + 1)
                found.append(Variable(label(number), tuple(values), condition=number))
        return found

    @cached_property
    def computed_from(self) -> set[Column]:
        """The columns that go into a product of numbers, or into the offset."""
        numbers = [each for block in self.design.blocks for each in block.numbers]
        return set(columns_in(*numbers, *filter(None, [self.design.formula.offset])))

    @cached_property
    def in_terms(self) -> list[Variable]:
        """Without the columns that enter only through the offset or what jumps, such as a condition."""
        sloping = {
            column for block in self.design.blocks for each in block.numbers for column in _sloping(each)
        }
        return [each for each in self.all if each.category or each.condition or each.column in sloping]

    def is_absorbed(self, variable: Variable) -> bool:
        """Whether the absorbed effects depend on it. Setting it would move its terms, and not them."""
        absorbed = {name for each in self.model.options.absorb for name in self.design.columns_of_group(each)}
        return variable.source is not None and variable.source.name in absorbed

    def require_free(self, variables: Iterable[Variable]) -> None:
        for each in filter(self.is_absorbed, variables):
            raise _absorbed(each.name)

    def require_slope(self, variable: Variable) -> None:
        """A slope of zero between the jumps is not the effect of a number that only makes jumps."""
        blocks = self.touched([variable]) if variable.column and not variable.levels else []
        if blocks and variable not in self.in_terms:
            through = [
                each.name
                for each in self.all
                if not each.source and variable.column in columns_in(*each.factors)
            ]
            raise SlopewiseError(
                f"{quoted(variable.name)} has no slope, since it moves the prediction only in steps. "
                + (f"Ask about {named(through, last='or')}, or compare" if through else "Compare")
                + " its values by contrasts, with ",
                Advice("at"),
                ".",
            )

    def find(self, name: object) -> Variable | None:
        def spellings(each: Variable) -> list[str]:
            return [each.name, *map(typed, each.factors), *([each.source.name] if each.source else [])]

        if not isinstance(name, str):
            return None
        exact = [each for each in self.all if name == each.name]
        found = exact or [each for each in self.all if folded(name) in map(folded, spellings(each))]
        return found[0] if found else None

    def named(self, name: object) -> Variable:
        if (found := self.find(name)) is not None:
            return found
        if not isinstance(name, str):
            raise SlopewiseError(f"Name each variable as text of its own, not as a {type(name).__name__}.")
        if name in self.model.options.absorb:
            raise _absorbed(name)
        names = [each.name for each in self.all]
        raise SlopewiseError(
            f"The model has no variable {quoted(name)}.{did_you_mean(name, names)} "
            f"Its variables are {named(names, 12) or 'none'}."
        )

    def values_at(self, at: Any) -> dict[Variable, tuple[Level, ...]]:
        if not isinstance(at, Mapping | None):
            raise SlopewiseError(Advice("at"), " maps variables to their values, as in {'age': [30, 50]}.")
        return {(each := self.named(name)): self.values(each, given) for name, given in (at or {}).items()}

    def values(self, variable: Variable, given: Any) -> tuple[Level, ...]:
        """As the model knows them, read by the same rules as new rows are."""
        is_many = isinstance(given, Iterable) and not isinstance(given, str)
        given = [
            each.item() if isinstance(each, np.number) else each for each in (given if is_many else [given])
        ]
        source, values = variable.source, given
        if source is not None and given:
            roles = {source.name: self.design.predictor_roles[source.name]}
            batch = concatenate(
                list(matched(self.model, as_table({source.name: given}), roles).batches(roles))
            )
            labels = batch.labels(source.name)
            values = [None if code < 0 else labels.listed[code] for code in labels.codes]
        if not values or any(each is None or each in (np.inf, -np.inf) for each in values):
            raise SlopewiseError(
                f"{quoted(variable.name)} cannot be set to {quoted(given)}. Give it a value."
            )
        if variable.category is None and variable.condition is None:
            return tuple(dict.fromkeys(values))
        known = {level_label(level): level for level in variable.levels}
        for name in map(level_label, values):
            if name not in known:
                raise SlopewiseError(
                    f"{quoted(variable.name)} has no level {quoted(name)}.{did_you_mean(name, known)} "
                    f"Its levels are {named(known)}."
                )
        return tuple(dict.fromkeys(known[level_label(each)] for each in values))

    def levels(self, variable: Variable, at: Mapping[Variable, tuple[Level, ...]]) -> tuple[Level, ...]:
        if not (levels := at.get(variable) or variable.levels):
            if not variable.is_number:
                raise SlopewiseError(
                    f"{quoted(variable.name)} enters only through a condition. Name that, or use ",
                    Advice("at"),
                    ".",
                )
            low, high = self.range_of(variable.column) or (0, 1)
            ends = [date_level(each)[:10] if variable.is_date else f"{each:g}" for each in (low, high)]
            example = Advice("at", f"{variable.name}={','.join(ends)}", f"at={{{variable.name!r}: {ends}}}")
            raise SlopewiseError(
                f"{quoted(variable.name)} is a number, so say which values to set it to, as in ", example, "."
            )
        return levels

    def touched(self, variables: Iterable[Variable]) -> list[Block]:
        """The blocks that change with these variables."""
        factors = [factor for each in variables for factor in each.factors]
        blocks = {block.start: block for factor in factors for block in self.blocks_with[factor]}
        return [blocks[start] for start in sorted(blocks)]

    def is_outside(self, setting: Setting) -> bool:
        ends = [(self.range_of(each.column), value) for each, value in setting.items() if not each.levels]
        return any(not known[0] <= float(value) <= known[1] for known, value in ends if known)

    def range_of(self, column: Column | None) -> tuple[float, float] | None:
        """Over the fitted rows, as far as the summary or the sample shows it."""
        if column is not None and column not in self._ranges:
            self._ranges[column] = self._range_of(column)
        return None if column is None else self._ranges[column]

    def deviation_of(self, column: Column) -> float:
        """Its standard deviation; roughly, where the model holds only functions of it. Zero if unknown."""
        if (block := self._plainest_block(column)) and not isinstance(outermost(block.numbers[0]), Spline):
            mean, variance = (each[block.start] for each in self._spreads)
            deviation = float(abs(variance) ** 0.5)
            if block.numbers == (column,):
                return deviation
            if ends := self._undone(block.numbers[0], column, mean + np.array([-deviation, deviation])):
                return (ends[1] - ends[0]) / 2
        ends = self.range_of(column)
        return (ends[1] - ends[0]) / 4 if ends else 0.0

    def _plainest_block(self, column: Column) -> Block | None:
        """The column's own, or else that of a function of it alone."""
        own = [each for each in self.blocks_with[column] if each.term == each.numbers and not each.term[1:]]
        own = [each for each in own if columns_in(*each.term) == [column] and _sloping(each.numbers[0])]
        return min(own, key=lambda block: block.numbers != (column,), default=None)

    def _range_of(self, column: Column) -> tuple[float, float] | None:
        moments, training = self.model.moments, self.model.training
        for call, knots in self.design.learned.items():
            if isinstance(outermost(call), Spline) and columns_in(call) == [column]:
                if call.arguments == (column,):
                    return knots[0], knots[-1]
                if found := self._undone(call.arguments[0], column, np.array([knots[0], knots[-1]])):
                    return found
        if block := self._plainest_block(column):
            ends = np.array([moments.low[block.start], moments.high[block.start]])
            if block.numbers == (column,):
                return float(ends[0]), float(ends[1])
            if (found := self._undone(block.numbers[0], column, ends)) is not None:
                return found
        if training is None:
            return None
        values = training.sample.batch().numbers(column.name)
        return float(values.min()), float(values.max())

    def _undone(self, number: Expression, column: Column, ends: Array) -> tuple[float, float] | None:
        """The values that a transform takes to these `ends`, if it only rises or only falls."""

        def of(values: Array) -> Array:
            return evaluate(number, Batch(range(len(values)), {column.name: values}), self.design, False).high

        sizes = 2.0 ** np.arange(-200, 200)
        with np.errstate(all="ignore"):
            for grid in (np.r_[-sizes[::-1], 0.0, sizes], sizes):
                grid = grid[np.isfinite(of(grid))]
                gaps = of(grid) - ends[:, None]
                crosses = (gaps[:, 1:] > 0) != (gaps[:, :-1] > 0)
                if (crosses.sum(axis=1) == 1).all():
                    at = crosses.argmax(axis=1)
                    low, high = np.sort(root_between(lambda x: of(x) - ends, grid[at], grid[at + 1]))
                    return low - 1e-13 * abs(low), high + 1e-13 * abs(high)
        return None

    @cached_property
    def _spreads(self) -> tuple[Array, Array]:
        moments = self.model.moments
        return moments.means().high, moments.variation() / moments.weight

    def _is_flag(self, column: Column) -> bool:
        """Between 0 and 1, only a column of nothing else has the variance m·(1 − m)."""
        moments = self.model.moments
        for at in [block.start for block in self.blocks_with[column] if block.term == (column,)]:
            if (moments.low[at], moments.high[at]) == (0, 1):
                mean, variance = (each[at] for each in self._spreads)
                return bool(abs(variance - mean * (1 - mean)) <= 1e-10 * variance)
        return self.design.kinds[column.name] == "flag"
