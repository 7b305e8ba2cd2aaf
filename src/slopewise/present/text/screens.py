"""Results as plain text, to read from the top down."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, fields

import polars as pl

from slopewise.model.model import Model
from slopewise.present.text.account import Account, on_hidden
from slopewise.present.text.grid import Grid
from slopewise.present.text.naming import original
from slopewise.present.text.quality import p_value
from slopewise.questions import explanation as question
from slopewise.questions.overview import Overview
from slopewise.support.notes import note_lines
from slopewise.support.phrases import counted, figure, wrapped
from slopewise.table.values.series import date_level

MOST_TERMS, MOST_CORRELATED, MOST_GROUP_ROWS = 20, 8, 40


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
        return _paragraphs([wrapped(_explanation_sentence(self))], [_explanation_grid(self).text()])


def with_screen(model: Model, plain: question.Explanation) -> Explanation:
    values = {field.name: getattr(plain, field.name) for field in fields(plain)}
    return Explanation(**values, predicts=original(model).predicted)


def _explanation_grid(explanation: Explanation) -> Grid:
    factors, median = explanation.factors, explanation.median
    rows = [["average", figure(explanation.baseline), _figure_or_blank(explanation.baseline_median)]]
    for name, value in sorted(explanation.contributions.items(), key=lambda pair: -abs(pair[1])):
        rows.append(
            [name, "+" * (value >= 0) + figure(value), f"× {figure(factors[name])}" if factors else ""]
        )
    rows.append(["prediction", figure(explanation.prediction), _figure_or_blank(median)])
    head = ["", explanation.response, "odds" if explanation.probability is not None else "original units"]
    width = 3 if factors or median is not None else 2
    return Grid(head[:width], [row[:width] for row in rows])


def _explanation_sentence(explanation: Explanation) -> str:
    gap = explanation.prediction - explanation.baseline
    found = (
        f"{figure(explanation.prediction)}: {figure(abs(gap))} {'below' if gap < 0 else 'above'} the average."
    )
    if explanation.median is not None:
        opening = f"The predicted {explanation.predicts} is {figure(explanation.median)}."
        return f"{opening} In {explanation.response} that is {found}"
    if explanation.mean is not None:
        return (
            f"The predicted {explanation.response} is {found} That is a mean of {figure(explanation.mean)}."
        )
    if explanation.probability is not None:
        chance = figure(explanation.probability, 3)
        return f"The predicted {explanation.response} is {found} That is a probability of {chance}."
    return f"The predicted {explanation.predicts} is {found}"


def _figure_or_blank(value: float | None) -> str:
    return "" if value is None else figure(value)


def overview_text(overview: Overview) -> str:
    return _paragraphs(
        [f"{counted(overview.rows, 'row')}, {counted(overview.columns.height, 'column')}"],
        [_columns_grid(overview.columns).text()],
        [_correlation_grid(overview.correlation).text()] if overview.correlation.height > 1 else [],
        note_lines(note.message for note in overview.notes),
    )


def _columns_grid(columns: pl.DataFrame) -> Grid:
    rows = []
    for name, kind, blanks, *places, sd, levels in columns.iter_rows():
        is_date = kind == "date" and None not in places
        figures = [date_level(each)[:10] if is_date else _figure_or_blank(each) for each in places]
        count = "" if levels is None else f"{levels:,}"
        rows.append([name, kind, f"{blanks or 0:,}", *figures, _figure_or_blank(sd), count])
    return Grid(columns.columns, rows)


def _correlation_grid(correlation: pl.DataFrame) -> Grid:
    shown = correlation[:MOST_CORRELATED, : MOST_CORRELATED + 1]
    rows = [
        [name, *["–" if each is None else f"{each:z.2f}" for each in values]]
        for name, *values in shown.iter_rows()
    ]
    foot = f"The first {MOST_CORRELATED} columns of numbers are shown." * (shown.height < correlation.height)
    return Grid(["correlation", *[name[:9] for name in shown["column"]]], rows, foot)


def groups_text(results: pl.DataFrame, notes: Iterable[str]) -> str:
    def cell(name: str, value: object) -> str:
        if name in ("coef", "se", "t", "p", "r2") and isinstance(value, float | None):
            return p_value(value) if name == "p" else figure(value)
        return textwrap.shorten(str(value), 60, placeholder="…")

    rows = [
        [cell(*pair) for pair in row.items()] for row in results.head(MOST_GROUP_ROWS).iter_rows(named=True)
    ]
    foot = on_hidden(results.height - len(rows), "row")
    return _paragraphs([Grid(results.columns, rows, foot).text()], note_lines(notes))
