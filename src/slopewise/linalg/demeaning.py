"""Fixed effects, taken out of every column so that no dummy is ever formed.

By the Frisch-Waugh-Lovell theorem, the slopes are those of the demeaned columns. The effects come from
each column's sums by level: the largest factor is eliminated exactly, and the rest are found by
conjugate gradients. Memory is one code for each row and factor, and one number for each level and column.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations, product
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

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
from slopewise.support.errors import SlopewiseError

TOLERANCE = 1e-14
LEFT_BEHIND = 1e-10  # the share of a column's spread that demeaning may fail to remove
MOST_STEPS = 20_000
MOST_LEVELS_FOR_EXACT_RANK = 3_000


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
    factors = range(len(sizes))

    def sums_by_level(rows: Rows) -> tuple[list[Array], list[tuple[Array, ...]]]:
        columns = rows.filled_in().high
        columns -= centre[:, None]
        values = [rows.weights, *(columns if rows.weights is None else columns * rows.weights)]
        keys = [rows.groups[at].astype(np.intp) for at in factors]
        sums = [
            np.array([np.bincount(keys[at], each, sizes[at]) for each in values], dtype=float)
            for at in factors
        ]
        sums.append(np.vecdot(columns, np.array(values[1:]) if rows.weights is not None else columns))
        return sums, [(rows.w, *rows.groups[: len(sizes)])] if len(sizes) > 1 else []

    sums, by_row = source.fold(
        sums_by_level, lambda a, b: ([x + y for x, y in zip(a[0], b[0], strict=True)], a[1] + b[1])
    )
    spread = np.sqrt(sums.pop())
    weights, totals = tuple(each[0] for each in sums), [each[1:].T for each in sums]
    if len(sizes) == 1:
        return Demeaning(
            centre, (sums[0][1:] / weights[0],), weights, (np.zeros(sizes[0], np.int32),), sizes[0], True
        )

    row_weights, *codes = (np.concatenate(each) for each in zip(*by_row, strict=True))
    largest = int(np.argmax(sizes))
    rest = [at for at in factors if at != largest]
    tables = {
        pair: sparse.coo_array(
            (row_weights, (codes[pair[0]], codes[pair[1]])), (sizes[pair[0]], sizes[pair[1]])
        )
        for pair in combinations([largest, *rest], 2)
    }
    across = reduce(lambda a, b: sparse.hstack([a, b], "coo"), [tables[largest, at] for at in rest])
    among = sparse.block_array(
        [
            [
                sparse.diags_array(weights[a])
                if a == b
                else tables[a, b]
                if (a, b) in tables
                else tables[b, a].T
                for b in rest
            ]
            for a in rest
        ],
        format="csr",
    )
    means = totals[largest] / weights[largest][:, None]
    found = _conjugate_gradients(
        among,
        across,
        weights[largest],
        np.concatenate([totals[at] for at in rest]) - across.T @ means,
        spread,
    )
    effects = dict(zip(rest, np.split(found, np.cumsum([sizes[at] for at in rest])[:-1]), strict=True))
    effects[largest] = means - (across @ found) / weights[largest][:, None]

    count, of_largest, of_rest = _components(across)
    components = dict(
        zip(rest, np.split(of_rest, np.cumsum([sizes[at] for at in rest])[:-1]), strict=True)
    ) | {largest: of_largest}
    rank = sum(sizes) - count
    is_exact = len(sizes) == 2 or len(found) <= MOST_LEVELS_FOR_EXACT_RANK
    if len(sizes) > 2:
        rank = (
            sizes[largest] + _reduced_rank(among, across, weights[largest])
            if is_exact
            else sum(sizes)
            - sum(
                max(_components(table)[0] for pair, table in tables.items() if pair[1] == at) for at in rest
            )
        )
    return Demeaning(
        centre,
        tuple(effects[at].T.copy() for at in factors),
        weights,
        tuple(components[at] for at in factors),
        rank,
        is_exact,
    )


def _conjugate_gradients(among: Any, across: Any, eliminated: Array, target: Array, spread: Array) -> Array:
    """Solve (among − acrossᵀ·across / eliminated)·x = target, for all columns at once."""
    diagonal, transposed = among.diagonal()[:, None], across.T
    solution, left = np.zeros_like(target), target.copy()
    direction = left / diagonal
    size = _dots(left, direction)
    for _ in range(MOST_STEPS):
        active = size > (TOLERANCE * spread) ** 2 * (spread > 0) + (spread == 0) * size
        if not active.any():
            return solution
        pushed = among @ direction - transposed @ ((across @ direction) / eliminated[:, None])
        curvature = _dots(direction, pushed)
        # The system is singular, so once only rounding is left, a direction may have no curvature.
        active &= curvature > 1e-13 * _dots(direction, direction * diagonal)
        step = np.divide(size, curvature, out=np.zeros_like(size), where=active)
        solution += step * direction
        left -= step * pushed
        size, before = _dots(left, left / diagonal) * active, size
        direction = (
            left / diagonal + np.divide(size, before, out=np.zeros_like(size), where=active) * direction
        )
    raise SlopewiseError(
        "The absorbed effects did not converge: their levels are too thinly linked. Absorb fewer columns."
    )


def _dots(a: Array, b: Array) -> Array:
    dots: Array = np.einsum("ij,ij->j", a, b)
    return dots


def _components(table: Any) -> tuple[int, Array, Array]:
    """The groups of levels that rows link. Each level of the first factor links its rows' other levels."""
    first, second = table.coords
    anchor = np.zeros(table.shape[0], second.dtype)
    anchor[first] = second
    size = table.shape[1]
    ends: tuple[Array, ...] = anchor[first], second
    if size**2 <= 4 * len(first):  # a dense table of links is far quicker to fill than a sparse one
        links = np.zeros((size, size), dtype=bool)
        links[ends] = True
        ends = links.nonzero()
    count, labels = connected_components(
        sparse.coo_array((np.ones(len(ends[0])), ends), (size, size)), directed=False
    )
    return count, labels[anchor], labels


def _reduced_rank(among: Any, across: Any, eliminated: Array) -> int:
    across = across.tocsr()
    reduced = (among - across.T @ sparse.diags_array(1 / eliminated) @ across).toarray()
    roots = np.sqrt(among.diagonal())
    return int((np.linalg.eigvalsh(reduced / roots / roots[:, None]) > 1e-10).sum())
