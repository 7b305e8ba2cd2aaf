"""The values that a formula is parsed into."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from slopewise.support.level import Level, level_label


@dataclass(frozen=True, slots=True)
class Column:
    name: str  # as the data spell it
    typed: str = field(compare=False)  # as the formula does


@dataclass(frozen=True, slots=True)
class Number:
    value: float


@dataclass(frozen=True, slots=True)
class Text:
    """A level or a date in quotes, to compare a column with."""

    value: str
    days: float | None = None  # what it counts as, where it is a date or a part of one


@dataclass(frozen=True, slots=True)
class Setting:
    """An argument that is the same for every row, such as a period."""

    name: str
    value: float | tuple[float, ...]
    is_named: bool = field(default=False, compare=False)  # whether it was typed as name=value


@dataclass(frozen=True, slots=True)
class Call:
    """A transform of some expressions: a function, or an operator such as + or ^."""

    function: str
    arguments: tuple["Expression", ...]
    settings: tuple[Setting, ...] = ()
    column: str | None = None  # which one, of a transform that gives several

    @property
    def whole(self) -> "Call":
        return self if self.column is None else Call(self.function, self.arguments, self.settings)

    def setting(self, name: str, default: Any = None) -> Any:
        return next((each.value for each in self.settings if each.name == name), default)


Expression: TypeAlias = Column | Number | Text | Call


def matched_level(expression: "Factor") -> tuple[Column, str] | None:
    """The column and the level, if this compares one with the other."""
    match expression:
        case Call(_, (Column() as column, Text(level, None))):
            return column, level
    return None


def raised(base: Expression, exponent: Expression) -> Expression:
    return base if exponent == Number(1.0) else Call("^", (base, exponent))


@dataclass(frozen=True, slots=True)
class Category:
    """`C(values)`, or a text column once the data have shown it to be one."""

    values: Expression
    base: Level | None = field(default=None, compare=False)
    asked: bool = field(default=True, compare=False)


Factor: TypeAlias = Expression | Category
Term: TypeAlias = tuple[Factor, ...]


@dataclass(frozen=True, eq=False)
class Formula:
    response: Expression
    terms: tuple[Term, ...]
    intercept: bool
    offset: Expression | None = None  # added with a coefficient of 1
    # After bars: the columns of each absorbed effect; the terms that are instrumented, and by which.
    absorbed: tuple[tuple[str, ...], ...] = ()
    instrumented: tuple[Term, ...] = ()
    instruments: tuple[Term, ...] = ()
    # These come from options.
    weights: Expression | None = None
    where: Expression | None = None
    trials: Expression | None = None

    @cached_property
    def crossed(self) -> dict[str, tuple[str, ...]]:
        """The columns of each absorbed effect that has several, by its name."""
        return {":".join(names): names for names in self.absorbed if names[1:]}

    @cached_property
    def factors(self) -> list[Factor]:
        """Of the terms, with repeats, and any offset."""
        return [*[factor for term in self.terms for factor in term], *filter(None, [self.offset])]

    @cached_property
    def expressions(self) -> list[Factor]:
        """All that is worked out for a row that is used."""
        return [self.response, *self.factors, *filter(None, [self.weights, self.trials])]

    @cached_property
    def columns(self) -> list[str]:
        return [column.name for column in columns_in(*self.expressions, *filter(None, [self.where]))]


def parts(factor: Factor) -> Iterator[Factor]:
    """A factor and all that it is made of, innermost first."""
    match factor:
        case Category(values):
            yield from parts(values)
        case Call(_, arguments):
            for argument in arguments:
                yield from parts(argument)
    yield factor


def calls_in(*factors: Factor) -> list[Call]:
    return [part for each in factors for part in parts(each) if isinstance(part, Call)]


def used_as_numbers(factor: Factor) -> Iterator[Column]:
    """The columns that are read as numbers for it, rather than as levels."""
    match factor:
        case Column():
            yield factor
        case Category(Call() as values):
            yield from used_as_numbers(values)
        case Call(_, arguments) if matched_level(factor) is None:
            for argument in arguments:
                yield from used_as_numbers(argument)


def columns_in(*factors: Factor) -> list[Column]:
    found: dict[str, Column] = {}
    for factor in factors:
        for part in (factor,) if isinstance(factor, Column) else parts(factor):
            if isinstance(part, Column):
                found.setdefault(part.name, part)
    return list(found.values())


COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
BINDING = {"|": 1, "&": 2, **dict.fromkeys(COMPARISONS, 4), "+": 5, "-": 5, "*": 6, "/": 6, "^": 8}
NEGATION, NEGATION_BINDING, NOT_BINDING = "negate", 7, 3
PREFIXES = {NEGATION: ("-", NEGATION_BINDING), "!": ("!", NOT_BINDING)}
PLAIN_NAME = r"(?:[^\W\d]|\.(?!\d)(?=[\w.]))[\w.\u0300-\u036f]*"
_PLAIN_NAME = re.compile(PLAIN_NAME)


def backticked(name: str) -> str:
    """A column's name as a formula must spell it."""
    is_plain = (name.isascii() and name.isidentifier()) or _PLAIN_NAME.fullmatch(name)
    return name if is_plain else "`" + name.replace("`", "``") + "`"


def label(factor: Factor, within: int = 0, spell: Callable[[str], str] = str) -> str:
    """The name of a factor, spaced as R spaces it; in brackets if it binds less than `within`."""
    match factor:
        case Column(_, typed):
            return spell(typed)
        case Number(value):
            return level_label(value)
        case Text(value):
            return f"'{value}'" if '"' in value else f'"{value}"'
        case Category(values):
            return label(values, within, spell)
        case Call(function, (operand,)) if function in PREFIXES:
            sign, binding = PREFIXES[function]
            text = sign + label(operand, NEGATION_BINDING, spell)
        case Call(operator, (left, right)) if operator in BINDING:
            binding = BINDING[operator]
            between = operator if operator in "/^" else f" {operator} "
            left_within, right_within = (
                (binding + 1, NEGATION_BINDING) if operator == "^" else (binding, binding + 1)
            )
            text = label(left, left_within, spell) + between + label(right, right_within, spell)
        case Call(function, arguments, settings, column):
            inside = [*[label(each, 0, spell) for each in arguments], *map(_setting_label, settings)]
            return f"{function}({', '.join(inside)})" + ("" if column is None else f"[{column}]")
    return f"({text})" if binding < within else text


def term_label(term: Term) -> str:
    return ":".join([label(factor) for factor in term])


def _setting_label(setting: Setting) -> str:
    value = setting.value
    text = f"[{', '.join(map(level_label, value))}]" if isinstance(value, tuple) else level_label(value)
    return f"{setting.name}={text}" if setting.is_named else text


def _is_operation(factor: Factor) -> bool:
    return isinstance(factor, Call) and (factor.function in BINDING or factor.function in PREFIXES)


def typed(factor: Factor) -> str:
    """A factor as one would type it into a formula."""
    text = label(factor, 0, backticked)
    if isinstance(factor, Category):
        return f"C({text})" if factor.asked else text
    is_power = isinstance(factor, Call) and factor.function == "^" and not _is_operation(factor.arguments[0])
    return f"I({text})" if _is_operation(factor) and not is_power else text
