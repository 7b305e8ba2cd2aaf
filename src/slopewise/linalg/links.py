"""Which levels of two factors meet in some row, and what that says of their effects' rank.

SciPy takes longer to import than most fits, and dense tables of levels that all link up do without it.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from slopewise.support.arrays import Array

# The weight of each pair of levels: SciPy's CSR array with no pair twice or, if it has few cells, NumPy's.
Crosstab: TypeAlias = Any
Preconditioner: TypeAlias = Callable[[Array], Array]  # of an array with a line for each level
CELLS_PER_ROW = 2  # up to which a table is dense, and BLAS multiplies by it
FEW_CELLS = 2**16  # and so is any table of no more


def _as_sparse(*arguments: Any) -> Crosstab:
    from scipy import sparse

    return sparse.csr_array(*arguments)


def with_rows_scaled(table: Crosstab, scales: Array) -> Crosstab:
    if isinstance(table, np.ndarray):
        return table * scales[:, None]
    from scipy import sparse

    return sparse.diags_array(scales.astype(float)) @ table


def by_diagonal(diagonal: Array) -> Preconditioner:
    inverse = np.divide(1, diagonal, out=np.zeros(len(diagonal)), where=diagonal > 0)[:, None]
    return lambda left: left * inverse


class Crossing:
    """Where each row falls in the table of two factors, found once for any number of weightings."""

    def __init__(self, first: Array, second: Array, shape: tuple[int, int]) -> None:
        self.shape, self.cells = shape, shape[0] * shape[1]
        self.is_dense = self.cells <= max(CELLS_PER_ROW * len(first), FEW_CELLS)
        # Short keys sort faster, but counting would lengthen them again each time.
        self.keys: Array = first.astype(np.int64 if self.is_dense or self.cells >= 2**31 else np.int32)
        self.keys *= shape[1]
        self.keys += second

    def table(self, weights: Array | None) -> Crosstab:
        if self.is_dense:
            return np.bincount(self.keys, weights, self.cells).reshape(self.shape).astype(float, copy=False)
        if weights is None:
            return self._counted(np.sort(self.keys))  # bare keys sort several times faster than entries
        places, counts = self._pattern
        totals = np.bincount(places, weights, counts.nnz)
        return _as_sparse((totals, counts.indices, counts.indptr), self.shape)

    @cached_property
    def _pattern(self) -> tuple[Array, Crosstab]:
        """Each row's place among the entries, and the table of counts."""
        order, places = np.argsort(self.keys), np.empty(len(self.keys), np.intp)
        counts = self._counted(self.keys.take(order))
        places[order] = np.arange(counts.nnz).repeat(counts.data.astype(np.intp))
        return places, counts

    def _counted(self, keys: Array) -> Crosstab:
        edges = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [len(keys) > 0]]))
        keys = keys.take(edges[:-1])
        origins = np.arange(self.shape[0] + 1, dtype=keys.dtype) * self.shape[1]
        starts = keys.searchsorted(origins).astype(keys.dtype)
        keys -= origins[:-1].repeat(np.diff(starts))
        return _as_sparse((np.diff(edges).astype(float), keys, starts), self.shape)


def side_by_side(tables: Sequence[Crosstab]) -> Crosstab:
    if len(tables) == 1:
        return tables[0]
    if all(isinstance(table, np.ndarray) for table in tables):
        return np.hstack(tables)
    from scipy import sparse

    return sparse.hstack(list(map(sparse.csr_array, tables)), "csr")


def movers(table: Crosstab) -> Array:
    """Which levels of the first factor meet several of the second. The others link nothing."""
    is_dense = isinstance(table, np.ndarray)
    moves: Array = (np.count_nonzero(table, axis=1) if is_dense else np.diff(table.indptr)) > 1
    return moves


def graph_of(table: Crosstab) -> Any:
    """A node for each column and then for each row, with an edge from the row for each entry."""
    size, starts = sum(table.shape), np.pad(table.indptr, (table.shape[1], 0))
    return _as_sparse((table.data, table.indices, starts), (size, size))


def components(table: Crosstab) -> Array:
    """For each column, a number that it shares with the columns that rows link it to."""
    rows, columns = table.shape
    # Where levels mix well, a few rows link them all.
    if (rows > 8 * columns and _all_link_quickly(table[: 2 * columns])) or _all_link_quickly(table):
        return np.zeros(columns, np.int32)
    from scipy.sparse.csgraph import connected_components

    labels: Array = connected_components(graph_of(_as_sparse(table)), directed=False)[1][:columns]
    return labels


def _all_link_quickly(table: Crosstab) -> bool:
    """A search from one column, for as long as each step doubles those reached or halves the rest."""
    size = table.shape[1]
    reached, count = np.arange(size) == 0, 1
    while count < size:
        reached |= 1.0 * (table @ (1.0 * reached) > 0) @ table > 0
        count, before = int(np.count_nonzero(reached)), count
        if count < 2 * before and 2 * (size - count) > size - before:
            return False
    return True


def components_by_factor(tables: Sequence[Crosstab]) -> list[Array]:
    """Of the factor whose levels are the rows of all the tables, and then of each other one."""
    labels = components(side_by_side(tables))
    ends = np.cumsum([table.shape[1] for table in tables])
    first = tables[0]
    met = first.argmax(axis=1) if isinstance(first, np.ndarray) else first.indices[first.indptr[:-1]]
    return [labels[met], *np.split(labels, ends[:-1])]


def rank_by_pairs(tables: Sequence[Crosstab], codes: Sequence[Array]) -> int:
    """A bound on what the factors add to the rank: each loses a level for each component of some pair."""
    rank, sizes = 0, [table.shape[1] for table in tables]
    for at, table in enumerate(tables):
        earlier = (
            Crossing(codes[each], codes[at], (sizes[each], sizes[at])).table(None) for each in range(at)
        )
        rank += sizes[at] - max(int(components(each).max()) + 1 for each in (table, *earlier))
    return rank


def exact_rank(reduced: Array, diagonal: Array) -> int:
    """Of cross-products from which a factor was eliminated, given their `diagonal` before that."""
    linked = np.flatnonzero(diagonal)
    roots = np.sqrt(diagonal[linked])
    return int((np.linalg.eigvalsh(reduced[np.ix_(linked, linked)] / roots / roots[:, None]) > 1e-10).sum())
