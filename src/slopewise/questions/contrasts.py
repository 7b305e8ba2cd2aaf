"""Differences between the means of a variable's levels."""

from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from slopewise.model.model import Model
from slopewise.questions.adjustments import ADJUSTMENTS
from slopewise.questions.answers import Tangent, answer_table, in_original_units, inferred
from slopewise.questions.averages import Population, averaged
from slopewise.questions.combinations import Estimate
from slopewise.questions.from_rows import Average
from slopewise.questions.variables import Variables, grid_of, labels_of
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import named, quoted

MOST_PAIRS, CELLS_AT_ONCE = 50_000, 2**18


def adjustment_for(against: object, adjust: str | None) -> str:
    if adjust is not None and adjust not in list(ADJUSTMENTS):
        raise SlopewiseError(
            Advice("adjust"), f" must be {named(ADJUSTMENTS, last='or')}, not {quoted(adjust)}."
        )
    return adjust or ("tukey" if against is None else "holm")


def contrasts(
    model: Model,
    name: str,
    by: str | None,
    against: Any,
    adjust: str | None,
    at: Any,
    over: str,
    population: Population | None,
) -> pl.DataFrame:
    """Each level of `by`, and each setting of the other variables, is a family of its own."""
    variables, adjusted = Variables(model), ADJUSTMENTS[adjustment_for(against, adjust)]
    variable, others = variables.named(name), variables.values_at(at)
    variables.require_free([variable])
    base = () if against is None else variables.values(variable, [against])
    levels = tuple(dict.fromkeys((*base, *variables.levels(variable, others))))
    others.pop(variable, None)
    count = len(levels)
    if count < 2:
        raise SlopewiseError(f"A contrast needs two values of {quoted(name)}, and there is one.")
    if not base and count * (count - 1) > 2 * MOST_PAIRS:
        raise SlopewiseError(
            f"The {count:,} levels of {quoted(name)} make too many pairs. Name one level with ",
            Advice("against"),
            ".",
        )
    earlier, later = np.array(
        [(0, each) for each in range(1, count)] if base else [*combinations(range(count), 2)]
    ).T
    settings = grid_of(others)
    averages = [Average({**setting, variable: level}) for setting in settings for level in levels]
    group, found = averaged(variables, averages, population, by, over)
    if group in (variable, *others):
        raise SlopewiseError(Advice("by"), f" names {quoted(by)}, which is set already. Name another column.")
    families = [
        adjusted(
            model, inferred(model, _differences(model, means[start : start + count], later, earlier)), count
        )
        for means in found.values()
        for start in range(0, len(averages), count)
    ]
    columns = {name: np.concatenate([each[name] for each in families]) for name in families[0]}
    rows = [setting for _ in found for setting in settings for _ in later]
    labels = [group.labels(level for level in found for _ in range(len(rows) // len(found)))] if group else []
    own = [
        variable.labels(levels).gather(np.tile(places, len(families))).alias(title)
        for title, places in (("level", later), ("against", earlier))
    ]
    outside = np.array([variables.is_outside(each.setting) for each in averages]).reshape(-1, count)
    is_outside = (outside[:, later] | outside[:, earlier]).ravel().tolist() * len(found)
    return answer_table(
        [*labels, *labels_of(others, rows)], in_original_units(model, columns, "factor"), is_outside, own
    )


def _differences(model: Model, means: Tangent, later: Array, earlier: Array) -> Estimate:
    size = max(1, CELLS_AT_ONCE // model.design.width)
    parts = [
        means.differences(later[start : start + size], earlier[start : start + size]).estimate(model)
        for start in range(0, len(later), size)
    ]
    return Estimate(
        np.concatenate([each.value for each in parts]), np.concatenate([each.se for each in parts])
    )
