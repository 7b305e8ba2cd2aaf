"""Models side by side."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path
from typing import TypeAlias, cast

import polars as pl

from slopewise.model.model import Model
from slopewise.model.scoring import NAMES, Score
from slopewise.present.export import workbook
from slopewise.present.export.tables import Target, suffix_of, write_table
from slopewise.present.text.comparison_rows import (
    STARS,
    Cell,
    Row,
    Style,
    errors_of,
    method_of,
    method_rows,
    term_rows,
    terms_to_show,
)
from slopewise.present.text.grid import Grid
from slopewise.present.text.naming import linear_name
from slopewise.present.text.quality import p_value
from slopewise.questions.nesting import NestedTest, nested_test, same_response, same_rows
from slopewise.support.notes import Note
from slopewise.support.output import PathLike, format_of, replacing
from slopewise.support.phrases import counted, listed, unused_name, wrapped

MEASURES = {"r2": "R²", "adj_r2": "adjusted R²", "pseudo_r2": "pseudo R²", "aic": "AIC", "bic": "BIC"}
TESTS = {"f": "F against the one before", "chi2": "χ² against the one before", "p": "p"}
UNSEEN = {"test": "test", "cv": "cross-validated"}
OF_A_TEST = {"f": pl.Float64, "p": pl.Float64, "chi2": pl.Float64, "df": pl.Int64, "no_test": pl.String}

Unseen: TypeAlias = dict[tuple[str, str], list[float | None]]  # each model's score, by its kind and name


@dataclass(frozen=True, repr=False)
class Comparison:
    """Each model's coefficients and measures, and its test against the one before or why there is none."""

    _summary: pl.DataFrame
    _rows: list[Row]
    _key: list[str]
    _inputs: tuple[Path, ...]
    notes: tuple[Note, ...]

    def table(self) -> pl.DataFrame:
        """One row for each model."""
        return self._summary.clone()

    def _grid(self, foot: str = "") -> Grid:
        rows = [[title, *[cell.text for cell in cells]] for title, cells in self._rows]
        return Grid(["", *self._summary["name"]], rows, foot)

    def _footed(self) -> Grid:
        return self._grid(" ".join(line if line.endswith(".") else line + "." for line in self._key))

    def to_text(self) -> str:
        """The table in aligned columns, as `print` shows it."""
        return "\n".join([self._grid().text(), "", *[wrapped(line, rest="    ") for line in self._key]])

    def write(self, to: Target) -> None:
        """Save the table with its key, as .xlsx, .csv, .tsv, .parquet, .tex, .md or .html.

        In .xlsx its figures are numbers, and elsewhere text.
        """
        marked_up: dict[str, Callable[[], str]] = {
            ".tex": self.to_latex,
            ".md": self.to_markdown,
            ".html": lambda: '<meta charset="utf-8">\n' + self.to_html(),
        }
        if isinstance(to, str | os.PathLike) and (text := marked_up.get(format_of(to, "a comparison"))):
            with replacing(to, self._inputs) as draft:
                draft.write_text(text() + "\n", encoding="utf-8")
            return
        grid, key = self._grid(), [[line] for line in ["", *self._key]]
        if suffix_of(to) != ".xlsx":
            first = unused_name("term", names := grid.head[1:])
            lines = [*grid.rows, *[line + [""] * len(names) for line in key]]
            rows = [[cell or None for cell in line] for line in lines]
            frame = pl.DataFrame(rows, dict.fromkeys([first, *names], pl.String), orient="row")
            write_table([frame], to, self._inputs)
            return
        cells = [
            [title, *[each.number or workbook.Styled(each.text) for each in row]] for title, row in self._rows
        ]
        widths = [max(map(len, column)) for column in zip(grid.head, *grid.rows, strict=True)]
        with replacing(cast(PathLike, to), self._inputs) as draft:
            workbook.write_rows(grid.head, [*cells, *key], widths, draft)

    def to_markdown(self) -> str:
        """The table as Markdown, with its key below."""
        return self._footed().markdown()

    def to_html(self) -> str:
        """The table as HTML, with its key below."""
        return self._footed().html()

    def to_latex(self) -> str:
        """The table as a LaTeX tabular, with its key below."""
        return self._footed().latex()

    __repr__ = to_text
    _repr_html_ = to_html


def comparison_of(
    models: Sequence[Model],
    scores: Sequence[Mapping[str, Score]],
    names: Sequence[str],
    style: Style,
    inputs: tuple[Path, ...],
) -> Comparison:
    """`scores` has each model's on unseen rows, if it has any."""
    tests = [NestedTest(), *[nested_test(*pair) for pair in pairwise(models)]]
    unseen = _unseen(scores)
    summary = _summary(models, names, tests, unseen)
    terms, notes = terms_to_show(models, style.keep), _notes(models)
    rows = [
        *term_rows(models, terms, style),
        *method_rows(models, style),
        ("within R²", [style.cell(model.statistics.get("within_r2")) for model in models]),
        *[
            (title, [_measure(name, each, style) for each in summary[name]])
            for name, title in (MEASURES | TESTS).items()
        ],
        *[
            (f"{UNSEEN[kind]} {NAMES[name]}", list(map(style.cell, values)))
            for (kind, name), values in unseen.items()
        ],
    ]
    hidden = len(terms_to_show(models, None)) - len(terms)
    key = [
        *[
            f"{name}{':' * (name[-1] != ')')} {model.formula}"
            for name, model in zip(names, models, strict=True)
        ],
        *["Standard errors are in brackets."] * any(model.covariance for model in models),
        *[", ".join(f"{'*' * at} p < {level}" for at, level in enumerate(STARS, 1)) + "."] * style.stars,
        *[f"Not shown: {counted(hidden, 'other term')}."] * bool(hidden),
        *[
            f"There is no test of {name} against {before}: {test.no_test}."
            for (before, name), test in zip(pairwise(names), tests[1:], strict=True)
            if test.no_test
        ],
        *[note.message for note in notes],
    ]
    return Comparison(summary, [row for row in rows if any(cell.text for cell in row[1])], key, inputs, notes)


def _unseen(scores: Sequence[Mapping[str, Score]]) -> Unseen:
    measures = product(UNSEEN, [name for name in NAMES if name != "mse"])
    found = {
        (kind, name): [getattr(each.get(kind), name, None) for each in scores] for kind, name in measures
    }
    return {key: values for key, values in found.items() if any(each is not None for each in values)}


def _summary(
    models: Sequence[Model], names: Sequence[str], tests: Sequence[NestedTest], unseen: Unseen
) -> pl.DataFrame:
    return pl.DataFrame(
        [
            pl.Series("model", range(1, len(models) + 1), pl.Int64),
            pl.Series("formula", [model.formula for model in models]),
            pl.Series("n", [model.moments.count for model in models], pl.Int64),
            *[
                pl.Series(name, [each.statistics.get(name) for each in models], pl.Float64)
                for name in MEASURES
            ],
            *[
                pl.Series(name, [getattr(each, name) for each in tests], dtype)
                for name, dtype in OF_A_TEST.items()
            ],
            *[pl.Series("_".join(key), values, pl.Float64) for key, values in unseen.items()],
            pl.Series("name", names),
            pl.Series("method", map(method_of, models)),
            pl.Series("errors", map(errors_of, models)),
            pl.Series("absorbed", [", ".join(model.options.absorb) or "none" for model in models]),
        ]
    )


def _measure(name: str, value: float | None, style: Style) -> Cell:
    if name == "p" and value is not None:
        return Cell(p_value(value), workbook.Styled(value, '[<0.0001]"<0.0001";0.0000'))
    return style.cell(value, significant=5 if name in ("aic", "bic") else 4)


def _notes(models: Sequence[Model]) -> tuple[Note, ...]:
    notes = []
    if not all(same_response(models[0], model) for model in models):
        responses = listed(list(dict.fromkeys(linear_name(model) for model in models)))
        notes.append(
            Note(
                "different_responses",
                f"The models have different responses or families ({responses}), so their R² and AIC cannot "
                "be compared.",
                True,
            )
        )
    if not all(same_rows(*pair) for pair in pairwise(models)):
        notes.append(
            Note(
                "different_rows",
                "The models used different rows or weights, so their R² and AIC cannot be compared.",
                True,
            )
        )
    return tuple(notes)
