"""Models side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from itertools import pairwise

import polars as pl

from slopewise.model.estimates import estimates
from slopewise.model.model import Model
from slopewise.model.scoring import NAMES, Score
from slopewise.present.export.results import by_term
from slopewise.present.text.account import p_value
from slopewise.present.text.grid import Grid
from slopewise.questions.nesting import NestedTest, nested_test, same_response, same_rows
from slopewise.support.notes import Note
from slopewise.support.phrases import figure, listed, wrapped

MEASURES = {"r2": "R²", "adj_r2": "adjusted R²", "pseudo_r2": "pseudo R²", "aic": "AIC", "bic": "BIC"}
TESTS = {"f": "F against the one before", "chi2": "χ² against the one before", "p": "p"}
UNSEEN = {"test": "test", "cv": "cross-validated"}
OF_A_TEST = {"df": pl.Int64, "f": pl.Float64, "chi2": pl.Float64, "p": pl.Float64, "no_test": pl.String}


@dataclass(frozen=True, repr=False)
class Comparison:
    """Each model's coefficients and measures, and its test against the one before or why there is none."""

    _summary: pl.DataFrame
    _grid: Grid
    notes: tuple[Note, ...]

    def table(self) -> pl.DataFrame:
        """One row for each model."""
        return self._summary.clone()

    def _key(self) -> list[str]:
        formulas = [
            f"({number}) {formula}"
            for number, formula in self._summary.select("model", "formula").iter_rows()
        ]
        untested = [
            f"There is no test of ({number}) against ({number - 1}): {why}."
            for number, why in self._summary.select("model", "no_test").drop_nulls().iter_rows()
        ]
        return [
            *formulas,
            "Standard errors are in brackets.",
            *untested,
            *[note.message for note in self.notes],
        ]

    def _footed(self) -> Grid:
        key = [line if line.endswith(".") else line + "." for line in self._key()]
        return Grid(self._grid.head, self._grid.rows, " ".join(key))

    def to_text(self) -> str:
        """The table in aligned columns, as `print` shows it."""
        return "\n".join([self._grid.text(), "", *[wrapped(line, rest="    ") for line in self._key()]])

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


def comparison_of(models: Sequence[Model], scores: Sequence[Mapping[str, Score]]) -> Comparison:
    """`scores` has each model's on unseen rows, if it has any."""
    tests = [NestedTest(), *[nested_test(*pair) for pair in pairwise(models)]]
    summary = pl.DataFrame(
        [
            (
                at + 1,
                model.formula,
                model.moments.count,
                *map(model.statistics.get, MEASURES),
                *astuple(tests[at]),
            )
            for at, model in enumerate(models)
        ],
        {
            "model": pl.Int64,
            "formula": pl.String,
            "n": pl.Int64,
            **dict.fromkeys(MEASURES, pl.Float64),
            **OF_A_TEST,
        },
        orient="row",
    ).select("model", "formula", "n", *MEASURES, "f", "p", "chi2", "df", "no_test")
    unseen = {
        (kind, name): values
        for kind in UNSEEN
        for name in NAMES
        for values in [[getattr(each.get(kind), name, None) for each in scores]]
        if name != "mse" and any(value is not None for value in values)
    }
    summary = summary.hstack([pl.Series("_".join(key), values, pl.Float64) for key, values in unseen.items()])
    found = [
        (by_term(model, each.coef), by_term(model, each.se))
        for model in models
        for each in [estimates(model)]
    ]
    rows = []
    for term in dict.fromkeys(term for model in models for term in model.terms):
        rows.append([term, *[figure(coef[term]) if term in coef else "" for coef, _ in found]])
        rows.append(["", *["" if se.get(term) is None else f"({figure(se[term])})" for _, se in found]])
    for name in dict.fromkeys(effect.name for model in models for effect in model.effects):
        rows.append(
            [f"{name} absorbed", *["yes" if name in model.options.absorb else "" for model in models]]
        )
    rows.append(["rows", *[f"{model.moments.count:,}" for model in models]])
    for name, title in (MEASURES | TESTS).items():
        rows.append(
            [
                title,
                *[
                    ""
                    if value is None
                    else p_value(value)
                    if name == "p"
                    else figure(value, 5 if name in ("aic", "bic") else 4)
                    for value in summary[name]
                ],
            ]
        )
    for (kind, name), values in unseen.items():
        rows.append(
            [f"{UNSEEN[kind]} {NAMES[name]}", *["" if each is None else figure(each) for each in values]]
        )
    grid = Grid(["", *[f"({at + 1})" for at in range(len(models))]], [row for row in rows if any(row[1:])])
    return Comparison(summary, grid, _notes(models))


def _notes(models: Sequence[Model]) -> tuple[Note, ...]:
    notes = []
    if not all(same_response(models[0], model) for model in models):
        responses = listed(list(dict.fromkeys(model.design.response_name for model in models)))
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
