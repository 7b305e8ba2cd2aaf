"""The mean prediction with some variables set to each of their levels."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import polars as pl

from slopewise.families.links import IDENTITY
from slopewise.model.model import Model
from slopewise.questions.answers import Tangent, answer_table, in_original_units, inferred
from slopewise.questions.averages import Population, averaged
from slopewise.questions.from_rows import Average
from slopewise.questions.variables import Setting, Variable, Variables, grid_of, labels_of
from slopewise.support.level import Level


def means(
    model: Model, names: Sequence[str], at: Any, over: str, population: Population | None
) -> pl.DataFrame:
    variables = Variables(model)
    given = variables.values_at(at)
    settings = grid_of({each: variables.levels(each, given) for each in map(variables.named, names)} | given)
    _, found = averaged(variables, list(map(Average, settings)), population, over=over)
    return _table(variables, settings, found[0])


def means_along(
    variables: Variables, values: Mapping[Variable, tuple[Level, ...]], population: Population | None
) -> list[pl.DataFrame]:
    """For each variable by itself. They share any pass."""
    grids = [grid_of({variable: own}) for variable, own in values.items()]
    _, found = averaged(variables, [Average(each) for grid in grids for each in grid], population)
    spans = pairwise([0, *accumulate(map(len, grids))])
    return [_table(variables, grid, found[0][slice(*span)]) for grid, span in zip(grids, spans, strict=True)]


def _table(variables: Variables, settings: Sequence[Setting], found: Tangent) -> pl.DataFrame:
    model = variables.model
    columns, link = inferred(model, found.estimate(model)), model.family.link
    if link is not IDENTITY:  # formed on the link's scale, an interval holds only possible values
        with np.errstate(all="ignore"):
            linear = link.linear(columns["estimate"])
            margin = (columns["upper"] - columns["estimate"]) / link.slope(linear)
            columns |= {"lower": link.mean(linear - margin), "upper": link.mean(linear + margin)}
    is_outside = list(map(variables.is_outside, settings))
    return answer_table(
        labels_of(settings[0], settings), in_original_units(model, columns, "median"), is_outside
    )
