"""What each predictor's coefficient means, in a sentence."""

import math
from collections import Counter
from collections.abc import Callable

import numpy as np

from slopewise.design.design import Block
from slopewise.formula.transforms.registry import TRANSFORMS
from slopewise.formula.tree import Call, Column, Expression, columns_in, label
from slopewise.model.augmentation import logarithm_of_response
from slopewise.model.estimates import Estimates
from slopewise.model.model import Model
from slopewise.support.arrays import Array
from slopewise.support.level import level_label
from slopewise.support.phrases import counted, figure, listed

MOST_SENTENCES = 12


def meanings(model: Model, estimates: Estimates) -> list[str]:
    blocks = model.design.blocks
    uses = Counter(column for block in blocks for column in columns_in(*block.term))
    sentences, tangled = [], dict[str, None]()
    for block in blocks:
        columns = columns_in(*block.term)
        if len(block.term) > 1 or any(uses[column] > 1 for column in columns):
            tangled |= dict.fromkeys(column.typed for column in columns)
        else:
            sentences += [
                sentence
                for at, change, size in _changes(model, block)
                if (sentence := _sentence(model, estimates, at, change, size))
            ]
    if len(sentences) > MOST_SENTENCES:
        sentences[MOST_SENTENCES:] = [
            f"The table below has {counted(len(sentences) - MOST_SENTENCES, 'more effect')}."
        ]
    if tangled:
        sentences.append(
            f"The effect of {listed(list(tangled))} is not one number: it depends on the values themselves. "
            "Try some in the form below."
        )
    return sentences


def _changes(model: Model, block: Block) -> list[tuple[int, str, float]]:
    """For each column: a change that a reader can picture, and its size in the column's units."""
    if block.categories:
        category = block.categories[0]
        base = model.design.levels[category][0]
        if base in block.levels[0]:
            return []
        return [
            (at, f"{label(category)} being {level_label(level)} rather than {level_label(base)}", 1.0)
            for at, level in zip(block.columns, block.levels[0], strict=True)
        ]
    return [(block.start, *_step(model, block.numbers[0]))]


def _step(model: Model, number: Expression) -> tuple[str, float]:
    match number:
        case Call(function):
            return TRANSFORMS[function].step(number)
        case Column(name, typed) if model.design.kinds[name] == "date":
            return f"One day later in {typed}", 1.0
        case Column(name, typed) if model.design.kinds[name] == "flag":
            return f"{typed} being true", 1.0
    return f"One more unit of {label(number)}", 1.0


def _sentence(model: Model, estimates: Estimates, at: int, change: str, size: float) -> str:
    value, lower, upper = (
        size * float(each[at]) for each in (estimates.coef, estimates.lower, estimates.upper)
    )
    if math.isnan(value):
        return ""
    response = model.design.formula.response
    logarithm = logarithm_of_response(model)
    unit = ""
    subject = label(response)
    inverse: Callable[[Array], Array] | None = None
    if model.family.link.ratio:
        subject, inverse = model.family.ratio_name(model.design.response), np.exp
    elif logarithm is not None and logarithm.multiplies and isinstance(response, Call):
        subject, inverse = label(response.arguments[0]), logarithm.inverse
    if value == 0:
        return f"{change} is associated with no change in {subject}."
    if inverse is not None:
        with np.errstate(over="ignore"):
            (value, lower, upper), unit = (100 * (inverse(np.array([value, lower, upper])) - 1)).tolist(), "%"
    text = (
        f"{change} is associated with {figure(abs(value), 3)}{unit} {'higher' if value > 0 else 'lower'} "
        f"{subject}"
    )
    if math.isnan(lower):
        return text + "."
    if lower < 0 < upper:
        return text + ", but the data cannot rule out no effect at all."
    least, most = sorted((abs(lower), abs(upper)))
    return text + f" (plausibly {figure(least, 3)}{unit} to {figure(most, 3)}{unit})."
