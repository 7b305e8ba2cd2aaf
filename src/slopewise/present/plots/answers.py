"""Answers as pictures: estimates with their intervals, curves of means, and shares of R²."""

import math
from datetime import datetime

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from slopewise.model.model import Model
from slopewise.present.plots.canvas import COLOURS, FAINT, POINTS, Picture, canvas, literal, name_axes
from slopewise.present.plots.subject import Subject
from slopewise.present.text.answers import cell, digits_for, labels_in
from slopewise.present.text.naming import Original, original, predicted_name, round_step
from slopewise.present.text.quality import variation_shared
from slopewise.questions import effects as effects_question
from slopewise.questions import importance as importance_question
from slopewise.questions.averages import Population
from slopewise.questions.means import means_along
from slopewise.questions.variables import Variables
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import figure

MOST_ROWS, MOST_PANELS, MOST_LEVELS, FEWEST_FOR_A_CURVE = 30, 6, 12, 5


def effects(subject: Subject) -> Picture:
    model = subject.model
    return of_answer(model, "effects", effects_question.effects(model, (), None, None, _population(subject)))


def importance(subject: Subject) -> Picture:
    return of_answer(subject.model, "importance", importance_question.importance(subject.model))


def means(subject: Subject) -> Picture:
    """A panel for each of the first few variables, all on one scale."""
    model, variables = subject.model, Variables(subject.model)
    values = {}
    for each in [each for each in variables.in_terms if not variables.is_absorbed(each)][:MOST_PANELS]:
        if each.levels:
            values[each] = each.shown_levels[:MOST_LEVELS]
        elif ends := variables.range_of(each.column):
            values[each] = tuple(np.linspace(*ends, 25).tolist())
    if not values:
        raise SlopewiseError(
            "The means plot needs the rows, to know the variables' ranges. Give them with data=."
        )
    columns = 2 if len(values) == 4 else min(3, len(values))
    rows = math.ceil(len(values) / columns)
    picture, panels = canvas(rows, columns, (max(6, 3.3 * columns), 0.9 + 3 * rows))
    tables = means_along(variables, values, _population(subject))
    for axes, table, each in zip(panels, tables, values, strict=False):
        _draw_means(axes, original(model), table, is_curve=not each.levels)
        axes.sharey(panels[0])
    for axes in panels[len(values) :]:
        axes.set_visible(False)
    for axes in panels[::columns]:
        axes.set_ylabel(literal(original(model).predicted, 36, 2))
    panels[0].autoscale(axis="y")
    title = "The mean prediction with each variable set" + _with_intervals(model, tables[0])
    picture.suptitle(title, x=0.01, ha="left", fontsize=11)
    return picture


def _population(subject: Subject) -> Population | None:
    return Population.of(subject.training, subject.training is subject.model.training)


def _with_intervals(model: Model, table: pl.DataFrame) -> str:
    return "" if table["lower"].is_null().all() else f", with {model.options.level_in_percent} intervals"


def _for_usual_steps(model: Model, table: pl.DataFrame) -> pl.DataFrame:
    """Slopes for about a standard deviation each, or one per dollar would lie on the zero line."""
    variables, steps, names = Variables(model), {}, {}
    for name in table.filter(pl.col("level").is_null())["variable"].unique():
        if (each := variables.named(name)).column:
            steps[name] = step = round_step(variables.deviation_of(each.column))
            names[name] = f"{name}, per {figure(step)}" + f" day{'s' * (step != 1)}" * each.is_date
    step_of = pl.Series([steps.get(name, 1.0) for name in table["variable"]])
    return table.with_columns(
        pl.col("estimate", "se", "lower", "upper") * step_of, pl.col("variable").replace(names)
    )


def of_answer(model: Model, question: str, table: pl.DataFrame, unknown: str = "") -> Picture:
    """`unknown` is what `invert` solved for."""
    if question == "importance":
        return _shares(model, table)
    if "estimate" not in table.columns:
        raise SlopewiseError(f"{question} gives tests, and there is nothing in them to plot.")
    labels, predicted, intervals = labels_in(table), predicted_name(model), _with_intervals(model, table)
    if question == "means" and labels:
        variables = Variables(model)
        numbers = [name for name in labels if (found := variables.find(name)) and not found.levels]
        along = max(numbers or labels[:1], key=lambda name: table[name].n_unique())
        count = table[along].n_unique()
        if numbers or count <= MOST_ROWS:
            picture, (axes,) = canvas()
            _draw_means(
                axes,
                original(model),
                table[[along, *[each for each in table.columns if each != along]]],
                bool(numbers) and count >= FEWEST_FOR_A_CURVE,
            )
            name_axes(axes, "The mean prediction" + intervals, along, original(model).predicted)
            return picture
    step = "one unit"
    if question == "effects" and table["variable"].n_unique() > 1:
        table, step = _for_usual_steps(model, table), "the step shown"
    title, scale = {
        "means": ("The mean prediction", predicted),
        "contrasts": ("Differences between the means", f"difference in {predicted}"),
        "effects": ("Average effects", f"change in {predicted}, for {step} or from the base level"),
        "invert": ("The values that give each reading", unknown),
    }.get(question, ("Estimates", ""))
    if table.height > MOST_ROWS:
        title += f": {MOST_ROWS} of {table.height:,}"
        is_clearest = pl.col("t").abs().fill_null(0).rank("ordinal", descending=True) <= MOST_ROWS
        table = table.filter(is_clearest) if "t" in table.columns else table.head(MOST_ROWS)
    picture, (axes,) = canvas(size=(7, 1.5 + 0.38 * table.height))
    places = -np.arange(table.height)
    if question in ("contrasts", "effects"):
        axes.axvline(0, color=FAINT, linewidth=1)
    estimates, lower, upper = (table[name].to_numpy() for name in ("estimate", "lower", "upper"))
    axes.hlines(places, lower, upper, color=POINTS, linewidth=2)
    axes.plot(estimates, places, "o", color=POINTS)
    rows = table.to_dicts()
    axes.set_yticks(places, [literal(_row_name(question, labels, row), 44) for row in rows])
    for place, row in zip(places, rows, strict=True):
        if row["estimate"] is not None:
            text = figure(row["estimate"], digits_for(row) - 1)
            axes.annotate(
                text, (row["estimate"], place), (0, 5), textcoords="offset points", ha="center", fontsize=8
            )
    axes.set_ylim(0.4 - table.height, 0.8)
    name_axes(axes, title + intervals, "", "")
    axes.set_xlabel(literal(scale, 56, 2))
    return picture


def _row_name(question: str, labels: list[str], row: dict[str, object]) -> str:
    own = {"contrasts": ["level", "against"], "effects": ["variable", "level"], "estimate": labels}.get(
        question, []
    )
    first = (" − " if question == "contrasts" else ": ").join(
        cell(row[name]) for name in own if row[name] is not None
    )
    return ", ".join(
        filter(None, [first, *[f"{name} = {cell(row[name])}" for name in labels if name not in own]])
    )


def _draw_means(axes: Axes, undone: Original, table: pl.DataFrame, is_curve: bool) -> None:
    """Along the first label, with a colour for each combination of the others."""
    along, *others = labels_in(table)
    groups = table.partition_by(others, maintain_order=True) if others else [table]
    if len(groups) > len(COLOURS):
        raise SlopewiseError(
            f"These means would take {len(groups):,} colours to plot. Ask for fewer at once."
        )
    levels = table[along].unique(maintain_order=True).to_list()
    for at, (group, colour) in enumerate(zip(groups, COLOURS, strict=False)):
        group = group.sort(along) if is_curve else group
        estimates, lower, upper = (
            undone.of(group[name].to_numpy()) for name in ("estimate", "lower", "upper")
        )
        name = literal(_row_name("means", others, group.row(0, named=True)), 30)
        if is_curve:
            x = (
                pl.Series(list(map(datetime.fromisoformat, group[along])))
                if group[along].dtype == pl.String
                else group[along]
            ).to_numpy()
            axes.fill_between(x, lower, upper, color=colour, alpha=0.18, linewidth=0)
            axes.plot(x, estimates, color=colour, linewidth=2, label=name)
        else:
            x = np.array(list(map(levels.index, group[along]))) + (at - (len(groups) - 1) / 2) * 0.4 / len(
                groups
            )
            axes.vlines(x, lower, upper, color=colour, linewidth=2)
            axes.plot(x, estimates, "o", color=colour, label=name)
    names = [literal(cell(each), 16) for each in levels]
    if not is_curve:
        axes.set_xticks(range(len(levels)), names)
        axes.set_xlim(-0.5, len(levels) - 0.5)
    if table[along].dtype == pl.String and (is_curve or len(names) * max(map(len, names)) > 30):
        axes.tick_params("x", labelrotation=45)
    axes.set_xlabel(literal(along))
    if others:
        # Beside the panel, since among the means its markers would pass for more of them.
        axes.legend(frameon=False, fontsize=9, loc="upper left", bbox_to_anchor=(1, 1))


def _shares(model: Model, table: pl.DataFrame) -> Picture:
    shown = table.head(MOST_ROWS)
    picture, (axes,) = canvas(size=(7, 1.3 + 0.36 * shown.height))
    places = -np.arange(shown.height)
    bars = axes.barh(places, 100 * shown["share"].to_numpy(), 0.65, color=POINTS)
    axes.bar_label(bars, fmt="{:.1f}%", padding=3, fontsize=8)
    axes.set_yticks(places, [literal(each, 32) for each in shown["variable"]])
    axes.margins(x=0.1)
    title = (
        f"How the {'within ' * bool(model.effects)}R² of {figure(float(table['share'].sum()), 3)} is shared"
    )
    title += f": the largest {shown.height} of {table.height:,}" if shown.height < table.height else ""
    name_axes(axes, title, f"% of {variation_shared(model)}", "")
    return picture
