"""A formula's expressions in other languages, written from its own tree."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from slopewise.design.design import Design
from slopewise.formula.transforms.protocol import literal
from slopewise.formula.transforms.registry import TRANSFORMS
from slopewise.formula.tree import Column, Expression, Number, Text, matched_level


class Language(NamedTuple):
    name: Literal["sql", "javascript"]
    number: Callable[[str], str]  # these spell a column by its name
    level: Callable[[str], str]
    text: Callable[[str], str]


def written(expression: Expression, design: Design, language: Language) -> str:
    if isinstance(expression, Column):
        return language.number(expression.name)
    if isinstance(expression, Number | Text):
        return literal(expression.value if isinstance(expression, Number) else expression.days or 0.0)
    pattern: str = getattr(
        TRANSFORMS[expression.function].code(expression, design.state_of(expression)), language.name
    )
    if (match := matched_level(expression)) is not None:
        return pattern.format(language.level(match[0].name), language.text(match[1]))
    return pattern.format(*[written(each, design, language) for each in expression.arguments])
