"""Least squares for all the windows together: from their sums or, where those lose digits, their rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from slopewise.design.design import Design
from slopewise.design.encoding import encode
from slopewise.design.observations import Reader
from slopewise.fitting.grouping import MOST_COLUMNS, columns_of
from slopewise.linalg.accuracy import LARGE_ERROR, SMALL_ERROR
from slopewise.linalg.moments import SMALL_CELLS
from slopewise.linalg.window_moments import CELLS, WindowMoments, expanding, sliding
from slopewise.linalg.windowed import Rules, WindowSolutions, from_rows, from_sums
from slopewise.support import threads
from slopewise.support.arrays import Array
from slopewise.table.batch import Batch

RESULTS = {
    "row": pl.Int64,
    "term": pl.String,
    "coef": pl.Float64,
    "se": pl.Float64,
    "n": pl.Int64,
    "r2": pl.Float64,
    "status": pl.String,
}
Fitted = tuple[pl.DataFrame, Array]  # the results of some windows, and the ends of those that have none


@dataclass(frozen=True, eq=False)
class Windows:
    """Over a series of rows, group after group. Each is known by its last position in the series."""

    places: Array  # of each row in the input
    sources: Array  # among the usable rows, or -1 for a gap
    sizes: Array  # of the groups
    length: int | None  # None for all of a group's rows so far
    least: int  # the rows in a group's first window

    @cached_property
    def firsts(self) -> Array:
        firsts: Array = self.sizes.cumsum() - self.sizes
        return firsts

    def is_end(self, ends: Array) -> Array:
        is_full: Array = ends - self._first_of(ends) >= self.least - 1
        return is_full

    def ends(self) -> Array:
        return np.flatnonzero(self.is_end(np.arange(len(self.places))))

    def starts_of(self, ends: Array) -> Array:
        if self.length is None:
            return np.broadcast_to(self._first_of(ends), ends.shape)
        return np.asarray(ends - self.length + 1)

    def _first_of(self, ends: Array) -> Array:
        if len(self.sizes) == 1:
            return self.firsts
        return np.asarray(self.firsts[self.firsts.searchsorted(ends, "right") - 1])


def fit_together(
    reader: Reader, usable: Batch, windows: Windows, cov: str
) -> tuple[list[pl.DataFrame], Array]:
    """The results that have their digits, each with its window's `end`, and the ends of the other windows."""
    design = reader.design
    if design.width > MOST_COLUMNS or (design.categories and not design.formula.intercept):
        return [], windows.ends()
    columns, weights = _columns(design, usable, windows.sources)
    is_small = usable.count * design.width <= SMALL_CELLS  # these are promised more digits
    rounded = design.columns.rounded
    rules = Rules(
        design.formula.intercept,
        np.zeros(len(columns), bool) if rounded is None else rounded[1:],
        SMALL_ERROR if is_small else LARGE_ERROR,
    )
    before = np.append(0, np.cumsum(windows.sources >= 0))

    def counts_of(ends: Array) -> Array:
        counts: Array = before[ends + 1] - before[np.maximum(windows.starts_of(ends), 0)]
        return counts

    def by_sums(job: Callable[[], WindowMoments]) -> Fitted:
        counts = counts_of((sums := job()).ends)
        return _laid_out(design, windows, sums.ends, counts, from_sums(sums, counts, rules))

    def by_rows(ends: Array) -> Fitted:
        starts = windows.starts_of(ends)
        rows = starts[:, None] + np.arange((ends - starts).max() + 1)
        own, rows = (rows <= ends[:, None]) * 1.0, np.minimum(rows, ends[:, None])
        found = from_rows(
            columns.take(rows, axis=1), own if weights is None else own * weights[rows], rules, cov
        )
        return _laid_out(design, windows, ends, counts_of(ends), found)

    fitted: list[Fitted] = []
    if cov == "classical":
        jobs = (
            expanding(columns, weights, windows.firsts, windows.sizes, rules.intercept)
            if windows.length is None
            else sliding(columns, weights, windows.length, rules.intercept)
        )
        fitted = threads.each(by_sums, jobs)
    unsure = np.concatenate([ends for _, ends in fitted]) if fitted else windows.ends()
    again = threads.each(by_rows, _in_runs(unsure, unsure - windows.starts_of(unsure) + 1, len(columns)))
    return [frame for frame, _ in fitted + again], np.concatenate([unsure[:0], *[ends for _, ends in again]])


def _columns(design: Design, usable: Batch, sources: Array) -> tuple[Array, Array | None]:
    """(X, y) along the series. A gap has no weight, and repeats the row before so as to serve as a centre."""
    rows = encode(design, usable)
    columns, is_gap = rows.filled_in().high, sources < 0
    if not is_gap.any():
        is_in_order = len(sources) == rows.count and (np.diff(sources) == 1).all()
        chosen = slice(None) if is_in_order else sources
        return np.ascontiguousarray(columns[:, chosen]), None if rows.weights is None else rows.w[chosen]
    filled = sources[np.maximum.accumulate(np.where(is_gap, is_gap.argmin(), np.arange(len(sources))))]
    return columns.take(filled, axis=1), rows.w[filled] * ~is_gap


def _in_runs(ends: Array, lengths: Array, width: int) -> list[Array]:
    """Windows of like lengths, few enough at a time for all their rows to be gathered."""
    runs: list[Array] = []
    classes = np.ceil(np.log2(lengths)).astype(int)
    for each in np.unique(classes).tolist():
        alike, step = ends[classes == each], max(1, CELLS // (width * (2**each + width)))
        runs += [alike[start : start + step] for start in range(0, len(alike), step)]
    return runs


def _laid_out(design: Design, windows: Windows, ends: Array, counts: Array, found: WindowSolutions) -> Fitted:
    """A constant number has no estimate, and a level that a window lacks has no term, as in its own fit."""
    first, safe, is_end = int(not design.formula.intercept), found.safe, windows.is_end(ends)
    coefficients, errors = found.coefficients, np.sqrt(np.abs(found.variances))
    shown, is_singular = None, np.zeros(len(ends), bool)
    if found.constant.any():
        kinds = [(bool(numbers), len(categories)) for numbers, categories, _ in columns_of(design)]
        is_number, is_level = (
            np.array([each == kind for each in kinds])[:, None] for kind in [(1, 0), (0, 1)]
        )
        lacking, aliased = found.constant & is_level & (found.means[:-1] == 0), found.constant & is_number
        safe = safe & (found.constant == lacking | aliased).all(axis=0) & (not design.columns.giving_way)
        coefficients[1:][aliased] = errors[1:][aliased] = np.nan
        shown, is_singular = np.vstack([np.ones(len(ends), bool), ~lacking])[first:], aliased.any(axis=0)
    chosen = slice(None) if (safe & is_end).all() else np.flatnonzero(safe & is_end)
    names, own = design.names[first:], ends[chosen]
    results = pl.DataFrame(
        {
            "end": own.repeat(len(names)),
            "row": windows.places[own].repeat(len(names)),
            "term": _cycled(tuple(names), len(own)),
            "coef": coefficients[first:, chosen].T.ravel(),
            "se": errors[first:, chosen].T.ravel(),
            "n": counts[chosen].repeat(len(names)),
            "r2": found.r2[chosen].repeat(len(names)),
            "status": pl.Series(["ok", "singular"]).gather(
                is_singular[chosen].astype(np.uint32).repeat(len(names))
            )
            if is_singular.any()
            else _cycled(("ok",), len(own) * len(names)),
        },
        {"end": pl.Int64, **RESULTS},
        nan_to_null=shown is not None,
    )
    return results if shown is None else results.filter(shown[:, chosen].T.ravel()), ends[is_end & ~safe]


@lru_cache(maxsize=4)  # most jobs have the same number of windows, and share one column of strings
def _cycled(words: tuple[str, ...], times: int) -> pl.Series:
    return pl.Series(words).gather(np.tile(np.arange(len(words), dtype=np.uint32), times))
