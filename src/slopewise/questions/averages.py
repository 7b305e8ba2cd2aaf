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

from slopewise.design.evaluation import levels_in, weights_in
from slopewise.design.observations import Reader
from slopewise.families.links import IDENTITY
from slopewise.formula.tree import Category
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
    sample: Batch | None = None  # to stand for them where the summary cannot, in place of a pass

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
        for option in ("weights", "where", "trials"):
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
    of_fitted_rows = population is None or population.are_fitted
    columns = {each for each in variables.all if each.source}
    rows_are_alike = not model.effects and all(each.setting.keys() == columns for each in averages)
    if of_fitted_rows and rows_are_alike and by is None and not _is_linear(model):
        return None, {0: _over_every_cell(variables, averages, is_balanced=False)}
    if of_fitted_rows and _is_linear(model) and (by is None or (group and group.levels)):
        with suppress(NeedsRows):
            whole = Summed(variables)
            parts: Mapping[Level, MeanOf] = whole.within(group) if group else {0: whole}
            return group, {level: _from_means(variables, each, averages) for level, each in parts.items()}
    return _in_one_pass(variables, averages, _required(population), by)


def _is_linear(model: Model) -> bool:
    """Whether the mean prediction is the coefficients times the mean row."""
    return model.family.link is IDENTITY and model.design.formula.offset is None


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
        group = Variable(by)
        roles.setdefault(column, role)
    elif group and group.source:
        column = group.source.name
    category = group and (Category(group.condition) if group.condition else group.category)

    def work(batch: Batch) -> dict[Level, ExtendedArray]:
        batch = reader.usable(batch)
        parts: Mapping[Level, Batch] = {0: batch}
        if category or column:
            parts = _split(
                batch, levels_in(category, batch, reader.design) if category else batch.labels(column)
            )
        return {
            level: summing.sums(each, weights_in(each, reader.design))
            for level, each in parts.items()
            if each.count
        }

    def merged(a: dict[Level, ExtendedArray], b: dict[Level, ExtendedArray]) -> dict[Level, ExtendedArray]:
        return a | {level: a[level] + sums if level in a else sums for level, sums in b.items()}

    if not population.are_fitted:
        kinds = {name: table.kind(name) for name in roles if name not in reader.design.kinds}
        design = replace(variables.design, kinds={**variables.design.kinds, **kinds})
        table = matched(replace(variables.model, design=design), table, roles)
    if not (sums := work(population.sample) if population.sample else table.fold(roles, work, merged)):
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
    unset = [each for each in variables.all if each.source in variables.computed_from and each not in is_set]
    numbers = [each for each in unset if each.is_number and each.category is None]
    is_tied = len(numbers) < len(unset)  # a category that goes into a number does not vary apart from it
    usual, found = _means_of(variables, numbers, population), {}
    for level in variables.levels(by, {}) if by else (0,):
        within = [Average({**usual, **({by: level} if by else {}), **each.setting}) for each in averages]
        found[level] = (
            _from_means(variables, balanced(variables), within)
            if _is_linear(variables.model) and not is_tied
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
        batch = reader.usable(batch)
        weights = np.ones(batch.count) if (given := weights_in(batch, reader.design)) is None else given
        return np.array([weights.sum(), *[weights @ batch.numbers(each.name) for each in columns]])

    table = rows.table if rows.are_fitted else matched(variables.model, rows.table, rows.roles)
    weight, *sums = table.fold(rows.roles, work, add).tolist()
    if not weight:
        raise SlopewiseError(f"There are no complete rows in {table.title} to average over.")
    return {each: total / weight for each, total in zip(numbers, sums, strict=True)}


def _over_every_cell(variables: Variables, averages: Sequence[Average], is_balanced: bool = True) -> Tangent:
    """For where the mean of the predictions is not the prediction for the mean row."""
    model, setting = variables.model, averages[0].setting
    columns = [each for each in variables.all if each.source]
    free = [each for each in columns if each not in setting]
    shape = [len(each.levels) for each in free]
    are_computed = any(each.category and not each.source and each not in setting for each in variables.all)
    if model.effects or (are_computed and is_balanced) or not 0 < math.prod(shape) <= MOST_BALANCED_CELLS:
        raise SlopewiseError("This fit's categories cannot all be crossed. Use ", Advice("over", "rows"), ".")
    summing = Summing.of(variables, averages)

    def sums(cells: Array) -> ExtendedArray:
        codes = dict(zip(free, np.unravel_index(cells, shape) if free else (), strict=True))
        given: dict[str, Array | Labels] = {}
        for each, column in zip(columns, variables.design.variables, strict=True):
            levels = each.levels if each in codes else (setting[each],)
            chosen = codes.get(each, np.zeros(len(cells), np.intp))
            given[column.name] = np.array(levels, float)[chosen] if each.column else Labels(chosen, levels)
        return summing.sums(Batch(range(len(cells)), given), None)

    count = math.prod(shape)
    chunks = (np.arange(start, min(count, start + CELLS_AT_ONCE)) for start in range(0, count, CELLS_AT_ONCE))
    return summing.tangent(reduce(add, map(sums, chunks)))
