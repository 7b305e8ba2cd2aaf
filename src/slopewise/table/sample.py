"""A bounded sample of rows, in short runs, that does not depend on how the rows were batched.

At depth d the input is cut into stretches of 2^d runs, and one run is drawn from each. A deeper
draw is always one of the two shallower ones, so samples can be thinned as more rows arrive.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from slopewise.support.arrays import Array
from slopewise.table.batch import Batch, Labels, concatenate

MOST_ROWS, MOST_CELLS, FEWEST_ROWS = 20_000, 500_000, 1_000
RUN = 16


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    pieces: tuple[Batch, ...]
    depth: int  # 0 where every row is kept

    def batch(self) -> Batch:
        return concatenate(self.pieces)

    def thinned(self, depth: int) -> "Sample":
        if depth == self.depth:
            return self
        return Sample((_drawn_from(self.batch(), depth),), depth)


def room_for(columns: int) -> int:
    return max(FEWEST_ROWS, min(MOST_ROWS, MOST_CELLS // max(columns, 1)))


def sample_of(batch: Batch, total: int | None) -> Sample:
    """`total` is the number of rows in the whole input, where that is known beforehand."""
    room = room_for(len(batch.columns) + len(batch.matrix_columns))
    seen = total or (int(batch.places[-1]) + 1 if batch.count else 1)
    depth = ((seen - 1) // room).bit_length()
    piece = _drawn_from(batch, depth) if depth else batch.take(np.arange(batch.count))
    return Sample((piece,), depth)


def merge_samples(a: Sample, b: Sample) -> Sample:
    depth = max(a.depth, b.depth)
    return Sample(a.thinned(depth).pieces + b.thinned(depth).pieces, depth)


def _drawn_from(batch: Batch, depth: int) -> Batch:
    drawn, places = _drawn_places(depth), batch.places
    if isinstance(places, range):
        first, last = drawn.searchsorted([places.start, places.stop])
        piece = batch.take(drawn[first:last] - places.start)
    else:
        found = places.searchsorted(drawn[drawn <= places.max(initial=-1)])
        piece = batch.take(found[places[found] == drawn[: len(found)]])
    return replace(piece, columns={name: _compact(column) for name, column in piece.columns.items()})


def _compact(column: Array | Labels) -> Array | Labels:
    """Forget the levels of the rows that were not drawn."""
    if not isinstance(column, Labels) or len(column.levels) <= len(column.codes):
        return column
    used, codes = np.unique(np.append(column.codes, -1), return_inverse=True)
    levels = column.levels
    return Labels(
        codes[:-1] - 1,
        levels[used[1:]] if isinstance(levels, np.ndarray) else [levels[code] for code in used[1:].tolist()],
    )


@lru_cache(maxsize=64)
def _drawn_places(depth: int) -> Array:
    runs = np.arange(MOST_ROWS // RUN)
    for level in range(depth, 0, -1):
        mixed = (runs.astype(np.uint64) + np.uint64(level << 48)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
        runs = 2 * runs + (mixed >> np.uint64(63)).astype(np.int64)
    return (runs[:, None] * RUN + np.arange(RUN)).ravel()
