"""Which variables matter most, and the curves of their effects."""

from dataclasses import dataclass

import numpy as np

from slopewise.formula.tree import columns_in
from slopewise.model.model import Model
from slopewise.model.pruning import pruned
from slopewise.present.plots.curves import Curve, curves_of
from slopewise.present.plots.subject import Subject
from slopewise.present.text.naming import original
from slopewise.present.text.quality import dropped_variables, percent, variation_shared
from slopewise.questions.importance import importance
from slopewise.questions.variables import Variable, Variables
from slopewise.support.arrays import Array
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
    return (_by_share if _can_be_shared(model) else _by_swing)(subject, variables, live)


def _by_share(subject: Subject, variables: Variables, live: list[Variable]) -> Drivers:
    table = importance(subject.model)
    shares = dict(zip(table["variable"], table["share"], strict=True))
    live = sorted(live, key=lambda each: -max(shares.get(name, 0.0) for name in _columns_of(each)))
    bars = [Bar(name, share, percent(share) if share >= 0.005 else "<1%") for name, share in shares.items()]
    measure = f"Each variable's share of {variation_shared(subject.model)}." + _on_others(
        len(bars) - MOST_BARS
    )
    return Drivers(bars[:MOST_BARS], measure, curves_of(subject, variables, live[:MOST_CURVES]))


def _by_swing(subject: Subject, variables: Variables, live: list[Variable]) -> Drivers:
    curves = curves_of(subject, variables, _most_varying(variables, live))
    curves.sort(key=lambda each: -each.swing)
    longest = max([each.swing for each in curves], default=0.0) or 1.0
    bars = [Bar(each.variable.name, each.swing / longest, figure(each.swing, 3)) for each in curves]
    predicted = original(subject.model).predicted
    measure = f"How far each variable, over its usual values, moves the predicted {predicted}."
    return Drivers(bars, measure + _on_others(len(live) - len(bars)), curves[:MOST_CURVES])


def _on_others(count: int) -> str:
    return f" Not shown: {counted(count, 'other variable')}." if count > 0 else ""


def _columns_of(variable: Variable) -> list[str]:
    return [each.typed for each in columns_in(*variable.factors)]


def _can_be_shared(model: Model) -> bool:
    return (
        model.is_least_squares
        and model.statistics.get("r2") is not None
        and len(model.design.variables) <= MOST_SHARED
        and model.design.width <= MOST_SHARED_COLUMNS
    )


def squares_moved(model: Model) -> Array:
    """How much each column moves the fit, which the summary tells without a pass."""
    squares: Array = model.predictor.coefficients.high**2 * np.abs(model.moments.variation()[:-1])
    return squares


def _most_varying(variables: Variables, live: list[Variable]) -> list[Variable]:
    squares = squares_moved(variables.model)

    def size(variable: Variable) -> float:
        return sum(float(squares[each.columns].sum()) for each in variables.touched([variable]))

    return sorted(live, key=size, reverse=True)[:MOST_BARS]
