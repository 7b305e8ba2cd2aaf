"""SciPy's sparse matrices. Those that are too full to gain by it are made dense, a batch at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from slopewise.table.base import BATCH_CELLS
from slopewise.table.batch import Batch, Wanted
from slopewise.table.sources.memory import MemoryTable

FULLEST, FEWEST_CELLS = 0.12, 50_000


class SparseTable(MemoryTable):
    def __init__(self, columns: Mapping[str, Any], matrix: Any, names: Sequence[str]) -> None:
        super().__init__(columns, np.broadcast_to(0.0, matrix.shape), names)
        self._sparse = sparse.csr_array(matrix, dtype=np.float64)
        if not self._sparse.has_canonical_format:
            self._sparse = self._sparse.copy()
            self._sparse.sum_duplicates()
        cells = self.size * len(names)
        self._stays_sparse = cells >= FEWEST_CELLS and self._sparse.nnz <= FULLEST * cells

    def column(self, name: str) -> Any:
        if name in self._matrix_columns:
            matrix, values, at = self._by_column, np.zeros(self.size), self._matrix_columns[name]
            entries = slice(*matrix.indptr[at : at + 2])
            values[matrix.indices[entries]] = matrix.data[entries]
            return values
        return super().column(name)

    @cached_property
    def _by_column(self) -> Any:
        return self._sparse.tocsc()

    def spans(self, wanted: Wanted) -> list[range]:
        """Each batch pays for every pair of columns, so sparse ones are few."""
        rows = max(1_024, BATCH_CELLS // max(len(wanted), 1))
        if self._stays_sparse:
            rows = max(rows, self.size // 2 + 1 if self._sparse.nnz > 4 * len(wanted) ** 2 else self.size)
        return [range(start, min(start + rows, self.size)) for start in range(0, self.size or 1, rows)]

    def loader(self, wanted: Wanted) -> Callable[[range], Batch]:
        load = super().loader(wanted)

        def with_matrix(span: range) -> Batch:
            rows = self._sparse if len(span) == self.size else self._sparse[span.start : span.stop]
            return replace(load(span), matrix=rows if self._stays_sparse else rows.toarray())

        return with_matrix
