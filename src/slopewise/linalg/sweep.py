"""Orthogonalise columns from left to right, given only their cross-products."""

import numpy as np

from slopewise.support.arrays import Array

BLOCK, PANEL = 64, 128


def sweep(gram: Array, floor: Array) -> tuple[Array, Array, Array]:
    """Regress each column on the strong columns before it, in float64.

    Returns the unit upper triangular matrix whose columns form the residuals, each residual's sum
    of squares, and which columns are strong: those whose sum of squares exceeds their `floor`.
    """
    size = len(gram)
    if size == 1 or floor[0] == np.inf == floor.min():
        return np.eye(size), gram.diagonal().copy(), gram.diagonal() > floor
    if size <= BLOCK:
        try:
            upper = np.linalg.cholesky(gram, upper=True)
        except np.linalg.LinAlgError:
            pass
        else:
            roots = upper.diagonal()
            pivots = roots * roots
            strong = pivots > floor
            if strong[:-1].all():
                return np.linalg.inv(upper / roots[:, None]), pivots, strong
    half = size // 2
    first, first_pivots, first_strong = sweep(gram[:half, :half], floor[:half])
    roots = np.sqrt(np.where(first_strong, first_pivots, np.inf))
    shared = _times_upper(gram[:half, half:].T, first)
    shared /= roots
    second, second_pivots, second_strong = sweep(gram[half:, half:] - shared @ shared.T, floor[half:])
    shared /= -roots
    combinations = np.zeros((size, size))
    combinations[:half, :half], combinations[half:, half:] = first, second
    combinations[:half, half:] = _times_upper(_upper_times(first, shared.T), second)
    return (
        combinations,
        np.concatenate([first_pivots, second_pivots]),
        np.concatenate([first_strong, second_strong]),
    )


def _times_upper(matrix: Array, upper: Array) -> Array:
    """Panel by panel, to pass over the zeros."""
    out = np.empty(matrix.shape)
    for at in range(0, len(upper), PANEL):
        end = at + PANEL
        np.matmul(matrix[:, :end], upper[:end, at:end], out=out[:, at:end])
    return out


def _upper_times(upper: Array, matrix: Array) -> Array:
    out = np.empty(matrix.shape)
    for at in range(0, len(upper), PANEL):
        np.matmul(upper[at : at + PANEL, at:], matrix[at:], out=out[at : at + PANEL])
    return out
