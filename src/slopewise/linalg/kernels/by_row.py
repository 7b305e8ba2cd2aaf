"""X·b and xᵀVx by the compiled loops, where they beat NumPy: on long rows of several small blocks."""

from collections.abc import Sequence

import numpy as np

from slopewise.linalg.blocks import Block, Coded, Dense, Sparse
from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.kernels import library
from slopewise.support.arrays import Array

FEWEST_ROWS = 2_000
MOST_IN_A_BLOCK, MOST_IN_A_FORM = 6, 16  # dense columns, past which BLAS is quicker


def suit(blocks: Sequence[Block], count: int) -> bool:
    return count >= FEWEST_ROWS and library.is_loaded() and all(map(_is_readable, blocks))


def beat_blas(blocks: Sequence[Block], is_quadratic: bool = False) -> bool:
    widths = [block.width for block in blocks if isinstance(block, Dense)]
    return sum(widths) <= MOST_IN_A_FORM if is_quadratic else max(widths, default=0) <= MOST_IN_A_BLOCK


def _is_readable(block: Block) -> bool:
    if isinstance(block, Sparse) or not block.width:
        return False
    return block.values is None or (len(block.values.words) == 1 and block.values.high.dtype == np.float64)


def times(blocks: Sequence[Block], count: int, b: ExtendedArray, words: int) -> ExtendedArray:
    """In one word or two."""
    out, (arguments, scratch) = np.empty((words, count)), _arguments(blocks, count)
    high, low = (np.ascontiguousarray(word, np.float64) for word in b.padded(2).words[:2])
    library.call("multiply", *arguments, high, low if words > 1 else None, scratch, out)
    return ExtendedArray(tuple(out))


def quadratic_form(blocks: Sequence[Block], count: int, matrix: Array, centre: Array) -> Array:
    out, (arguments, scratch) = np.empty(count), _arguments(blocks, count)
    given = np.ascontiguousarray(centre), np.ascontiguousarray(matrix), len(matrix)
    library.call("quadratic_form", *arguments, *given, scratch, out)
    return out


def _arguments(blocks: Sequence[Block], count: int) -> tuple[tuple[Array, int, int, int, Array], Array]:
    dense, coded, columns, starts, at = list[int](), list[int](), list[int](), list[int](), 1
    for block in blocks:
        if isinstance(block, Dense):
            dense += library.described(block.values.high, block.width)
            columns += range(at, at + block.width)
        elif isinstance(block, Coded):
            coded += library.described(block.codes, block.width)
            coded += library.described(block.values.high if block.values else None, 1)
            starts.append(at)
        at += block.width
    scratch = np.empty(library.call("scratch_for_rows", len(columns + starts)))
    arrays, places = np.array(dense + coded, np.int64), np.array(columns + starts, np.int64)
    return (arrays, len(blocks) - len(starts), len(starts), count, places), scratch
