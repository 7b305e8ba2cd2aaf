"""What a user may say about a file, in place of what would be found."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

import polars as pl

from slopewise.support.advice import Advice, between
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted
from slopewise.table.text.lines import SPACES
from slopewise.table.values import dates
from slopewise.table.values.spelling import Conventions

_NAMED_SEPARATORS = {
    "tab": "\t",
    "\\t": "\t",
    "space": SPACES,
    "spaces": SPACES,
    "comma": ",",
    "semicolon": ";",
    "bar": "|",
}


@dataclass(frozen=True, slots=True)
class Overrides:
    """The options of `read`, which have passed the checks of their declarations."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    sheet: str | int | None = None
    date_format: str | None = None
    thousands: str | None = None
    blanks: tuple[object, ...] | None = None
    skip_footer: int | None = None
    exact_levels: bool | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            separator = _NAMED_SEPARATORS.get(self.separator, self.separator)
            if len(str(separator).encode()) != 1 or separator in '"\r\n':
                raise SlopewiseError(
                    Advice("separator"),
                    f" must be one plain character, or 'tab' or 'space', not {quoted(separator)}.",
                )
            object.__setattr__(self, "separator", separator)
        if self.thousands is not None and (
            self.thousands not in (",", ".", " ", "'", "_") or self.thousands == self.decimal
        ):
            raise SlopewiseError(
                Advice("thousands"),
                " must be a comma, point, space, apostrophe or underscore, and not the decimal mark.",
            )
        if self.date_format is not None:
            try:
                dates.with_format(pl.Series(["0"]), self.date_format)
            except pl.exceptions.PolarsError:
                raise SlopewiseError(
                    Advice("date_format"),
                    f" {quoted(self.date_format)} is not a format such as '%d/%m/%Y %H:%M'.",
                ) from None

    @property
    def conventions(self) -> Conventions:
        words = tuple(str(blank).strip() for blank in self.blanks or () if blank is not None)
        return Conventions(
            self.decimal, self.thousands, self.date_format, words, bool(self.exact_levels), in_file=True
        )

    @property
    def given(self) -> dict[str, object]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def refuse(self, names: Iterable[str], what: str) -> None:
        """No option is ever ignored."""
        if given := [Advice(name) for name in names if name in self.given]:
            raise SlopewiseError(
                between(" and ", given),
                f" cannot apply to {what}. Leave {'them' if given[1:] else 'it'} out.",
            )


LAYOUT = ("separator", "encoding", "header_row", "sheet", "skip_footer")
