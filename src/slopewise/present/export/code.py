"""A formula's expressions in other languages, written from its own tree."""

from collections.abc import Callable
from typing import Literal

from slopewise.design.design import Design
from slopewise.formula.transforms.protocol import literal
from slopewise.formula.transforms.registry import TRANSFORMS
from slopewise.formula.tree import Column, Expression, Number


def written(
    expression: Expression,
    design: Design,
    language: Literal["sql", "javascript"],
    column: Callable[[str], str],
) -> str:
    """`column` spells a column's name."""
    if isinstance(expression, Column):
        return column(expression.name)
    if isinstance(expression, Number):
        return literal(expression.value)
    pattern: str = getattr(
        TRANSFORMS[expression.function].code(expression, design.state_of(expression)), language
    )
    return pattern.format(*[written(each, design, language, column) for each in expression.arguments])
