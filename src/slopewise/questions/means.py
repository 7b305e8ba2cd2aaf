"""The mean prediction with some variables set to each of their levels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from slopewise.families.links import IDENTITY
from slopewise.model.model import Model
from slopewise.questions.answers import answer_table, in_original_units, inferred
from slopewise.questions.averages import Population, averaged
from slopewise.questions.from_rows import Average
from slopewise.questions.variables import Variables, grid_of, labels_of


def means(
    model: Model, names: Sequence[str], at: Any, over: str, population: Population | None
) -> pl.DataFrame:
    variables = Variables(model)
    given = variables.values_at(at)
    values = {each: variables.levels(each, given) for each in map(variables.named, names)} | given
    settings = grid_of(values)
    _, found = averaged(variables, [Average(each) for each in settings], population, over=over)
    columns, link = inferred(model, found[0].estimate(model)), model.family.link
    if link is not IDENTITY:  # formed on the link's scale, an interval holds only possible values
        with np.errstate(all="ignore"):
            linear = link.linear(columns["estimate"])
            margin = (columns["upper"] - columns["estimate"]) / link.slope(linear)
            columns |= {"lower": link.mean(linear - margin), "upper": link.mean(linear + margin)}
    is_outside = list(map(variables.is_outside, settings))
    return answer_table(labels_of(values, settings), in_original_units(model, columns, "median"), is_outside)
