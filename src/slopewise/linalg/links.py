"""Which levels of two factors meet in some row, and what that says of their effects' rank."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from slopewise.support.arrays import Array

Crosstab: TypeAlias = Any  # SciPy's CSR array: the weight of each pair of levels, with no pair twice


def crosstab(first: Array, second: Array, weights: Array | None, shape: tuple[int, int]) -> Crosstab:
    cells = shape[0] * shape[1]
    if weights is not None and cells > len(first):
        return sparse.csr_array((weights, (first, second)), shape)
    keys: Array = first.astype(np.int32 if cells < 2**31 else np.int64)
    keys *= shape[1]
    keys += second
    if cells <= len(first):
        return sparse.csr_array(np.bincount(keys, weights, cells).reshape(shape), dtype=float)
    keys.sort()  # bare keys sort several times faster than SciPy sorts entries
    edges = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [len(keys) > 0]]))
    keys = keys.take(edges[:-1])
    origins = np.arange(shape[0] + 1, dtype=keys.dtype) * shape[1]
    starts = keys.searchsorted(origins).astype(keys.dtype)
    keys -= origins[:-1].repeat(np.diff(starts))
    return sparse.csr_array((np.diff(edges).astype(float), keys, starts), shape)


def movers(table: Crosstab) -> Array:
    """Which levels of the first factor meet several of the second. The others link nothing."""
    moves: Array = np.diff(table.indptr) > 1
    return moves


def graph_of(table: Crosstab) -> Any:
    """A node for each column and then for each row, with an edge from the row for each entry."""
    size, starts = sum(table.shape), np.pad(table.indptr, (table.shape[1], 0))
    return sparse.csr_array((table.data, table.indices, starts), (size, size))


def components(table: Crosstab) -> Array:
    """For each column, a number that it shares with the columns that rows link it to."""
    rows, columns = table.shape
    if rows > 8 * columns and not (of_some := components(table[: 2 * columns])).any():
        return of_some  # where levels mix well, a few rows link them all
    labels: Array = connected_components(graph_of(table), directed=False)[1][:columns]
    return labels


def components_by_factor(tables: Sequence[Crosstab]) -> list[Array]:
    """Of the factor whose levels are the rows of all the tables, and then of each other one."""
    labels = components(tables[0] if len(tables) == 1 else sparse.hstack(tables, "csr"))
    ends = np.cumsum([table.shape[1] for table in tables])
    return [labels[tables[0].indices[tables[0].indptr[:-1]]], *np.split(labels, ends[:-1])]


def rank_by_pairs(tables: Sequence[Crosstab], codes: Sequence[Array]) -> int:
    """A bound on what the factors add to the rank: each loses a level for each component of some pair."""
    rank, sizes = 0, [table.shape[1] for table in tables]
    for at, table in enumerate(tables):
        earlier = (crosstab(codes[each], codes[at], None, (sizes[each], sizes[at])) for each in range(at))
        rank += sizes[at] - max(int(components(each).max()) + 1 for each in (table, *earlier))
    return rank


def exact_rank(reduced: Array, diagonal: Array) -> int:
    """Of cross-products from which a factor was eliminated, given their `diagonal` before that."""
    linked = np.flatnonzero(diagonal)
    roots = np.sqrt(diagonal[linked])
    return int((np.linalg.eigvalsh(reduced[np.ix_(linked, linked)] / roots / roots[:, None]) > 1e-10).sum())
