"""Predict each row of new data, or say why it cannot be predicted."""

from dataclasses import dataclass
from enum import IntEnum
from functools import reduce
from operator import add

import numpy as np

from slopewise.design.encoding import encode
from slopewise.design.evaluation import evaluate, levels_in
from slopewise.design.screening import not_all_finite
from slopewise.families.links import IDENTITY
from slopewise.formula.transforms.registry import outermost
from slopewise.formula.transforms.spline import Spline
from slopewise.formula.tree import Expression, label
from slopewise.linalg.blocks import Coded
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import PLAIN
from slopewise.linalg.whitening import residuals
from slopewise.model.matching import matched, roles_to_predict
from slopewise.model.model import Model
from slopewise.model.pruning import pruned
from slopewise.support.arrays import Array
from slopewise.support.level import level_label
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, did_you_mean, listed, quoted
from slopewise.table.base import Table, rereading
from slopewise.table.batch import Batch, Role

MANY_ROWS = 200_000


class Status(IntEnum):
    """Where several apply, the greatest is reported."""

    ok = 0
    extrapolated = 1
    not_estimable = 2
    unseen_level = 3
    missing = 4


_REASONS = {
    Status.missing: "with a blank",
    Status.unseen_level: "with an unseen level",
    Status.not_estimable: "where a transform fails, or the relation behind an aliased term does not hold",
}


@dataclass(frozen=True, slots=True, eq=False)
class Predicted:
    rows: Rows
    linear: Array  # NaN where there is no prediction
    status: Array | None  # None where every row is fine
    of_effects: Array | float = 0.0  # what absorbed effects and any offset add to `linear`

    def counts(self) -> Array:
        if self.status is None:
            return np.zeros(len(Status), int)
        return np.bincount(self.status, minlength=len(Status))


def predict_batch(model: Model, batch: Batch, with_response: bool = False) -> Predicted:
    predictor, design, batch = model.predictor, model.design, model.design.filling.filled(batch)
    precision = max(predictor.precision, predictor.residual_precision if with_response else PLAIN)
    labels = {category: levels_in(category, batch, design) for category in design.categories}
    rows = encode(
        design, batch, precision > PLAIN, with_response=with_response, with_weights=False, labels=labels
    )
    with np.errstate(all="ignore"):
        values = rows.times(predictor.coefficients, predictor.precision).high
        effects, faults = _effects(model, batch)
        extras = [
            each for each in (rows.offset, None if effects is None else effects[:, 0]) if each is not None
        ]
        values, of_effects = sum(extras, values), sum(extras, 0.0)
        computed = values + rows.y if with_response else values
        # A condition can have a value in spite of a blank, but the fit would have left that row out.
        is_finite = np.isfinite(computed.sum()) and not (design.has_transforms and not_all_finite(batch))
        for category, each in labels.items():
            if each.codes.min(initial=0) < 0 or not set(each.listed) <= set(design.levels[category]):
                faults.append(
                    (Status.unseen_level, each.recoded(dict.fromkeys(design.levels[category], 0)) < 0)
                )
        if predictor.null is not None:
            faults.append((Status.not_estimable, depends_on_aliasing(model, rows, effects)))
    if is_finite and not any(rows.any() for _, rows in faults):
        return Predicted(rows, values, None, of_effects)
    faults.append((Status.not_estimable, ~np.isfinite(computed)))
    names = roles_to_judge(model) if with_response else roles_to_predict(model)
    status = np.zeros(batch.count, np.int8)
    faults += [(Status.missing, batch.blanks(name)) for name in names]
    for fault, faulty in sorted(faults, key=lambda each: each[0]):
        status[faulty] = fault
    values[status > 0] = np.nan
    return Predicted(rows, values, status, of_effects)


def residuals_of(model: Model, predicted: Predicted) -> Array:
    """The response less the prediction, without the rounding of the prediction where that would show."""
    predictor, link = model.predictor, model.family.link
    with np.errstate(all="ignore"):
        if predictor.residual_precision == PLAIN or link is not IDENTITY:
            errors: Array = predicted.rows.y - link.mean(predicted.linear)
            return errors
        errors = residuals(predicted.rows, predictor.coefficients, predictor.residual_precision)
        return np.where(np.isnan(predicted.linear), np.nan, errors - predicted.of_effects)


def effect_codes(model: Model, batch: Batch) -> list[Array]:
    return [model.design.groups_in(batch, effect.name).recoded(effect.codes) for effect in model.effects]


def _effects(model: Model, batch: Batch) -> tuple[Array | None, list[tuple[Status, Array]]]:
    if not model.effects:
        return None, []
    pairs = list(zip(model.effects, effect_codes(model, batch), strict=True))
    components = np.array([effect.components[codes] for effect, codes in pairs])
    faults = [(Status.unseen_level, codes < 0) for _, codes in pairs]
    faults.append((Status.not_estimable, (components != components[0]).any(axis=0)))
    return np.sum([effect.values[codes] for effect, codes in pairs], axis=0), faults


def aliasing_tolerance(model: Model) -> Array:
    """How far from zero rounding can take each null direction, on rows far larger than the usual ones."""
    moments, null = model.moments, model.predictor.null
    assert null is not None
    sizes = moments.sizes() * (1 + 1e-4 * model.design.centring.magnified if model.design.centring else 1)
    typical: Array = sizes[:-1] / moments.weight**0.5 @ np.abs(null.high)
    return (1e-7 if model.effects else 1e-10) * typical


def depends_on_aliasing(model: Model, rows: Rows, effects: Array | None = None) -> Array:
    """Whether a row breaks a relation among the columns that held in all the rows of the fit."""
    assert model.predictor.null is not None
    left = rows.times(model.predictor.null).high + (0.0 if effects is None else effects[:, 1:])
    return np.asarray((np.abs(left) > aliasing_tolerance(model)).any(axis=1))


def ranges(model: Model) -> tuple[Array, Array, list[tuple[Expression, float, float]]]:
    """Of each column, and of what each spline runs along.

    A centre is within the data, even where no row lay just there. A spline is judged by its end knots,
    since its columns rise and fall between the fitted rows.
    """
    design, low, high, splines = model.design, model.moments.low.copy(), model.moments.high.copy(), []
    for at in design.centring.formed if design.centring else ():
        columns = design.blocks[at].columns
        low[columns] = np.minimum(low[columns], 0.0)
    for call, knots in design.learned.items():
        if isinstance(outermost(call), Spline) and (
            curve := [at for each in design.blocks if call in each.term for at in each.columns]
        ):
            splines.append((call.arguments[0], knots[0], knots[-1]))
            low[curve], high[curve] = -np.inf, np.inf
    return low, high, splines


def extrapolates(model: Model, rows: Rows, batch: Batch) -> Array:
    design, (low, high, splines) = model.design, ranges(model)
    slack = 1e-14 * np.maximum(np.abs(low), np.abs(high))
    low, high, outside = low - slack, high + slack, np.zeros(rows.count, dtype=bool)
    for argument, first, last in splines:
        with np.errstate(all="ignore"):
            along = evaluate(argument, design.filling.filled(batch), design, False).high
        outside |= (along < first) | (along > last)
    columns = rows.dense_columns[1:]
    for part in rows.dense:
        values = part.high if part.high.ndim == 2 else part.high[:, None]
        own, columns = np.split(columns, [values.shape[1]])
        beyond = (values < low[own]) | (values > high[own])
        outside[np.flatnonzero(beyond) // len(own)] = True
    for span, block in rows.scattered():
        if not isinstance(block, Coded) or block.values is not None:
            places, at, values = block.entries()
            outside[places[(values < low[span][at]) | (values > high[span][at])]] = True
    return outside


def first_unseen(model: Model, batch: Batch) -> str:
    """A sentence about one level in these rows that the fit never saw."""
    batch = model.design.filling.filled(batch)
    known = [
        (label(each), levels_in(each, batch, model.design), levels)
        for each, levels in model.design.levels.items()
    ]
    for name, labels, levels in (
        *known,
        *[(each.name, model.design.groups_in(batch, each.name), each.levels) for each in model.effects],
    ):
        for level in sorted(set(labels.present()) - set(levels), key=str):
            nearest = did_you_mean(level, map(level_label, levels[:2000])) if isinstance(level, str) else ""
            return f" The fit never saw {quoted(level_label(level))} in {quoted(name)}.{nearest}"
    return ""


def unpredicted(counts: Array | list[int], example: str = "") -> list[Note]:
    reasons = [
        f"{counted(int(counts[status]), 'row')} {reason}"
        for status, reason in _REASONS.items()
        if counts[status]
    ]
    if not reasons:
        return []
    return [Note("not_predicted", f"There is no prediction for {listed(reasons)}.{example}", serious=True)]


def roles_to_judge(model: Model) -> dict[str, Role]:
    return roles_to_predict(model) | model.design.response_roles


@rereading
def predict(model: Model, table: Table, as_residuals: bool = False) -> tuple[Array, list[Note]]:
    """One value for every row. It is on the scale of the response."""
    model = pruned(model)
    roles = roles_to_judge(model) if as_residuals else roles_to_predict(model)
    portable = model.without_training
    # Filled batch by batch, so that the pieces need not all be kept and then copied.
    whole = np.empty(table.size) if table.in_memory and table.size and table.size > MANY_ROWS else None

    def work(batch: Batch) -> list[tuple[Array, Array, str]]:
        predicted = predict_batch(portable, batch, as_residuals)
        values = (
            residuals_of(portable, predicted) if as_residuals else portable.family.link.mean(predicted.linear)
        )
        if whole is not None:
            whole[batch.places[0] : batch.places[-1] + 1], values = values, np.empty(0)
        counts = predicted.counts()
        return [(values, counts, first_unseen(portable, batch) if counts[Status.unseen_level] else "")]

    values, counts, examples = zip(*matched(model, table, roles).fold(roles, work, add), strict=True)
    notes = unpredicted(reduce(add, counts), max(examples))
    if whole is not None:
        return whole, notes
    return np.concatenate(values) if values[1:] else values[0], notes
