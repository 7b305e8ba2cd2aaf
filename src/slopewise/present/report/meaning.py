"""What each predictor's coefficient means, in a sentence."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from slopewise.design.design import Block
from slopewise.families.links import IDENTITY
from slopewise.formula.transforms.registry import TRANSFORMS
from slopewise.formula.tree import Call, Column, Expression, columns_in, label
from slopewise.model.augmentation import logarithm_of_response
from slopewise.model.estimates import Estimates
from slopewise.model.model import Model
from slopewise.present.plots.curves import Curve
from slopewise.present.report.drivers import squares_moved
from slopewise.present.text.naming import figure_among, original, predicted_name, round_step, value_label
from slopewise.support.arrays import Array
from slopewise.support.level import level_label
from slopewise.support.phrases import figure, listed
from slopewise.table.values.series import date_level

MOST_SENTENCES, MOST_BESIDE_A_PICTURE = 8, 3


def meanings(
    model: Model, estimates: Estimates, curves: Sequence[Curve]
) -> tuple[list[list[str]], list[str]]:
    """The sentences that go with each curve, and those for the other variables."""
    blocks, coefficients = model.design.blocks, model.predictor.coefficients.high
    uses = Counter(column for block in blocks for column in columns_in(*block.term))
    uses.update(columns_in(*filter(None, [model.design.formula.offset])))
    plain = [
        block
        for block in blocks
        if len(block.term) == 1
        and not any(isinstance(each, Call) and each.column for each in block.numbers)  # as a spline's are
        and all(uses[column] == 1 for column in columns_in(*block.term))
        and coefficients[block.start : block.columns.stop].any()
    ]

    def sentences(some: Iterable[Block]) -> Iterator[str]:
        changes = (change for block in some for change in _changes(model, block))
        return filter(None, (_sentence(model, estimates, *change) for change in changes))

    captions = []
    for curve in curves:
        own = [
            block
            for block in plain
            if set(columns_in(*block.term)) & set(columns_in(*curve.variable.factors))
        ]
        said = list(sentences(block for block in own if block.width <= MOST_BESIDE_A_PICTURE))
        captions.append([_span(model, curve), *said, *_on_partners(model, curve)])
        plain = [block for block in plain if block not in own]
    squares = squares_moved(model)
    plain.sort(key=lambda block: -squares[block.columns].sum())
    others = list(islice(sentences(plain), MOST_SENTENCES + 1))
    if others[MOST_SENTENCES:]:
        others[MOST_SENTENCES:] = ["The table of coefficients has more."]
    return captions, others


def on_effects(model: Model, curves: Sequence[Curve], has_rows: bool) -> str:
    text = f"The predicted {original(model).predicted} as each variable changes"
    if len(model.design.variables) + len(model.effects) > 1:
        is_averaged = has_rows or model.family.link is IDENTITY
        text += " and the others stay " + ("as they are, on average" if is_averaged else "at typical values")
    if any(np.isfinite(each.lower).any() for each in curves):
        text += f", with {model.options.level_in_percent} intervals"
    return text + "." + " All are on one scale." * (len(curves) > 1)


def _span(model: Model, curve: Curve) -> str:
    estimate, variable = curve.estimate, curve.variable
    name = variable.name if len(variable.name) < 20 else "it"

    def place(at: int) -> str:
        if curve.labels:
            return f"{figure_among(estimate[at], estimate)} for {curve.labels[at]}"
        x = float(curve.values[at])
        is_long = float(curve.values[-1]) - float(curve.values[0]) > 10
        where = (
            date_level(x)[: 10 if is_long else 19]
            if variable.is_date
            else figure_among(x, np.array(curve.values))
        )
        return f"{figure_among(estimate[at], estimate)} where {name} is {where}"

    if not curve.swing:
        return f"The prediction is {figure(float(np.nanmax(estimate)))} throughout."
    first, last = sorted((int(np.nanargmin(estimate)), int(np.nanargmax(estimate))))
    some = f" Of {len(variable.levels):,} levels, {len(curve.labels)} are shown."
    return f"The prediction is {place(first)}, and {place(last)}." + some * (
        len(curve.labels) < len(variable.levels)
    )


def _on_partners(model: Model, curve: Curve) -> list[str]:
    own = set(columns_in(*curve.variable.factors))
    terms = [columns for term in model.design.formula.terms if own & set(columns := columns_in(*term))]
    partners = list(dict.fromkeys(each.typed for columns in terms for each in columns if each not in own))
    return [f"Its effect depends on {listed(partners)}: try some values in the form."] if partners else []


def _changes(model: Model, block: Block) -> list[tuple[int, str, float]]:
    """For each column: a change that a reader can picture, and its size in the column's units."""
    if block.categories:
        category = block.categories[0]
        base = model.design.levels[category][0]
        if base in block.levels[0]:
            return []
        column = category.values
        named = partial(value_label, model, column.name) if isinstance(column, Column) else level_label
        return [
            (at, f"{label(category)} being {named(level)} rather than {named(base)}", 1.0)
            for at, level in zip(block.columns, block.levels[0], strict=True)
        ]
    return [(block.start, *_step(model, block.numbers[0], block.start))]


def _step(model: Model, number: Expression, at: int) -> tuple[str, float]:
    match number:
        case Call(function):
            return TRANSFORMS[function].step(number)
        case Column(name, typed) if model.design.kinds[name] == "date":
            return f"One day later in {typed}", 1.0
        case Column(name, typed) if model.design.kinds[name] == "flag":
            return f"{typed} being true", 1.0
    step = round_step(math.sqrt(abs(model.moments.variation()[at]) / model.moments.weight))
    if not 0.1 <= step <= 100:  # one dollar of income, or a whole 1 of a share, cannot be pictured
        return f"A rise of {figure(step)} in {label(number)}", step
    return f"One more unit of {label(number)}", 1.0


def _sentence(model: Model, estimates: Estimates, at: int, change: str, size: float) -> str:
    value, lower, upper = (
        size * float(each[at]) for each in (estimates.coef, estimates.lower, estimates.upper)
    )
    if math.isnan(value):
        return ""
    logarithm = logarithm_of_response(model)
    unit = ""
    subject = predicted_name(model)
    inverse: Callable[[Array], Array] | None = None
    if model.family.link.ratio:
        subject, inverse = model.family.ratio_name(model.design.response), np.exp
    elif logarithm is not None and logarithm.multiplies:
        undone = original(model)
        subject, inverse = undone.predicted if "quantile" in model.statistics else undone.name, undone.inverse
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
