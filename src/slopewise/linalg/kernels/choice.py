"""Choose between the BLAS kernel and the compiled one.

Loading Numba takes longer than most fits, so it is loaded only for a job that will repay it alone,
or once earlier jobs in this process have shown that more are likely.
"""

import importlib
from collections.abc import Sequence
from types import ModuleType

from slopewise.linalg.kernels import blas
from slopewise.linalg.rows import Rows
from slopewise.support.arrays import Array

CELLS_THAT_REPAY_LOADING = 500_000_000
EARLIER_CELLS_BEFORE_LOADING = 40_000_000
FEWEST_CELLS = 2_000

_compiled: ModuleType | None = None
_cells_so_far = 0


def expect(rows: int, columns: int) -> None:
    """Announce a job on rows that are in memory, where the kernel is what takes the time."""
    global _cells_so_far
    cells = rows * columns
    if _compiled is None and cells >= FEWEST_CELLS:
        if _cells_so_far >= EARLIER_CELLS_BEFORE_LOADING or cells >= CELLS_THAT_REPAY_LOADING:
            load_compiled()
        _cells_so_far += cells


def load_compiled() -> None:
    global _compiled
    _compiled = importlib.import_module("slopewise.linalg.kernels.compiled")


def cross_products(rows: Rows, shift: Array, parts: Sequence[Array] | None = None) -> list[blas.Sums]:
    """Of all the rows, or of each of some parts of them, none of which may be empty."""
    width = len(shift)
    if _compiled is None or rows.coded or width > _compiled.MOST_COLUMNS or rows.count * width < FEWEST_CELLS:
        return [
            blas.cross_products(each, shift) for each in ([rows] if parts is None else map(rows.take, parts))
        ]
    sums: list[blas.Sums] = _compiled.cross_products(rows, shift, parts)
    return sums
