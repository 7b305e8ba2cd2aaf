"""What the report's form needs in order to predict in the browser."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from slopewise.design.filling import BLANK_LEVEL
from slopewise.formula.tree import Expression
from slopewise.model.distributions import critical_value
from slopewise.model.matching import roles_to_predict
from slopewise.model.model import Effect, Model, TrainingData
from slopewise.model.prediction import aliasing_tolerance, ranges
from slopewise.model.pruning import pruned
from slopewise.present.export.centres import Centres, centres_of
from slopewise.present.export.code import Language, keys_of, written
from slopewise.present.report.fields import Field, cells_of, choices_for, comparisons, fields_for
from slopewise.present.text.naming import original, predicted_name
from slopewise.questions.variables import Variables
from slopewise.support.arrays import EXACT_IN_FLOAT
from slopewise.support.level import Level, level_label
from slopewise.support.phrases import printable

# These keep the report small.
MOST_FIELDS, MOST_LEVELS, MOST_TERMS_WITH_INTERVALS = 200, 6_000, 120


@dataclass(frozen=True, slots=True)
class Form:
    fields: list[Field]
    code: str  # JavaScript with no text of the user's in it
    data: dict[str, Any]


def form_for(model: Model, training: TrainingData | None) -> Form | None:
    model = pruned(model)
    design, null = model.design, model.predictor.null
    names = list(roles_to_predict(model))
    if not 0 < len(names) <= MOST_FIELDS or sum(len(each.levels) for each in model.effects) > MOST_LEVELS:
        return None
    variables = Variables(replace(model, training=training))
    choices = choices_for(model, variables)
    aliased = 0 if null is None else null.high.size
    if sum(map(len, choices.values())) + design.width + aliased // 10 > MOST_LEVELS:
        return None
    fields = fields_for(model, variables, choices, training.sample.batch() if training else None)
    texts = list(dict.fromkeys(level for _, level in comparisons(model)))
    centres, (low, high, splines) = centres_of(model), ranges(model)
    # A logarithm's inverse is base^x less an offset, so two of its values give both.
    inverse = original(model).inverse
    data = {
        "fields": [_field(model, each, choices.get(each.label)) for each in fields],
        "fitted": printable(predicted_name(model)),
        "texts": texts,
        "blocks": [
            {
                "start": block.start,
                "centre": centre,
                "known": [list(map(_exact, keys_of(each, design))) for each in block.categories],
                "sizes": list(map(len, block.levels)),
            }
            for block, centre in zip(design.blocks, centres.of_blocks, strict=True)
        ],
        "coefficients": centres.converted(model.predictor.coefficients).tolist(),
        "low": np.nan_to_num(low).tolist(),  # JSON has no infinity
        "high": np.nan_to_num(high).tolist(),
        "knots": [ends for _, *ends in splines],
        "effects": [
            {
                "fields": list(map(names.index, design.columns_of_group(each.name))),
                "codes": _codes(model, each, choices),
                "values": each.values.tolist(),
                "components": each.components.tolist(),
            }
            for each in model.effects
        ],
        "nulls": []
        if null is None
        else [*zip(null.high.T.tolist(), aliasing_tolerance(model).tolist(), strict=True)],
        "unlog": inverse and inverse(np.array([0.0, 1.0])).tolist(),
        "spread": _spread(model, centres),
    }
    return Form(fields, _functions(model, names, texts, [along for along, *_ in splines]), data)


def _functions(model: Model, names: list[str], texts: list[str], of_splines: list[Expression]) -> str:
    """They take the fields' values as `v`, in the order of `names`."""
    design, filling = model.design, model.design.filling

    def value(name: str) -> str:
        given = f"v[{names.index(filling.flags.get(name, name))}]"
        if name in filling.flags:
            return f"(Number.isNaN({given}) ? 1 : 0)"
        return (
            f"(Number.isNaN({given}) ? {filling.means[name]!r} : {given})" if name in filling.means else given
        )

    language = Language("javascript", value, value, value, lambda text: f"model.texts[{texts.index(text)}]")

    def code(expression: Expression) -> str:
        return written(expression, design, language)

    terms = ", ".join(
        f"[{' * '.join(map(code, block.formed)) or 1}, "
        f"[{', '.join(code(each.values) for each in block.categories)}]]"
        for block in design.blocks
    )
    offset = code(design.formula.offset) if design.formula.offset else "0"
    mean = model.family.link.javascript.format("x")
    along = ", ".join(map(code, of_splines))
    return (
        f"{{ termsOf: (v) => [{terms}], offsetOf: (v) => {offset}, meanOf: (x) => {mean}, "
        f"alongOf: (v) => [{along}] }}"
    )


def _field(model: Model, field: Field, choices: list[Level] | None) -> dict[str, Any]:
    """A blank number is offered as null."""
    may_be_blank = field.label in model.design.filling.means
    return {
        "name": printable(field.label),
        "choices": choices
        and [None if each == BLANK_LEVEL and may_be_blank else _exact(each) for each in choices],
        "mayBeBlank": may_be_blank,
        "ends": field.ends,
        "range": field.range,
    }


def _exact(level: Level) -> Level:
    """JavaScript would round a long integer."""
    return str(level) if isinstance(level, int) and abs(level) > EXACT_IN_FLOAT else level


def _spread(model: Model, centres: Centres) -> dict[str, Any] | None:
    """What the intervals need."""
    covariance, whitener = model.covariance, model.predictor.whitener
    is_wide = len(model.predictor.kept) > MOST_TERMS_WITH_INTERVALS
    if covariance is None or whitener is None or model.effects or is_wide:
        return None
    return {
        "whitener": centres.converted(whitener).T.tolist(),
        "middle": None if covariance.middle is None else covariance.middle.tolist(),
        "blind": [] if covariance.blind is None else covariance.blind.T.tolist(),
        "scale": covariance.scale,
        "rounding": covariance.rounding,
        "errors": model.spread
        and {name: np.transpose(value).tolist() for name, value in asdict(model.spread).items()},
        "critical": critical_value(model.options.level, covariance.df),
        "sigma": None if model.design.weights else model.statistics.get("sigma"),
        "level": model.options.level_in_percent,
    }


def _codes(model: Model, effect: Effect, choices: dict[str, list[Level]]) -> dict[str, int]:
    """The place of each level, by the places of its columns' choices."""
    names = model.design.columns_of_group(effect.name)
    places = [{level_label(level): at for at, level in enumerate(choices[name])} for name in names]
    return {
        ",".join(str(own.get(level_label(level))) for own, level in zip(places, cell, strict=True)): code
        for code, cell in enumerate(cells_of(model, effect))
    }
