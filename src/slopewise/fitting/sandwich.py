"""Robust covariances: bread · meat · bread, where the meat sums the outer products of the rows' scores.

All work in whitened coordinates, so they keep their digits on ill-conditioned designs, and all stream.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from slopewise.linalg.kernels.blas import products
from slopewise.linalg.projection import Projection
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowSource
from slopewise.linalg.totals import Totals, appended, together
from slopewise.linalg.whitening import Whitening
from slopewise.model.covariance import Covariance
from slopewise.questions.influence import FULL_LEVERAGE
from slopewise.solvers.protocol import Inference
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, quoted

FEW_CLUSTERS = 30
ROUNDING = 1e-12  # of a variance, relative to the largest or to what the classical one would be


@dataclass(frozen=True, slots=True, eq=False)
class Ingredients:
    whitening: Whitening
    inference: Inference
    projection: Projection
    count: int
    df_resid: int
    classical: float  # the size of the classical variances

    def covariance(self, meat: Array, blind: Array | None = None, clusters: int | None = None) -> Covariance:
        bread = self.inference.bread
        middle = meat if bread is None else bread @ meat @ bread
        middle = (middle + middle.T) / 2
        rounding = ROUNDING * max(self.classical, float(middle.diagonal().max(initial=0.0)))
        df = clusters - 1 if clusters else None if self.inference.normal else self.df_resid
        return Covariance(1.0, df, middle, blind, 0.0 if _exceeds(middle, rounding) else rounding)

    def meat(self, rows: Rows, scores: Array) -> Array:
        return self.whitening.products(rows.reweighted(scores * scores, scores))[:, :-1]


def _exceeds(matrix: Array, least: float) -> bool:
    """Whether every eigenvalue does."""
    try:
        np.linalg.cholesky(matrix - least * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        return False
    return True


def heteroskedastic(source: RowSource, parts: Ingredients, kind: str) -> Covariance:
    """White's (1980) covariance, with the corrections of MacKinnon and White (1985)."""
    scores_of, bread, whitening = parts.inference.scores, parts.inference.bread, parts.whitening
    if kind in ("hc0", "hc1"):
        meat = source.fold(lambda rows: parts.meat(rows := scores_of(rows), rows.y), add, True)
        return parts.covariance(meat * (parts.count / parts.df_resid if kind == "hc1" else 1))
    hat = whitening.quadratic_form(bread)

    def work(rows: Rows) -> tuple[Array, list[Array]]:
        rows = scores_of(rows)
        own = hat(rows) if rows.weights is None else rows.weights * hat(rows)
        free, unknown = 1 - own - parts.projection.leverage(rows), []
        if free.min() < 1 - FULL_LEVERAGE:  # such a row has no residual, so nothing is known of its variance
            alone = rows.take(np.flatnonzero((free < 1 - FULL_LEVERAGE) & (own > 1 - FULL_LEVERAGE)))
            unknown.append(whitening.rows(alone).T * np.sqrt(alone.w))
            free[free < 1 - FULL_LEVERAGE] = np.inf
        return parts.meat(rows, rows.y / (free if kind == "hc3" else np.sqrt(free))), unknown

    meat, unknown = source.fold(work, lambda a, b: (a[0] + b[0], a[1] + b[1]), True)
    if not any(each.size for each in unknown):
        return parts.covariance(meat)
    directions = np.hstack(unknown) if bread is None else bread @ np.hstack(unknown)
    vectors, lengths, _ = np.linalg.svd(directions, full_matrices=False)
    return parts.covariance(meat, np.ascontiguousarray(vectors[:, lengths > 3e-5 * lengths[0]]))


def default_lags(count: int) -> int:
    """Newey and West's (1994) rule."""
    return math.floor(4 * math.pow(count / 100, 2 / 9))


def autocorrelated(source: RowSource, parts: Ingredients, lags: int) -> Covariance:
    """Newey and West (1987). A stretch of rows is summarised by its meat and its two ends."""
    if lags >= parts.count:
        raise SlopewiseError(
            Advice("lags"), f" must be fewer than the {counted(parts.count, 'row')} used, not {lags:,}."
        )

    def meat_of(scores: Array) -> Array:
        # Bartlett's weights are the overlaps of two windows, so moving sums give all lags at once.
        padding = np.zeros((len(scores), lags + 1))
        running = np.cumsum(np.concatenate([padding, scores, padding[:, 1:]], axis=1), axis=1)
        windows = running[:, lags + 1 :] - running[:, : -lags - 1]
        meat: Array = products(windows, windows) / (lags + 1)
        return meat

    def last(scores: Array) -> Array:
        return scores[:, max(0, scores.shape[1] - lags) :].copy()

    def join(a: tuple[Array, Array, Array], b: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        across = meat_of(np.hstack([a[2], b[1]])) - meat_of(a[2]) - meat_of(b[1])
        return a[0] + b[0] + across, np.hstack([a[1], b[1]])[:, :lags], last(np.hstack([a[2], b[2]]))

    def work(rows: Rows) -> tuple[Array, Array, Array]:
        scores = (parts.whitening.rows(each).T * each.y for each in parts.inference.scores(rows).chunks())
        return reduce(join, ((meat_of(each), each[:, :lags].copy(), last(each)) for each in scores))

    return parts.covariance(source.fold(work, join, True)[0] * parts.count / parts.df_resid)


def clustered(
    source: RowSource, parts: Ingredients, sizes: Mapping[str, int]
) -> tuple[Covariance, list[Note]]:
    """One or two ways (Cameron, Gelbach and Miller, 2011). The clusters are the last of the rows' groups."""
    fewest_name = min(sizes, key=sizes.__getitem__)
    fewest, counts = sizes[fewest_name], list(sizes.values())
    if fewest < 2:
        raise SlopewiseError(
            f"Clustered errors need at least two clusters, but {quoted(fewest_name)} has one value."
        )
    ways = counts if len(counts) == 1 else [*counts, math.prod(counts)]

    def of_chunk(rows: Rows) -> list[list[Totals]]:
        keys = [each.astype(np.int64) for each in rows.groups[-len(counts) :]]
        keys += [keys[0] * counts[1] + keys[1]] if len(counts) == 2 else []
        scores = Totals.of(rows, rows.y, parts.whitening)
        return [[scores.summed(*way)] for way in zip(keys, ways, strict=True)]

    def merge(a: list[list[Totals]], b: list[list[Totals]]) -> list[list[Totals]]:
        return list(map(appended, a, b, ways))

    def work(rows: Rows) -> list[list[Totals]]:
        rows, is_formed = parts.inference.scores(rows), parts.whitening.centred is None
        return reduce(
            merge, map(of_chunk, rows.chunks(max(1024, 2**23 // rows.width)) if is_formed else [rows])
        )

    totals = map(together, source.fold(work, merge, True), ways)
    meat = sum(
        sign * each.whitened_products(parts.whitening) for sign, each in zip((1, 1, -1), totals, strict=False)
    )
    assert isinstance(meat, np.ndarray)
    notes = []
    if len(counts) == 2 and not _exceeds(meat, -ROUNDING * float(np.abs(meat).max(initial=1e-300))):
        variances, axes = np.linalg.eigh(meat)
        meat = (axes * np.maximum(variances, 0.0)) @ axes.T
        message = (
            "The two-way covariance gave some combinations a negative variance, which was raised to zero."
        )
        notes.append(Note("covariance_repaired", message, True))
    if fewest < FEW_CLUSTERS:
        message = (
            f"{quoted(fewest_name)} has only {fewest} clusters. "
            f"With under {FEW_CLUSTERS}, clustered errors tend to be too small."
        )
        notes.append(Note("few_clusters", message, True))
    parameters = parts.whitening.rank + parts.projection.clustered_rank(source, len(counts))
    meat = meat * (fewest / (fewest - 1) * (parts.count - 1) / max(parts.count - parameters, 1))
    return parts.covariance(meat, clusters=fewest), notes
