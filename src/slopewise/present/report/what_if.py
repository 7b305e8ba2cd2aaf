"""What the report's form needs in order to predict in the browser."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from slopewise.formula.tree import Call, Column, Expression, matched_level, parts
from slopewise.model.augmentation import logarithm_of_response
from slopewise.model.distributions import critical_value
from slopewise.model.matching import roles_to_predict
from slopewise.model.model import Model
from slopewise.model.prediction import aliasing_tolerance, ranges
from slopewise.model.pruning import pruned
from slopewise.present.export.centres import centres_of
from slopewise.present.export.code import Language, keys_of, written
from slopewise.support.level import Level, level_label
from slopewise.support.phrases import figure
from slopewise.table.batch import Batch
from slopewise.table.values.series import date_level

# These keep the report small.
MOST_FIELDS, MOST_LEVELS, MOST_TERMS_WITH_INTERVALS = 200, 3_000, 120


@dataclass(frozen=True, slots=True)
class Field:
    label: str
    sort: str  # number, date, datetime-local or select
    value: str = ""
    choices: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Form:
    fields: list[Field]
    code: str  # JavaScript with no text of the user's in it
    data: dict[str, Any]


def form_for(model: Model, batch: Batch | None) -> Form | None:
    model = pruned(model)
    design, line, covariance = model.design, model.predictor, model.covariance
    roles = roles_to_predict(model)
    choices: dict[str, tuple[Level, ...]] = {effect.name: effect.levels for effect in model.effects}
    choices |= {
        each.values.name: levels for each, levels in design.levels.items() if isinstance(each.values, Column)
    }
    compared = [
        match for factor in design.formula.factors for part in parts(factor) if (match := matched_level(part))
    ]
    for name in {column.name for column, _ in compared} - choices.keys():
        choices[name] = (
            *dict.fromkeys(level for column, level in compared if column.name == name),
            "(any other)",
        )
    texts = list(dict.fromkeys(level for _, level in compared))
    aliased = 0 if line.null is None else line.null.high.size
    if (
        not roles
        or design.formula.crossed
        or len(roles) > MOST_FIELDS
        or sum(map(len, choices.values())) + design.width + aliased // 10 > 2 * MOST_LEVELS
    ):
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

    def safe(levels: tuple[Level, ...]) -> list[Level]:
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
    fields = [_field(model, name, choices.get(name), batch) for name in roles]
    centres = centres_of(model)
    data = {
        "choices": [safe(choices[name]) if name in choices else None for name in roles],
        "texts": texts,
        "mayBeBlank": [name in design.filling.means for name in roles],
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
                "field": places[each.name],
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


def _field(model: Model, name: str, levels: tuple[Level, ...] | None, batch: Batch | None) -> Field:
    if levels is not None:
        return Field(name, "select", choices=tuple(map(level_label, levels)))
    is_date = model.design.kinds[name] == "date"
    if batch is None or not batch.count:
        hour = Call("hour", (Column(name, name),))
        has_time = any(hour in parts(factor) for factor in model.design.formula.factors)
        return Field(name, "datetime-local" if has_time else "date" if is_date else "number")
    values = np.sort(batch.clock(name))
    middle = float(values[len(values) // 2])
    if is_date:
        has_time = bool((values % 1).any())
        return Field(
            name,
            "datetime-local" if has_time else "date",
            (date_level(middle) + " 00:00")[: 16 if has_time else 10].replace(" ", "T"),
        )
    # A rounded middle value, rather than any one row's own.
    digits = 3 + int(np.log10(max(1.0, abs(middle) / (float(values[-1] - values[0]) or np.inf))))
    return Field(name, "number", figure(middle, digits))
