"""The fields of the report's form: what each offers, and what it starts at."""

from dataclasses import dataclass

import numpy as np

from slopewise.design.crossing import parts_of
from slopewise.design.filling import BLANK_LEVEL
from slopewise.formula.tree import Call, Column, matched_level, parts
from slopewise.model.matching import roles_to_predict
from slopewise.model.model import Effect, Model
from slopewise.present.text.naming import figure_among, value_label
from slopewise.present.text.prediction import range_end
from slopewise.questions.variables import Variable, Variables
from slopewise.support.level import Level, level_label
from slopewise.table.batch import Batch
from slopewise.table.values.series import date_level
from slopewise.table.vocabulary import Vocabulary

ANY_OTHER = "(any other)"


@dataclass(frozen=True, slots=True)
class Field:
    label: str
    sort: str  # text, date, datetime-local or select
    value: str = ""
    choices: tuple[str, ...] = ()
    ends: tuple[float, float] | None = None  # of the data
    range: str = ""  # the same in words


def comparisons(model: Model) -> list[tuple[Column, str]]:
    factors = model.design.formula.factors
    return [match for factor in factors for part in parts(factor) if (match := matched_level(part))]


def cells_of(model: Model, effect: Effect) -> list[tuple[Level, ...]]:
    """For each level of an absorbed effect, the value of each of its columns."""
    if (names := model.design.formula.crossed.get(effect.name)) is None:
        return [(level,) for level in effect.levels]
    roles = roles_to_predict(model)
    return [
        tuple(
            float(part) if roles[name] == "number" else part
            for name, part in zip(names, parts_of(level), strict=True)
        )
        for level in effect.levels
    ]


def choices_for(model: Model, variables: Variables) -> dict[str, list[Level]]:
    """The values of each column that is chosen, and not typed."""
    design = model.design
    choices = {
        each.source.name: [*levels, *[BLANK_LEVEL] * (each.source.name in design.filling.means)]
        for each in variables.all
        if each.source
        and (levels := each.shown_levels or (0, 1) * (design.kinds[each.source.name] == "flag"))
    }
    for effect in model.effects:
        columns = zip(*cells_of(model, effect), strict=True)
        for name, values in zip(design.columns_of_group(effect.name), columns, strict=True):
            choices.setdefault(name, Vocabulary(set(values)).levels)
    compared = comparisons(model)
    for name in {column.name for column, _ in compared} - choices.keys():
        choices[name] = [
            *dict.fromkeys(level for column, level in compared if column.name == name),
            ANY_OTHER,
        ]
    return choices


def fields_for(
    model: Model, variables: Variables, choices: dict[str, list[Level]], batch: Batch | None
) -> list[Field]:
    by_column = {each.source.name: each for each in variables.all if each.source}
    # Not every combination of absorbed levels occurs, so the form starts at a row's own.
    first = {
        name: level_label(level)
        for effect in model.effects
        for name, level in zip(
            model.design.columns_of_group(effect.name),
            cells_of(model, effect)[0],
            strict=True,
        )
    }
    if batch is not None and batch.count:
        first = {name: level_label(batch.take(np.arange(1)).labels(name).present()[0]) for name in first}
    return [
        _chosen(model, name, choices[name], first.get(name))
        if name in choices
        else _typed(model, variables, by_column[name], name, batch)
        for name in roles_to_predict(model)
    ]


def _chosen(model: Model, name: str, levels: list[Level], first: str | None) -> Field:
    start = next((each for each in levels if level_label(each) == first), levels[0])
    labels = tuple(value_label(model, name, each) for each in levels)
    return Field(name, "select", value_label(model, name, start), labels)


def _typed(model: Model, variables: Variables, variable: Variable, name: str, batch: Batch | None) -> Field:
    ends, is_date = variables.range_of(variable.column), model.design.kinds[name] == "date"
    words = " to ".join(range_end(each, is_date) for each in ends or ())
    values = np.sort(batch.clock(name)) if batch is not None and batch.count else np.array(ends or [])
    if not is_date:
        # A rounded middle value, rather than any one row's own.
        middle = figure_among(float(np.median(values)), values) if len(values) else ""
        return Field(name, "text", middle, (), ends, words)
    hour = Call("hour", (Column(name, name),))
    has_time = bool((values % 1).any()) or any(hour in parts(each) for each in model.design.formula.factors)
    start = (date_level(float(values[len(values) // 2])) + " 00:00:00")[:19] if len(values) else ""
    if not has_time:
        return Field(name, "date", start[:10], (), ends, words)
    return Field(name, "datetime-local", start.replace(" ", "T").removesuffix(":00"), (), ends, words)
