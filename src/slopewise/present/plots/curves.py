"""The mean prediction along one variable, in the user's units."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes

from slopewise.formula.tree import Call
from slopewise.model.model import Model
from slopewise.present.plot_data import kept_rows
from slopewise.present.plots.canvas import POINTS, date_axis, literal
from slopewise.present.plots.subject import Subject
from slopewise.present.text.naming import original, value_label
from slopewise.questions.averages import Population
from slopewise.questions.means import means, means_along
from slopewise.questions.variables import Variable, Variables
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level, level_label

POINTS_ALONG, MOST_LEVELS, MOST_AVERAGED = 25, 12, 2_000
USUAL = (0.025, 0.975)  # so that one wild value does not set the scale


@dataclass(frozen=True, slots=True, eq=False)
class Curve:
    variable: Variable
    values: tuple[Level, ...]
    labels: list[str]  # of the values, where they are levels
    estimate: Array
    lower: Array
    upper: Array

    @property
    def swing(self) -> float:
        return float(np.nanmax(self.estimate) - np.nanmin(self.estimate))


def curves_of(subject: Subject, variables: Variables, chosen: Sequence[Variable]) -> list[Curve]:
    """Those that the fit can give. Where the summary will not do, a sample stands for the rows."""
    model, population = variables.model, Population.of(subject.training)
    free = [each for each in chosen if not variables.is_absorbed(each)]
    values = {each: own for each in free if (own := _values_of(subject, variables, each))}
    if population is not None:
        population = replace(population, sample=kept_rows(subject.rows, MOST_AVERAGED))
    try:
        tables = dict(zip(values, means_along(variables, values, population) if values else (), strict=True))
    except SlopewiseError:  # there are no rows to average over
        tables = {}
        for each, own in values.items():
            with suppress(SlopewiseError):
                at = None if each.levels else {each.name: each.labels(own).to_list()}
                tables[each] = means(model, [each.name], at, "balanced", None).head(len(own))
    undone = original(model)
    found = [
        Curve(
            each,
            values[each],
            [_label(model, each, level) for level in values[each] if each.levels],
            *[undone.of(table[name].to_numpy()) for name in ("estimate", "lower", "upper")],
        )
        for each, table in tables.items()
        if table.height == len(values[each])
    ]
    return [_extremes(each) for each in found if np.isfinite(each.estimate).sum() > 1]


def _label(model: Model, variable: Variable, level: Level) -> str:
    if variable.source:
        return value_label(model, variable.source.name, level)
    return (
        ("false", "true")[int(level)]
        if variable.condition and variable.levels == (0, 1)
        else level_label(level)
    )


def _values_of(subject: Subject, variables: Variables, variable: Variable) -> tuple[Level, ...]:
    if variable.levels or variable.column is None:
        return variable.shown_levels[: 20 * MOST_LEVELS]
    ends = variables.range_of(variable.column)
    if subject.training is not None:
        low, high = np.quantile(
            subject.sample.numbers(variable.column.name).astype(float), USUAL, method="nearest"
        )
        ends = (low, high) if low < high else ends
    elif ends and (at := variables.design.term_columns.get((variable.column,))):
        moments = variables.model.moments
        mean, spread = moments.means().high[at.start], (moments.variation()[at.start] / moments.weight) ** 0.5
        ends = float(max(ends[0], mean - 2 * spread)), float(min(ends[1], mean + 2 * spread))
    if ends is None or ends[0] == ends[1]:
        return ()
    count = POINTS_ALONG if _is_plain(variables, variable) else 4 * POINTS_ALONG
    if Call("weekday", (variable.column,)) in {each.values for each in variables.design.categories}:
        weeks = (ends[1] - ends[0]) // 7
        if weeks > 4:  # whole weeks apart, or the days of the week would show as noise
            return tuple(np.arange(ends[0], ends[1], 7 * -(-weeks // count)).tolist())
    return tuple(np.linspace(*ends, count).tolist())


def _is_plain(variables: Variables, variable: Variable) -> bool:
    """A transform may bend many times between a few points."""
    return all(variable.column in block.numbers for block in variables.touched([variable]))


def _extremes(curve: Curve) -> Curve:
    """Of many levels, the lowest and the highest."""
    if len(curve.labels) <= 2 * MOST_LEVELS:
        return curve
    order = np.argsort(curve.estimate)[: np.isfinite(curve.estimate).sum()]
    kept = (
        order
        if len(order) <= MOST_LEVELS
        else np.append(order[: MOST_LEVELS // 2], order[-MOST_LEVELS // 2 :])
    )
    return Curve(
        curve.variable,
        tuple(curve.values[at] for at in kept),
        [curve.labels[at] for at in kept],
        curve.estimate[kept],
        curve.lower[kept],
        curve.upper[kept],
    )


def draw(axes: Axes, curve: Curve) -> None:
    if curve.labels:
        places = np.arange(len(curve.labels))
        axes.vlines(places, curve.lower, curve.upper, color=POINTS, linewidth=2)
        axes.plot(places, curve.estimate, "o", color=POINTS)
        names = [literal(each, 18) for each in curve.labels]
        longest = max(len(each) + sum(ord(sign) > 0x2E7F for sign in each) for each in names)
        angle = 0 if len(names) * (longest + 1) <= 36 else 45 if len(names) <= 8 else 90
        axes.set_xticks(places, names, rotation=angle, ha="right" if angle == 45 else "center")
        axes.set_xlim(-0.5, len(places) - 0.5)
    else:
        x = np.array(curve.values, float)
        axes.fill_between(x, curve.lower, curve.upper, color=POINTS, alpha=0.18, linewidth=0)
        axes.plot(x, curve.estimate, color=POINTS, linewidth=2)
        if curve.variable.is_date:
            date_axis(axes)
    axes.set_xlabel(literal(curve.variable.name))
