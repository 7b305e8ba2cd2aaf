"""Xᵀ·values in two words, for columns that are far larger than their spread."""

from collections.abc import Callable
from functools import partial

import numpy as np

from slopewise.linalg.blocks import Coded, Dense
from slopewise.linalg.extended import ExtendedArray, as_extended, joined, two_sum
from slopewise.linalg.rows import Rows
from slopewise.support.arrays import Array


def precise_sums(rows: Rows, values: Array) -> ExtendedArray:
    each = as_extended(values).padded(2)
    sums = [_summed(each[None], partial(np.sum, axis=1))]
    for block in rows.blocks:
        if isinstance(block, Dense):
            columns = block.values.each(lambda word: np.atleast_2d(word.T).astype(np.float64, copy=False))
            sums.append(_summed(columns * each, partial(np.sum, axis=1)))
        elif isinstance(block, Coded):
            terms = each if block.values is None else each * block.values
            sums.append(_summed(terms, Coded(block.codes, block.width).sums))
        else:
            sums.append(as_extended(block.sums(values)))
    return joined(sums, np.concatenate)


def _summed(terms: ExtendedArray, add_up: Callable[[Array], Array]) -> ExtendedArray:
    """The leading bits lie on one grid, so they add without rounding (Rump, Ogita and Oishi, 2008)."""
    high, low = terms.words
    reach = 4 * high.shape[-1] * np.abs(high).max(axis=-1, keepdims=True, initial=0.0)
    grid = np.ldexp(1.5, np.frexp(reach)[1])
    leading = (high + grid) - grid
    return ExtendedArray(two_sum(add_up(leading), add_up((high - leading) + low)))
