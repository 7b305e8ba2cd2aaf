"""Advice as data, so that each interface can word it in its own syntax.

>>> message = Message("The spread is unequal. Use ", Advice("cov", "hc3"), ".")
>>> message, message.worded(Advice.as_flag)
("The spread is unequal. Use cov='hc3'.", 'The spread is unequal. Use --cov hc3.')
"""

import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self, TypeAlias

from slopewise.support.phrases import printable

Value: TypeAlias = str | int | float | bool | tuple[str | int, ...] | None


@dataclass(frozen=True, slots=True)
class Advice:
    """An option, and the value to give it. With no value it is the option's name alone."""

    option: str
    value: Value = None

    def as_keyword(self) -> str:
        """As it is written in a Python call."""
        value = list(self.value) if isinstance(self.value, tuple) else self.value
        return self.option if value is None else f"{self.option}={value!r}"

    def as_flag(self) -> str:
        """As it is typed on the command line."""
        name = self.option.replace("_", "-")
        if self.value is None or isinstance(self.value, bool):
            return f"--no-{name}" if self.value is False else f"--{name}"
        values = self.value if isinstance(self.value, tuple) else (self.value,)
        if all(isinstance(each, int) for each in values):
            values = (",".join(map(str, values)),)
        return " ".join(f"--{name} {shlex.quote(printable(str(each)))}" for each in values)


class Message(str):
    """Words with advice among them. As a plain string, it is worded for Python.

    Join messages with `Message(a, b)` or `a + b`: an f-string keeps only the Python wording.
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

    @property
    def advice(self) -> tuple[Advice, ...]:
        return tuple(part for part in self.parts if isinstance(part, Advice))

    def worded(self, spell: Callable[[Advice], str]) -> str:
        return _worded(self.parts, spell)


def _worded(parts: Iterable[str | Advice], spell: Callable[[Advice], str]) -> str:
    return "".join([spell(part) if isinstance(part, Advice) else part for part in parts])


def between(separator: str, parts: Iterable[str | Advice]) -> Message:
    """As `separator.join`, keeping the advice."""
    return Message(*[each for part in parts for each in (separator, part)][1:])
