"""How an option is declared, and what follows from that: its check, its help and its signature."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin

from slopewise.support.advice import Advice, Message, Syntax
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import listed, quoted

Value = TypeVar("Value")
Function = TypeVar("Function", bound=Callable[..., Any])
Metavar = Literal["N", "NUMBER", "COLUMN", "ROW", "TEXT", "CHOICE", "VALUE", "TERM=VALUE", ""]


@dataclass(frozen=True, slots=True)
class Values(Generic[Value]):
    """Values that an option may have. `metavar` says how one is typed: it is empty for a switch."""

    wanted: str
    metavar: Metavar
    allows: Callable[[Any], bool]
    convert: Callable[[Any], Value]

    def __call__(self, name: str, value: Any) -> Value:
        if not self.allows(value):
            shown = "an array" if getattr(value, "ndim", 0) else quoted(value)
            raise SlopewiseError(Advice(name), f" must be {self.wanted}, not {shown}.")
        return self.convert(value)

    def each(self, name: str, values: Any) -> tuple[Value, ...]:
        """One value or several, without repeats."""
        several = [values] if is_single(values) else values
        return tuple(dict.fromkeys(self(name, value) for value in several))


def is_single(value: object) -> bool:
    return isinstance(value, str) or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0


def numbers(wanted: str, within: Callable[[float], bool]) -> Values[float]:
    def allows(value: Any) -> bool:
        try:
            return isinstance(value, Real) and not isinstance(value, bool) and within(float(value))
        except OverflowError:
            return False

    return Values(wanted, "NUMBER", allows, float)


def whole_numbers(least: int = 0, metavar: Metavar = "N") -> Values[int]:
    def allows(value: Any) -> bool:
        return isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) < 2**63

    return Values(f"a whole number, {least} or more", metavar, allows, int)


FINITE = numbers("a finite number", math.isfinite)
ABOVE_ZERO = numbers("a number above zero", lambda value: 0 < value < math.inf)
SHARE = numbers("a number between 0 and 1", lambda value: 0 < value < 1)
COLUMN = Values(
    "the name of a column in the data", "COLUMN", lambda value: isinstance(value, str) and value != "", str
)
TEXT = Values("text", "TEXT", lambda value: isinstance(value, str), str)
LEVEL = Values("one of the outcomes", "VALUE", lambda value: isinstance(value, str | Real), str)
SWITCH = Values(
    "True or False", "", lambda value: not isinstance(value, Iterable) and value in (True, False), bool
)
NUMBER_BY_TERM: Values[dict[str, float]] = Values(
    "a finite number for each term",
    "TERM=VALUE",
    lambda value: isinstance(value, Mapping) and all(map(FINITE.allows, value.values())),
    lambda value: {str(term): float(number) for term, number in value.items()},
)
_NO_OTHERS = Values("", "CHOICE", lambda value: False, str)


@dataclass(frozen=True, slots=True)
class Option:
    """Annotates a key of a TypedDict. It may be one of the words in its `Literal`, or one of `values`."""

    meaning: str
    values: Values[Any] = _NO_OTHERS
    default: Any = None
    several: bool = False
    # These two come from the key's type.
    hint: Any = None
    choices: tuple[str, ...] = ()

    def read(self, name: str, value: Any) -> Any:
        if isinstance(value, str) and (word := value.strip().lower().replace("-", "_")) in self.choices:
            return word
        values = self.values
        if self.choices:
            wanted = [*map(quoted, self.choices), *filter(None, [values.wanted])]
            values = replace(values, wanted=listed(wanted, 20, "or"))
        return values.each(name, value) if self.several else values(name, value)

    def help(self, syntax: Syntax, word: Callable[[str], str]) -> str:
        """`word` spells a choice."""
        text = "".join(
            [syntax(each) if isinstance(each, Advice) else each for each in Message(self.meaning).parts]
        )
        choices = [word(each) + " (default)" * (each == self.default) for each in self.choices]
        if choices:
            text += (
                f" {'One of' if self.values is _NO_OTHERS else 'It may also be'} {listed(choices, 20, 'or')}."
            )
        elif self.values.metavar and self.default not in (None, ()):
            text += f" The default is {self.default}."
        return text


def options_in(keys: type) -> dict[str, Option]:
    """The options of a TypedDict, whose keys are each `Annotated[type, Option(...)]`."""
    declared = {name: get_args(annotation) for name, annotation in keys.__annotations__.items()}
    return {
        name: replace(option, hint=hint, choices=_words_in(hint)) for name, (hint, option) in declared.items()
    }


def _words_in(hint: Any) -> tuple[str, ...]:
    if get_origin(hint) is Literal:
        return get_args(hint)
    return tuple(word for part in get_args(hint) for word in _words_in(part))


def taking(options: Mapping[str, Option]) -> Callable[[Function], Function]:
    """Spell out a function's `**options` in its signature and docstring, for `help` and for notebooks."""

    def spell_out(function: Function) -> Function:
        signature = inspect.signature(function)
        own = {name: each for name, each in signature.parameters.items() if each.kind != each.VAR_KEYWORD}
        added = {name: option for name, option in options.items() if name not in own}
        keywords = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=each.default, annotation=each.hint
            )
            for name, each in added.items()
        ]
        entries = [f"{name}\n    {each.help(Advice.as_keyword, repr)}" for name, each in added.items()]
        function.__signature__ = signature.replace(parameters=[*own.values(), *keywords])  # type: ignore[attr-defined]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Options", "-------", *entries])
        return function

    return spell_out
