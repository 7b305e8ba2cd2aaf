"""One SQL expression that predicts as `predict` does, and is NULL where `predict` gives NaN."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from slopewise.design.crossing import parts_of
from slopewise.formula.transforms.protocol import literal
from slopewise.formula.transforms.spline import Spline, pieces_of, piecewise_code
from slopewise.formula.tree import Call, Category, Column, Expression
from slopewise.model.matching import roles_to_predict
from slopewise.model.model import Effect, Model
from slopewise.model.prediction import aliasing_tolerance
from slopewise.model.pruning import pruned
from slopewise.options import SqlDialect
from slopewise.present.export.centres import Centres, centres_of
from slopewise.present.export.code import keys_of
from slopewise.present.export.dialects import DIALECTS
from slopewise.present.export.sql_columns import Columns
from slopewise.questions.timeline import zones_of
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level
from slopewise.support.phrases import did_you_mean, named, quoted

Cells: TypeAlias = Mapping[tuple[Level, ...], float]  # a weight for each combination of levels


class Curve(NamedTuple):
    """A spline, and what multiplies all its columns alike."""

    spline: Call
    others: tuple[Expression, ...]
    categories: tuple[Category, ...]


def to_sql(model: Model, dialect: SqlDialect | None = None) -> str:
    if not isinstance(dialect, str | None) or dialect not in DIALECTS:
        known = list(filter(None, DIALECTS))
        raise SlopewiseError(
            Advice("dialect"),
            f" must be {named(known, last='or')}, not {quoted(dialect)}.{did_you_mean(str(dialect), known)}",
        )
    zones, model = zones_of(model), pruned(model)
    design, line, centres = model.design, model.predictor, centres_of(model)
    columns = Columns(design, DIALECTS[dialect])
    linear = _sum(model, columns, centres.converted(line.coefficients), centres.of_blocks, 0)
    if design.formula.offset:
        linear += f"\n  + {columns.written(design.formula.offset)}"
    value = columns.dialect.common(model.family.link.sql).format(f"({linear})")
    roles = roles_to_predict(model)
    faults = [
        *columns.zone_faults({name: times for name, times in zones.items() if name in roles}),
        *columns.faults(roles),
        *_not_estimable(model, columns, centres),
    ]
    if faults:
        any_fault = _balanced(faults, "\n  OR ")
        value = f"CASE WHEN {any_fault}\nTHEN NULL ELSE {value} END"
    return columns.dialect.common("CAST({0} AS DOUBLE PRECISION)").format(value)


def _sum(model: Model, columns: Columns, weights: Array, centres: Sequence[float], direction: int) -> str:
    """In the prediction, terms with no coefficient are still written, so that a blank in one gives NULL."""
    terms, curves = [literal(weights[0])], dict[Curve, list[tuple[Array, Cells]]]()
    for block, centre in zip(model.design.blocks, centres, strict=True):
        own = weights[block.start : block.columns.stop]
        if direction and not own.any():
            continue
        by_cell = dict(zip(block.cells(), own.tolist(), strict=True))
        splines = [each for each in block.formed if isinstance(each, Call) and each.function == Spline.name]
        if splines and not centre:
            spline, others = splines[0], list(block.formed)
            others.remove(spline)
            pieces = pieces_of(model.design.state_of(spline), spline.column)
            curves.setdefault(Curve(spline.whole, tuple(others), block.categories), []).append(
                (pieces, by_cell)
            )
            continue
        numbers = [columns.written(each) for each in block.formed]
        if centre:
            numbers = [f"({' * '.join(numbers)} - {literal(centre)})"]
        terms.append(" * ".join([_by_categories(columns, block.categories, by_cell), *numbers]))
    terms += [_curve(columns, *each) for each in curves.items()]
    terms += [_by_effect(columns, each, map(literal, each.values[:, direction])) for each in model.effects]
    return _balanced(terms, "\n  + ")


def _curve(columns: Columns, curve: Curve, parts: Sequence[tuple[Array, Cells]]) -> str:
    """A spline's columns add up to one piecewise cubic, which is as long as any one of them."""
    cells = list(dict.fromkeys(cell for _, by_cell in parts for cell in by_cell))
    summed = np.sum(
        [np.multiply.outer(pieces, [by_cell.get(cell, 0.0) for cell in cells]) for pieces, by_cell in parts],
        axis=0,
    )

    def coefficient(values: Array) -> str:
        return _by_categories(columns, curve.categories, dict(zip(cells, values.tolist(), strict=True)))

    x, knots = columns.written(curve.spline.arguments[0]), columns.design.state_of(curve.spline)
    return " * ".join(
        [piecewise_code(x, knots, summed, coefficient).sql, *map(columns.written, curve.others)]
    )


def _by_categories(
    columns: Columns,
    categories: Sequence[Category],
    weights: Cells,
    chosen: tuple[Level, ...] = (),
) -> str:
    if not categories:
        return literal(weights.get(chosen, 0.0))
    first, *others = categories
    results = {
        level: _by_categories(columns, others, weights, (*chosen, level))
        for level in columns.design.levels[first]
    }
    if isinstance(first.values, Column):
        return columns.by_level(first.values.name, results)
    keys = map(float, keys_of(first, columns.design))
    return columns.by_value(columns.written(first.values), dict(zip(keys, results.values(), strict=True)))


def _by_effect(columns: Columns, effect: Effect, results: Iterable[str]) -> str:
    def by_cell(names: Sequence[str], cells: Iterable[tuple[Sequence[Level], str]]) -> str:
        within: dict[Level, list[tuple[Sequence[Level], str]]] = {}
        for levels, result in cells:
            within.setdefault(levels[0], []).append((levels[1:], result))
        inner = {
            level: by_cell(names[1:], each) if names[1:] else each[0][1] for level, each in within.items()
        }
        return columns.by_level(names[0], inner)

    names = columns.design.columns_of_group(effect.name)
    cells: list[Sequence[Level]] = [parts_of(level) if names[1:] else [level] for level in effect.levels]
    return by_cell(names, zip(cells, results, strict=True))


def _not_estimable(model: Model, columns: Columns, centres: Centres) -> list[str]:
    faults = []
    if any(effect.components.any() for effect in model.effects):
        first, *others = (_by_effect(columns, each, map(str, each.components)) for each in model.effects)
        faults += [f"{first} <> {other}" for other in others]
    if (null := model.predictor.null) is not None:
        for at, (weights, allowed) in enumerate(
            zip(centres.converted(null).T, aliasing_tolerance(model), strict=True)
        ):
            faults.append(
                f"ABS({_sum(model, columns, weights, centres.of_blocks, 1 + at)}) > {literal(allowed)}"
            )
    return faults


def _balanced(terms: Sequence[str], between: str) -> str:
    """Databases limit the depth of an expression, and a long flat sum is a deep one."""
    if len(terms) <= 50:
        return between.join(terms)
    middle = len(terms) // 2
    return between.join(f"({_balanced(half, between)})" for half in (terms[:middle], terms[middle:]))
