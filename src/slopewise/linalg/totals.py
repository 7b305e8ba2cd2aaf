"""Sums of rows by a key, such as a cluster. Scattered blocks stay sparse."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from slopewise.linalg.kernels import by_code
from slopewise.linalg.rows import CHUNK_CELLS, Rows
from slopewise.linalg.whitening import Whitening
from slopewise.support.arrays import Array

BLAS_LEAD = 100  # dense multiplications, in the time of one sparse


@dataclass(frozen=True, slots=True, eq=False)
class Deferred:
    """Absorbed effects that are still to be taken out of the scattered columns."""

    sizes: tuple[int, ...]  # each factor's levels
    tables: Array  # a line for each level of each factor, as wide as (1, X)
    squares: Array  # each column's sum of the squares of its effects


@dataclass(frozen=True, slots=True, eq=False)
class Totals:
    """A line for each of `keys`."""

    keys: Array
    dense: Array  # transposed
    scattered: Any = None  # SciPy's CSR array: the design's columns, and then any deferred levels
    dense_columns: Array | None = None  # where `dense` lies in the design; None if it is whitened

    @staticmethod
    def of_lines(lines: Array, keys: Array, size: int) -> "Totals":
        """Each line has a value for every row."""
        distinct, codes = _coded(keys, size)
        return Totals(distinct, _summed(lines, codes, len(distinct)))

    @staticmethod
    def of(rows: Rows, keys: Array, size: int, whitening: Whitening, deferred: Deferred | None) -> "Totals":
        """Each row times its response, summed by its key, which is below `size`."""
        if whitening.centred is None:
            return Totals.of_lines(whitening.rows(rows).T * rows.y, keys, size)
        (distinct, codes), values = _coded(keys, size), rows.y
        parts, columns = rows.rounded_parts[:-1], rows.dense_columns
        dense = by_code.sums(parts, whitening.centre[columns], values, [codes], [len(distinct)])[0]
        if not rows.scattered():
            return Totals(distinct, dense, None, columns)
        from scipy import sparse

        entries, width = [rows.entries()], len(whitening.centre)
        for own, levels in zip(rows.groups, deferred.sizes if deferred else (), strict=False):
            entries.append((np.arange(rows.count), width + own.astype(np.intp), np.ones(rows.count)))
            width += levels
        places, across, cells = map(np.concatenate, zip(*entries, strict=True))
        listed = cells * values.take(places), (codes.take(places), across)
        return Totals(distinct, dense, sparse.csr_array(listed, (len(distinct), width)), columns)

    def whitened_products(self, whitening: Whitening, deferred: Deferred | None) -> Array:
        """The sum of each line's outer product with itself."""
        gram: Array = self.dense @ self.dense.T
        if (dense := self.dense_columns) is None or whitening.centred is None:
            return gram
        if self.scattered is not None:
            width = len(whitening.centre)
            across = self.dense @ self.scattered
            across = across[:, :width] - across[:, width:] @ deferred.tables if deferred else across
            whole = _products(self.scattered, width, deferred)
            whole[dense], whole[:, dense] = across, across.T
            whole[np.ix_(dense, dense)], gram = gram, whole
        products: Array = whitening.centred.T @ gram @ whitening.centred
        return products


def _products(lines: Any, width: int, deferred: Deferred | None) -> Array:
    """Of sparse lines less their deferred effects. Those that are nearly full anyway are filled in."""
    own, levels = (lines[:, :width], lines[:, width:]) if deferred else (lines, None)
    pairs = float(np.square(np.diff(lines.indptr), dtype=float).sum())
    if BLAS_LEAD * pairs < lines.shape[0] * width**2:
        products: Array = (own.T @ own).toarray()
        if deferred and levels is not None:
            half = deferred.tables.T @ (
                (levels.T @ levels) @ deferred.tables / 2 - (levels.T @ own).toarray()
            )
            products += half + half.T
        return products
    products, step = np.zeros((width, width)), max(1024, CHUNK_CELLS // width)
    for start in range(0, lines.shape[0], step):
        filled = own[start : start + step].toarray()
        if deferred and levels is not None:
            filled -= levels[start : start + step] @ deferred.tables
        products += filled.T @ filled
    return products


def _coded(keys: Array, size: int) -> tuple[Array, Array]:
    return (np.arange(size), keys) if size <= len(keys) else np.unique(keys, return_inverse=True)


def _summed(lines: Array, codes: Array, size: int) -> Array:
    codes = codes.astype(np.intp, copy=False)
    return np.array([np.bincount(codes, each, size) for each in lines]).reshape(-1, size)


def together(parts: Sequence[Totals], size: int) -> Totals:
    if len(parts) == 1:
        return parts[0]
    distinct, codes = _coded(np.concatenate([part.keys for part in parts]), size)
    dense, scattered = _summed(np.hstack([part.dense for part in parts]), codes, len(distinct)), None
    if parts[0].scattered is not None:
        from scipy import sparse

        places = np.arange(len(codes))
        adding = sparse.csr_array((np.ones(len(codes)), (codes, places)), (len(distinct), len(codes)))
        scattered = adding @ sparse.vstack([part.scattered for part in parts], "csr")
    return Totals(distinct, dense, scattered, parts[0].dense_columns)


def appended(a: list[Totals], b: list[Totals], size: int) -> list[Totals]:
    """Summed only once they have grown threefold, so that the work stays linear in the rows."""
    parts = a + b
    return (
        [together(parts, size)] if sum(len(part.keys) for part in parts) > 3 * len(parts[0].keys) else parts
    )
