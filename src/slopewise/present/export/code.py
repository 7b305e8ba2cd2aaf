"""A formula's expressions in other languages, written from its own tree."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from slopewise.design.design import Design
from slopewise.formula.transforms.protocol import literal
from slopewise.formula.transforms.registry import TRANSFORMS, named_levels
from slopewise.formula.tree import Category, Column, Expression, Number, Text, columns_in, matched_level
from slopewise.support.level import Level


class Language(NamedTuple):
    name: Literal["sql", "javascript"]
    number: Callable[[str], str]  # these spell a column by its name
    level: Callable[[str], str]
    clock: Callable[[str], str]
    text: Callable[[str], str]
    translated: Callable[[str], str] = str  # a transform's pattern, in a dialect of the language


def written(expression: Expression, design: Design, language: Language) -> str:
    if isinstance(expression, Column):
        return language.number(expression.name)
    if isinstance(expression, Number | Text):
        return literal(expression.value if isinstance(expression, Number) else expression.days or 0.0)
    transform = TRANSFORMS[expression.function]
    pattern = language.translated(
        getattr(transform.code(expression, design.state_of(expression)), language.name)
    )
    if transform.reads_clock:
        return pattern.format(language.clock(columns_in(expression)[0].name))
    if (match := matched_level(expression)) is not None:
        return pattern.format(language.level(match[0].name), language.text(match[1]))
    return pattern.format(*[written(each, design, language) for each in expression.arguments])


def keys_of(category: Category, design: Design) -> tuple[Level, ...]:
    """What `written` gives for each of its levels."""
    numbers = named_levels(category.values)
    return tuple(numbers.get(level, level) for level in design.levels[category])
