"""How much the prediction changes with each variable, on average."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from slopewise.model.model import Model
from slopewise.questions.answers import Tangent, answer_table, in_original_units, inferred
from slopewise.questions.averages import Population, averaged
from slopewise.questions.from_rows import Average
from slopewise.questions.variables import Variables, grid_of, labels_of
from slopewise.support.advice import Advice
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import level_label
from slopewise.support.phrases import quoted


def effects(
    model: Model, names: Sequence[str], by: str | None, at: Any, population: Population | None
) -> pl.DataFrame:
    variables = Variables(model)
    values = variables.values_at(at)
    if (group := variables.find(by)) in values:
        raise SlopewiseError(Advice("by"), " and ", Advice("at"), f" both name {quoted(by)}. Keep one.")
    chosen = list(dict.fromkeys(map(variables.named, names))) or [
        each
        for each in variables.in_terms
        if not (each.levels and (each in values or each is group)) and not variables.is_absorbed(each)
    ]
    if not chosen:
        raise SlopewiseError("The model has no variable left whose effect could be given.")
    variables.require_free(chosen)
    for each in chosen:
        variables.require_slope(each)
        if not each.is_number:
            variables.levels(each, {})
    averages, rows = list[Average](), []
    for setting in grid_of(values):
        # The slopes come first, so that they share one scene.
        for variable in sorted(chosen, key=lambda each: bool(each.levels)):
            start = len(averages)
            averages += [Average({**setting, variable: level}) for level in variable.levels] or [
                Average(setting, variable)
            ]
            steps: list[tuple[str | None, int, int]] = [
                (level_label(level), start + at, start) for at, level in enumerate(variable.levels)
            ]
            rows += [(variable, setting, *each) for each in steps[1:] or [(None, start, -1)]]
    group, found = averaged(variables, averages, population, by)
    order = {variable: at for at, variable in enumerate(chosen)}
    table = sorted([(*row, at) for at in range(len(found)) for row in rows], key=lambda row: order[row[0]])
    of, settings, levels, later, earlier, groups = map(list, zip(*table, strict=True))
    starts = np.array(groups) * len(averages)
    changes = Tangent.stacked(list(found.values())).differences(
        starts + later, np.where(np.array(earlier) < 0, -1, starts + earlier)
    )
    labels = [*([group.labels(found).gather(groups)] if group else []), *labels_of(values, settings)]
    own = [pl.Series("variable", [each.name for each in of]), pl.Series("level", levels, pl.String)]
    columns = in_original_units(model, inferred(model, changes.estimate(model)), "factor")
    return answer_table(labels, columns, list(map(variables.is_outside, settings)), own, own_first=True)
