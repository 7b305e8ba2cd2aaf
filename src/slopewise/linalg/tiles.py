"""Rows dealt into tiles of one height, each of a single group, so that BLAS can take many groups at once."""

from dataclasses import dataclass

import numpy as np

from slopewise.linalg.rows import CHUNK_CELLS
from slopewise.support.arrays import Array

MOST_HEIGHT = 256  # longer running sums would round more


@dataclass(frozen=True, slots=True, eq=False)
class Tiles:
    rows: Array  # (tiles, height); a group's last tile is filled up with its last row
    weights: Array  # the same shape, and zero in that filling
    groups: Array  # of each tile, in order

    @staticmethod
    def of(codes: Array, weights: Array | None) -> "Tiles":
        counts = np.bincount(codes)
        usual = len(codes) / np.count_nonzero(counts)
        height = min(MOST_HEIGHT, int(counts.max()), int(1.5 * usual))
        tiles, ends = -(-counts // height), np.cumsum(counts)
        groups = np.arange(len(counts)).repeat(tiles)
        within = np.arange(len(groups)) - (np.cumsum(tiles) - tiles)[groups]
        places = ((ends - counts)[groups] + height * within)[:, None] + np.arange(height)
        last = ends[groups, None] - 1
        # With each row's place in its low bits, a plain sort does a stable argsort's work far sooner.
        order = np.sort(codes.astype(np.int64) << 32 | np.arange(len(codes))) & (2**32 - 1)
        rows, is_real = order.take(np.minimum(places, last)), places <= last
        return Tiles(rows, is_real * (1.0 if weights is None else weights.take(rows)), groups)

    def pieces(self, width: int) -> "list[Tiles]":
        """Few enough tiles to stay in cache, with that many columns."""
        step = max(1, CHUNK_CELLS // (width * max(width, self.rows.shape[1])))
        spans = [slice(start, start + step) for start in range(0, len(self.groups), step)]
        return [Tiles(self.rows[span], self.weights[span], self.groups[span]) for span in spans]

    def centred(self, columns: Array, centres: Array) -> Array:
        """The ones and then each column about its group's centre, as (tiles, columns, height)."""
        panel = np.empty((1 + len(columns), *self.rows.shape))
        panel[0] = 1.0
        np.take(columns, self.rows, axis=1, out=panel[1:], mode="clip")  # any other mode copies
        panel[1:] -= centres[:, self.groups, None]
        return panel.transpose(1, 0, 2)

    def add_to(self, totals: Array, values: Array) -> None:
        """Each tile's line of `values`, to its group's line of `totals`."""
        starts = np.flatnonzero(np.diff(self.groups, prepend=-1))
        totals[self.groups[starts]] += (
            values if len(starts) == len(values) else np.add.reduceat(values, starts)
        )
