"""What the report's form needs in order to predict in the browser."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from slopewise.formula.tree import Expression
from slopewise.model.augmentation import logarithm_of_response
from slopewise.model.distributions import critical_value
from slopewise.model.matching import roles_to_predict
from slopewise.model.model import Effect, Model, TrainingData
from slopewise.model.prediction import aliasing_tolerance, ranges
from slopewise.model.pruning import pruned
from slopewise.present.export.centres import centres_of
from slopewise.present.export.code import Language, keys_of, written
from slopewise.present.report.fields import BLANK, Field, cells_of, choices_for, comparisons, fields_for
from slopewise.present.text.naming import predicted_name
from slopewise.questions.variables import Variables
from slopewise.support.level import Level, level_label
from slopewise.support.phrases import printable

# These keep the report small.
MOST_FIELDS, MOST_LEVELS, MOST_TERMS_WITH_INTERVALS = 200, 3_000, 120


@dataclass(frozen=True, slots=True)
class Form:
    fields: list[Field]
    code: str  # JavaScript with no text of the user's in it
    data: dict[str, Any]


def form_for(model: Model, training: TrainingData | None) -> Form | None:
    model = pruned(model)
    design, line, covariance = model.design, model.predictor, model.covariance
    roles = roles_to_predict(model)
    if not 0 < len(roles) <= MOST_FIELDS or sum(len(each.levels) for each in model.effects) > 2 * MOST_LEVELS:
        return None
    variables = Variables(replace(model, training=training))
    choices = choices_for(model, variables)
    texts = list(dict.fromkeys(level for _, level in comparisons(model)))
    aliased = 0 if line.null is None else line.null.high.size
    if sum(map(len, choices.values())) + design.width + aliased // 10 > 2 * MOST_LEVELS:
        return None
    places = {name: at for at, name in enumerate(roles)}

    def value(name: str) -> str:
        if name in (filling := design.filling).flags:
            return f"(Number.isNaN(v[{places[filling.flags[name]]}]) ? 1 : 0)"
        given = f"v[{places[name]}]"
        return (
            f"(Number.isNaN({given}) ? {filling.means[name]!r} : {given})" if name in filling.means else given
        )

    def code(expression: Expression) -> str:
        return written(
            expression,
            design,
            Language("javascript", value, value, value, lambda text: f"model.texts[{texts.index(text)}]"),
        )

    def safe(levels: Sequence[Level]) -> list[Level]:
        return [str(level) if isinstance(level, int) and abs(level) > 2**53 else level for level in levels]

    blocks = [
        f"[{' * '.join(map(code, block.formed)) or 1}, "
        f"[{', '.join(code(each.values) for each in block.categories)}]]"
        for block in design.blocks
    ]
    has_intervals = (
        covariance is not None and not model.effects and len(line.kept) <= MOST_TERMS_WITH_INTERVALS
    )
    logarithm = logarithm_of_response(model)
    fields = fields_for(model, variables, choices, training.sample.batch() if training else None)
    centres = centres_of(model)

    def offered(name: str) -> list[Level | None]:
        """A blank number is null."""
        return [
            None if each == BLANK and name in design.filling.means else each for each in safe(choices[name])
        ]

    data = {
        "fields": [
            {
                "name": printable(name),
                "choices": offered(name) if name in choices else None,
                "mayBeBlank": name in design.filling.means,
                "ends": field.ends,
                "range": field.range,
            }
            for name, field in zip(roles, fields, strict=True)
        ],
        "fitted": printable(predicted_name(model)),
        "texts": texts,
        "blocks": [
            {
                "start": block.start,
                "centre": centre,
                "known": [safe(keys_of(each, design)) for each in block.categories],
                "sizes": list(map(len, block.levels)),
            }
            for block, centre in zip(design.blocks, centres.of_blocks, strict=True)
        ],
        "coefficients": centres.converted(line.coefficients).tolist(),
        "low": ranges(model)[0].tolist(),
        "high": model.moments.high.tolist(),
        "effects": [
            {
                "fields": [places[name] for name in design.columns_of_group(each.name)],
                "codes": _codes(model, each, choices),
                "values": each.values.tolist(),
                "components": each.components.tolist(),
            }
            for each in model.effects
        ],
        "nulls": []
        if line.null is None
        else list(
            zip(
                line.null.high.T.tolist(),
                aliasing_tolerance(model).tolist(),
                strict=True,
            )
        ),
        # A logarithm's inverse is base^x less an offset.
        "unlog": None
        if logarithm is None or logarithm.inverse is None
        else logarithm.inverse(np.array([0.0, 1.0])).tolist(),
        "spread": None
        if not has_intervals or covariance is None or line.whitener is None
        else {
            "whitener": centres.converted(line.whitener).T.tolist(),
            "middle": None if covariance.middle is None else covariance.middle.tolist(),
            "blind": [] if covariance.blind is None else covariance.blind.T.tolist(),
            "scale": covariance.scale,
            "rounding": covariance.rounding,
            "errors": model.spread
            and {name: np.transpose(value).tolist() for name, value in asdict(model.spread).items()},
            "critical": critical_value(model.options.level, covariance.df),
            "sigma": None if design.weights else model.statistics.get("sigma"),
            "level": model.options.level_in_percent,
        },
    }
    mean = model.family.link.javascript.format("x")
    offset = code(design.formula.offset) if design.formula.offset else "0"
    functions = f"termsOf: (v) => [{', '.join(blocks)}], offsetOf: (v) => {offset}, meanOf: (x) => {mean}"
    return Form(fields, f"{{ {functions} }}", data)


def _codes(model: Model, effect: Effect, choices: dict[str, list[Level]]) -> dict[str, int]:
    """The place of each level, by the places of its columns' choices."""
    names = model.design.columns_of_group(effect.name)
    places = [{level_label(level): at for at, level in enumerate(choices[name])} for name in names]
    return {
        ",".join(str(own.get(level_label(level))) for own, level in zip(places, cell, strict=True)): code
        for code, cell in enumerate(cells_of(model, effect))
    }
