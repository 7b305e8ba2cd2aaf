"""Choose between the NumPy kernel and the compiled one.

The loops are loaded when a job is announced and never in its course, so all its batches round alike.
"""

from collections.abc import Sequence

from slopewise.linalg.kernels import background, blas, compiled, library, target
from slopewise.linalg.rows import Rows
from slopewise.support import threads
from slopewise.support.arrays import Array

CELLS_THAT_GAIN = 200_000  # a smaller job neither starts a build nor counts towards loading
CELLS_THAT_REPAY_LOADING = 8_000_000  # in one job, or in several
MOST_GENERIC_COLUMNS = 64  # without AVX2, BLAS wins on wider rows

_cells_so_far = 0


def prepare() -> None:
    """Load what a long fit needs, so that a program's first is as quick as the rest."""
    if library.load():
        threads.find_libraries()


def expect(cells: int) -> None:
    """Announce a job whose time goes mostly to the kernel. It never waits for a compiler."""
    global _cells_so_far
    if cells >= CELLS_THAT_GAIN and not library.is_loaded():
        _cells_so_far += cells
        if _cells_so_far < CELLS_THAT_REPAY_LOADING or not library.load():
            background.request()


def cross_products(
    rows: Rows, shift: Array, parts: Sequence[Array] | None = None, responses: int = 1
) -> list[blas.Sums]:
    """Of all the rows, or of each of some parts of them, none of which may be empty."""
    if library.is_loaded() and _suits_loops(rows, len(shift)):
        return compiled.cross_products(rows, shift, parts, responses)
    return [blas.cross_products(each, shift) for each in ([rows] if parts is None else map(rows.take, parts))]


def _suits_loops(rows: Rows, width: int) -> bool:
    too_wide = width > MOST_GENERIC_COLUMNS and target.current() == target.GENERIC
    is_short = max(rows.scattered_entries, rows.count) < 2**31  # sparse places have 32 bits
    return width > 1 and not too_wide and is_short
