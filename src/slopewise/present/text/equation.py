"""The fitted equation as text."""

import math

import numpy as np

from slopewise.formula.tree import BINDING, label
from slopewise.model.model import Model
from slopewise.model.quality import total_squares
from slopewise.support.level import level_label
from slopewise.support.phrases import figure


def digits_needed(model: Model) -> int:
    """Where large terms cancel, four digits of each would not give the right line."""
    moments = model.moments
    largest = float((np.abs(model.predictor.coefficients.high) * moments.sizes()[:-1]).max())
    spread = math.sqrt(moments.weight if model.is_logistic else total_squares(moments, True))
    return 4 if not largest > 10 * spread > 0 else min(17, 4 + int(math.log10(largest / spread)))


def left_side(model: Model) -> str:
    design = model.design
    if design.outcomes is not None:
        return f"log odds of {design.response_name} being {level_label(design.outcomes[1])}"
    return design.response_name


def equation(model: Model, most_terms: int | None = None) -> str:
    digits, coefficients = digits_needed(model), model.predictor.coefficients.high
    names = list(model.design.names)
    for block in model.design.blocks:
        if len(block.term) == 1 and block.numbers:
            names[block.start] = label(block.term[0], BINDING["^"])
    shown = [at for at in range(len(names)) if coefficients[at] != 0]
    most_terms = None if most_terms is None or len(shown) <= most_terms + 1 else most_terms
    text = ""
    for at in shown[:most_terms]:
        sign = (" - " if coefficients[at] < 0 else " + ") if text else "-" * bool(coefficients[at] < 0)
        text += sign + figure(abs(coefficients[at]), digits) + (f" × {names[at]}" if at else "")
    if most_terms is not None:
        text += f" + … ({len(shown) - most_terms:,} more)"
    return f"{left_side(model)} = {text or 0}" + "".join(
        f" + effect of {effect.name}" for effect in model.effects
    )
