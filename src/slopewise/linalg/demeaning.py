"""Fixed effects, taken out of every column so that no dummy is ever formed.

By the Frisch-Waugh-Lovell theorem, the slopes are those of the demeaned columns. The effects come from
each column's sums by level. Memory is one number for each level and column and, with several factors,
one code for each row and factor.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from slopewise.linalg.blocks import Dense
from slopewise.linalg.extended import ExtendedArray, as_extended, joined
from slopewise.linalg.factorisation import EXTENDED_ROWS
from slopewise.linalg.moments import merge, summarise
from slopewise.linalg.projection import Coefficients, Projection
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import balanced_product
from slopewise.linalg.sources import ChangedRows, RowSource
from slopewise.linalg.summary import Summary
from slopewise.support.arrays import Array

LEFT_BEHIND = 1e-10  # the share of a column's spread that demeaning may fail to remove


@dataclass(eq=False)
class Demeaning(Projection):
    """Each column (X, y) is `centre`, plus one of `effects` for each factor, plus what is left."""

    centre: Array
    effects: tuple[Array, ...]  # each (columns, levels)
    level_weights: tuple[Array, ...]
    components: tuple[Array, ...]  # levels can be compared only within one connected component
    rank: int
    rank_is_exact: bool

    def rows(self, rows: Rows) -> Rows:
        columns = rows.filled_in()
        if len(columns.words) > 1 or rows.count * rows.width < 2**16:
            left = columns.padded(2) - as_extended(self.centre[:, None])
            for effect, codes in zip(self.effects, rows.groups, strict=False):
                left = left - as_extended(effect.take(codes, axis=1))
        else:
            left = columns
            left.high[...] -= self.centre[:, None]
            for effect, codes in zip(self.effects, rows.groups, strict=False):
                for column, by_level in zip(left.high, effect, strict=True):
                    column -= by_level.take(codes)
        return Rows(rows.places, (Dense(left[:-1].T),), left[-1], rows.weights, rows.groups)

    def source(self, source: RowSource) -> RowSource:
        return ChangedRows(source, self.rows)

    def summary(self, given: Summary) -> Summary:
        assert given.source is not None
        source, moments = self.source(given.source).cached(), given.moments
        zeros = np.zeros(len(self.centre))
        within = source.fold(lambda rows: summarise(rows, zeros), merge, True)
        tolerance = LEFT_BEHIND * np.sqrt(np.abs(moments.variation())) + 16 * np.spacing(moments.sizes())
        rounded = np.arange(len(tolerance)) > 0
        columns = replace(
            given.columns, intercept=False, rounded=rounded, tolerance=tolerance, has_full_category=False
        )
        return Summary.of(within, columns, source)

    def under(self, source: RowSource) -> "Demeaning":
        return demeaning_of(source, list(map(len, self.level_weights)), np.append(self.centre[:-1], 0.0))

    def narrowed(self, columns: Array) -> "Demeaning":
        at = columns[1:] - 1
        return replace(self, centre=self.centre[at], effects=tuple(each[at] for each in self.effects))

    def restored(self, combinations: ExtendedArray, of_response: float = 1.0) -> Coefficients:
        response = as_extended(np.full((1, *combinations.high.shape[1:]), -of_response))
        removed = joined([combinations[1:], response], np.concatenate)
        constant = -balanced_product(
            as_extended(self.centre[None]), removed, np.abs(self.centre), EXTENDED_ROWS
        )
        effects = tuple(-by_column.T @ removed.high for by_column in self.effects)
        return Coefficients(joined([constant, combinations[1:]], np.concatenate), effects)

    def clustered_rank(self, source: RowSource, clusters: int) -> int:
        """1 for the constant, and levels − 1 for each factor whose levels do not each lie in one cluster."""
        sizes = list(map(len, self.level_weights))
        pairs = list(product(range(len(sizes)), range(len(sizes), len(sizes) + clusters)))

        def work(rows: Rows) -> list[Array | None]:
            return [
                _cluster_of_level(rows.groups[at], rows.groups[cluster], sizes[at]) for at, cluster in pairs
            ]

        def agree(a: Array | None, b: Array | None) -> Array | None:
            return (
                None if a is None or b is None or ((a != b) & (a >= 0) & (b >= 0)).any() else np.maximum(a, b)
            )

        found = source.fold(work, lambda a, b: list(map(agree, a, b)))
        nested = {at for (at, _), table in zip(pairs, found, strict=True) if table is not None}
        return 1 + sum(size - 1 for at, size in enumerate(sizes) if at not in nested)

    def leverage(self, rows: Rows) -> Array:
        """The effects' share of each row's leverage: exact for one factor, and near for several."""
        shares = sum(
            1 / weights.take(codes) for weights, codes in zip(self.level_weights, rows.groups, strict=False)
        )
        leverage: Array = np.minimum(
            rows.w * (shares - (len(self.effects) - 1) / self.level_weights[0].sum()), 1.0
        )
        return leverage


def _cluster_of_level(levels: Array, clusters: Array, size: int) -> Array | None:
    table = np.full(size, -1, np.int32)
    table[levels] = clusters
    return table if (table.take(levels) == clusters).all() else None


def demeaning_of(source: RowSource, sizes: Sequence[int], centre: Array) -> Demeaning:
    """The first `len(sizes)` groups of the rows are the factors, with that many levels each."""
    found = source.fold(partial(_sums_by_level, sizes, centre, len(sizes) > 1), _added)
    weights, sums = tuple(each[0] for each in found.sums), [each[1:] for each in found.sums]
    if len(sizes) == 1:
        return Demeaning(
            centre, (sums[0] / weights[0],), weights, (np.zeros(sizes[0], np.int32),), sizes[0], True
        )
    from slopewise.linalg.effects import NormalEquations  # SciPy's sparse matrices are slow to import

    codes = [np.concatenate(each) for each in zip(*found.codes, strict=True)]
    equations = NormalEquations(codes, np.concatenate(found.weights) if found.weights else None, weights)
    effects = equations.solve(sums, np.sqrt(found.squares))
    demeaning = Demeaning(
        centre, effects, weights, equations.components, equations.rank, equations.rank_is_exact
    )
    if not equations.loses_digits:
        return demeaning
    # Thin links magnify the rounding of the sums. Those of what is left in the rows have far less.
    left = demeaning.source(source).fold(partial(_sums_by_level, sizes, 0 * centre, False), _added)
    more = equations.solve([each[1:] for each in left.sums], np.sqrt(left.squares), is_refining=True)
    return replace(demeaning, effects=tuple(map(np.add, effects, more)))


class _LevelSums(NamedTuple):
    sums: list[Array]  # for each factor, of the weights and then of each column
    squares: Array
    codes: list[tuple[Array, ...]]  # of each batch, as are the weights
    weights: list[Array]


def _sums_by_level(sizes: Sequence[int], centre: Array, keeps_codes: bool, rows: Rows) -> _LevelSums:
    columns = rows.filled_in().high
    columns -= centre[:, None]
    weighted = columns if rows.weights is None else columns * rows.weights
    codes = rows.groups[: len(sizes)]
    sums = [
        np.array([np.bincount(keys, each, size) for each in (rows.weights, *weighted)], dtype=float)
        for keys, size in zip((each.astype(np.intp) for each in codes), sizes, strict=True)
    ]
    weights = [rows.weights] if keeps_codes and rows.weights is not None else []
    return _LevelSums(sums, np.vecdot(columns, weighted), [codes] if keeps_codes else [], weights)


def _added(a: _LevelSums, b: _LevelSums) -> _LevelSums:
    return _LevelSums(
        list(map(np.add, a.sums, b.sums)), a.squares + b.squares, a.codes + b.codes, a.weights + b.weights
    )
