"""A model as plain data, and back. The format is described in docs/model-file.md.

A change that an older reader would misread needs a new version and a migration in `files.py`.
"""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, TypeVar, get_args

import numpy as np

from slopewise.design.design import Design, Standard
from slopewise.design.levels import with_levels
from slopewise.formula.functions import FUNCTIONS, LEARNED
from slopewise.formula.tree import (
    BINDING,
    Arithmetic,
    Call,
    Category,
    Column,
    Factor,
    Formula,
    Negation,
    Number,
    parts,
)
from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.moments import Moments
from slopewise.linalg.slices import PLAIN
from slopewise.model.model import Check, Covariance, Effect, LinearPredictor, Model
from slopewise.options import read_options
from slopewise.solvers.protocol import Path
from slopewise.solvers.registry import SOLVERS
from slopewise.support.arrays import Array
from slopewise.support.notes import Note
from slopewise.table.batch import ColumnType

Plain = dict[str, Any]
Value = TypeVar("Value")


def to_plain(model: Model) -> Plain:
    line, covariance = model.predictor, model.covariance
    return {
        "kind": model.kind,
        "formula": model.formula,
        "options": dict(model.options.given),
        "terms": model.design.names,
        "coefficients": _words(line.coefficients),
        "kept": line.kept.tolist(),
        "statistics": dict(model.statistics),
        "converged": model.converged,
        "least_squares": model.is_least_squares,
        "notes": [asdict(note) for note in model.notes],
        "checks": {name: asdict(check) for name, check in (model.checks or {}).items()},
        "design": _plain_design(model.design),
        "precision": [line.precision, line.residual_precision],
        "null": _optional(_words, line.null),
        "whitener": _optional(_words, line.whitener),
        "covariance": covariance and _fields(covariance, "scale", "df", "middle", "blind"),
        "summary": _plain_moments(model.moments),
        "within": _optional(_plain_moments, model.within),
        "effects": [
            _fields(effect, "name", "levels", "values", "components", "mean") for effect in model.effects
        ],
        "path": model.path and _fields(model.path, "alphas", "coefficients", "loss", "loss_error"),
        "history": _optional(np.ndarray.tolist, model.history),
    }


def from_plain(plain: Plain) -> Model:
    """Raises one of the usual built-in errors on anything that is not a whole, consistent model."""
    design = _design(plain["design"])
    columns, kept = design.width - 1, _array(plain["kept"], None).astype(np.intp)
    _require(
        plain["kind"] in SOLVERS and plain["terms"] == design.names and ((kept >= 0) & (kept < columns)).all()
    )
    precision, residual_precision = (_sized(bits, PLAIN, 256) for bits in plain["precision"])
    null = _optional(lambda words: _wide(words, columns, None), plain["null"])
    whitener = _optional(lambda words: _wide(words, columns, len(kept)), plain["whitener"])
    directions = 1 + (0 if null is None else null.high.shape[1])
    return Model(
        plain["kind"],
        _of(str, plain["formula"]),
        read_options(plain["options"]),
        design,
        LinearPredictor(
            _wide(plain["coefficients"], columns), kept, null, whitener, precision, residual_precision
        ),
        _optional(lambda each: _covariance(each, len(kept)), plain["covariance"]),
        _moments(plain["summary"], design.width),
        {name: _optional(_number, value) for name, value in plain["statistics"].items()}
        | {"n": _sized(plain["statistics"]["n"], 1)},
        tuple(
            Note(_of(str, note["code"]), _of(str, note["message"]), bool(note["serious"]))
            for note in plain["notes"]
        ),
        _of(bool, plain["converged"]),
        _of(bool, plain["least_squares"]),
        _optional(lambda rows: _array(rows, None, columns + 2), plain["history"]),
        _optional(lambda each: _path(each, columns - 1), plain["path"]),
        tuple(_effect(each, design, directions) for each in plain["effects"]),
        _optional(lambda each: _moments(each, design.width), plain["within"]),
        {name: _check(check) for name, check in plain["checks"].items()},
    )


def _optional(convert: Callable[[Any], Value], value: Any) -> Value | None:
    return None if value is None else convert(value)


def _fields(value: object, *names: str) -> Plain:
    fields = {name: getattr(value, name) for name in names}
    return {name: each.tolist() if isinstance(each, np.ndarray) else each for name, each in fields.items()}


def _words(value: ExtendedArray) -> list[Any]:
    return [word.tolist() for word in value.words]


def _plain_moments(moments: Moments) -> Plain:
    return _fields(moments, "count", "log_weights", "rounding", "precision", "shift", "low", "high") | {
        "swept": _optional(np.ndarray.tolist, moments.residualiser),
        "gram": _words(moments.gram),
    }


def _plain_design(design: Design) -> Plain:
    return {
        "response": _plain_factor(design.formula.response),
        "terms": [[_plain_factor(factor) for factor in term] for term in design.formula.terms],
        "intercept": design.formula.intercept,
        "kinds": dict(design.kinds),
        "weights": design.weights,
        "outcomes": design.outcomes,
        "from_arrays": design.from_arrays,
        "levels": [[_plain_factor(category), levels] for category, levels in design.levels.items()],
        "standards": [
            [_plain_factor(call), each.mean, each.spread] for call, each in design.standards.items()
        ],
    }


def _plain_factor(factor: Factor) -> list[Any]:
    match factor:
        case Column(name, typed):
            return ["column", name, typed]
        case Number(value):
            return ["number", value]
        case Call(function, argument):
            return [function, _plain_factor(argument)]
        case Negation(operand):
            return ["negate", _plain_factor(operand)]
        case Arithmetic(operator, left, right):
            return [operator, _plain_factor(left), _plain_factor(right)]
        case Category(values, base, asked):
            return ["category", _plain_factor(values), base, asked]


def _factor(plain: Any, outermost: bool = False) -> Any:
    match plain:
        case ["column", str(name), str(typed)]:
            return Column(name, typed)
        case ["number", value]:
            return Number(float(_number(value)))
        case ["negate", operand]:
            return Negation(_factor(operand))
        case ["category", values, str() | float() | None as base, bool(asked)] if outermost:
            return Category(_factor(values), base, asked)
        case [str(function), argument] if function in FUNCTIONS or function in LEARNED:
            return Call(function, _factor(argument))
        case [str(operator), left, right] if operator in BINDING:
            return Arithmetic(operator, _factor(left), _factor(right))
    raise ValueError


def _design(plain: Plain) -> Design:
    terms = tuple(tuple(_factor(factor, True) for factor in term) for term in plain["terms"])
    formula = Formula(_factor(plain["response"]), terms, _of(bool, plain["intercept"]))
    standards = {
        _factor(call): Standard((_number(high), _number(low)), _number(spread))
        for call, (high, low), spread in plain["standards"]
    }
    design = Design(
        formula,
        dict(plain["kinds"]),
        plain["weights"],
        {},
        standards,
        _optional(lambda each: (each[0], each[1]), plain["outcomes"]),
        _of(bool, plain["from_arrays"]),
    )
    design = with_levels(
        design, {_factor(category, True): _levels(levels) for category, levels in plain["levels"]}, False
    )
    calls = [
        part
        for factors in (*terms, [formula.response])
        for each in factors
        for part in parts(each)
        if isinstance(part, Call)
    ]
    _require(all(terms) and all(design.kinds[name] in get_args(ColumnType) for name in design.roles))
    _require(all(call in standards for call in calls if call.function in LEARNED))
    return design


def _moments(plain: Plain, width: int) -> Moments:
    shift, low, high = (_array(plain[name], width) for name in ("shift", "low", "high"))
    swept = _optional(lambda each: _array(each, width, width), plain["swept"])
    gram = _wide(plain["gram"], width, width)
    _require(gram.high[0, 0] > 0)
    return Moments(
        _sized(plain["count"], 1),
        _number(plain["log_weights"]),
        gram,
        shift,
        low,
        high,
        _number(plain["rounding"]),
        _sized(plain["precision"], PLAIN, 256),
        swept,
    )


def _covariance(plain: Plain, rank: int) -> Covariance:
    middle = _optional(lambda each: _array(each, rank, rank), plain["middle"])
    blind = _optional(lambda each: _array(each, rank, None), plain["blind"])
    return Covariance(
        _number(plain["scale"]), _optional(lambda df: _sized(df, 1), plain["df"]), middle, blind
    )


def _effect(plain: Plain, design: Design, directions: int) -> Effect:
    levels = _levels(plain["levels"])
    _require(plain["name"] in design.kinds)
    components = _array(plain["components"], len(levels)).astype(np.int32)
    return Effect(
        plain["name"],
        levels,
        _array(plain["values"], len(levels), directions),
        components,
        _number(plain["mean"]),
    )


def _path(plain: Plain, slopes: int) -> Path:
    alphas = _array(plain["alphas"], None)
    return Path(
        alphas,
        _array(plain["coefficients"], len(alphas), slopes),
        _array(plain["loss"], len(alphas)),
        _array(plain["loss_error"], len(alphas)),
    )


def _check(plain: Plain) -> Check:
    return Check(
        _of(bool, plain["ok"]),
        _optional(_number, plain["statistic"]),
        _optional(_number, plain["p"]),
        _of(str, plain["message"]),
    )


def _levels(levels: Any) -> tuple[Any, ...]:
    _require(len(_of(list, levels)) > 0 and all(isinstance(level, str | int | float) for level in levels))
    return tuple(levels)


def _wide(words: Any, *shape: int | None) -> ExtendedArray:
    _require(1 <= len(words) <= 4 and len({np.shape(word) for word in words}) == 1)
    return ExtendedArray(tuple(_array(word, *shape) for word in words))


def _array(values: Any, *shape: int | None) -> Array:
    array = np.array(values, dtype=np.float64)
    array = array.reshape(0, 0) if array.shape == (0,) and len(shape) == 2 else array
    _require(
        all(want in (None, got) for want, got in zip(shape, array.shape, strict=True))
        and np.isfinite(array).all()
    )
    return array


def _number(value: Any) -> float:
    _require(isinstance(value, int | float) and np.isfinite(float(value)))
    number: float = value
    return number


def _sized(value: Any, least: int, most: int = 2**63) -> int:
    _require(least <= _of(int, value) <= most)
    return int(value)


def _of(sort: type[Value], value: Any) -> Value:
    if not isinstance(value, sort):
        raise TypeError
    return value


def _require(condition: object) -> None:
    if not condition:
        raise ValueError
