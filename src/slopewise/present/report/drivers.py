"""Which variables matter most, and the curves of their effects."""

from dataclasses import dataclass

import numpy as np

from slopewise.formula.tree import columns_in
from slopewise.model.model import Model
from slopewise.model.pruning import pruned
from slopewise.present.plots.curves import Curve, curves_of
from slopewise.present.plots.subject import Subject
from slopewise.present.text.naming import original
from slopewise.present.text.quality import dropped_variables, percent
from slopewise.questions.importance import importance
from slopewise.questions.variables import Variable, Variables
from slopewise.support.phrases import counted, figure

MOST_BARS, MOST_CURVES = 10, 6
MOST_SHARED, MOST_SHARED_COLUMNS = 30, 1_000  # beyond which Shapley's split is too slow for a report


@dataclass(frozen=True, slots=True)
class Bar:
    name: str
    length: float  # from 0 to 1
    text: str


@dataclass(frozen=True, slots=True, eq=False)
class Drivers:
    bars: list[Bar]  # the longest first
    measure: str
    curves: list[Curve]


def drivers_of(subject: Subject) -> Drivers:
    model = subject.model
    variables, dropped = Variables(pruned(model)), set(dropped_variables(model))
    live = [each for each in variables.in_terms if each.name not in dropped]
    if not live:
        return Drivers([], "", [])
    if _can_be_shared(model):
        table = importance(model)
        shares = dict(zip(table["variable"], table["share"], strict=True))
        live.sort(key=lambda each: -max(shares.get(name, 0.0) for name in _columns_of(each)))
        curves = curves_of(subject, variables, live[:MOST_CURVES])
        bars = [
            Bar(name, share, percent(share) if share >= 0.005 else "<1%") for name, share in shares.items()
        ]
        left = " that the absorbed effects leave" * bool(model.effects)
        measure = f"Each variable's share of the variation in {model.design.response_name}{left}."
        count = len(shares)
    else:
        curves = curves_of(subject, variables, _most_varying(variables, live))
        curves.sort(key=lambda each: -each.swing)
        longest = max([each.swing for each in curves], default=0.0) or 1.0
        bars = [Bar(each.variable.name, each.swing / longest, figure(each.swing, 3)) for each in curves]
        measure = (
            f"How far each variable, over its usual values, moves the predicted {original(model).predicted}."
        )
        count = len(live)
    bars, curves = bars[:MOST_BARS], curves[:MOST_CURVES]
    if count > len(bars):
        measure += f" Not shown: {counted(count - len(bars), 'other variable')}."
    return Drivers(bars, measure, curves)


def _columns_of(variable: Variable) -> list[str]:
    return [each.typed for each in columns_in(*variable.factors)]


def _can_be_shared(model: Model) -> bool:
    return (
        model.is_least_squares
        and model.statistics.get("r2") is not None
        and len(model.design.variables) <= MOST_SHARED
        and model.design.width <= MOST_SHARED_COLUMNS
    )


def _most_varying(variables: Variables, live: list[Variable]) -> list[Variable]:
    """By how much their columns move the fit, which the summary tells without a pass."""
    model = variables.model
    moves = model.predictor.coefficients.high**2 * np.abs(model.moments.variation()[:-1])

    def size(variable: Variable) -> float:
        return sum(
            float(moves[each.start : each.columns.stop].sum()) for each in variables.touched([variable])
        )

    return sorted(live, key=size, reverse=True)[:MOST_BARS]
