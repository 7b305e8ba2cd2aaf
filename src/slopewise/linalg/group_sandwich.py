"""Robust errors for many groups at once, from one more pass."""

from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from slopewise.linalg.accuracy import LARGE_ERROR
from slopewise.linalg.grouped import CELLS_FILLED_IN, NOTHING, SOMETHING, GroupSolutions
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowSource
from slopewise.linalg.tiles import Tiles
from slopewise.support.arrays import Array


@np.errstate(all="ignore")
def with_robust_errors(found: GroupSolutions, source: RowSource, kind: str) -> GroupSolutions:
    """As `hc0` to `hc3` give for one group. The rows' last code says which group each is in."""
    inverse, influence = (
        np.ascontiguousarray(each.transpose(2, 0, 1)) for each in (found.inverse, found.influence)
    )
    residual = np.vstack([-found.slopes, np.ones(len(found.df))]).T
    work = partial(_squared_scores, found.centres[1:], residual, inverse, influence, kind)
    sums, size = source.fold(work, add).T, len(found.kept)
    variances, unseen, magnified = sums[:size], sums[size:-1], 1 + sums[-1]
    if kind == "hc1":
        variances = variances * (1 + found.kept.sum(axis=0) / found.df)
    has_error = found.variances > 0
    blind = unseen / (found.variances * found.df / found.rss)
    error = found.error * magnified * np.maximum(1, found.variances / variances)
    is_clear = ~has_error | (blind >= SOMETHING) | (blind <= NOTHING) & (error <= LARGE_ERROR)
    variances = np.where(has_error, np.where(blind >= SOMETHING, np.nan, variances), found.variances)
    return replace(found, variances=variances, safe=found.safe & is_clear.all(axis=0))


@np.errstate(all="ignore")
def _squared_scores(
    centres: Array, residual: Array, inverse: Array, influence: Array, kind: str, rows: Rows
) -> Array:
    """For each group: each variance, what rows of leverage 1 hide of it, and how much leverages cancel."""
    size = rows.width - 1
    totals = np.zeros((len(residual), 2 * size + 1))
    for chunk in rows.chunks(CELLS_FILLED_IN // rows.width):
        columns = chunk.filled_in().high
        for tiles in Tiles.of(chunk.groups[-1], chunk.weights).pieces(rows.width):
            panel, sums = tiles.centred(columns, centres), np.zeros((len(tiles.groups), 2 * size + 1))
            scores = np.square((residual[tiles.groups, None] @ panel)[:, 0] * tiles.weights)
            pulls = np.square(influence[tiles.groups] @ panel[:, :-1])
            if kind in ("hc2", "hc3"):
                hat = np.einsum("tjh,tjh->th", inverse[tiles.groups] @ panel[:, :-1], panel[:, :-1])
                free = 1 - tiles.weights * hat
                alone = np.abs(free) < SOMETHING  # such a row has no residual to judge its variance by
                free[alone] = np.inf
                scores /= free if kind == "hc2" else free**2
                sums[:, size:-1] = (pulls @ (alone * tiles.weights)[..., None])[..., 0]
                sums[:, -1] = np.where(free < 0.1, 1 / np.abs(free), 0.0).sum(axis=1)
            sums[:, :size] = (pulls @ scores[..., None])[..., 0]
            tiles.add_to(totals, sums)
    return totals
