"""Results as plain text, to read from the top down."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, fields

import polars as pl

from slopewise.model.model import Model
from slopewise.present.text.account import ALL_ROWS, Account
from slopewise.present.text.grid import Grid
from slopewise.present.text.naming import original
from slopewise.present.text.quality import p_value
from slopewise.questions import explanation as question
from slopewise.questions.overview import Overview
from slopewise.support.advice import Message
from slopewise.support.notes import note_lines
from slopewise.support.phrases import counted, figure, wrapped
from slopewise.table.values.series import date_level

MOST_TERMS, MOST_CORRELATED = 20, 8


def _paragraphs(*paragraphs: Iterable[str]) -> str:
    return "\n\n".join(filter(None, ("\n".join(filter(None, lines)) for lines in paragraphs)))


def fit_text(account: Account, picture: str = "") -> str:
    return _paragraphs(
        [wrapped(account.equation, rest="    ")],
        map(wrapped, [*account.quality, *account.scores]),
        [picture],
        [account.table.text()],
        [wrapped(account.guide), wrapped(account.method)],
        [
            *note_lines(account.notes),
            *[wrapped(f"{title}: {message}", "! ", "  ") for title, message in account.alarms],
            str(account.last_word),
        ],
    )


def fit_screen(account: Account, model: Model) -> str:
    """With a picture, in the room that the text leaves."""
    from slopewise.present.text.scatter import text_plot

    size = shutil.get_terminal_size()
    height = min(14, max(6, size.lines - fit_text(account).count("\n") - 8))
    colour = sys.stdout.isatty() and "NO_COLOR" not in os.environ
    return fit_text(account, text_plot(model, max(20, min(66, size.columns - 14)), height, colour))


@dataclass(frozen=True, slots=True)
class Explanation(question.Explanation):
    __doc__ = question.Explanation.__doc__

    predicts: str = ""  # in words, and in the original units

    def __str__(self) -> str:
        return _explanation_text(self)


def with_screen(model: Model, plain: question.Explanation) -> Explanation:
    values = {field.name: getattr(plain, field.name) for field in fields(plain)}
    return Explanation(**values, predicts=original(model).predicted)


def _explanation_text(explanation: Explanation) -> str:
    factors = explanation.factors
    rows = [
        [
            "average",
            figure(explanation.baseline),
            figure(explanation.baseline_median) if explanation.baseline_median else "",
        ]
    ]
    for name, value in sorted(explanation.contributions.items(), key=lambda pair: -abs(pair[1])):
        rows.append(
            [name, "+" * (value >= 0) + figure(value), f"× {figure(factors[name])}" if factors else ""]
        )
    rows.append(
        [
            "prediction",
            figure(explanation.prediction),
            figure(explanation.median) if explanation.median else "",
        ]
    )
    head = ["", explanation.response, "odds" if explanation.probability is not None else "original units"]
    width = 3 if factors or explanation.median is not None else 2
    side = "above" if explanation.prediction >= explanation.baseline else "below"
    gap = f"{figure(abs(explanation.prediction - explanation.baseline))} {side} the average"
    is_plain = explanation.mean is None and explanation.probability is None
    name = explanation.predicts if is_plain else explanation.response
    opening = f"The predicted {name} is {figure(explanation.prediction)}: {gap}."
    if explanation.median is not None:
        opening = (
            f"The predicted {name} is {figure(explanation.median)}. "
            f"In {explanation.response} that is {figure(explanation.prediction)}: {gap}."
        )
    if explanation.mean is not None:
        opening += f" That is a mean of {figure(explanation.mean)}."
    if explanation.probability is not None:
        opening += f" That is a probability of {figure(explanation.probability, 3)}."
    return _paragraphs([wrapped(opening)], [Grid(head[:width], [row[:width] for row in rows]).text()])


def overview_grids(overview: Overview) -> tuple[Grid, Grid | None]:
    rows = []
    for name, kind, blanks, low, high, mean, sd, levels in overview.columns.iter_rows():
        is_date = kind == "date" and low is not None
        figures = [
            date_level(each)[:10] if is_date else "" if each is None else figure(each)
            for each in (low, high, mean)
        ]
        rows.append(
            [
                name,
                kind,
                f"{blanks or 0:,}",
                *figures,
                "" if sd is None else figure(sd),
                "" if levels is None else f"{levels:,}",
            ]
        )
    shown = overview.correlation[:MOST_CORRELATED, : MOST_CORRELATED + 1]
    cells = [
        [name, *["–" if each is None else f"{each:.2f}" for each in values]]
        for name, *values in shown.iter_rows()
    ]
    foot = (
        f"The first {MOST_CORRELATED} columns of numbers are shown."
        if overview.correlation.height > MOST_CORRELATED
        else ""
    )
    correlation = (
        Grid(["correlation", *[name[:9] for name in shown["column"]]], cells, foot)
        if shown.height > 1
        else None
    )
    return Grid(overview.columns.columns, rows), correlation


def overview_text(overview: Overview) -> str:
    size = f"{counted(overview.rows, 'row')}, {counted(overview.columns.height, 'column')}"
    return _paragraphs(
        [size],
        *[[grid.text()] for grid in overview_grids(overview) if grid],
        note_lines(note.message for note in overview.notes),
    )


def groups_text(results: pl.DataFrame, notes: Iterable[str], most_rows: int = 40) -> str:
    def cell(name: str, value: object) -> str:
        if name in ("coef", "se", "t", "p", "r2") and isinstance(value, float | None):
            return p_value(value) if name == "p" else figure(value)
        return textwrap.shorten(str(value), 60, placeholder="…")

    rows = [[cell(*pair) for pair in row.items()] for row in results.head(most_rows).iter_rows(named=True)]
    hidden = results.height - len(rows)
    foot = Message(f"… and {counted(hidden, 'more row')}: ", ALL_ROWS, " has them all.") if hidden else ""
    return _paragraphs([Grid(results.columns, rows, foot).text()], note_lines(notes))
