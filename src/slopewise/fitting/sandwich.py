"""Robust covariances: bread · meat · bread, where the meat sums the rows' pulls on the estimates.

All work on whitened rows, so they keep their digits on ill-conditioned designs, and all stream.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from slopewise.linalg.kernels.blas import products
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowSource
from slopewise.linalg.whitening import Whitening
from slopewise.model.model import Covariance
from slopewise.questions.influence import FULL_LEVERAGE
from slopewise.solvers.protocol import Inference
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, quoted

FEW_CLUSTERS = 30


@dataclass(frozen=True, slots=True, eq=False)
class Ingredients:
    whitening: Whitening
    inference: Inference
    count: int
    df_resid: int
    effect_leverage: Callable[[Rows], Array] | None = None

    def scores(self, rows: Rows) -> Iterator[Array]:
        """Each row's pull, chunk by chunk, transposed."""
        return (self.whitening.rows(chunk).T * self.inference.scores(chunk)[0] for chunk in rows.chunks())

    def covariance(self, meat: Array, blind: Array | None = None, clusters: int | None = None) -> Covariance:
        bread = self.inference.bread
        middle = meat if bread is None else bread @ meat @ bread
        df = clusters - 1 if clusters else None if self.inference.normal else self.df_resid
        return Covariance(1.0, df, (middle + middle.T) / 2, blind)


def heteroskedastic(source: RowSource, parts: Ingredients, kind: str) -> Covariance:
    """White's (1980) covariance, with the corrections of MacKinnon and White (1985)."""
    if kind in ("hc0", "hc1"):
        meat = source.fold(
            lambda rows: reduce(add, (products(each, each) for each in parts.scores(rows))), add, True
        )
        return parts.covariance(meat * (parts.count / parts.df_resid if kind == "hc1" else 1))

    def of_chunk(rows: Rows) -> Array:
        whitened, (pulls, weights) = parts.whitening.rows(rows).T, parts.inference.scores(rows)
        influence = whitened if parts.inference.bread is None else parts.inference.bread @ whitened
        leverage = weights * np.einsum("ij,ij->j", influence, whitened)
        own = leverage
        if parts.effect_leverage is not None:
            leverage = own + parts.effect_leverage(rows)
        free, unknown = 1 - leverage, np.zeros((len(whitened), 0))
        if leverage.max() > FULL_LEVERAGE:  # such a row has no residual, so nothing is known of its variance
            free[leverage > FULL_LEVERAGE] = np.inf
            blind = (leverage > FULL_LEVERAGE) & (own > 1 - FULL_LEVERAGE)
            unknown = influence[:, blind] * np.sqrt(weights[blind])
        whitened *= pulls / (free if kind == "hc3" else np.sqrt(free))
        return np.stack([products(whitened, whitened), unknown @ unknown.T])

    meat, unknown = source.fold(lambda rows: reduce(add, map(of_chunk, rows.chunks())), add, True)
    values, vectors = np.linalg.eigh(unknown)
    blind = vectors[:, values > 1e-9 * values.max(initial=0.0)]
    return parts.covariance(meat, np.ascontiguousarray(blind) if unknown.any() else None)


def default_lags(count: int) -> int:
    """Newey and West's (1994) rule."""
    return math.floor(4 * math.pow(count / 100, 2 / 9))


def autocorrelated(source: RowSource, parts: Ingredients, lags: int) -> Covariance:
    """Newey and West (1987). A stretch of rows is summarised by its meat and its two ends."""
    if lags >= parts.count:
        raise SlopewiseError(f"lags must be fewer than the {counted(parts.count, 'row')} used, not {lags:,}.")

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
        return reduce(
            join, ((meat_of(each), each[:, :lags].copy(), last(each)) for each in parts.scores(rows))
        )

    return parts.covariance(source.fold(work, join, True)[0] * parts.count / parts.df_resid)


def clustered(
    source: RowSource, parts: Ingredients, sizes: dict[str, int], first: int, parameters: int
) -> tuple[Covariance, list[Note]]:
    """One or two ways (Cameron, Gelbach and Miller, 2011). The rows' groups hold them from `first` on."""
    fewest_name = min(sizes, key=sizes.__getitem__)
    fewest, counts = sizes[fewest_name], list(sizes.values())
    if fewest < 2:
        raise SlopewiseError(
            f"Clustered errors need at least two clusters, but {quoted(fewest_name)} has one value."
        )

    def work(rows: Rows) -> tuple[list[Array], list[tuple[Array, Array]]]:
        scores = np.concatenate(list(parts.scores(rows)), axis=1)
        codes = [each.astype(np.int64) for each in rows.groups[first:]]
        sums = [_sums(each, scores, count) for each, count in zip(codes, counts, strict=True)]
        return sums, [_sums_by_key([(codes[0] * counts[1] + codes[1], scores)])] if len(counts) == 2 else []

    def merge(
        a: tuple[list[Array], list[tuple[Array, Array]]], b: tuple[list[Array], list[tuple[Array, Array]]]
    ) -> tuple[list[Array], list[tuple[Array, Array]]]:
        pairs = a[1] + b[1]
        is_due = bool(pairs) and sum(len(keys) for keys, _ in pairs) > 3 * len(pairs[0][0])
        return [x + y for x, y in zip(a[0], b[0], strict=True)], [_sums_by_key(pairs)] if is_due else pairs

    sums, pairs = source.fold(work, merge, True)
    meat = reduce(add, (each @ each.T for each in sums))
    if pairs:
        both = _sums_by_key(pairs)[1]
        meat -= both @ both.T
    meat *= fewest / (fewest - 1) * (parts.count - 1) / max(parts.count - parameters, 1)
    note = Note(
        "few_clusters",
        f"{quoted(fewest_name)} has only {fewest} clusters. "
        f"With under {FEW_CLUSTERS}, clustered errors tend to be too small.",
        True,
    )
    return parts.covariance(meat, clusters=fewest), [note] if fewest < FEW_CLUSTERS else []


def _sums(codes: Array, scores: Array, count: int) -> Array:
    return np.array([np.bincount(codes, each, count) for each in scores]).reshape(len(scores), count)


def _sums_by_key(parts: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    keys, codes = np.unique(np.concatenate([keys for keys, _ in parts]), return_inverse=True)
    return keys, _sums(codes, np.hstack([sums for _, sums in parts]), len(keys))
