"""Parse arithmetic: what stands inside `I()` or a function, or to the left of `~`."""

import math
from collections.abc import Callable

from slopewise.formula.functions import FUNCTIONS, LEARNED
from slopewise.formula.tokens import Tokens
from slopewise.formula.tree import (
    BINDING,
    NEGATION_BINDING,
    Arithmetic,
    Call,
    Column,
    Expression,
    Negation,
    Number,
)
from slopewise.support import limits
from slopewise.support.phrases import did_you_mean, quoted

Resolve = Callable[[str], str]  # from a name as typed to the column that it means


def check_depth(tokens: Tokens, depth: int) -> None:
    if depth > limits.FORMULA_NESTING:
        raise tokens.refusal(
            f"it nests more than {limits.FORMULA_NESTING} deep. Compute part of it as a column"
        )


def expression(tokens: Tokens, resolve: Resolve, depth: int, within: int = 0) -> Expression:
    check_depth(tokens, depth)
    left: Expression
    if sign := tokens.take("-", "+"):
        left = expression(tokens, resolve, depth + 1, NEGATION_BINDING)
        left = Negation(left) if sign.kind == "-" else left
    else:
        left = operand(tokens, resolve, depth)
    while BINDING.get(operator := tokens.next.kind, 0) > within:
        tokens.take(operator)
        depth += 1
        right = expression(tokens, resolve, depth, BINDING[operator] - (operator == "^"))
        left = left if operator == "^" and right == Number(1.0) else Arithmetic(operator, left, right)
    return left


def operand(tokens: Tokens, resolve: Resolve, depth: int) -> Expression:
    if tokens.calls():
        return _call(tokens, resolve, depth)
    if token := tokens.take("name", "backticked"):
        return Column(resolve(token.text), token.text)
    if token := tokens.take("number"):
        if not math.isfinite(float(token.text)):
            raise tokens.refusal("this number is too large", token.place)
        return Number(float(token.text))
    tokens.expect("(", "a column, a number or a function")
    inner = expression(tokens, resolve, depth + 1)
    tokens.expect(")", "a closing bracket")
    return inner


def _call(tokens: Tokens, resolve: Resolve, depth: int) -> Expression:
    name = tokens.expect("name", "a function")
    known = [*FUNCTIONS, *LEARNED, "I"]
    if name.text in ("C", "poly"):
        raise tokens.refusal(f"{name.text}() can only stand as a term, to the right of ~", name.place)
    if name.text not in known:
        hint = {"factor": " Did you mean 'C'?", "ln": " Did you mean 'log'?"}.get(name.text)
        hint = (
            hint
            or did_you_mean(name.text, [*known, "C", "poly"])
            or " Put `backticks` around a name with brackets."
        )
        raise tokens.refusal(f"there is no function {quoted(name.text)}.{hint}".rstrip("."), name.place)
    tokens.take("(")
    argument = expression(tokens, resolve, depth + 1)
    tokens.expect(")", f"the closing bracket of {name.text}(), which takes one argument,")
    return argument if name.text == "I" else Call(name.text, argument)
