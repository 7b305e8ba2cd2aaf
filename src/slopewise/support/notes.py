"""Remarks that travel with a result."""

import inspect
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from slopewise.support.advice import Advice, Message
from slopewise.support.errors import SlopewiseWarning
from slopewise.support.phrases import wrapped


@dataclass(frozen=True, slots=True)
class Note:
    """Something done to the data, or undefined: a `code` for programs and a `message` for people.

    A `serious` note is also a warning.
    """

    code: str
    message: str
    serious: bool = False

    @property
    def advice(self) -> tuple[Advice, ...]:
        """The options that the message names, each with its `option` and `value`."""
        return Message(self.message).advice


def note_lines(messages: Iterable[str]) -> list[str]:
    return [wrapped(message, "Note: ", "  ") for message in messages]


def on_dropped_rows(notes: Iterable[Note]) -> list[Note]:
    return [note for note in notes if note.code.startswith("dropped")]


def warn_of(notes: Iterable[Note]) -> None:
    for note in notes:
        if note.serious:
            warnings.warn(note.message, SlopewiseWarning, stacklevel=_callers_level())


def _callers_level() -> int:
    """The stack level of the user's own line, so that the warning points there."""
    package = str(Path(__file__).parents[1])
    frame, level = inspect.currentframe(), 0
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    return level
