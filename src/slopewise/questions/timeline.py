"""Where a fit's dates end, and how they run. A model without its rows keeps this among its statistics."""

from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace

import numpy as np

from slopewise.design.observations import Reader
from slopewise.formula.tree import Column
from slopewise.model.matching import matched
from slopewise.model.model import Model
from slopewise.model.prediction import predict_batch, residuals_of
from slopewise.questions.spacing import Spacing, spacing_of
from slopewise.support.errors import SlopewiseError
from slopewise.table.base import Table
from slopewise.table.batch import Batch, zone_of

_KEY = "timeline_"
CORRELATION_THAT_MATTERS, STANDARD_ERRORS = 0.2, 2.5


@dataclass(frozen=True, slots=True)
class Timeline:
    spacing: Spacing
    last: float  # in days, on the dates' own clock
    ahead: float  # of UTC, as that clock then was
    correlation: float  # of each period's residual with the next, or 0 where that could be chance


def date_of(model: Model) -> Column | None:
    """The first date that the formula reads as one."""
    design = model.design
    dates = (each for each in design.variables if design.kinds[each.name] == "date")
    return next((each for each in dates if design.predictor_roles[each.name] == "number"), None)


def spacing_in(model: Model) -> Spacing | None:
    if (date := date_of(model)) is not None and model.training is not None:
        sample, are_all = _dated(model, date), not model.training.sample.depth
        # A change of the clocks makes even hours look uneven, as UTC does to even days.
        return spacing_of(sample.clock(date.name), are_all) or spacing_of(sample.numbers(date.name), are_all)
    kept = {each.name: model.statistics.get(_KEY + each.name) or 0 for each in fields(Spacing)}
    spacing = Spacing(**{name: int(value) for name, value in kept.items()})
    return spacing if max(spacing.months, spacing.seconds) > 0 < spacing.weekdays else None


def timeline_of(model: Model) -> Timeline | None:
    if (date := date_of(model)) is None or (spacing := spacing_in(model)) is None:
        return None
    if model.training is None:
        return Timeline(
            spacing, *[model.statistics.get(_KEY + each.name) or 0.0 for each in fields(Timeline)[1:]]
        )
    sample, found = _dated(model, date), model.training.observations
    own = model.design.term_columns.get((date,))
    if not model.training.sample.depth:
        end = _end_of(sample, date)
    elif own is not None and zone_of(date.name) not in sample.columns:
        end = float(model.moments.high[own.start]), 0.0
    else:
        end = _end_in(found.table, found.reader, date)
    return Timeline(spacing, *end, _correlation(model, sample, date, spacing))


def with_timeline(model: Model) -> Model:
    """Ready to lose its rows. A file that has since gone is no reason not to save a model."""
    with suppress(SlopewiseError):
        return _keeping(model, timeline_of(model))
    return model


def without_timeline(model: Model) -> Model:
    return replace(
        model, statistics={name: each for name, each in model.statistics.items() if not name.startswith(_KEY)}
    )


def continued(old: Model, new: Model, table: Table) -> Model:
    """`new` is `old` updated with this table."""
    if (date := date_of(old)) is None or (
        timeline := timeline_of(replace(with_timeline(old), training=None))
    ) is None:
        return new
    reader = Reader(new.design)
    last, ahead = max(
        (timeline.last, timeline.ahead), _end_in(matched(new, table, reader.roles), reader, date)
    )
    return _keeping(new, replace(timeline, last=last, ahead=ahead))


def _keeping(model: Model, timeline: Timeline | None) -> Model:
    if timeline is None:
        return model
    numbers = asdict(timeline)
    numbers |= numbers.pop("spacing")
    return replace(
        model, statistics={**model.statistics, **{_KEY + name: each for name, each in numbers.items()}}
    )


def _dated(model: Model, date: Column) -> Batch:
    """The sample's rows, less those whose date was filled in."""
    assert model.training is not None
    batch = model.training.sample.batch()
    flags = [flag for flag, name in model.design.filling.flags.items() if name == date.name]
    return batch.take(np.flatnonzero(batch.numbers(flags[0]) == 0)) if flags else batch


def _end_of(batch: Batch, date: Column) -> tuple[float, float]:
    if not batch.count:
        return -np.inf, 0.0
    clock = batch.clock(date.name)
    at = clock.argmax()
    return float(clock[at]), float(clock[at] - batch.numbers(date.name)[at])


def _end_in(table: Table, reader: Reader, date: Column) -> tuple[float, float]:
    return table.fold(reader.roles, lambda batch: _end_of(reader.usable(batch), date), max)


def _correlation(model: Model, sample: Batch, date: Column, spacing: Spacing) -> float:
    """In the order of the dates, whatever that of the rows."""
    days, codes = np.unique(sample.clock(date.name), return_inverse=True)
    errors = np.nan_to_num(residuals_of(model, predict_batch(model, sample, with_response=True)))
    means = np.bincount(codes, errors - errors.mean()) / np.bincount(codes)
    pairs = np.flatnonzero(np.diff(days) < 1.5 * spacing.days)
    if not len(pairs) or np.abs(means).max() <= 1e-12 * max(model.moments.high[-1], -model.moments.low[-1]):
        return 0.0
    first, second = means[pairs], means[pairs + 1]
    found = float(first @ second / np.sqrt((first @ first) * (second @ second) or 1.0))
    return found if abs(found) >= max(CORRELATION_THAT_MATTERS, STANDARD_ERRORS / len(pairs) ** 0.5) else 0.0
