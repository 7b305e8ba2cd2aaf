"""Solve (A + shift·I)x = b for many shifts at once, since they all share one Krylov space (Lanczos, 1952)."""

import math

import numpy as np

from slopewise.support.arrays import Array

RESIDUAL = 1e-16  # relative to b, of which one direction may be nearly all
FEWEST_ROWS = 100
STEPS_AT_ONCE = 64  # that room is made for


def solutions(matrix: Array, vector: Array, shifts: Array) -> Array:
    """A column for each positive shift. A is symmetric, with no negative eigenvalue.

    The products of more columns than rows are well conditioned but for a few directions, so this takes
    a few dozen steps. Where it would take many, an eigendecomposition is the quicker.
    """
    size, length, least = len(vector), float(np.linalg.norm(vector)), float(shifts.min())
    if not length or size < FEWEST_ROWS:
        return _by_eigenvalues(matrix, vector, shifts)
    basis, diagonal, beside = vector[None] / length, list[float](), [0.0]
    pivot, residual = math.inf, 1.0
    for count in range(1, size // 3):
        known = basis[:count]
        new = matrix @ known[-1]
        diagonal.append(float(new @ known[-1]))
        for _ in range(2):  # twice is enough to keep the basis orthogonal
            new -= (known @ new) @ known
        pivot = max(diagonal[-1] + least - beside[-1] ** 2 / pivot, least)
        beside.append(math.sqrt(new @ new))
        if (residual := residual * beside[-1] / pivot) <= RESIDUAL:
            return np.asarray(known.T @ _tridiagonal(diagonal, beside, shifts) * length)
        if count == len(basis):
            basis = np.concatenate([basis, np.empty((max(count, STEPS_AT_ONCE), size))])
        basis[count] = new / beside[-1]
    return _by_eigenvalues(matrix, vector, shifts)


def _by_eigenvalues(matrix: Array, vector: Array, shifts: Array) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors @ ((vector @ vectors)[:, None] / (np.maximum(values, 0.0)[:, None] + shifts)))


def _tridiagonal(diagonal: list[float], beside: list[float], shifts: Array) -> Array:
    """The first column of each shifted matrix's inverse, eliminating from the last row up."""
    ratios = np.zeros((len(diagonal) + 1, len(shifts)))
    for at in range(len(diagonal) - 1, -1, -1):
        pivots = np.maximum(diagonal[at] + shifts + beside[at + 1] * ratios[at + 1], shifts)
        ratios[at] = (-beside[at] if at else 1.0) / pivots
    return ratios[:-1].cumprod(axis=0)
