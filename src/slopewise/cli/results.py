"""What several commands do with their results."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path

import slopewise as sw
from slopewise.support.notes import note_lines


def inputs_of(model: str, data: "sw.Source | None" = None) -> list[Path]:
    """The files that a command on a saved model must not write over."""
    return [Path(model).expanduser(), *(data.paths if data else ())]


def print_fit(fit: "sw.Fit", as_json: bool) -> None:
    print(json.dumps(fit.to_dict(), allow_nan=False) if as_json else fit.to_text(sys.stdout.isatty()))


def print_notes(messages: Iterable[str]) -> None:
    for line in note_lines(messages):
        print(line, file=sys.stderr)
