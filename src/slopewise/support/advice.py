"""Advice as data, so that each interface can word it in its own syntax.

>>> message = Message("The spread is unequal. Use ", Advice("cov", "hc3"), ".")
>>> with worded_as(Advice.as_flag):
...     print(message)
The spread is unequal. Use --cov hc3.
>>> print(message)
The spread is unequal. Use cov='hc3'.
"""

import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from slopewise.support.phrases import flag, printable

Value: TypeAlias = str | int | float | bool | tuple[str | int, ...] | None
Syntax: TypeAlias = Callable[["Advice"], str]

# Filled where they are defined. Python passes these to `read`, not to the call that gave the advice.
OPTIONS_OF_READ: set[str] = set()


@dataclass(frozen=True, slots=True)
class Advice:
    """An option, and the value to give it. With no value it is the option's name alone.

    `in_python` is for a flag whose job Python does another way: `Advice("save", in_python="Fit.save")`.
    """

    option: str
    value: Value = None
    in_python: str = ""

    def as_keyword(self) -> str:
        """As it is written in a Python call."""
        value = list(self.value) if isinstance(self.value, tuple) else self.value
        return self.in_python or (self.option if value is None else f"{self.option}={value!r}")

    def as_flag(self) -> str:
        """As it is typed on the command line."""
        name = flag(self.option)
        if self.value is None or isinstance(self.value, bool):
            return f"{name}=false" if self.value is False else name
        values = self.value if isinstance(self.value, tuple) else (self.value,)
        if self.option == "exclude":
            values = (",".join(map(str, values)),)
        return " ".join(f"{name} {shlex.quote(printable(str(each)))}" for each in values)


_SYNTAX: ContextVar[Syntax] = ContextVar("syntax", default=Advice.as_keyword)


@contextmanager
def worded_as(syntax: Syntax) -> Iterator[None]:
    """An interface says once how advice is spelled, and every message that is shown follows it."""
    token = _SYNTAX.set(syntax)
    try:
        yield
    finally:
        _SYNTAX.reset(token)


class Message(str):
    """Words with advice among them. Its own value is worded for Python, and `str` words it for the
    interface in use.

    Join messages with `Message(a, b)` or `a + b`: an f-string keeps one wording, and loses the advice.
    """

    parts: tuple[str | Advice, ...]

    def __new__(cls, *parts: str | Advice) -> Self:
        flat = tuple(each for part in parts for each in (part.parts if isinstance(part, Message) else [part]))
        message = super().__new__(cls, _worded(flat, Advice.as_keyword))
        message.parts = flat
        return message

    def __getnewargs__(self) -> tuple[str | Advice, ...]:  # type: ignore[override]
        return self.parts

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)

    def __str__(self) -> str:
        return self.worded(_SYNTAX.get())

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)

    @property
    def advice(self) -> tuple[Advice, ...]:
        return tuple(part for part in self.parts if isinstance(part, Advice))

    def worded(self, syntax: Syntax) -> str:
        return _worded(self.parts, syntax)


def _worded(parts: tuple[str | Advice, ...], syntax: Syntax) -> str:
    text = "".join([syntax(part) if isinstance(part, Advice) else part for part in parts])
    return text + _way_to_read(parts) if syntax is Advice.as_keyword and text.endswith(".") else text


def _way_to_read(parts: tuple[str | Advice, ...]) -> str:
    """Nothing where the message opens with an option: it is then about one that was given."""
    advised = [part for part in parts if isinstance(part, Advice) and part.option in OPTIONS_OF_READ]
    if not advised or parts[0] == advised[0] or advised[0].in_python:
        return ""
    keyword = advised[0].as_keyword() + "=..." * (advised[0].value is None)
    return f" In place of the data, pass slopewise.read(data, {keyword})."


def between(separator: str, parts: Iterable[str | Advice]) -> Message:
    """As `separator.join`, keeping the advice."""
    return Message(*[each for part in parts for each in (separator, part)][1:])


def worded_throughout(data: Any) -> Any:
    """Nested dicts and lists, with each message as plain text. Lists of numbers are not searched."""
    if isinstance(data, dict):
        return {key: worded_throughout(value) for key, value in data.items()}
    if isinstance(data, list) and data and isinstance(data[0], dict | str):
        return [worded_throughout(each) for each in data]
    return str(data) if isinstance(data, Message) else data
