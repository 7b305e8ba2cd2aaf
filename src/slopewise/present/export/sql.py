"""One SQL expression that predicts as `predict` does, and is NULL where `predict` gives NaN."""

from collections.abc import Iterable, Sequence

from slopewise.design.crossing import parts_of
from slopewise.design.design import Block, Design
from slopewise.design.filling import BLANK_LEVEL
from slopewise.formula.transforms.calendar import DAYS_IN_SQL
from slopewise.formula.transforms.protocol import literal
from slopewise.formula.tree import Category, Column, Expression
from slopewise.model.model import Effect, Model
from slopewise.model.prediction import aliasing_tolerance
from slopewise.model.pruning import pruned
from slopewise.present.export.centres import centres_of
from slopewise.present.export.code import Language, keys_of, written
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level
from slopewise.table.values.series import date_level


def to_sql(model: Model) -> str:
    model = pruned(model)
    line, offset = model.predictor, model.design.formula.offset
    centres = centres_of(model)
    value = _combination(model, centres.converted(line.coefficients), 0, centres=centres.of_blocks) + (
        f"\n  + {_written(offset, model.design)}" if offset else ""
    )
    value = model.family.link.sql.format(value)
    conditions = _comparable_effects(model)
    if line.null is not None:
        for at, (null, allowed) in enumerate(
            zip(
                line.null.high.T,
                aliasing_tolerance(model),
                strict=True,
            )
        ):
            conditions.append(
                f"ABS({_combination(model, null, 1 + at, skip_zeros=True)}) <= {literal(allowed)}"
            )
    return f"CASE WHEN {_balanced(conditions, ' AND ')} THEN {value} END" if conditions else value


def _combination(
    model: Model, weights: Array, direction: int, skip_zeros: bool = False, centres: Sequence[float] = ()
) -> str:
    """Terms with no coefficient are still written, so that a blank or unseen level in them gives NULL."""
    parts = [literal(weights[0])]
    for at, block in enumerate(model.design.blocks):
        own = weights[block.start : block.start + block.width]
        if own.any() or not skip_zeros:
            numbers = [_written(each, model.design) for each in block.formed]
            if centres and centres[at]:
                numbers = [f"({' * '.join(numbers)} - {literal(centres[at])})"]
            parts.append(
                " * ".join(
                    [
                        _lookup(
                            block,
                            dict(zip(block.cells(), own.tolist(), strict=True)),
                            (),
                            model.design,
                        ),
                        *numbers,
                    ]
                )
            )
    parts += [
        _by_level(effect, map(literal, effect.values[:, direction]), model.design) for effect in model.effects
    ]
    return _balanced(parts, "\n  + ")


def _lookup(
    block: Block,
    weights: dict[tuple[Level, ...], float],
    chosen: tuple[Level, ...],
    design: Design,
) -> str:
    if len(chosen) == len(block.categories):
        return literal(weights.get(chosen, 0.0))
    category: Category = block.categories[len(chosen)]
    levels = design.levels[category]
    return _case(
        _key(category.values, design),
        keys_of(category, design),
        [_lookup(block, weights, (*chosen, level), design) for level in levels],
        bool(design.filling.categories),
    )


def _by_level(effect: Effect, results: Iterable[str], design: Design) -> str:
    columns = design.columns_of_group(effect.name)
    if not columns[1:]:
        return _case(_key(Column(effect.name, effect.name), design), effect.levels, list(results))
    return _by_cell(columns, list(zip(map(parts_of, effect.levels), results, strict=True)), design)


def _by_cell(columns: Sequence[str], cells: list[tuple[list[str], str]], design: Design) -> str:
    if not columns:
        return cells[0][1]
    within: dict[Level, list[tuple[list[str], str]]] = {}
    for (first, *rest), result in cells:
        is_number = design.kinds[columns[0]] in ("number", "flag")
        level = first if not is_number else int(first) if first.lstrip("-").isdigit() else float(first)
        within.setdefault(level, []).append((rest, result))
    inner = [_by_cell(columns[1:], each, design) for each in within.values()]
    return _case(_key(Column(columns[0], columns[0]), design), list(within), inner)


def _comparable_effects(model: Model) -> list[str]:
    if not any(effect.components.any() for effect in model.effects):
        return []
    first, *others = (_by_level(each, map(str, each.components), model.design) for each in model.effects)
    return [f"{first} = {other}" for other in others]


def _key(values: Expression, design: Design) -> str:
    """What a category's levels are compared with."""
    if (
        not isinstance(values, Column)
        or design.predictor_roles.get(values.name) == "number"
        or design.kinds[values.name] == "flag"
    ):
        return _written(values, design)
    name = _identifier(values.name)
    if design.kinds[values.name] == "date":
        return f"REPLACE(REPLACE(CAST({name} AS TEXT), 'T', ' '), ' 00:00:00', '')"
    return f"TRIM(CAST({name} AS TEXT))" if design.kinds[values.name] == "text" else name


def _case(key: str, levels: Sequence[Level], results: Sequence[str], is_filled: bool = False) -> str:
    arms = dict(zip(levels, results, strict=True))
    blank = arms.pop(BLANK_LEVEL, None) if is_filled else None
    case = f"CASE {key} {' '.join(f'WHEN {_literal(level)} THEN {each}' for level, each in arms.items())} END"
    return (
        case if blank is None else f"CASE WHEN {key} IS NULL THEN {blank} ELSE {case} END" if arms else blank
    )


def _balanced(parts: Sequence[str], between: str) -> str:
    """Databases limit the depth of an expression, and a long flat sum is a deep one."""
    if len(parts) <= 50:
        return between.join(parts)
    return between.join(
        f"({_balanced(half, between)})" for half in (parts[: len(parts) // 2], parts[len(parts) // 2 :])
    )


def _written(expression: Expression, design: Design) -> str:
    def as_text(name: str) -> str:
        return f"CAST({_identifier(name)} AS TEXT)"

    def clock(name: str) -> str:
        mean = design.filling.means.get(name)
        return as_text(name) if mean is None else f"COALESCE({as_text(name)}, {_literal(date_level(mean))})"

    def given(name: str) -> str:
        is_date = design.kinds[name] == "date"
        return (
            DAYS_IN_SQL.format(as_text(name)) if is_date else f"CAST({_identifier(name)} AS DOUBLE PRECISION)"
        )

    def number(name: str) -> str:
        if name in (filling := design.filling).flags:
            return f"(CASE WHEN {_identifier(filling.flags[name])} IS NULL THEN 1e0 ELSE 0e0 END)"
        return (
            f"COALESCE({given(name)}, {literal(filling.means[name])})"
            if name in filling.means
            else given(name)
        )

    def level(name: str) -> str:
        key = _key(Column(name, name), design)
        return f"COALESCE({key}, {_literal(BLANK_LEVEL)})" if design.filling.covers(name) else key

    return written(expression, design, Language("sql", number, level, clock, _literal))


def _literal(level: Level) -> str:
    return (
        _quoted(level, "'")
        if isinstance(level, str)
        else str(level)
        if isinstance(level, int)
        else literal(level)
    )


def _identifier(name: str) -> str:
    return _quoted(name, '"')


def _quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise SlopewiseError(
            "A name or level holds a NUL character, which SQL cannot spell. Remove it from the data."
        )
    return quote + text.replace(quote, 2 * quote) + quote
