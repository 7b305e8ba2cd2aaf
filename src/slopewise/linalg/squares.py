"""Weighted sums of the squares in a matrix, a few rows at a time so that their squares stay in cache."""

from functools import reduce
from operator import add

import numpy as np

from slopewise.linalg.kernels import library
from slopewise.support.arrays import CACHED_CELLS, Array


def _panels(matrix: Array) -> list[slice]:
    step = max(1, 2 * CACHED_CELLS // max(matrix.shape[1], 1))
    return [slice(at, at + step) for at in range(0, len(matrix), step)]


def summed_squares(lengths: Array, combinations: Array) -> Array:
    """Of the terms that each combination adds up."""
    if library.is_loaded() and combinations.flags.c_contiguous:
        total = np.zeros(combinations.shape[1])
        library.call("add_squares", combinations, *combinations.shape, np.ascontiguousarray(lengths), total)
        return total
    terms = (lengths[rows, None] * combinations[rows] for rows in _panels(combinations))
    return np.asarray(reduce(add, (np.einsum("ij,ij->j", each, each) for each in terms)))


def squares_by_row(matrix: Array, weights: Array) -> Array:
    """For a vector of `weights`, or each column of them."""
    return np.concatenate([np.square(matrix[rows]) @ weights for rows in _panels(matrix)])
