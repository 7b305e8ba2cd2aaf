"""The rows that a solver keeps in memory, as a whitened matrix Z to multiply by.

A loss with corners depends on most rows only through the side of a corner that they lie on. So one pass
can keep the rows in a band about each corner and sum the rest, and the iteration needs no more passes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import add
from typing import Any

import numpy as np

from slopewise.linalg.blocks import Block, Coded, Dense, Sparse
from slopewise.linalg.extended import ExtendedArray, joined
from slopewise.linalg.rows import CHUNK_CELLS, Rows
from slopewise.linalg.sources import RowSource
from slopewise.linalg.whitening import Whitening
from slopewise.support.arrays import Array

MOST_FILLING = 4  # how many times larger than the rows Z may be, and still be formed


class Unbounded(Exception):
    """The kept rows do not hold the line against the others."""


@dataclass(frozen=True, slots=True, eq=False)
class KeptRows:
    rows: Rows
    whitening: Whitening
    formed: Array | None  # Zᵀ, unless that would fill in wide blocks

    @staticmethod
    def of(rows: Rows, whitening: Whitening) -> "KeptRows":
        rank = whitening.rank
        is_compact = rank <= MOST_FILLING * (rows.dense_width + len(rows.blocks) + 1)
        if not is_compact and rows.count * rank > CHUNK_CELLS:
            return KeptRows(rows, whitening, None)
        return KeptRows(rows, whitening, np.ascontiguousarray(whitening.rows(rows).T))

    @staticmethod
    def all_of(source: RowSource, whitening: Whitening) -> "KeptRows":
        return KeptRows.of(concatenated(source.fold(lambda rows: [rows], add, True)), whitening)

    def times(self, whitened: Array) -> Array:
        """Z·whitened."""
        if self.formed is None:
            return self.rows.times(self.whitening.coefficients(whitened), self.whitening.precision).high
        product: Array = whitened @ self.formed
        return product

    def sums(self, values: Array) -> Array:
        """Zᵀ·values."""
        return self.whitening.sums(self.rows, values) if self.formed is None else self.formed @ values

    def gram(self, weights: Array) -> Array:
        """Zᵀ·diag(weights)·Z."""
        if self.formed is None:
            return gram(self.whitening, self.rows, weights)
        total, size = np.zeros((len(self.formed),) * 2), max(1024, CHUNK_CELLS // (4 * len(self.formed) or 1))
        for start in range(0, len(weights), size):
            part = self.formed[:, start : start + size] * np.sqrt(weights[start : start + size])
            total += part @ part.T
        return total

    def take(self, index: Array) -> Array:
        """Some rows of Z."""
        return self.whitening.rows(self.rows.take(index)) if self.formed is None else self.formed[:, index].T


def gram(whitening: Whitening, rows: Rows, weights: Array) -> Array:
    """Zᵀ·diag(weights)·Z."""
    return whitening.products(rows.reweighted(weights, weights))[:, :-1]


def leverages(whitening: Whitening) -> Callable[[Rows], Array]:
    squares = whitening.quadratic_form(None)
    return lambda rows: np.maximum(squares(rows), 0.0) * rows.w


def totals(source: RowSource, work: Callable[[Rows], tuple[Any, ...]]) -> tuple[Any, ...]:
    """One pass, in which numbers and arrays add up, and a list of rows or of arrays becomes one of them."""
    found = source.fold(work, lambda a, b: tuple(map(add, a, b)), True)
    return tuple(
        (concatenated if isinstance(each[0], Rows) else np.concatenate)(each)
        if isinstance(each, list)
        else each
        for each in found
    )


def concatenated(parts: Sequence[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    return Rows(
        np.concatenate([part.numbers for part in parts]),
        tuple(map(_block, zip(*[part.blocks for part in parts], strict=True))),
        _values([part.response for part in parts]),
        None if parts[0].weights is None else np.concatenate([part.w for part in parts]),
    )


def _values(parts: Sequence[Any]) -> ExtendedArray | None:
    return None if parts[0] is None else joined(parts, np.concatenate)


def _block(parts: Sequence[Any]) -> Block:
    if isinstance(parts[0], Sparse):
        from scipy.sparse import vstack

        return Sparse(vstack([part.matrix for part in parts], format="csr"))
    if isinstance(parts[0], Coded):
        codes = np.concatenate([part.codes for part in parts])
        return replace(parts[0], codes=codes, values=_values([part.values for part in parts]))
    return Dense(joined([part.values for part in parts], np.concatenate))
