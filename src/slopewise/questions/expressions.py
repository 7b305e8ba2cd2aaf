"""Any function of the coefficients, by the delta method.

Values and gradients are kept in two words. The peak of a quadratic in epoch seconds is a ratio whose
gradient cancels in its first dozen digits when it meets the covariance.
"""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from slopewise.formula.coefficients import sides_of
from slopewise.formula.transforms.power import whole_exponent
from slopewise.formula.transforms.registry import TRANSFORMS
from slopewise.formula.tree import Call, Column, Expression, Number, Text, columns_in, label
from slopewise.linalg.extended import ExtendedArray, as_extended, joined
from slopewise.model.model import Model
from slopewise.model.predictor import times_exactly
from slopewise.questions.answers import Tangent, answer_table, constant, inferred
from slopewise.questions.combinations import as_formed
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import level_label
from slopewise.support.phrases import did_you_mean, named, quoted
from slopewise.table.base import folded


def estimate(model: Model, expressions: Sequence[str]) -> pl.DataFrame:
    check_texts(expressions, "estimate takes expressions in the terms' names, such as 'a / b'")
    parsed = [sides_in(model, text) for text in expressions]
    for text, sides in zip(expressions, parsed, strict=True):
        if len(sides) > 1:
            raise SlopewiseError(f"{quoted(text)} is a hypothesis. Give it to test, or subtract one side.")
    values, gradients = differentiated(model, [sides[0] for sides in parsed])
    found = tangent_of(model, values, gradients).estimate(model, of_predictions=False)
    return answer_table([], inferred(model, found), own_labels=[pl.Series("expression", expressions)])


def check_texts(texts: Sequence[object], usage: str) -> None:
    if not texts or not all(isinstance(text, str) for text in texts):
        raise SlopewiseError(f"{usage}: one or more, each as text of its own.")


def sides_in(model: Model, text: str) -> list[Expression]:
    return sides_of(text, model.terms, partial(_term_named, model))


def _term_named(model: Model, typed: str) -> str:
    if typed in model.terms:
        return typed
    alike = [name for name in model.terms if _outline(name) == _outline(typed)]
    if len(alike) == 1:
        return alike[0]
    for category, levels in model.design.levels.items():
        if typed == f"{label(category)}[{level_label(levels[0])}]":
            raise SlopewiseError(
                f"{quoted(typed)} is the base level, so it has no coefficient: the other levels are measured "
                "from it. Write 0 in its place, or use means or contrasts."
            )
    raise SlopewiseError(
        f"There is no term {quoted(typed)}.{did_you_mean(typed, model.terms)} "
        f"The terms are {named(model.terms, 12)}."
    )


def _outline(name: str) -> list[str]:
    """What is left of a name without its case, its spaces, any C() and the order of its factors."""
    return sorted("".join(folded(re.sub(r"\bC\((.*?)\)", r"\1", name)).split()).split(":"))


def tangent_of(model: Model, values: ExtendedArray, gradients: ExtendedArray) -> Tangent:
    is_finite = np.asarray(np.isfinite(gradients.high).all(axis=1))
    gradients = gradients.each(lambda word: np.where(is_finite[:, None], word, 0.0))
    values = values.each(lambda word: np.where(is_finite, word, np.nan))
    return Tangent.of(model, as_formed(model, _from_bases(model, gradients)), values, False)


def _from_bases(model: Model, gradients: ExtendedArray) -> ExtendedArray:
    """A coefficient that is measured from a named base is its difference from that base: estimable."""
    if not model.bases or (null := model.reported.null) is None:
        return gradients
    aliased = [model.terms[name] for name in model.aliased]
    shares = np.linalg.lstsq(null.high[aliased].T, times_exactly(gradients, null).high.T)[0].T
    taken = np.zeros_like(gradients.high)
    taken[:, aliased] = shares * np.isin(aliased, model.bases)
    return gradients - as_extended(taken)


def differentiated(model: Model, expressions: Sequence[Expression]) -> tuple[ExtendedArray, ExtendedArray]:
    """Their values, and their gradients by the coefficients as they are reported."""
    with np.errstate(all="ignore"):
        values, gradients = zip(*[_with_gradient(model, each) for each in expressions], strict=True)
    return joined(values, np.concatenate), joined(gradients, np.vstack)


def _with_gradient(model: Model, expression: Expression) -> tuple[ExtendedArray, ExtendedArray]:
    gradient = as_extended(np.zeros(model.design.width - 1)).padded(2)
    if isinstance(expression, Number):
        return constant(expression.value), gradient
    if isinstance(expression, Column):
        gradient.high[at := model.terms[expression.name]] = 1.0
        return model.reported.coefficients[at : at + 1].padded(2), gradient
    if isinstance(expression, Text):
        raise SlopewiseError(f"{label(expression)} is text. Put a term's name in `backticks`, not quotes.")
    transform = TRANSFORMS[expression.function]
    if transform.learns or transform.columns(expression, ()):
        raise SlopewiseError(
            f"There is no term {quoted(label(expression))}, and {transform.name}() does not apply to a "
            f"coefficient.{did_you_mean(label(expression), model.terms)}"
        )
    inner = {each: _with_gradient(model, each) for each in expression.arguments}
    value = transform.compute(expression, (), lambda each, _: inner[each][0], True).padded(2)
    partials = _partials(expression, value, [inner[each][0] for each in expression.arguments])
    for slope, each in zip(partials, expression.arguments, strict=True):
        if columns_in(each):
            gradient = gradient + slope * inner[each][1]
    return value, gradient


def _partials(call: Call, value: ExtendedArray, arguments: list[ExtendedArray]) -> list[ExtendedArray]:
    """Those of arithmetic in two words, and any others as the transform gives them."""
    match call.function, arguments:
        case "*", [a, b]:
            return [b, a]
        case "/", [_, b]:
            return [constant(1.0) / b, -value / b]
        case "^", [a, b] if whole_exponent(call.arguments[1]) and a.high[0]:
            return [b * value / a, constant(0.0)]
    partials = TRANSFORMS[call.function].derivatives(call, (), [each.high for each in arguments])
    return [as_extended(np.atleast_1d(each)) for each in partials]
