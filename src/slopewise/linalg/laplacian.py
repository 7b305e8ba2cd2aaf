"""One factor's normal equations, once another is eliminated: the Laplacian of a graph of its levels.

Chains and bands, on which conjugate gradients stall, factorise with little fill. Where there would
be much, neighbouring levels are merged until there is not, and that solves for the smooth part.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra, reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from slopewise.linalg.links import Crosstab, Preconditioner, by_diagonal, components, graph_of, movers
from slopewise.support.arrays import EPSILON, Array

FREE_OPERATIONS, OPERATIONS_PER_LINK = 1e8, 1e3  # what a factorisation may cost
LEVELS_MERGED = 6


def preconditioner(table: Crosstab, allowance: float | None = None) -> Preconditioner:
    """For the effects of the table's columns. It is exact if that takes few enough operations."""
    table = sparse.csr_array(table)
    allowance = FREE_OPERATIONS + OPERATIONS_PER_LINK * table.nnz if allowance is None else allowance
    table, size = table[movers(table)], table.shape[1]
    grounded = np.unique(components(table), return_index=True)[1]  # one in each component is held at zero
    if len(grounded) == size:
        return np.zeros_like
    order = reverse_cuthill_mckee(graph_of(table))
    order = order[order < size]
    if _operations(table, order) <= allowance:
        return _factorised(table, order[np.isin(order, grounded, invert=True)])
    merging = _neighbourhoods(table, grounded)
    fine, coarse = by_diagonal(table.sum(axis=0)), preconditioner(table @ merging, allowance)
    return lambda left: fine(left) + merging @ coarse(merging.T @ left)


def _operations(table: Crosstab, order: Array) -> float:
    """A bound for eliminating the levels in that order, since fill stays within the matrix's envelope."""
    places = np.argsort(order)
    of_entries = places[table.indices]
    earliest = np.minimum.reduceat(of_entries, table.indptr[:-1])
    entering = np.arange(len(order))
    np.minimum.at(entering, of_entries, earliest.repeat(np.diff(table.indptr)))
    fronts = np.cumsum(np.bincount(entering, minlength=len(order)) - 1.0)
    return float(fronts @ fronts)


def _factorised(table: Crosstab, free: Array) -> Preconditioner:
    links = (table.T @ (sparse.diags_array(1 / table.sum(axis=1)) @ table)).tocsr()
    links -= sparse.diags_array(links.diagonal())
    # A diagonal summed from the links cannot cancel, and its excess keeps every pivot above zero.
    matrix = (sparse.diags_array(links.sum(axis=1) * (1 + 8 * EPSILON)) - links).tocsr()
    factors = splu(matrix[free][:, free].tocsc(), "NATURAL", 0.0, options={"SymmetricMode": True})

    def solve(left: Array) -> Array:
        effects = np.zeros_like(left)
        effects[free] = factors.solve(left[free])
        return effects

    return solve


def _neighbourhoods(table: Crosstab, grounded: Array) -> Crosstab:
    """A one for each level, in the column of the nearest of some levels drawn at random."""
    size, graph = table.shape[1], graph_of(table)
    seeds = np.union1d(grounded, np.random.default_rng(0).choice(size, size // LEVELS_MERGED, replace=False))
    graph.data = 1 / graph.data
    nearest = dijkstra(graph, False, seeds, return_predecessors=True, min_only=True)[2][:size]
    return sparse.csr_array(
        (np.ones(size), seeds.searchsorted(nearest), np.arange(size + 1)), (size, len(seeds))
    )
