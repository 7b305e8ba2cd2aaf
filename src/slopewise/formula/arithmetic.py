"""Parse arithmetic: what stands inside `I()` or a function, or to the left of `~`."""

import math
from collections.abc import Callable, Sequence

from slopewise.formula.tokens import Tokens
from slopewise.formula.transforms.registry import FUNCTIONS, named_levels
from slopewise.formula.tree import (
    BINDING,
    COMPARISONS,
    NEGATION,
    NEGATION_BINDING,
    NOT_BINDING,
    Call,
    Column,
    Expression,
    Number,
    Setting,
    Text,
    columns_in,
    label,
    raised,
)
from slopewise.support import limits
from slopewise.support.arrays import EXACT_IN_FLOAT
from slopewise.support.phrases import did_you_mean, listed, quoted

Resolve = Callable[[str], str]  # from a name as typed to the column that it means

# What other programs call our functions.
ELSEWHERE = {
    "factor": "C",
    "ln": "log",
    "dayofweek": "weekday",
    "wday": "weekday",
    **dict.fromkeys(("ns", "bs", "rcs", "cr", "s"), "spline"),
}


def whole(text: str, resolve: Resolve, what: str) -> Expression:
    """An option that is one expression of the columns, such as a condition."""
    tokens = Tokens(text, what)
    found = expression(tokens, resolve, 0, 0)
    tokens.expect("end", "an operator or the end")
    if not columns_in(found):
        raise tokens.refusal("it names no column", 0)
    return found


def check_depth(tokens: Tokens, depth: int) -> None:
    if depth > limits.FORMULA_NESTING:
        raise tokens.refusal(
            f"it nests more than {limits.FORMULA_NESTING} deep. Compute part of it as a column"
        )


def expression(tokens: Tokens, resolve: Resolve, depth: int, within: int = BINDING["=="]) -> Expression:
    """Arithmetic; and with a `within` of 0, conditions too."""
    check_depth(tokens, depth)
    left: Expression
    if sign := tokens.take("-", "+"):
        left = expression(tokens, resolve, depth + 1, NEGATION_BINDING)
        left = Call(NEGATION, (left,)) if sign.kind == "-" else left
    elif within <= NOT_BINDING and tokens.take("!"):
        left = Call("!", (expression(tokens, resolve, depth + 1, NOT_BINDING),))
    else:
        left = operand(tokens, resolve, depth)
    while BINDING.get(operator := tokens.next.kind, 0) > within:
        tokens.take(operator)
        depth += 1
        first = tokens.next
        if operator in ("==", "!=") and first.kind == "number" and _is_long_whole_number(first.text):
            raise tokens.refusal(
                "a number this long cannot be told from its neighbours. Compute the condition as a column"
            )
        right: Expression
        if (
            operator in COMPARISONS
            and first.kind == "text"
            and (isinstance(left, Column) or named_levels(left))
        ):
            right = _text(tokens, left)
        else:
            right = expression(tokens, resolve, depth, BINDING[operator] - (operator == "^"))
        if operator in COMPARISONS and tokens.next.kind in COMPARISONS:
            raise tokens.refusal("comparisons cannot be chained. Write a < x & x < b")
        left = raised(left, right) if operator == "^" else Call(operator, (left, right))
    return left


def _is_long_whole_number(numeral: str) -> bool:
    return numeral.isdigit() and float(numeral) >= EXACT_IN_FLOAT


def _text(tokens: Tokens, compared: Expression) -> Text:
    token = tokens.expect("text", "a level in quotes")
    numbers = {str(level).lower(): float(at) for level, at in named_levels(compared).items()}
    if numbers and token.text[:3].lower() not in numbers:
        levels = listed(list(map(str, named_levels(compared))), 24, "or")
        raise tokens.refusal(f"{label(compared)} is {levels}, not {quoted(token.text)}", token.place)
    return Text(token.text, numbers.get(token.text[:3].lower()))


def operand(tokens: Tokens, resolve: Resolve, depth: int) -> Expression:
    if tokens.calls():
        return _call(tokens, resolve, depth)
    if token := tokens.take("name", "backticked"):
        return Column(resolve(token.text), token.text)
    if tokens.next.kind == "number":
        return Number(_number(tokens))
    tokens.expect("(", "a column, a number or a function")
    inner = expression(tokens, resolve, depth + 1, 0)
    tokens.expect(")", "a closing bracket")
    return inner


def _call(tokens: Tokens, resolve: Resolve, depth: int) -> Expression:
    name = tokens.expect("name", "a function")
    known = [*FUNCTIONS, "I"]
    if name.text in ("C", "poly", "offset"):
        raise tokens.refusal(f"{name.text}() can only stand as a term, to the right of ~", name.place)
    if name.text not in known:
        hint = f" Did you mean {quoted(ELSEWHERE[name.text])}?" if name.text in ELSEWHERE else ""
        hint = (
            hint
            or did_you_mean(name.text, [*known, "C", "poly", "offset"])
            or " Put `backticks` around a name with brackets."
        )
        raise tokens.refusal(f"there is no function {quoted(name.text)}.{hint}".rstrip("."), name.place)
    tokens.take("(")
    argument = expression(tokens, resolve, depth + 1, 0)
    names = FUNCTIONS[name.text].settings if name.text in FUNCTIONS else ()
    call = Call(name.text, (argument,), _settings(tokens, names))
    takes = f"takes {listed(['a column', *names])}" if names else "takes one argument"
    tokens.expect(")", f"the closing bracket of {name.text}(), which {takes},")
    if name.text == "I":
        return argument
    if problem := FUNCTIONS[name.text].problem_with(call):
        raise tokens.refusal(problem, name.place)
    return call


def _settings(tokens: Tokens, names: Sequence[str]) -> tuple[Setting, ...]:
    """Numbers or lists of them, in the order of `names` or as name=value."""
    found: dict[str, Setting] = {}
    while (left := [name for name in names if name not in found]) and tokens.take(","):
        if keyword := tokens.take("name"):
            if keyword.text not in left:
                raise tokens.refusal(f"expected a number or {listed(left, last='or')} here", keyword.place)
            tokens.expect("=", "=")
        name = keyword.text if keyword else left[0]
        found[name] = Setting(name, _list(tokens) if tokens.take("[") else _number(tokens), bool(keyword))
    return tuple(found.values())


def _list(tokens: Tokens) -> tuple[float, ...]:
    values = [_number(tokens)]
    while tokens.take(","):
        values.append(_number(tokens))
    tokens.expect("]", "a comma or ]")
    return tuple(values)


def _number(tokens: Tokens) -> float:
    sign, token = -1 if tokens.take("-") else 1, tokens.expect("number", "a number")
    if not math.isfinite(float(token.text)):
        raise tokens.refusal("this number is too large", token.place)
    return sign * float(token.text)
