"""A summary for each of many windows of rows. Sums are only added, so a row that has left leaves no trace."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from slopewise.linalg.kernels import library
from slopewise.support.arrays import EPSILON, Array

CELLS = 2**19  # of the summaries that are worked on at a time
LONGEST_RUN = 4_096


@dataclass(frozen=True, slots=True, eq=False)
class WindowMoments:
    """The upper triangle of the products of (1, columns − centres), with the last axis over the windows."""

    ends: Array  # each window's last row
    centres: Array
    gram: Array
    rounding: float


def _products(values: Array, weights: Array | None, centres: Array, out: Array) -> None:
    width, centred = len(values), values - centres
    out[0, 0] = 1.0 if weights is None else weights
    np.multiply(centred, out[0, 0], out=out[0, 1:])
    for at in range(width):
        np.multiply(out[0, 1 + at], centred[at:], out=out[1 + at, 1 + at :])


def _join(tails: Array, heads: Array) -> None:
    """In place of each block's products, the sum over the window that starts there."""
    if library.is_loaded():
        library.call("join_tails_and_heads", tails, heads, tails[..., 0].size, tails.shape[-1])
    else:
        tails[..., ::-1].cumsum(axis=-1, out=tails[..., ::-1])
        tails[..., 1:] += heads.cumsum(axis=-1, out=heads)[..., :-1]


def _rounding(terms: int) -> float:
    return float(EPSILON * (2 + terms**0.5 / 2))


def sliding(
    columns: Array, weights: Array | None, window: int, centred: bool
) -> Iterator[Callable[[], WindowMoments]]:
    """Jobs for all runs of `window` rows. Each run is the tail of one block and the head of the next.

    Both are summed about the first block's last row, which all those runs contain (van Herk, 1992).
    """
    size, total = 1 + len(columns), columns.shape[1]
    step = window * max(1, CELLS // (size**2 * window))

    def summarise(first: int) -> WindowMoments:
        count = min(step, total - window + 1 - first)
        blocks = -(-count // window)
        # Rows past the end are only in windows that are cut off below.
        rows = np.arange(first, first + (blocks + 1) * window)
        values = columns.take(rows, axis=1, mode="clip").reshape(size - 1, blocks + 1, window)
        own = None if weights is None else weights.take(rows, mode="clip").reshape(blocks + 1, window)
        centres = values[:, :-1, -1:] * centred
        gram, heads = np.empty((2, size, size, blocks, window))
        _products(values[:, :-1], None if own is None else own[:-1], centres, gram)
        _products(values[:, 1:], None if own is None else own[1:], centres, heads)
        for at in range(size):
            _join(gram[at, at:], heads[at, at:])
        return WindowMoments(
            rows[:count] + window - 1,
            centres[..., 0].repeat(window, axis=1)[:, :count],
            gram.reshape(size, size, -1)[..., :count],
            _rounding(window),
        )

    return (partial(summarise, first) for first in range(0, total - window + 1, step))


def expanding(
    columns: Array, weights: Array | None, starts: Array, sizes: Array, centred: bool
) -> Iterator[Callable[[], WindowMoments]]:
    """Jobs for the rows so far in each group. The sums move to the mean so far after each run of rows."""
    size, by_size = 1 + len(columns), np.argsort(-sizes)
    room = max(64, CELLS // size**2)
    for groups in np.array_split(by_size, -(-len(sizes) // room)):
        done, centres = 0, columns[:, starts[groups], None] * centred
        carried = np.zeros((size, size, len(groups), 1))
        while active := int(np.count_nonzero(sizes[groups] > done)):
            groups, centres, carried = groups[:active], centres[:, :active], carried[:, :, :active]
            run = done + np.arange(min(max(done, 8), LONGEST_RUN, room // active))
            rows, is_real = starts[groups, None] + run, run < sizes[groups, None]
            gram = np.zeros((size, size, *rows.shape))
            own = None if weights is None else weights.take(rows, mode="clip")
            _products(columns.take(rows, axis=1, mode="clip"), own, centres, gram)
            gram.cumsum(axis=-1, out=gram)
            gram += carried
            done += len(run)
            found = WindowMoments(
                rows[is_real],
                np.broadcast_to(centres, (size - 1, *rows.shape))[:, is_real],
                np.ascontiguousarray(gram[:, :, is_real]),
                _rounding(min(done, LONGEST_RUN) + done // len(run)),
            )
            yield partial(_given, found)
            carried = gram[..., -1:].copy()
            if centred:
                centres = _recentred(carried, centres)


def _given(found: WindowMoments) -> WindowMoments:
    return found


def _recentred(gram: Array, centres: Array) -> Array:
    """Move the sums to their own means, and give those."""
    means: Array = centres + np.divide(gram[0, 1:], gram[0, 0], out=0 * centres, where=gram[0, 0] > 0)
    moved, before = means - centres, gram[0, 1:].copy()
    gram[0, 1:] -= gram[0, 0] * moved
    gram[1:, 1:] -= moved[:, None] * before + gram[0, 1:, None] * moved
    return means
