"""The flags that several commands share, and how their values are read."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import Group, Parameter

from slopewise import api
from slopewise.cli.words import columns_in, own_words, strays_in
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted
from slopewise.table.base import Table
from slopewise.table.sources.overrides import LAYOUT, Overrides
from slopewise.table.values.spelling import Conventions

Words = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Positional = Annotated[str, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group=Group("Reading the file", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How the file is laid out, where that is not found by itself.

    Parameters
    ----------
    separator
        One character, or tab or space.
    decimal
        The decimal mark: . or ,
    thousands
        The mark between thousands.
    encoding
        Such as utf-8 or cp1252.
    header_row
        The header's line, from 1; or 0 if there is none.
    skip_footer
        How many last rows to leave out.
    sheet
        A workbook's sheet, by name or by number from 1.
    date_format
        Such as %d/%m/%Y.
    blanks
        A value that means a blank. May be repeated.
    """

    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    skip_footer: int | None = None
    sheet: str | None = None
    date_format: str | None = None
    blanks: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None

    def open(self, files: Sequence[str]) -> Table:
        if not files:
            raise SlopewiseError("Name a file of data, as in: slopewise fit data.csv 'y ~ x'")
        return api.read(list(files), **asdict(self))

    def conventions(self) -> Conventions:
        """For values typed on the command line, which have no layout."""
        overrides = Overrides(**asdict(self))
        overrides.refuse(LAYOUT, "typed values")
        return overrides.conventions

    def open_beside(self, path: str, table: Table) -> Table:
        """A second file, read by the same conventions, and by the same layout if it is of the same kind."""
        same_kind = any(os.path.splitext(path)[1].lower() == each.suffix.lower() for each in table.paths)
        names = (
            "decimal",
            "thousands",
            "date_format",
            "blanks",
            *(("separator", "encoding", "header_row", "sheet") if same_kind else ()),
        )
        return api.read(path, **{name: getattr(self, name) for name in names})


@Parameter(name="*", group=Group("The model", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Modelling:
    """The options of a fit.

    Parameters
    ----------
    weights
        A column of inverse-variance weights.
    exclude
        Rows to leave out, counted from 0, as in 3,17.
    level
        Of the intervals: 0.95 unless given.
    cov
        Standard errors: classical, hc0, hc1, hc2, hc3 or hac.
    lags
        For --cov hac.
    cluster
        One or two columns to cluster the errors by.
    absorb
        Columns of fixed effects to sweep out.
    family
        gaussian, or logistic for a yes/no response.
    loss
        squared, huber or quantile.
    quantile
        For --loss quantile: 0.5 unless given.
    penalty
        ridge, lasso or elastic_net.
    alpha
        The penalty's strength: cross-validated unless given.
    l1_ratio
        The lasso's share of an elastic net: 0.5 unless given.
    positive
        Allow no slope below zero.
    method
        exact, or learn the line by gd, sgd or step.
    learning_rate
        The size of a step: chosen unless given.
    epochs
        How long to learn.
    batch_size
        Rows in each step of sgd.
    start
        zeros, random, or TERM=VALUE (may be repeated).
    seed
        For whatever is random.
    """

    weights: str | None = None
    exclude: Words = None
    level: float | None = None
    cov: str | None = None
    lags: int | None = None
    cluster: Words = None
    absorb: Words = None
    family: str | None = None
    loss: str | None = None
    quantile: float | None = None
    penalty: str | None = None
    alpha: float | None = None
    l1_ratio: float | None = None
    positive: bool = False
    method: str | None = None
    learning_rate: float | None = None
    epochs: int | None = None
    batch_size: int | None = None
    start: list[str] | None = None
    seed: int | None = None

    def options(self, table: Table) -> dict[str, Any]:
        rows = [
            _number(row, int, "--exclude")
            for word in own_words(self.exclude)
            for row in word.split(",")
            if row.strip()
        ]
        lists = {
            "exclude": rows,
            "cluster": columns_in(self.cluster, table),
            "absorb": columns_in(self.absorb, table),
        }
        return asdict(self) | lists | {"start": _start(self.start)}

    @property
    def strays(self) -> list[str]:
        return strays_in(self.exclude, self.cluster, self.absorb)


def _start(words: list[str] | None) -> str | dict[str, float] | None:
    if not words or "=" not in words[0]:
        return " ".join(words) if words else None
    pairs = [
        pair.rpartition("=")
        for word in words
        for pair in (word.split(",") if word.count("=") > 1 else [word])
    ]
    return {term.strip(): _number(value, float, "--start") for term, _, value in pairs}


def _number(text: str, sort: type, flag: str) -> Any:
    try:
        return sort(text)
    except ValueError:
        raise SlopewiseError(f"{flag} needs {'whole ' * (sort is int)}numbers, not {quoted(text)}.") from None
