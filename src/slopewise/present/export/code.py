"""A formula's expressions in other languages, written from its own tree."""

from collections.abc import Callable
from dataclasses import dataclass

from slopewise.design.design import Design
from slopewise.formula.functions import FUNCTIONS, Function
from slopewise.formula.tree import Arithmetic, Call, Column, Expression, Negation, Number


@dataclass(frozen=True, slots=True)
class Language:
    column: Callable[[str], str]
    number: Callable[[float], str]
    function: Callable[[Function], str]
    divide: str
    power: Callable[[Expression], str]  # given the exponent


def written(expression: Expression, design: Design, language: Language) -> str:
    def of(inner: Expression) -> str:
        return written(inner, design, language)

    match expression:
        case Column(name):
            return language.column(name)
        case Number(value):
            return language.number(value)
        case Negation(operand):
            return f"(-{of(operand)})"
        case Call(function, argument) if function in FUNCTIONS:
            return language.function(FUNCTIONS[function]).format(of(argument))
        case Call(function, argument):
            standard = design.standards[expression]
            centred = (
                f"({of(argument)} - {language.number(standard.mean[0])} - "
                f"{language.number(standard.mean[1])})"
            )
            return f"({centred} / {language.number(standard.spread)})" if function == "scale" else centred
        case Arithmetic(operator, left, right):
            pattern = {"/": language.divide, "^": language.power(right)}.get(
                operator, f"({{0}} {operator} {{1}})"
            )
            return pattern.format(of(left), of(right))
