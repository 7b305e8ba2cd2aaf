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
from slopewise.questions.combinations import Estimate, estimate
from slopewise.questions.from_rows import Average
from slopewise.questions.variables import Setting, Variable, Variables, grid_of, labels_of
from slopewise.support.level import Level


def means(
    model: Model, names: Sequence[str], at: Any, over: str, population: Population | None
) -> pl.DataFrame:
    variables = Variables(model)
    given = variables.values_at(at)
    chosen = list(map(variables.named, names))
    variables.require_free([*chosen, *given])
    settings = grid_of({each: variables.levels(each, given) for each in chosen} | given)
    _, found = averaged(variables, list(map(Average, settings)), population, over=over)
    return _table(variables, settings, found[0], population, over)


def means_along(
    variables: Variables, values: Mapping[Variable, tuple[Level, ...]], population: Population | None
) -> list[pl.DataFrame]:
    """For each variable by itself. They share any pass."""
    grids = [grid_of({variable: own}) for variable, own in values.items()]
    _, found = averaged(variables, [Average(each) for grid in grids for each in grid], population)
    spans = pairwise([0, *accumulate(map(len, grids))])
    return [
        _table(variables, grid, found[0][slice(*span)], population)
        for grid, span in zip(grids, spans, strict=True)
    ]


def _estimate(model: Model, found: Tangent, are_fitted_rows: bool) -> Estimate:
    """With absorbed effects, a mean over the fitted rows is the mean response plus a combination of slopes.

    Under classical errors the two are independent, so the effects' own errors are not needed.
    """
    whole, covariance = found.estimate(model), model.covariance
    is_classical = covariance is not None and covariance.middle is None and model.family.link is IDENTITY
    if not (model.effects and is_classical and (are_fitted_rows or _has_the_fitted_mix(model, found))):
        return whole
    assert covariance is not None
    shift = estimate(model, found.gradients - model.moments.means()[None, :-1])
    return Estimate(whole.value, np.hypot(shift.se, covariance.scale / model.moments.weight**0.5))


def _has_the_fitted_mix(model: Model, found: Tangent) -> bool:
    """Whether the rows hold the absorbed levels in the fit's proportions, as its own file does."""
    gap = found.constants.high - sum(each.mean for each in model.effects)
    return bool(np.abs(gap).max() < 1e-12 * sum(np.abs(each.values[:, 0]).max() for each in model.effects))


def _table(
    variables: Variables,
    settings: Sequence[Setting],
    found: Tangent,
    population: Population | None,
    over: str = "rows",
) -> pl.DataFrame:
    model, are_fitted_rows = variables.model, over == "rows" and (population is None or population.are_fitted)
    columns, link = inferred(model, _estimate(model, found, are_fitted_rows)), model.family.link
    if link is not IDENTITY:  # formed on the link's scale, an interval holds only possible values
        with np.errstate(all="ignore"):
            linear = link.linear(columns["estimate"])
            margin = (columns["upper"] - columns["estimate"]) / link.slope(linear)
            columns |= {"lower": link.mean(linear - margin), "upper": link.mean(linear + margin)}
    is_outside = list(map(variables.is_outside, settings))
    return answer_table(
        labels_of(settings[0], settings), in_original_units(model, columns, "median"), is_outside
    )
