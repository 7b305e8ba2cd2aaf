"""A formula's expressions in other languages, written from its own tree."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from slopewise.design.design import Design
from slopewise.formula.transforms.conditions import Condition, indicator_sql
from slopewise.formula.transforms.protocol import literal
from slopewise.formula.transforms.registry import TRANSFORMS, named_levels, outermost
from slopewise.formula.tree import Call, Category, Column, Expression, Number, Text, columns_in, matched_level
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
    if language.name == "sql" and isinstance(transform, Condition):
        return indicator_sql(_truth_in_sql(expression, design, language))
    pattern = getattr(transform.code(expression, design.state_of(expression)), language.name)
    return language.translated(pattern).format(*_arguments(expression, design, language))


def _arguments(call: Call, design: Design, language: Language) -> list[str]:
    if TRANSFORMS[call.function].reads_clock:
        return [language.clock(columns_in(call)[0].name)]
    if (match := matched_level(call)) is not None:
        return [language.level(match[0].name), language.text(match[1])]
    return [written(each, design, language) for each in call.arguments]


def _truth_in_sql(expression: Expression, design: Design, language: Language) -> str:
    """A truth is spelled twice to become a number, so each link of a chain of them would double the text."""
    if not (isinstance(expression, Call) and isinstance(condition := outermost(expression), Condition)):
        return f"{written(expression, design, language)} <> 0"
    if condition.is_logical:
        return condition.sql.format(
            *[f"({_truth_in_sql(each, design, language)})" for each in expression.arguments]
        )
    return condition.sql.format(*_arguments(expression, design, language))


def keys_of(category: Category, design: Design) -> tuple[Level, ...]:
    """What `written` gives for each of its levels."""
    numbers = named_levels(category.values)
    return tuple(numbers.get(level, level) for level in design.levels[category])
