"""Robust covariances: bread · meat · bread, where the meat sums the outer products of the rows' scores.

All work in whitened coordinates, so they keep their digits on ill-conditioned designs, and all stream.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import TypeVar

import numpy as np

from slopewise.linalg.lagged import Stretch
from slopewise.linalg.projection import Projection
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowSource
from slopewise.linalg.totals import Deferred, Totals, appended, together
from slopewise.linalg.whitening import MOST_AMPLIFICATION, Whitening
from slopewise.model.covariance import Covariance, exceeds
from slopewise.questions.influence import FULL_LEVERAGE
from slopewise.solvers.protocol import Inference
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, quoted

Result = TypeVar("Result")
FEW_CLUSTERS = 30
CELLS_FORMED = 2**22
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
        df = None if self.inference.normal else self.df_resid
        df = clusters - 1 if clusters else df
        unknown = [each for each in (blind, self.inference.flat) if each is not None]
        blind = np.hstack(unknown) if unknown else None
        return Covariance(1.0, df, middle, blind, 0.0 if exceeds(middle, rounding) else rounding)

    @property
    def deferred(self) -> Deferred | None:
        """The effects to take out of the meat and not out of each row, where that costs no digits."""
        deferred, centred = self.projection.deferred, self.whitening.centred
        if deferred is None or centred is None:
            return None
        return deferred if (deferred.squares @ np.square(centred) <= MOST_AMPLIFICATION).all() else None

    def scores(self, deferred: Deferred | None = None) -> Callable[[Rows], Iterable[Rows]]:
        """A batch's, in pieces if they have to be filled in for want of the `deferred` effects."""
        scores_of, projection = self.inference.scores, self.projection
        is_formed = self.whitening.centred is None or (projection.deferred is not None and deferred is None)

        def pieces(rows: Rows) -> Iterable[Rows]:
            rows = scores_of(rows)
            if not is_formed:
                return [rows]
            return map(projection.finished, rows.chunks(max(1024, CELLS_FORMED // rows.width)))

        return pieces

    def meat(self, rows: Rows, scores: Array) -> Array:
        """Of some rows, still to be `finished`."""
        return self.whitening.summed(rows.reweighted(scores * scores, scores))

    def finished(self, meat: Array) -> Array:
        return self.whitening.finished(meat)[:, :-1]


def _folded(
    source: RowSource,
    scores: Callable[[Rows], Iterable[Rows]],
    work: Callable[[Rows], Result],
    combine: Callable[[Result, Result], Result],
) -> Result:
    return source.fold(lambda rows: reduce(combine, map(work, scores(rows))), combine, True)


def heteroskedastic(source: RowSource, parts: Ingredients, kind: str) -> Covariance:
    """White's (1980) covariance, with the corrections of MacKinnon and White (1985)."""
    bread, whitening, deferred = parts.inference.bread, parts.whitening, parts.deferred

    def squared(rows: Rows) -> Array:
        if deferred is None:
            return parts.meat(rows, rows.y)
        each_alone = Totals.of(rows, np.arange(rows.count), rows.count, whitening, deferred)
        return each_alone.whitened_products(whitening, deferred)

    if kind in ("hc0", "hc1"):
        meat = _folded(source, parts.scores(deferred), squared, add)
        meat = parts.finished(meat) if deferred is None else meat
        return parts.covariance(meat * (parts.count / parts.df_resid if kind == "hc1" else 1))
    hat = whitening.quadratic_form(bread)

    def work(rows: Rows) -> tuple[Array, list[Array]]:
        own = hat(rows) if rows.weights is None else rows.weights * hat(rows)
        free, unknown = 1 - own - parts.projection.leverage(rows), []
        if free.min() < 1 - FULL_LEVERAGE:  # such a row has no residual, so nothing is known of its variance
            alone = rows.take(np.flatnonzero((free < 1 - FULL_LEVERAGE) & (own > 1 - FULL_LEVERAGE)))
            unknown.append(whitening.rows(alone).T * np.sqrt(alone.w))
            free[free < 1 - FULL_LEVERAGE] = np.inf
        return parts.meat(rows, rows.y / (free if kind == "hc3" else np.sqrt(free))), unknown

    meat, unknown = _folded(source, parts.scores(), work, lambda a, b: (a[0] + b[0], a[1] + b[1]))
    meat = parts.finished(meat)
    if not any(each.size for each in unknown):
        return parts.covariance(meat)
    directions = np.hstack(unknown) if bread is None else bread @ np.hstack(unknown)
    vectors, lengths, _ = np.linalg.svd(directions, full_matrices=False)
    return parts.covariance(meat, np.ascontiguousarray(vectors[:, lengths > 3e-5 * lengths[0]]))


def default_lags(count: int) -> int:
    """Newey and West's (1994) rule, but fewer than the rows."""
    return min(math.floor(4 * math.pow(count / 100, 2 / 9)), count - 1)


def autocorrelated(source: RowSource, parts: Ingredients, lags: int) -> Covariance:
    """Newey and West (1987)."""
    if lags >= parts.count:
        raise SlopewiseError(
            Advice("lags"), f" must be fewer than the {counted(parts.count, 'row')} used, not {lags:,}."
        )
    whole = _folded(source, parts.scores(), partial(Stretch.of, whitening=parts.whitening, lags=lags), add)
    return parts.covariance(whole.whitened(parts.whitening) * parts.count / parts.df_resid)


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
    deferred = parts.deferred

    def work(rows: Rows) -> list[list[Totals]]:
        keys = list(rows.groups[-len(counts) :])
        keys += [keys[0].astype(np.int64) * counts[1] + keys[1]] if len(counts) == 2 else []
        return [[Totals.of(rows, *way, parts.whitening, deferred)] for way in zip(keys, ways, strict=True)]

    found = _folded(source, parts.scores(deferred), work, lambda a, b: list(map(appended, a, b, ways)))
    totals = map(together, found, ways)
    meat = sum(
        sign * each.whitened_products(parts.whitening, deferred)
        for sign, each in zip((1, 1, -1), totals, strict=False)
    )
    assert isinstance(meat, np.ndarray)
    notes = []
    if len(counts) == 2 and not exceeds(meat, -ROUNDING * float(np.abs(meat).max(initial=1e-300))):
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
