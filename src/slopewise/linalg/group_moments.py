"""A summary for each of many groups, each about its own means."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slopewise.linalg.kernels import by_code, library
from slopewise.linalg.tiles import Tiles
from slopewise.support.arrays import Array

MOST_COLUMNS_COMPILED = 24
MOST_COLUMNS_COUNTED, MOST_ROWS_COUNTED = 6, 1_024  # past these, tiles are quicker or round less


@dataclass(frozen=True, slots=True, eq=False)
class GroupMoments:
    """The last axis runs over the groups. Single rows are groups too, with no counts and no scatter."""

    means: Array
    weights: Array | None  # None if each is 1
    lightest: float  # of any row
    counts: Array | None = None
    scatter: Array | None = None  # the upper triangle, laid out by `pairs_of`

    @staticmethod
    def of_rows(columns: Array, weights: Array | None) -> "GroupMoments":
        return GroupMoments(columns, weights, 1.0 if weights is None else float(weights.min()))

    @property
    def cells(self) -> int:
        return self.means.size + (0 if self.scatter is None else self.scatter.size)


def pairs_of(width: int) -> Array:
    """Where each entry of a symmetric matrix lies in its upper triangle."""
    places, upper = np.zeros((width, width), np.intp), np.triu_indices(width)
    places[upper] = places.T[upper] = np.arange(len(upper[0]))
    return places


def pooled(
    parts: Sequence[GroupMoments], columns: Sequence[Array], codes: Array, width: int, groups: int
) -> GroupMoments:
    """Merge the groups that share a code. Each part has some `columns`, and is zero in the others.

    Scatters add, and so does that of the parts' means about the pooled means (Chan, Golub and LeVeque).
    """
    sizes, codes = [part.means.shape[1] for part in parts], codes.astype(np.intp, copy=False)
    spans = [slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]

    def joined(values: list[Array | None]) -> Array | None:
        if all(each is None for each in values):
            return None
        return np.concatenate(
            [np.ones(n) if each is None else each for each, n in zip(values, sizes, strict=True)]
        )

    points = parts[0].means
    if len(parts) > 1 or not np.array_equal(columns[0], np.arange(width)):
        points = np.zeros((width, len(codes)))
        for part, own, span in zip(parts, columns, spans, strict=True):
            points[own, span] = part.means
    weights = joined([part.weights for part in parts])
    counts = np.bincount(codes, joined([part.counts for part in parts]), groups)
    is_compiled = library.is_loaded() and width <= MOST_COLUMNS_COMPILED
    if is_compiled:
        each_weight = np.ones(len(codes)) if weights is None else weights
        totals, *sums = by_code.sums([points.T], np.zeros(1 + width), each_weight, [codes], [groups])[0]
    else:
        totals = counts.astype(float) if weights is None else np.bincount(codes, weights, groups)
        sums = [np.bincount(codes, each, groups) for each in _weighted(points, weights)]
    means = np.array(sums) / totals
    if is_compiled:
        summed = _by_loop
    elif width <= MOST_COLUMNS_COUNTED and (counts.max() <= MOST_ROWS_COUNTED or len(codes) <= 4 * groups):
        summed = _by_counting
    else:
        summed = _by_tiles
    gaps, scatter = summed(points, weights, codes, means)
    # The means are corrected for their own rounding, so that a constant has no scatter.
    first, second = np.triu_indices(width)
    corrections = gaps / totals
    for pair, j, k in zip(scatter, first, second, strict=True):
        pair -= gaps[j] * corrections[k]
    for part, own, span in zip(parts, columns, spans, strict=True):
        if part.scatter is not None:
            pairs = pairs_of(width)[np.ix_(own, own)][np.triu_indices(len(own))]
            at = slice(None) if np.array_equal(codes[span], np.arange(groups)) else codes[span]
            for pair, more in zip(pairs, part.scatter, strict=True):
                scatter[pair][at] += more
    return GroupMoments(means + corrections, totals, min(part.lightest for part in parts), counts, scatter)


def _weighted(columns: Sequence[Array] | Array, weights: Array | None) -> Sequence[Array] | Array:
    return columns if weights is None else [weights * each for each in columns]


def _by_counting(points: Array, weights: Array | None, codes: Array, centres: Array) -> tuple[Array, Array]:
    """Each group's sums, and sums of products, about its centres."""
    centred = [each - centre.take(codes) for each, centre in zip(points, centres, strict=True)]
    weighted, groups = _weighted(centred, weights), centres.shape[1]
    products = (weighted[j] * centred[k] for j in range(len(points)) for k in range(j, len(points)))
    return (
        np.array([np.bincount(codes, each, groups) for each in weighted]),
        np.array([np.bincount(codes, each, groups) for each in products]),
    )


def _by_loop(points: Array, weights: Array | None, codes: Array, centres: Array) -> tuple[Array, Array]:
    width, groups = centres.shape
    running, totals = np.zeros((2, groups, width * (width + 3) // 2))
    rows = np.ascontiguousarray(points), width, len(codes), weights, np.ascontiguousarray(codes, np.int64)
    scratch = np.empty(width), np.zeros(groups, np.int64), running
    library.call("products_by_group", *rows, np.ascontiguousarray(centres.T), *scratch, totals)
    sums = np.add(running.T, totals.T, order="C")
    return sums[:width], sums[width:]


def _by_tiles(points: Array, weights: Array | None, codes: Array, centres: Array) -> tuple[Array, Array]:
    width = 1 + len(points)
    upper = np.ravel_multi_index(np.triu_indices(width), (width, width))
    totals = np.zeros((centres.shape[1], len(upper)))
    for tiles in Tiles.of(codes, weights).pieces(width):
        panel = tiles.centred(points, centres)
        products = (panel * tiles.weights[:, None]) @ panel.mT
        tiles.add_to(totals, products.reshape(len(products), -1).take(upper, axis=1))
    sums = np.ascontiguousarray(totals.T)
    return sums[1:width], sums[width:]
