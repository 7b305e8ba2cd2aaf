"""Which group each row is in, and each group's summary, gathered while the levels are still unknown."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import TypeAlias

import numpy as np

from slopewise.design.design import Design
from slopewise.design.evaluation import levels_in
from slopewise.design.first_pass import Beside
from slopewise.design.observations import Observations
from slopewise.formula.tree import Category, Expression
from slopewise.linalg.blocks import Coded
from slopewise.linalg.group_moments import GroupMoments, pooled
from slopewise.linalg.grouped import CELLS_FILLED_IN
from slopewise.linalg.rows import Rows
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level
from slopewise.table.batch import Batch, Labels, labels_of
from slopewise.table.vocabulary import Vocabulary

MOST_COLUMNS, MOST_CELLS = 80, 2**27  # of a summary, and of all the groups' together
# A column's name in any batch: the numbers that it multiplies, and the levels that its rows have.
ColumnKey: TypeAlias = tuple[tuple[Expression, ...], tuple[Category, ...], tuple[Level, ...]]
RESPONSE: ColumnKey = ((), (), ())


@dataclass(frozen=True, slots=True, eq=False)
class Grouping:
    """The combinations of the `by` columns' levels that occur, in order."""

    sizes: tuple[int, ...]
    keys: Array

    @staticmethod
    def of(observations: Observations) -> "Grouping":
        reader = observations.reader
        sizes = tuple([len(reader.vocabularies[name]) for name in reader.by])
        if len(sizes) == 1:
            return Grouping(sizes, np.arange(sizes[0]))
        return Grouping(
            sizes, observations.fold(lambda rows: np.unique(_keys(rows.groups, sizes)), np.union1d)
        )

    def __len__(self) -> int:
        return len(self.keys)

    def of_rows(self, rows: Rows) -> Array:
        keys = _keys(rows.groups, self.sizes)
        return keys if len(self) == math.prod(self.sizes) else self.keys.searchsorted(keys)

    def codes(self) -> tuple[Array, ...]:
        """Each group's level in each column."""
        return np.unravel_index(self.keys, self.sizes)


def _keys(codes: Sequence[Array], sizes: Sequence[int]) -> Array:
    if math.prod(sizes) >= 2**62:
        raise SlopewiseError(
            "The by columns have too many combinations of levels. Combine them into one column."
        )
    return codes[-1] if len(sizes) == 1 else np.asarray(np.ravel_multi_index(codes[-len(sizes) :], sizes))


def _numbered(codes: Sequence[Array], sizes: Sequence[int]) -> tuple[Grouping, Array]:
    """The groups that these codes make, and the one that each line is in."""
    found = labels_of(_keys(codes, sizes))
    return Grouping(tuple(sizes), np.asarray(found.levels)), found.codes


def columns_of(design: Design) -> list[ColumnKey]:
    """Of the predictors."""
    return [(block.formed, block.categories, cell) for block in design.blocks for cell in block.cells()]


def dummy_of(category: Category, level: Level) -> ColumnKey:
    return (), (category,), (level,)


@dataclass(frozen=True, slots=True, eq=False)
class Part:
    """Some groups' summaries, or some rows that are too few in each group to gain by one."""

    labels: tuple[Labels, ...]
    columns: list[ColumnKey]
    moments: GroupMoments


Parts: TypeAlias = list[Part] | None  # None once the summaries would be too large


def gathering(by: Sequence[str]) -> Beside:
    return lambda _, design, usable, rows: parts_of(by, design, usable, rows), appended


def parts_of(by: Sequence[str], design: Design, batch: Batch, rows: Rows) -> Parts:
    """Every level has a dummy, even if no term needs it, which tells the groups that have the level."""
    columns, blocks = columns_of(design), list(rows.blocks)
    for category, levels in design.levels.items():
        if levels and dummy_of(category, levels[0]) not in columns:
            with np.errstate(all="ignore"):
                labels = levels_in(category, batch, design)
            blocks.append(Coded(labels.recoded({level: at for at, level in enumerate(levels)}), len(levels)))
            columns += [dummy_of(category, level) for level in levels]
    if len(columns := [*columns, RESPONSE]) > MOST_COLUMNS:
        return None
    rows, groups, parts = replace(rows, blocks=tuple(blocks)), [batch.labels(name) for name in by], []
    for start in range(0, rows.count, step := CELLS_FILLED_IN // len(columns)):
        some, own = rows.take(slice(start, start + step)), [each[start : start + step] for each in groups]
        part = Part(tuple(own), columns, GroupMoments.of_rows(some.filled_in().high, some.weights))
        levels_by = [each.levels for each in own]
        grouping, codes = _numbered([each.codes for each in own], list(map(len, levels_by)))
        is_smaller = len(grouping) * (len(columns) + 3) < 2 * some.count
        parts.append(_pooled([part], columns, grouping, codes, levels_by) if is_smaller else part)
    return parts


def appended(a: Parts, b: Parts) -> Parts:
    """Merged only once they have grown threefold, so that the work stays linear in the rows."""
    if a is None or b is None:
        return None
    parts = a + b
    if not parts or sum(part.moments.cells for part in parts) <= 3 * parts[0].moments.cells:
        return parts
    by_column = zip(*[part.labels for part in parts], strict=True)
    found = merged(parts, [reduce(or_, map(Vocabulary.of, each)) for each in by_column])
    return found and [found[1]]


def merged(
    parts: Sequence[Part], vocabularies: Sequence[Vocabulary], wanted: Sequence[ColumnKey] = ()
) -> tuple[Grouping, Part] | None:
    """With the `wanted` columns too, since a pair of levels may have met in no batch."""
    codes = [
        np.concatenate([known.codes_of(part.labels[at]) for part in parts])
        for at, known in enumerate(vocabularies)
    ]
    grouping, lines = _numbered(codes, list(map(len, vocabularies)))
    columns = list(dict.fromkeys([*[column for part in parts for column in part.columns], *wanted]))
    if len(columns) > MOST_COLUMNS or len(grouping) * len(columns) ** 2 > 2 * MOST_CELLS:
        return None
    levels = [each.found if isinstance(each.found, np.ndarray) else each.levels for each in vocabularies]
    return grouping, _pooled(parts, columns, grouping, lines, levels)


@np.errstate(all="ignore")  # values that overflow are refused once the pass is over
def _pooled(
    parts: Sequence[Part],
    columns: list[ColumnKey],
    grouping: Grouping,
    codes: Array,
    levels: Sequence[Sequence[Level] | Array],
) -> Part:
    places = {column: at for at, column in enumerate(columns)}
    own = [np.array([places[column] for column in part.columns]) for part in parts]
    moments = pooled([part.moments for part in parts], own, codes, len(columns), len(grouping))
    return Part(tuple(map(Labels, grouping.codes(), levels)), columns, moments)
