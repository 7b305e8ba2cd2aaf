"""The options as flags, and how the words typed for them become values."""

from collections.abc import Mapping, Sequence
from dataclasses import field, make_dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

import slopewise as sw
from slopewise.cli.words import columns_in, own_words, strays_in
from slopewise.options import FIT_OPTIONS, READ_OPTIONS, column_names
from slopewise.support.advice import Advice
from slopewise.support.declarations import COLUMN, Option

Positional = Annotated[str, Parameter(allow_leading_hyphen=True)]
File = Annotated[str | None, Parameter(metavar="FILE")]
Saved = Annotated[str, Parameter(help="A file made by fit --save.")]
Json = Annotated[bool, Parameter(name="--json", help="Print the results as JSON.")]
# These say where things are in one kind of file. The rest say how values are written, in any file.
_OF_A_LAYOUT = ("separator", "encoding", "header_row", "sheet")


def _takes_many_words(option: Option) -> bool:
    return option.several and option.values.metavar in ("COLUMN", "ROW")


def _as_parameter(option: Option) -> Any:
    """Every value arrives as text, so the option's own check is the one that refuses it."""
    metavar = option.values.metavar
    repeats = option.several or metavar == "TERM=VALUE"
    word: Any = Literal[option.choices] | str if option.choices else str  # the choices serve completion
    meaning = option.help(Advice.as_flag, lambda choice: choice if choice[0].isalnum() else repr(choice))
    many = _takes_many_words(option)
    if not metavar:
        return Annotated[bool | None, Parameter(help=meaning, show_choices=False)]
    return Annotated[
        (list[word] if repeats else word) | None,
        Parameter(
            help=meaning + " May be repeated." * (repeats and not many),
            metavar="ROW,ROW..." if metavar == "ROW" else metavar + "..." * many,
            show_choices=False,
            consume_multiple=1 if many else False,  # at least one
            allow_leading_hyphen=metavar == "VALUE",
        ),
    ]


def _flags_for(options: Mapping[str, Option]) -> Any:
    flags = [(name, _as_parameter(option), field(default=None)) for name, option in options.items()]
    return make_dataclass("Flags", flags, frozen=True, kw_only=True)


def _values(flags: object, options: Mapping[str, Option]) -> dict[str, Any]:
    typed = {name: words for name in options if (words := getattr(flags, name)) is not None}
    return {name: _value(words, options[name]) for name, words in typed.items()}


def _value(typed: Any, option: Option) -> Any:
    match option.values.metavar:
        case "N":
            return whole(typed)
        case "NUMBER":
            return number(typed)
        case "ROW":
            return [whole(row) for word in own_words(typed) for row in word.split(",") if row.strip()]
        case "TERM=VALUE":
            return _by_term(typed) if "=" in typed[0] else " ".join(typed)
    return typed


def whole(text: str) -> Any:
    """2, 2.0 or 1e3 as an int. Anything else stays text, to be refused: nothing is rounded."""
    try:
        value = Decimal(text)
    except InvalidOperation:
        return text
    is_whole = value.is_finite() and value.adjusted() < 20 and value == value.to_integral_value()
    return int(value) if is_whole else text


def number(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return text


def _by_term(words: list[str]) -> dict[str, Any]:
    pairs = [
        pair.rpartition("=")
        for word in words
        for pair in (word.split(",") if word.count("=") > 1 else [word])
    ]
    return {term.strip(): number(value) for term, _, value in pairs}


@Parameter(name="*", group=Group("Reading the file", sort_key=3))
class Reading(_flags_for(READ_OPTIONS)):  # type: ignore[misc]
    """The options of `read`."""

    def options(self) -> dict[str, Any]:
        return _values(self, READ_OPTIONS)

    def open(self, files: Sequence[str]) -> "sw.Source":
        if not files:
            raise sw.SlopewiseError("Name a file of data, as in: slopewise fit data.csv 'y ~ x'")
        return sw.read(list(files), **self.options())

    def open_data(self, path: str | None) -> "sw.Source | None":
        """The file of --data, if there is one."""
        if path is None and self.options():
            raise sw.SlopewiseError("The flags for reading a file apply only with --data.")
        return None if path is None else self.open([path])

    def open_beside(self, path: str, source: "sw.Source") -> "sw.Source":
        """A second file, read by the same conventions, and by the same layout if it is of the same kind."""
        same_kind = any(Path(path).suffix.lower() == each.suffix.lower() for each in source.paths)
        left_out = ("skip_footer", *(() if same_kind else _OF_A_LAYOUT))
        return sw.read(path, **self.options() | dict.fromkeys(left_out))


@Parameter(name="*", group=Group("The model", sort_key=2))
class Modelling(_flags_for(FIT_OPTIONS)):  # type: ignore[misc]
    """The options of `fit`."""

    def options(self, source: "sw.Source") -> dict[str, Any]:
        values = _values(self, FIT_OPTIONS)
        lists = [name for name in self.naming_columns if FIT_OPTIONS[name].several]
        return values | {name: columns_in(values[name], source) for name in lists}

    def columns(self, source: "sw.Source") -> list[str]:
        """The columns that the options name."""
        values = self.options(source)
        return [column for name in self.naming_columns for column in column_names(name, values[name])]

    @property
    def naming_columns(self) -> list[str]:
        return [
            name for name, option in FIT_OPTIONS.items() if option.values is COLUMN and getattr(self, name)
        ]

    @property
    def strays(self) -> list[str]:
        return strays_in(
            *[getattr(self, name) for name, each in FIT_OPTIONS.items() if _takes_many_words(each)]
        )
