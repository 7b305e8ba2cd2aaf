"""What a fit predicts, in words: on the scale that was fitted, and in the user's own units."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from slopewise.formula.tree import Call, label
from slopewise.model.augmentation import logarithm_of_response
from slopewise.model.model import Model
from slopewise.support.arrays import Array
from slopewise.support.level import Level, level_label
from slopewise.support.phrases import figure
from slopewise.table.values.series import date_level


class Original(NamedTuple):
    """The response with any logarithm undone."""

    name: str
    predicted: str
    inverse: Callable[[Array], Array] | None = None

    def of(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            return values if self.inverse is None else self.inverse(values)


def percentile(model: Model) -> str:
    """What the line of a quantile fit is; and for any other fit, what undoing a logarithm gives."""
    share = model.statistics.get("quantile")
    if share is None or share == 0.5:
        return "median"
    number = f"{100 * share:.10g}"
    is_regular = number[-2:] not in ("11", "12", "13") and "." not in number
    ending = {"1": "st", "2": "nd", "3": "rd"}.get(number[-1], "th") if is_regular else "th"
    return f"{number}{ending} percentile"


def _qualified(model: Model, name: str) -> str:
    return f"{percentile(model)} of {name}" if "quantile" in model.statistics else name


def predicted_name(model: Model) -> str:
    """What `predict` gives."""
    return _qualified(model, model.family.mean_name(model.design.response))


def linear_name(model: Model) -> str:
    """What the terms add up to."""
    return _qualified(model, model.family.linear_name(model.design.response))


def original(model: Model) -> Original:
    response, logarithm = model.design.formula.response, logarithm_of_response(model)
    if logarithm is None or not isinstance(response, Call):
        return Original(model.design.response_name, predicted_name(model))
    name = label(response.arguments[0])
    return Original(name, f"{percentile(model)} of {name}", logarithm.inverse)


def value_label(model: Model, column: str, value: Level) -> str:
    """One value of a column, as its user wrote it."""
    kind = model.design.kinds[column]
    if kind == "flag" and str(value) in ("0", "1", "0.0", "1.0"):
        return "true" if float(value) else "false"
    return date_level(value) if kind == "date" and not isinstance(value, str) else level_label(value)


def figure_among(value: float, others: Array) -> str:
    """With digits enough to tell it from the others."""
    if not math.isfinite(value):
        return "–"
    spread = float(np.nanmax(others) - np.nanmin(others)) or math.inf
    return figure(value, min(15, 3 + int(math.log10(max(1.0, abs(value) / spread)))))


def round_step(spread: float) -> float:
    """1, 2 or 5 times a power of ten."""
    if not spread > 0:
        return 1.0
    unit = 10.0 ** math.floor(math.log10(spread))
    return unit * min((1, 2, 5, 10), key=lambda each: abs(math.log(each * unit / spread)))
