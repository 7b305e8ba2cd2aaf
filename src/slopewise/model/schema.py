"""A model as plain data, and back. The format is described in docs/model-file.md.

The fields of the classes named here are the file's keys. A change to them that an older reader
would misread needs a new version, and a step in `migrations.py`.
"""

from dataclasses import replace
from typing import Annotated, Any, Literal, TypeAlias, get_args

import msgspec
import numpy as np
from msgspec import Meta, Struct

from slopewise.design.centring import with_centres
from slopewise.design.design import Design
from slopewise.design.filling import Filling
from slopewise.design.levels import with_levels
from slopewise.families.registry import FAMILIES
from slopewise.formula.transforms.protocol import State
from slopewise.formula.transforms.registry import TRANSFORMS
from slopewise.formula.tree import Call, Category, Column, Factor, Formula, Number, Setting, Text
from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.marginals import Marginals
from slopewise.linalg.moments import Moments
from slopewise.linalg.slices import PLAIN
from slopewise.model.covariance import Covariance
from slopewise.model.model import Effect, Model, Zones
from slopewise.model.prediction import predict_batch, roles_to_judge
from slopewise.model.predictor import LinearPredictor
from slopewise.model.spread import Spread
from slopewise.model.timeline import Timeline
from slopewise.model.verdict import Basis, Check
from slopewise.options import read_options
from slopewise.solvers.protocol import Path
from slopewise.solvers.registry import SOLVERS
from slopewise.support.advice import Advice, Message
from slopewise.support.arrays import Array
from slopewise.support.level import Level, loaded_levels, saved_levels
from slopewise.support.notes import Note
from slopewise.table.batch import Batch, ColumnType, Labels

Plain: TypeAlias = dict[str, Any]
Tree: TypeAlias = list[Any]  # a factor of the formula: its kind or function, and then its parts
Extra: TypeAlias = Literal["offset", "weights", "where", "trials"]
Words: TypeAlias = tuple[str | Advice, ...]


class SavedDesign(Struct):
    response: Tree
    terms: list[Annotated[list[Tree], Meta(min_length=1)]]
    intercept: bool
    kinds: dict[str, ColumnType]
    extras: dict[Extra, Tree]
    filling: Filling
    outcomes: tuple[Level, ...]
    from_arrays: bool
    levels: list[tuple[Tree, Annotated[tuple[Level, ...], Meta(min_length=1)]]]
    learned: list[tuple[Tree, State]]
    centres: list[tuple[Tree, tuple[float, float]]]
    instrumented: list[list[Tree]] = []
    instruments: list[list[Tree]] = []
    absorbed: tuple[tuple[str, ...], ...] = ()


class SavedNote(Struct):
    code: str
    message: Words
    serious: bool


class SavedCheck(Struct):
    ok: bool
    statistic: float | None
    p: float | None
    message: Words
    basis: Basis


class SavedModel(Struct):
    kind: str
    formula: str
    options: Plain
    terms: list[str]
    coefficients: ExtendedArray  # as reported, for people to read
    statistics: dict[str, int | float | None]
    converged: bool
    least_squares: bool
    notes: list[SavedNote]
    checks: dict[str, SavedCheck]
    design: SavedDesign
    predictor: LinearPredictor
    covariance: Covariance | None
    spread: Spread | None
    summary: Moments | None
    marginals: Marginals | None  # in its place, with more columns than rows
    within: Moments | None
    effects: tuple[Effect, ...]
    path: Path | None
    history: Array | None
    first_stage_f: dict[str, float | None] = {}
    timeline: Timeline | None = None
    zones: Zones = {}


def to_plain(model: Model) -> Plain:
    design = model.design
    saved = SavedModel(
        model.kind,
        model.formula,
        dict(model.options.given),
        design.names,
        model.reported.coefficients,
        dict(model.statistics),
        model.converged,
        model.is_least_squares,
        [SavedNote(note.code, Message(note.message).parts, note.serious) for note in model.notes],
        {
            name: SavedCheck(check.ok, check.statistic, check.p, Message(check.message).parts, check.basis)
            for name, check in (model.checks or {}).items()
        },
        SavedDesign(
            _tree(design.formula.response),
            [list(map(_tree, term)) for term in design.formula.terms],
            design.formula.intercept,
            dict(design.kinds),
            {name: _tree(each) for name in get_args(Extra) if (each := getattr(design.formula, name))},
            design.filling,
            design.outcomes,
            design.from_arrays,
            [(_tree(category), saved_levels(levels)) for category, levels in design.levels.items()],
            [(_tree(call), state) for call, state in design.learned.items()],
            [(_tree(each), centre) for each, centre in design.centring.centres.items()]
            if design.centring
            else [],
            [list(map(_tree, term)) for term in design.formula.instrumented],
            [list(map(_tree, term)) for term in design.formula.instruments],
            design.formula.absorbed,
        ),
        model.predictor,
        model.covariance,
        model.spread,
        model.moments if isinstance(model.moments, Moments) else None,
        model.moments if isinstance(model.moments, Marginals) else None,
        model.within,
        tuple(replace(each, levels=saved_levels(each.levels)) for each in model.effects),
        model.path,
        model.history,
        dict(model.first_stage_f),
        model.timeline,
        model.zones,
    )
    plain: Plain = msgspec.to_builtins(saved, enc_hook=lambda array: array.tolist())
    return plain


def from_plain(plain: Plain) -> Model:
    """Raises one of the usual built-in errors on anything that is not a whole, consistent model."""
    saved = msgspec.convert(plain, SavedModel, dec_hook=lambda _, values: _array(values))
    options, moments = read_options(saved.options), saved.summary or saved.marginals
    if moments is None:
        raise ValueError
    model = Model(
        SOLVERS[saved.kind].kind,
        saved.formula,
        options,
        _design(saved.design, options.family),
        saved.predictor,
        saved.covariance,
        moments,
        saved.statistics,
        tuple(Note(note.code, Message(*note.message), note.serious) for note in saved.notes),
        saved.converged,
        saved.least_squares,
        saved.history,
        saved.path,
        tuple(replace(each, levels=loaded_levels(each.levels)) for each in saved.effects),
        saved.within,
        saved.spread,
        {
            name: Check(each.ok, each.statistic, each.p, Message(*each.message), each.basis)
            for name, each in saved.checks.items()
        },
        saved.first_stage_f,
        saved.timeline,
        saved.zones,
    )
    if saved.terms != model.design.names or not _is_consistent(model):
        raise ValueError
    return model


def _array(values: Any) -> Array:
    array = np.array(values)
    if array.dtype.kind not in "if" or not array.ndim or not np.isfinite(array).all():
        raise ValueError
    return array if array.size else array.astype(np.intp)


def _tree(factor: Factor) -> Tree:
    match factor:
        case Column(name, typed):
            return ["column", name, typed]
        case Number(value):
            return ["number", value]
        case Text(value, days):
            return ["text", value, days]
        case Category(values, base, asked):
            return ["category", _tree(values), base, asked]
        case Call(function, arguments, settings, column):
            return [
                function,
                *map(_tree, arguments),
                *([{"settings": settings, "column": column}] if settings or column else []),
            ]


def _factor(tree: Any, outermost: bool = False) -> Any:
    match tree:
        case ["column", str(name), str(typed)]:
            return Column(name, typed)
        case ["number", float(value)]:
            return Number(value)
        case ["text", str(value), float() | None as days]:
            return Text(value, days)
        case ["category", values, str() | float() | None as base, bool(asked)] if outermost:
            return Category(_factor(values), base, asked)
        case [str(function), *arguments, {"settings": settings, "column": str() | None as column}]:
            call = Call(
                function,
                tuple(map(_factor, arguments)),
                msgspec.convert(settings, tuple[Setting, ...]),
                column,
            )
        case [str(function), *arguments]:
            call = Call(function, tuple(map(_factor, arguments)))
        case _:
            raise ValueError
    if TRANSFORMS[function].problem_with(call):
        raise ValueError
    return call


def _design(saved: SavedDesign, family: str) -> Design:
    terms, instrumented, instruments = (
        tuple(tuple(_factor(factor, True) for factor in term) for term in each)
        for each in (saved.terms, saved.instrumented, saved.instruments)
    )
    extras: Plain = {name: _factor(tree) for name, tree in saved.extras.items()}
    design = Design(
        Formula(
            _factor(saved.response),
            terms,
            saved.intercept,
            absorbed=saved.absorbed,
            instrumented=instrumented,
            instruments=instruments,
            **extras,
        ),
        saved.kinds,
        FAMILIES[family],
        filling=saved.filling,
        learned={_factor(call): state for call, state in saved.learned},
        outcomes=saved.outcomes,
        from_arrays=saved.from_arrays,
    )
    design = with_levels(
        design, {_factor(category, True): loaded_levels(levels) for category, levels in saved.levels}, False
    )
    return (
        with_centres(design, {_factor(each): centre for each, centre in saved.centres})
        if saved.centres
        else design
    )


def _is_consistent(model: Model) -> bool:
    """Whether every array has the shape that the design gives it, and a row can be predicted."""
    predictor, covariance, spread, path = model.predictor, model.covariance, model.spread, model.path
    width, rank = model.design.width, len(predictor.kept)
    directions = 1 + (0 if predictor.null is None else predictor.null.high.shape[1])
    shapes: list[tuple[Any, ...]] = [
        (predictor.coefficients, width - 1),
        (predictor.kept, rank),
        (predictor.null, width - 1, None),
        (predictor.whitener, width - 1, rank),
        (model.history, None, width + 1),
    ]
    if covariance is not None and rank:
        shapes += [(covariance.middle, rank, rank), (covariance.blind, rank, None)]
    if spread is not None:
        shapes += [(spread.directions, width - 1, 1 + len(spread.bends)), (spread.bends, None)]
        shapes += [(spread.knots, len(spread.ratios) or 1), (spread.ratios, None)]
    if path is not None:
        shapes += [
            (path.coefficients, len(path.alphas), width - 2 if path.slopes is None else len(path.slopes)),
            (path.slopes, None),
            *[(each, len(path.alphas)) for each in (path.loss, path.loss_error)],
        ]
    for effect in model.effects:
        shapes += [(effect.values, len(effect.levels), directions), (effect.components, len(effect.levels))]
    summaries = [each for each in (model.moments, model.within) if isinstance(each, Moments)]
    if isinstance(wide := model.moments, Marginals):
        shapes += [(each, width) for each in (wide.centres, wide.squares, wide.low, wide.high)]
    for each in summaries:
        shapes += [
            (each.gram, width, width),
            (each.residualiser, width, width),
            (each.shift, width),
            (each.low, width),
            (each.high, width),
        ]
    numbers = [
        model.statistics["n"],
        model.moments.count,
        model.moments.weight,
        *[each.count for each in summaries],
        *[each.weight for each in summaries],
    ]
    numbers += [covariance.df] if covariance and covariance.df is not None else []
    numbers += [model.timeline.spacing.days] if model.timeline else []
    bits = [predictor.precision, predictor.residual_precision, *[each.precision for each in summaries]]
    if not (
        all(_has_shape(*each) for each in shapes)
        and all(0 < float(number or 0) < 1e300 for number in numbers)
        and all(np.isfinite(float(value or 0)) for value in model.statistics.values())
        and all(PLAIN <= each <= 256 for each in bits)
        and np.isin(predictor.kept, np.arange(width - 1)).all()
        and predictor.kept.dtype.kind == "i"
        and (predictor.whitener is not None or not (predictor.null or covariance or model.effects))
        and len(model.design.outcomes) == 2 * model.family.takes_labels
    ):
        return False
    blank = {
        name: np.full(1, np.nan) if role == "number" else Labels(np.full(1, -1), ())
        for name, role in roles_to_judge(model).items()
    }
    return predict_batch(model, Batch(range(1), blank), with_response=True).rows.count == 1 and bool(
        model.design.roles
    )


def _has_shape(array: ExtendedArray | Array | None, *shape: int | None) -> bool:
    if isinstance(array, ExtendedArray):
        same = len({word.shape for word in array.words}) == 1 and len(array.words) <= 4
        return same and _has_shape(array.high, *shape)
    return array is None or all(want in (None, got) for want, got in zip(shape, array.shape, strict=True))
