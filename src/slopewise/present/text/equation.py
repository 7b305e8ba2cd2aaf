"""The fitted equation as text, with digits enough to give the model's own predictions."""

import math
from bisect import bisect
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
    if not splines:
        return {}
    return {term: each for term, each in design.term_columns.items() if each and set(term) & set(splines)}


def equation(model: Model, most_terms: int | None = None) -> str:
    design, allowed = model.design, SHARE_OF_ERROR * _typical_error(model)
    coefficients, reach, as_formed = model.reported.coefficients.high, _reach(model), False
    if design.centring is not None:
        written = reach @ np.abs(np.linalg.inv(design.centring.conversion.high))
        if 1e-14 * np.abs(coefficients) @ written <= allowed:
            reach = written
        else:  # no number of digits would do for the terms as they are written
            coefficients, as_formed = model.predictor.coefficients.high, True
    is_listed = coefficients != 0
    allowed /= max(1, is_listed.sum())
    # Where it is cut short anyway, a spline goes by its name alone.
    curves = {}
    for term, columns in curves_in(design).items() if most_terms is not None else ():
        if is_listed[columns].any():
            curves[columns.start] = term_label(term)
            is_listed[columns] = np.arange(len(columns)) == 0
    listed = np.flatnonzero(is_listed).tolist()
    shown = listed if most_terms is None or len(listed) <= most_terms + 1 else listed[:most_terms]
    names, text = _names(design, shown, as_formed), ""
    for at in shown:
        if at in curves:
            text += " + " * bool(text) + curves[at]
            continue
        is_negative = bool(coefficients[at] < 0)
        sign = f" {'+-'[is_negative]} " if text else "-" * is_negative
        size = _rounded(abs(coefficients[at]), allowed / (reach[at] or 1.0))
        text += sign + size + (f" × {names[at]}" if at else "")
    if hidden := len(listed) - len(shown):
        text += f" + … ({hidden:,} more)"
    if (offset := design.formula.offset) is not None:
        text = f"{text or 0} + {label(offset, BINDING['+'])}"
    effects = "".join(f" + effect of {effect.name}" for effect in model.effects)
    return f"{linear_name(model)} = {text or 0}{effects}"


def _names(design: Design, columns: list[int], as_formed: bool) -> dict[int, str]:
    """Of these columns at least. There may be a million others."""
    if design.bare_columns is not None:
        return {at: design.names[at] for at in columns}
    names: dict[int, str] = {}
    for at in columns:
        if at and at not in names:
            block = design.blocks[bisect(design.blocks, at, key=lambda each: each.start) - 1]
            if as_formed and block.formed != block.numbers:
                block = replace(block, term=(*block.formed, *block.categories), numbers=block.formed)
            names.update(zip(block.columns, block.names(NEGATION_BINDING), strict=True))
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
