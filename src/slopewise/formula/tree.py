"""The values that a formula is parsed into."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from slopewise.support.level import Level, level_label


@dataclass(frozen=True, slots=True)
class Column:
    name: str  # as the data spell it
    typed: str = field(compare=False)  # as the formula does


@dataclass(frozen=True, slots=True)
class Number:
    value: float


@dataclass(frozen=True, slots=True)
class Call:
    function: str
    argument: "Expression"


@dataclass(frozen=True, slots=True)
class Arithmetic:
    operator: str  # one of + - * / ^
    left: "Expression"
    right: "Expression"


@dataclass(frozen=True, slots=True)
class Negation:
    operand: "Expression"


Expression: TypeAlias = Column | Number | Call | Arithmetic | Negation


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

    @cached_property
    def factors(self) -> list[Factor]:
        """Of the terms, with repeats."""
        return [factor for term in self.terms for factor in term]

    @cached_property
    def columns(self) -> list[str]:
        return [column.name for column in columns_in(self.response, *self.factors)]


def parts(factor: Factor) -> Iterator[Factor]:
    """A factor and all that it is made of, innermost first."""
    match factor:
        case Call(_, inner) | Negation(inner) | Category(inner):
            yield from parts(inner)
        case Arithmetic(_, left, right):
            yield from parts(left)
            yield from parts(right)
    yield factor


def columns_in(*factors: Factor) -> list[Column]:
    return list({part: None for factor in factors for part in parts(factor) if isinstance(part, Column)})


BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "^": 4}
NEGATION_BINDING = 3
PLAIN_NAME = r"(?:[^\W\d]|\.(?!\d)(?=[\w.]))[\w.\u0300-\u036f]*"


def backticked(name: str) -> str:
    """A column's name as a formula must spell it."""
    return name if re.fullmatch(PLAIN_NAME, name) else "`" + name.replace("`", "``") + "`"


def label(factor: Factor, within: int = 0, spell: Callable[[str], str] = str) -> str:
    """The name of a factor, spaced as R spaces it; in brackets if it binds less than `within`."""
    match factor:
        case Column(_, typed):
            return spell(typed)
        case Number(value):
            return level_label(value)
        case Category(values):
            return label(values, within, spell)
        case Call(function, argument):
            return f"{function}({label(argument, 0, spell)})"
        case Negation(operand):
            text, binding = "-" + label(operand, NEGATION_BINDING, spell), NEGATION_BINDING
        case Arithmetic(operator, left, right):
            binding = BINDING[operator]
            between = operator if operator in "/^" else f" {operator} "
            left_within, right_within = (
                (binding + 1, NEGATION_BINDING) if operator == "^" else (binding, binding + 1)
            )
            text = label(left, left_within, spell) + between + label(right, right_within, spell)
    return f"({text})" if binding < within else text


def typed(factor: Factor) -> str:
    """A factor as one would type it into a formula."""
    text = label(factor, 0, backticked)
    if isinstance(factor, Category):
        return f"C({text})" if factor.asked else text
    is_power = (
        isinstance(factor, Arithmetic) and factor.operator == "^" and isinstance(factor.left, Column | Call)
    )
    return f"I({text})" if isinstance(factor, Arithmetic | Negation) and not is_power else text
