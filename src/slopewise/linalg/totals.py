"""Sums of rows by a key, such as a cluster. Scattered blocks stay sparse."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from slopewise.linalg.rows import Rows
from slopewise.linalg.whitening import Whitening
from slopewise.support.arrays import Array


@dataclass(frozen=True, slots=True, eq=False)
class Totals:
    """A line for each of `keys`, among which there may be repeats until it is `summed`."""

    keys: Array
    dense: Array  # transposed
    scattered: Any = None  # SciPy's CSR array, as wide as the design
    dense_columns: Array | None = None  # where `dense` lies in the design; None if it is whitened

    @staticmethod
    def of(rows: Rows, values: Array, whitening: Whitening) -> "Totals":
        """Each row times its own one of `values`, keyed by its position."""
        keys = np.arange(rows.count)
        if whitening.centred is None:
            return Totals(keys, whitening.rows(rows).T * values)
        dense = rows.centred_panel(whitening.centre)
        dense *= values
        if not (scattered := rows.scattered()):
            return Totals(keys, dense, None, rows.dense_columns)
        from scipy import sparse

        entries = [(span.start, *block.entries()) for span, block in scattered]
        places = np.concatenate([places for _, places, _, _ in entries])
        columns = np.concatenate([start + columns.astype(np.intp) for start, _, columns, _ in entries])
        cells = np.concatenate([cells for _, _, _, cells in entries]) * values[places]
        matrix = sparse.csr_array((cells, (places, columns)), (rows.count, len(whitening.centre)))
        return Totals(keys, dense, matrix, rows.dense_columns)

    def summed(self, keys: Array, size: int) -> "Totals":
        """By these keys, one for each line and all below `size`."""
        distinct, codes = (
            (np.arange(size), keys) if size <= len(keys) else np.unique(keys, return_inverse=True)
        )
        dense = np.array([np.bincount(codes, each, len(distinct)) for each in self.dense]).reshape(
            -1, len(distinct)
        )
        if self.scattered is None:
            return Totals(distinct, dense, None, self.dense_columns)
        listed = self.scattered.tocoo()
        cells = (listed.data, (codes[listed.coords[0]], listed.coords[1]))
        return Totals(
            distinct, dense, type(self.scattered)(cells, (len(distinct), listed.shape[1])), self.dense_columns
        )

    def whitened_products(self, whitening: Whitening) -> Array:
        """The sum of each line's outer product with itself."""
        gram: Array = self.dense @ self.dense.T
        if (dense := self.dense_columns) is None or whitening.centred is None:
            return gram
        if self.scattered is not None:
            whole = (self.scattered.T @ self.scattered).toarray()
            whole[dense] = across = self.dense @ self.scattered
            whole[:, dense] = across.T
            whole[np.ix_(dense, dense)], gram = gram, whole
        products: Array = whitening.centred.T @ gram @ whitening.centred
        return products


def together(parts: Sequence[Totals], size: int) -> Totals:
    first, keys = parts[0], np.concatenate([part.keys for part in parts])
    if len(parts) == 1:
        return first
    scattered = None
    if first.scattered is not None:
        from scipy import sparse

        scattered = sparse.vstack([part.scattered for part in parts], "csr")
    return Totals(keys, np.hstack([part.dense for part in parts]), scattered, first.dense_columns).summed(
        keys, size
    )


def appended(a: list[Totals], b: list[Totals], size: int) -> list[Totals]:
    """Summed only once they have grown threefold, so that the work stays linear in the rows."""
    parts = a + b
    return (
        [together(parts, size)] if sum(len(part.keys) for part in parts) > 3 * len(parts[0].keys) else parts
    )
