"""SciPy's sparse matrices, made dense one batch at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from slopewise.table.base import BATCH_CELLS
from slopewise.table.batch import Batch, Wanted
from slopewise.table.sources.memory import MemoryTable


class SparseTable(MemoryTable):
    def __init__(self, columns: Mapping[str, Any], matrix: Any, names: Sequence[str]) -> None:
        super().__init__(columns, np.broadcast_to(0.0, matrix.shape), names)
        self._sparse = matrix

    def column(self, name: str) -> Any:
        if name in self._matrix_columns:
            return self._sparse[:, [self._matrix_columns[name]]].toarray()[:, 0]
        return super().column(name)

    def spans(self, wanted: Wanted) -> list[range]:
        rows = max(1_024, BATCH_CELLS // max(len(wanted), 1))
        return [range(start, min(start + rows, self.size)) for start in range(0, self.size or 1, rows)]

    def loader(self, wanted: Wanted) -> Callable[[range], Batch]:
        load = super().loader(wanted)
        return lambda span: replace(load(span), matrix=self._sparse[span.start : span.stop].toarray())
