"""Average predictions and slopes: from the summary where it suffices, and otherwise in one pass."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from slopewise.design.evaluation import levels_in
from slopewise.design.observations import Reader
from slopewise.families.links import IDENTITY
from slopewise.linalg.extended import ExtendedArray, as_extended, joined
from slopewise.model.matching import matched, roles_to_predict
from slopewise.model.model import Model, TrainingData
from slopewise.questions.answers import Tangent
from slopewise.questions.from_rows import Average, Summing
from slopewise.questions.from_summary import MeanOf, NeedsRows, Summed, average_row, balanced
from slopewise.questions.variables import Variable, Variables
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level
from slopewise.support.phrases import quoted
from slopewise.table.base import Table, rereading
from slopewise.table.batch import Batch, Labels, Role, Wanted

MOST_GROUPS, MOST_BALANCED_CELLS, CELLS_AT_ONCE = 10_000, 10**7, 2**16


@dataclass(frozen=True, slots=True, eq=False)
class Population:
    """The rows to average over."""

    table: Table
    reader: Reader
    roles: Wanted
    are_fitted: bool = False  # so that the summary may stand for them

    @staticmethod
    def of(training: TrainingData | None, are_fitted: bool = True) -> "Population | None":
        if training is None:
            return None
        found = training.observations
        return Population(found.table, found.reader, found.reader.roles, are_fitted)

    @staticmethod
    def given(model: Model, table: Table, reader: Reader) -> "Population":
        """Rows that have the response are screened as the fit's were, so its own data give its own rows."""
        needed, design = roles_to_predict(model), model.design
        roles = {name: role for name, role in reader.roles.items() if name in needed or table.find(name)}
        if not design.response_roles.keys() <= roles.keys():
            reader = replace(reader, omissions=())
        for option in ("weights", "where"):
            if not design.roles_in(getattr(design.formula, option)).keys() <= roles.keys():
                without: dict[str, Any] = {option: None}
                design = replace(design, formula=replace(design.formula, **without))
                reader = replace(reader, design=design)
        return Population(table, reader, roles)


def averaged(
    variables: Variables,
    averages: Sequence[Average],
    population: Population | None,
    by: str | None = None,
    over: str = "rows",
) -> tuple[Variable | None, dict[Level, Tangent]]:
    """The `by` variable, and all the averages within each of its levels. Without one, the level is 0."""
    if over not in ("rows", "balanced"):
        raise SlopewiseError(Advice("over"), f" must be 'rows' or 'balanced', not {quoted(over)}.")
    if not isinstance(by, str | None):
        raise SlopewiseError(Advice("by"), f" must be the name of one column, not {quoted(by)}.")
    model, group = variables.model, variables.find(by)
    if over == "balanced":
        return _balanced(variables, averages, population, None if by is None else variables.named(by))
    of_fitted_rows, needed = population is None or population.are_fitted, set(variables.all)
    if of_fitted_rows and model.family.link is not IDENTITY and by is None and not model.effects:
        is_one_row = all(each.setting.keys() == needed for each in averages)
        if is_one_row and len(needed) == len(model.design.variables):
            return None, {0: _over_every_cell(variables, averages)}
    if of_fitted_rows and model.family.link is IDENTITY and (by is None or (group and group.levels)):
        with suppress(NeedsRows):
            whole = Summed(variables)
            parts: Mapping[Level, MeanOf] = whole.within(group) if group else {0: whole}
            return group, {level: _from_means(variables, each, averages) for level, each in parts.items()}
    return _in_one_pass(variables, averages, _required(population), by)


def _required(population: Population | None) -> Population:
    if population is None:
        raise SlopewiseError(
            "This answer needs the rows, which a loaded or updated model lacks. Give them with ",
            Advice("data", "FILE", in_python="data="),
            ".",
        )
    return population


def _from_means(variables: Variables, mean_of: MeanOf, averages: Sequence[Average]) -> Tangent:
    model = variables.model
    rows = joined([average_row(variables, mean_of, *each) for each in averages], np.vstack)
    absorbed = sum(
        each.mean if isinstance(mean_of, Summed) else each.values[:, 0].mean() for each in model.effects
    )
    return Tangent.of(
        model, rows, as_extended(np.array([absorbed * (not each.slope) for each in averages], float)), True
    )


@rereading
def _in_one_pass(
    variables: Variables, averages: Sequence[Average], population: Population, by: str | None
) -> tuple[Variable | None, dict[Level, Tangent]]:
    summing, reader, table = Summing.of(variables, averages), population.reader, population.table
    group, roles, column = variables.find(by), dict(population.roles), ""
    if by is not None and group is None:
        column = table.resolve(by)
        role: Role = "level" if table.kind(column) in ("number", "flag") else "text"
        group = Variable(by, None, None, ())
        roles.setdefault(column, role)
    elif group and group.column:
        column = group.column.name
    category = group and group.category

    def work(batch: Batch) -> dict[Level, ExtendedArray]:
        batch = reader.usable(batch)
        parts: Mapping[Level, Batch] = {0: batch}
        if category or column:
            parts = _split(
                batch, levels_in(category, batch, reader.design) if category else batch.labels(column)
            )
        weights = reader.design.weights
        return {
            level: summing.sums(each, each.numbers(weights).astype(float, copy=False) if weights else None)
            for level, each in parts.items()
            if each.count
        }

    def merged(a: dict[Level, ExtendedArray], b: dict[Level, ExtendedArray]) -> dict[Level, ExtendedArray]:
        return a | {level: a[level] + sums if level in a else sums for level, sums in b.items()}

    if not population.are_fitted:
        kinds = {name: table.kind(name) for name in roles if name not in reader.design.kinds}
        design = replace(variables.design, kinds={**variables.design.kinds, **kinds})
        table = matched(replace(variables.model, design=design), table, roles)
    if not (sums := table.fold(roles, work, merged)):
        raise SlopewiseError(f"There are no complete rows in {table.title} to average over.")
    order = [each for each in group.levels if each in sums] if group and group.category else sorted(sums)
    return group, {level: summing.tangent(sums[level]) for level in order}


def _split(batch: Batch, labels: Labels) -> dict[Level, Batch]:
    counts = labels.counts()
    if np.count_nonzero(counts) > MOST_GROUPS:
        raise SlopewiseError(
            Advice("by"), f" makes over {MOST_GROUPS:,} groups. Name a column with fewer values."
        )
    places = np.split(np.argsort(labels.codes, kind="stable")[-counts.sum() :], counts.cumsum()[:-1])
    return {level: batch.take(each) for level, each in zip(labels.listed, places, strict=True) if len(each)}


def _balanced(
    variables: Variables, averages: Sequence[Average], population: Population | None, by: Variable | None
) -> tuple[Variable | None, dict[Level, Tangent]]:
    is_set = {*averages[0].setting, by}
    numbers = [each for each in variables.in_terms if each.category is None and each not in is_set]
    # A category that is also read as a number does not vary apart from that number.
    is_tied = any(each.column and each.category and each not in is_set for each in variables.all)
    usual, found = _means_of(variables, numbers, population), {}
    for level in variables.levels(by, {}) if by else (0,):
        within = [Average({**usual, **({by: level} if by else {}), **each.setting}) for each in averages]
        found[level] = (
            _from_means(variables, balanced(variables), within)
            if variables.model.family.link is IDENTITY and not is_tied
            else _over_every_cell(variables, within)
        )
    return by, found


@rereading
def _means_of(
    variables: Variables, numbers: list[Variable], population: Population | None
) -> dict[Variable, Level]:
    columns = [each.column for each in numbers if each.column]
    if population is None or population.are_fitted or not numbers:
        with suppress(NeedsRows):
            summed = Summed(variables)
            return dict(
                zip(numbers, [float(summed(Counter([each]), ()).high[0]) for each in columns], strict=True)
            )
    rows = _required(population)
    reader = rows.reader

    def work(batch: Batch) -> Array:
        batch, weighted_by = reader.usable(batch), reader.design.weights
        weights = batch.numbers(weighted_by).astype(float) if weighted_by else np.ones(batch.count)
        return np.array([weights.sum(), *[weights @ batch.numbers(each.name) for each in columns]])

    table = rows.table if rows.are_fitted else matched(variables.model, rows.table, rows.roles)
    weight, *sums = table.fold(rows.roles, work, add).tolist()
    if not weight:
        raise SlopewiseError(f"There are no complete rows in {table.title} to average over.")
    return {each: total / weight for each, total in zip(numbers, sums, strict=True)}


def _over_every_cell(variables: Variables, averages: Sequence[Average]) -> Tangent:
    """For where the mean of the predictions is not the prediction for the mean row."""
    model, setting = variables.model, averages[0].setting
    free = [each for each in variables.in_terms if each not in setting]
    shape = [len(each.levels) for each in free]
    are_computed = len(variables.all) > len(variables.design.variables)
    if model.effects or are_computed or math.prod(shape) > MOST_BALANCED_CELLS:
        raise SlopewiseError("This fit's categories cannot all be crossed. Use ", Advice("over", "rows"), ".")
    summing = Summing.of(variables, averages)

    def sums(cells: Array) -> ExtendedArray:
        codes = dict(zip(free, np.unravel_index(cells, shape) if free else (), strict=True))
        columns: dict[str, Array | Labels] = {}
        for each, column in zip(variables.all, variables.design.variables, strict=True):
            levels = each.levels if each in codes else (setting[each],)
            chosen = codes.get(each, np.zeros(len(cells), np.intp))
            columns[column.name] = np.array(levels, float)[chosen] if each.column else Labels(chosen, levels)
        return summing.sums(Batch(range(len(cells)), columns), None)

    count = math.prod(shape)
    chunks = (np.arange(start, min(count, start + CELLS_AT_ONCE)) for start in range(0, count, CELLS_AT_ONCE))
    return summing.tangent(reduce(add, map(sums, chunks)))
