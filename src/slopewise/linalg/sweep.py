"""Orthogonalise columns from left to right, given only their cross-products."""

import numpy as np

from slopewise.linalg.kernels import library
from slopewise.support.arrays import Array

BLOCK, PANEL = 64, 128


def sweep(gram: Array, floor: Array) -> tuple[Array, Array, Array]:
    """Regress each column on the strong columns before it, in float64. Only the upper triangle is read.

    Returns the unit upper triangular matrix whose columns form the residuals, each residual's sum
    of squares, and which columns are strong: those whose sum of squares exceeds their `floor`.
    """
    size = len(gram)
    combinations, pivots = np.zeros((size, size)), np.empty(size)
    _sweep_into(combinations, pivots, gram, floor)
    return combinations, pivots, pivots > floor


def _sweep_into(combinations: Array, pivots: Array, gram: Array, floor: Array) -> None:
    """By halves, so that nearly all the work is products of matrices."""
    if found := _at_once(gram, floor):
        combinations[:], pivots[:] = found
        return
    early, late = slice(len(gram) // 2), slice(len(gram) // 2, None)
    first, second, between = combinations[early, early], combinations[late, late], combinations[early, late]
    _sweep_into(first, pivots[early], gram[early, early], floor[early])
    roots = np.sqrt(np.where(pivots[early] > floor[early], pivots[early], np.inf))[:, None]
    shared, left = between, np.empty(second.shape)
    for at, end in _panels(first):
        np.matmul(first[:end, at:end].T, gram[:end, late], out=shared[at:end])
        shared[at:end] /= roots[at:end]
    for at, end in _panels(second):
        strip = np.matmul(shared[:, at:end].T, shared[:, at:], out=left[at:end, at:])
        np.subtract(gram[late, late][at:end, at:], strip, out=strip)
    _sweep_into(second, pivots[late], left, floor[late])
    shared /= -roots
    slopes = left[early]
    for at, end in _panels(first):
        np.matmul(first[at:end, at:], shared[at:], out=slopes[at:end])
    for at, end in _panels(second):
        np.matmul(slopes[:, :end], second[:end, at:end], out=between[:, at:end])


def _panels(triangle: Array) -> list[tuple[int, int]]:
    """A product taken panel by panel passes over the zeros."""
    size = len(triangle)
    return [(at, min(at + PANEL, size)) for at in range(0, size, PANEL)]


def _at_once(gram: Array, floor: Array) -> tuple[Array, Array] | None:
    size = len(gram)
    if size == 1 or floor[0] == np.inf == floor.min():
        return np.eye(size), gram.diagonal()
    if size > BLOCK:
        return None
    if library.is_loaded():
        swept, transposed = gram.copy(), np.eye(size)
        library.call("sweep_columns", swept, floor, size, transposed)
        return transposed.T, swept.diagonal()
    try:
        upper = np.linalg.cholesky(gram, upper=True)
    except np.linalg.LinAlgError:
        return None
    roots = upper.diagonal()
    return (np.linalg.inv(upper / roots[:, None]), roots**2) if (roots**2 > floor)[:-1].all() else None
