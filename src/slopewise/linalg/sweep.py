"""Orthogonalise columns from left to right, given only their cross-products."""

import numpy as np

from slopewise.support.arrays import Array

BLOCK = 64


def sweep(gram: Array, floor: Array) -> tuple[Array, Array, Array]:
    """Regress each column on the strong columns before it, in float64.

    Returns the unit upper triangular matrix whose columns form the residuals, each residual's sum
    of squares, and which columns are strong: those whose sum of squares exceeds their `floor`.
    """
    size = len(gram)
    if size == 1:
        return np.ones((1, 1)), gram[0].copy(), gram[0] > floor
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
    shared = first.T @ gram[:half, half:]
    slopes = shared / np.where(first_strong, first_pivots, np.inf)[:, None]
    second, second_pivots, second_strong = sweep(gram[half:, half:] - shared.T @ slopes, floor[half:])
    combinations = np.zeros((size, size))
    combinations[:half, :half], combinations[half:, half:] = first, second
    combinations[:half, half:] = -(first @ slopes) @ second
    return (
        combinations,
        np.concatenate([first_pivots, second_pivots]),
        np.concatenate([first_strong, second_strong]),
    )
