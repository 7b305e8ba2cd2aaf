"""Where a fit's dates end, and how they run. Read from its rows, or from what it kept of them."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from slopewise.design.observations import Reader
from slopewise.formula.transforms.registry import TRANSFORMS
from slopewise.formula.tree import Column, calls_in, columns_in
from slopewise.model.matching import matched
from slopewise.model.model import Model, Zones
from slopewise.model.prediction import predict_batch, residuals_of
from slopewise.model.timeline import Spacing, Timeline, spacing_of
from slopewise.support.errors import SlopewiseError
from slopewise.table.base import Table
from slopewise.table.batch import Batch, zone_of

MOST_OFFSETS = 4
CORRELATION_THAT_MATTERS, STANDARD_ERRORS = 0.2, 2.5


def date_of(model: Model) -> Column | None:
    """The first date that the formula reads as one."""
    design = model.design
    dates = (each for each in design.variables if design.kinds[each.name] == "date")
    return next((each for each in dates if design.predictor_roles[each.name] == "number"), None)


def spacing_in(model: Model) -> Spacing | None:
    if (date := date_of(model)) is None or model.training is None:
        return model.timeline.spacing if model.timeline else None
    sample, are_all = _dated(model, date), not model.training.sample.depth
    # A change of the clocks makes even hours look uneven, as UTC does to even days.
    return spacing_of(sample.clock(date.name), are_all) or spacing_of(sample.numbers(date.name), are_all)


def timeline_of(model: Model) -> Timeline | None:
    if model.training is None:
        return model.timeline
    if (date := date_of(model)) is None or (spacing := spacing_in(model)) is None:
        return None
    sample, found = _dated(model, date), model.training.observations
    own = model.design.term_columns.get((date,))
    if not model.training.sample.depth:
        end = _end_of(sample, date)
    elif own is not None and (sample.clock(date.name) == sample.numbers(date.name)).all():
        end = float(model.moments.high[own.start]), 0.0
    else:
        end = _end_in(found.table, found.reader, date)
    return Timeline(spacing, *end, _correlation(model, sample, date, spacing))


def zones_of(model: Model) -> Zones:
    """The first and the last time at each offset."""
    if model.training is None:
        return model.zones
    calls = calls_in(*model.design.formula.factors)
    zones = {}
    for date in columns_in(*[each for each in calls if TRANSFORMS[each.function].reads_clock]):
        if zone_of(date.name) in (sample := _dated(model, date)).columns:
            times, offsets = sample.numbers(date.name), sample.numbers(zone_of(date.name))
            zones[date.name] = tuple(
                (float(end(times[offsets == offset])), offset)
                for offset in np.unique(offsets)[:MOST_OFFSETS].tolist()
                for end in (np.min, np.max)
            )
    return zones


def with_timeline(model: Model) -> Model:
    """Ready to lose its rows. A file that has since gone is no reason not to save a model."""
    model = replace(model, zones=zones_of(model))
    with suppress(SlopewiseError):
        return replace(model, timeline=timeline_of(model))
    return model


def continued(old: Model, new: Model, table: Table) -> Model:
    """`new` is `old` updated with this table."""
    old, date = with_timeline(old), date_of(old)
    if (timeline := old.timeline) is not None and date is not None:
        reader = Reader(new.design)
        end = _end_in(matched(new, table, reader.roles), reader, date)
        last, ahead = max((timeline.last, timeline.ahead), end)
        timeline = replace(timeline, last=last, ahead=ahead)
    return replace(new, timeline=timeline, zones=old.zones)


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
