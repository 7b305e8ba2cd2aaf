"""The fitted equation as text, with digits enough to give the model's own predictions."""

import math
from dataclasses import replace

import numpy as np

from slopewise.design.design import Design
from slopewise.families.links import IDENTITY
from slopewise.formula.transforms.registry import outermost
from slopewise.formula.transforms.spline import Spline
from slopewise.formula.tree import BINDING, NEGATION_BINDING, Term, label, term_label
from slopewise.model.model import Model
from slopewise.present.text.naming import linear_name
from slopewise.support.arrays import Array
from slopewise.support.phrases import figure

FEWEST_DIGITS, MOST_DIGITS = 4, 17
SHARE_OF_ERROR = 0.25  # that rounding the coefficients may add to a prediction


def curves_in(design: Design) -> dict[Term, range]:
    """The columns of each term that holds a spline."""
    splines = [call for call in design.learned if isinstance(outermost(call), Spline)]
    return (
        {term: each for term, each in design.term_columns.items() if each and set(term) & set(splines)}
        if splines
        else {}
    )


def equation(model: Model, most_terms: int | None = None) -> str:
    names, coefficients, reach = _names(model.design), model.reported.coefficients.high, _reach(model)
    allowed = SHARE_OF_ERROR * _typical_error(model)
    if (centring := model.design.centring) is not None:
        written = reach @ np.abs(np.linalg.inv(centring.conversion.high))
        if 1e-14 * np.abs(coefficients) @ written <= allowed:
            reach = written
        else:  # no number of digits would do for the terms as they are written
            names, coefficients = _names(model.design, as_formed=True), model.predictor.coefficients.high
    shown = np.flatnonzero(coefficients).tolist()
    # Where it is cut short anyway, a spline goes by its name alone.
    curves = curves_in(model.design) if most_terms is not None else {}
    starts = {each.start: term_label(term) for term, each in curves.items() if coefficients[each].any()}
    count, shown = (
        len(shown),
        sorted({*shown} - {at for each in curves.values() for at in each} | starts.keys())
        if curves
        else shown,
    )
    most_terms = None if most_terms is None or len(shown) <= most_terms + 1 else most_terms
    text = ""
    for at in shown[:most_terms]:
        if at in starts:
            text += " + " * bool(text) + starts[at]
            continue
        sign = (" - " if coefficients[at] < 0 else " + ") if text else "-" * bool(coefficients[at] < 0)
        size = _rounded(abs(coefficients[at]), allowed / count / (reach[at] or 1.0))
        text += sign + size + (f" × {names[at]}" if at else "")
    if most_terms is not None:
        text += f" + … ({len(shown) - most_terms:,} more)"
    if (offset := model.design.formula.offset) is not None:
        text = f"{text or 0} + {label(offset, BINDING['+'])}"
    return f"{linear_name(model)} = {text or 0}" + "".join(
        f" + effect of {effect.name}" for effect in model.effects
    )


def _names(design: Design, as_formed: bool = False) -> list[str]:
    names = design.names[:1]
    for block in design.blocks:
        if as_formed and block.formed != block.numbers:
            block = replace(block, term=(*block.formed, *block.categories), numbers=block.formed)
        names += block.names(NEGATION_BINDING)
    return names


def _reach(model: Model) -> Array:
    """How far from zero each column goes."""
    reach: Array = np.maximum(model.moments.high, -model.moments.low)[:-1]
    return reach


def _typical_error(model: Model) -> float:
    """On the scale of the linear predictor. An exact fit is given twelve digits of its response."""
    numbers, moments = model.statistics, model.moments
    if model.family.link is not IDENTITY:
        return 0.05
    error = numbers.get("rmse") or numbers.get("scale") or numbers.get("quantile_loss") or 0.0
    return max(
        error * math.sqrt(moments.count / moments.weight),
        1e-12 * (moments.high[-1] - moments.low[-1]),
        1e-14 * abs(moments.high[-1]),
    )


def _rounded(value: float, allowed: float) -> str:
    candidates = (figure(value, digits) for digits in range(FEWEST_DIGITS, MOST_DIGITS))
    return next(
        (text for text in candidates if abs(float(text) - value) <= allowed), figure(value, MOST_DIGITS)
    )
