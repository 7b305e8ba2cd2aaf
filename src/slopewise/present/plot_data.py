"""The points and curves that show a fit, for any medium to draw."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from slopewise.design.levels import in_place
from slopewise.formula.transforms.registry import TRANSFORMS
from slopewise.formula.tree import Column, calls_in
from slopewise.model.augmentation import intervals
from slopewise.model.model import Model, TrainingData
from slopewise.model.prediction import predict_batch
from slopewise.present.text.naming import original, value_label
from slopewise.support.arrays import Array
from slopewise.support.level import Level
from slopewise.table.batch import Batch, Labels, zone_of

GRID_POINTS, MOST_CURVES, MOST_LEVELS_ALONG = 200, 8, 30


@dataclass(frozen=True, slots=True, eq=False)
class Series:
    name: str
    points: Array  # which of the shown's points belong to it
    x: Array
    curve: dict[str, Array]  # the prediction and its intervals


@dataclass(frozen=True, slots=True, eq=False)
class PlotData:
    """With one predictor along x there is a series for each level. Otherwise x is the prediction."""

    x: Array
    y: Array
    fitted: Array
    x_label: str
    y_label: str
    series: list[Series]
    rows: Array
    is_unlogged: bool
    x_is_date: bool = False
    x_levels: tuple[str, ...] = ()


def plot_data(model: Model, batch: Batch) -> PlotData:
    design = model.design
    predicted = predict_batch(model, batch, with_response=True)
    undone = original(model)
    y, fitted = undone.of(predicted.rows.y), undone.of(model.family.link.mean(predicted.linear))
    about = batch.numbering, undone.inverse is not None
    against_prediction = PlotData(fitted, y, fitted, f"predicted {undone.predicted}", undone.name, [], *about)
    numbers = [each for each in design.variables if design.predictor_roles[each.name] == "number"]
    shown = {each.values: in_place(each, levels) for each, levels in design.levels.items()}
    levels = {each: shown.get(each, ()) for each in design.variables if each not in numbers}
    of_dates = {call for call in calls_in(*design.formula.factors) if TRANSFORMS[call.function].reads_clock}
    categories = [each for each in design.categories if each.values not in of_dates]
    if model.effects or len(numbers) > 1 or not design.variables or len(levels) != len(categories):
        return against_prediction
    if not all(levels.values()):  # a column of words that enters only through a condition
        return against_prediction
    along = numbers[0] if numbers else max(levels, key=lambda each: len(levels[each]))
    steps = levels.pop(along, ())
    if math.prod(map(len, levels.values())) > MOST_CURVES or len(steps) > MOST_LEVELS_ALONG:
        return against_prediction
    x = _codes(batch, along, steps) if steps else batch.numbers(along.name).astype(np.float64)
    grid = np.arange(len(steps)) if steps else np.linspace(x.min(), x.max(), GRID_POINTS)
    codes, series = [_codes(batch, *pair) for pair in levels.items()], []
    for cell in product(*[range(len(each)) for each in levels.values()]):
        points = np.all(
            [np.ones(batch.count, bool), *[own == code for own, code in zip(codes, cell, strict=True)]],
            axis=0,
        )
        if not points.any():
            continue
        own = np.linspace(x[points].min(), x[points].max(), GRID_POINTS) if levels and not steps else grid
        columns: dict[str, Array | Labels] = {}
        if of_dates:  # a date between two rows may have a level that no row has
            own, first = np.unique(x[points], return_index=True)
            columns[zone_of(along.name)] = batch.clock(along.name)[points][first] - own
        columns[along.name] = Labels(own, steps) if steps else own
        columns |= {
            each.name: Labels(np.full(len(own), code), levels[each])
            for each, code in zip(levels, cell, strict=True)
        }
        name = ", ".join(
            f"{each.typed} {value_label(model, each.name, levels[each][code])}"
            for each, code in zip(levels, cell, strict=True)
        )
        curve = intervals(model, predict_batch(model, Batch(range(len(own)), columns)), None)
        series.append(Series(name, points, own, {key: undone.of(each) for key, each in curve.items()}))
    return PlotData(
        x,
        y,
        fitted,
        along.typed,
        undone.predicted if model.family.takes_labels else undone.name,
        series,
        *about,
        not steps and design.kinds[along.name] == "date",
        tuple(value_label(model, along.name, each) for each in steps),
    )


def _codes(batch: Batch, column: Column, levels: tuple[Level, ...]) -> Array:
    return batch.labels(column.name).recoded({level: code for code, level in enumerate(levels)})


def kept_rows(training: TrainingData, most: int) -> Batch:
    """The sample, thinned further to at most `most` rows."""
    batch = training.sample.batch()
    return (
        batch
        if batch.count <= most
        else batch.take(np.sort(np.random.default_rng(0).permutation(batch.count)[:most]))
    )
