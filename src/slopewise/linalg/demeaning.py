"""Fixed effects, taken out of every column so that no dummy is ever formed.

By the Frisch-Waugh-Lovell theorem, the slopes are those of the demeaned columns. The effects come from
each column's sums by level. Memory is one number for each level and column and, with several factors,
one code for each row and factor.

Demeaning a coded or sparse block would fill it in. Its effects are deferred instead: they are taken out of
the products and sums that the block goes into, unless too much would cancel there.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import product
from operator import add

import numpy as np

from slopewise.linalg.accuracy import safety
from slopewise.linalg.blocks import Block, Dense
from slopewise.linalg.extended import ExtendedArray, as_extended, joined
from slopewise.linalg.factorisation import EXTENDED_ROWS, Factorisation, factorise
from slopewise.linalg.kernels import by_code
from slopewise.linalg.level_sums import LevelSums, dense_lines
from slopewise.linalg.moments import Moments, merge, summarise
from slopewise.linalg.projection import Coefficients, Projection
from slopewise.linalg.rows import CHUNK_CELLS, Rows
from slopewise.linalg.slices import PLAIN, balanced_product
from slopewise.linalg.sources import ChangedRows, RowSource
from slopewise.linalg.summary import Summary
from slopewise.linalg.totals import Deferred
from slopewise.linalg.whitening import residuals
from slopewise.support.arrays import EPSILON, Array, stacked

LEFT_BEHIND = 1e-10  # the share of a column's spread that demeaning may fail to remove
FEW_CELLS = 2**16  # are demeaned in two words
FEWEST_IN_A_PIECE = 8_192  # rows, which repay merging their summary
MOST_SHRINKAGE = 100  # of a column by its effects, past which the rows' rounding shows; squared, their own
MOST_CANCELLATION = 1_000  # of a scattered column's squares by its effects, if these are to be deferred


@dataclass(eq=False)
class Demeaning(Projection):
    """Each column (X, y) is `centre`, plus one of `effects` for each factor, plus what is left."""

    centre: Array
    effects: tuple[Array, ...]  # each (columns, levels)
    level_weights: tuple[Array, ...]
    components: tuple[Array, ...]  # levels can be compared only within one connected component
    rank: int
    rank_is_exact: bool
    scattered: Array | None = None  # the lines whose effects are deferred, if any are
    explained: Array | None = None  # the cross-products of those effects
    is_thin: bool = False  # whether the levels are so thinly linked that the effects had to be refined
    in_two_words: bool = False  # whether rows are demeaned without rounding, however many they are
    rests: tuple[Array, ...] = ()  # what rounding took from `effects`; only for rows in two words

    @cached_property
    def deferred(self) -> Deferred | None:  # type: ignore[override]
        if self.scattered is None:
            return None
        tables = np.zeros((sum(self.sizes), len(self.centre)))
        tables[:, 1 + self.scattered] = np.vstack([each[self.scattered].T for each in self.effects])
        assert self.explained is not None
        squares = np.zeros(len(self.centre))
        squares[1 + self.scattered] = self.explained.diagonal()
        return Deferred(self.sizes, tables, squares)

    def _less_effects(self, parts: Sequence[ExtendedArray], lines: Array, rows: Rows) -> ExtendedArray:
        codes = rows.groups[: len(self.effects)]
        is_many = rows.count * rows.width >= FEW_CELLS and not self.in_two_words
        if is_many and all(len(part.words) == 1 for part in parts):
            words = [part.high for part in parts]
            return as_extended(by_code.demeaned(words, lines, self.centre, self.effects, codes))
        left = joined(parts, lambda words: stacked(words, rows.count))
        left = left.padded(2) - as_extended(self.centre[lines, None])
        for effect, own in zip(self.effects + self.rests, codes * 2, strict=False):
            left = left - as_extended(effect.T[own].T[lines])
        return left

    def rows(self, rows: Rows) -> Rows:
        assert rows.response is not None
        parts = [*[block.filled_in() for block in rows.blocks], rows.response]
        left = self._less_effects(parts, np.arange(rows.width - 1), rows)
        return Rows(rows.places, (Dense(left[:-1].T),), left[-1], rows.weights, rows.groups)

    def in_blocks(self, rows: Rows) -> Rows:
        if self.scattered is None:
            return self.rows(rows)
        assert rows.response is not None
        left = self._less_effects([*rows.dense, rows.response], dense_lines(rows), rows)
        blocks, at = list[Block](), 0
        for block in rows.blocks:
            blocks.append(Dense(left[at : (at := at + block.width)].T) if isinstance(block, Dense) else block)
        return Rows(rows.places, tuple(blocks), left[-1], rows.weights, rows.groups)

    def finished(self, in_blocks: Rows) -> Rows:
        if self.scattered is None:
            return in_blocks
        blocks, start = list[Block](), 0
        for block in in_blocks.blocks:
            lines = np.arange(start, start := start + block.width)
            is_done = isinstance(block, Dense)
            blocks.append(
                block if is_done else Dense(self._less_effects([block.filled_in()], lines, in_blocks).T)
            )
        return replace(in_blocks, blocks=tuple(blocks))

    def residuals(self, in_blocks: Rows, coefficients: ExtendedArray, precision: int) -> Array:
        e = residuals(in_blocks, coefficients, precision)
        if self.scattered is None:
            return e
        if precision > PLAIN:
            return np.concatenate(
                [residuals(self.finished(each), coefficients, precision) for each in in_blocks.chunks()]
            )
        slopes = np.zeros(len(self.centre))
        slopes[self.scattered] = coefficients.high[1 + self.scattered]
        for effect, codes in zip(self.effects, in_blocks.groups, strict=False):
            e += (slopes @ effect).take(codes)
        return e

    def source(self, source: RowSource) -> RowSource:
        return ChangedRows(source, self.rows)

    def summary(self, given: Summary) -> Summary:
        assert given.source is not None
        source, moments = given.source, given.moments
        spreads = np.sqrt(np.abs(moments.variation()))
        tolerance = LEFT_BEHIND * spreads + 16 * np.spacing(moments.sizes())
        rounded = np.arange(len(tolerance)) > 0
        columns = replace(
            given.columns, intercept=False, rounded=rounded, tolerance=tolerance, has_full_category=False
        )

        def work(rows: Rows) -> Moments:
            pieces = rows.chunks(max(FEWEST_IN_A_PIECE, CHUNK_CELLS // rows.width))
            return reduce(merge, (summarise(self.rows(each), np.zeros(len(self.centre))) for each in pieces))

        def filled_in() -> Summary:
            return Summary.of(source.fold(work, merge, True), columns, exactly.source(source))

        exactly = replace(self, in_two_words=True)
        if self.scattered is None:
            plain = filled_in()
        else:
            plain = Summary.of(self._from_blocks(source), columns, exactly.source(source))
        left = plain.moments.sizes()
        shrinkage = (spreads / np.where(left > tolerance, left, np.inf))[1:].max()
        if shrinkage > MOST_SHRINKAGE**2 and not self.rests:
            again = demeaning_of(exactly.source(source), self.sizes, 0 * self.centre)
            return replace(exactly, rests=again.effects).summary(given)
        if shrinkage > MOST_SHRINKAGE and not self.in_two_words and moments.count * len(left) >= FEW_CELLS:
            return exactly.summary(given)
        if self.scattered is None:
            return plain
        return _FromBlocks(plain.moments, columns, plain.precisely, plain.source, filled_in=filled_in)

    def _from_blocks(self, source: RowSource) -> Moments:
        """The products of the blocks, less those of the deferred effects."""
        sizes, deferred = self.sizes, self.deferred
        assert deferred is not None and self.scattered is not None

        def work(rows: Rows) -> tuple[Moments, Array]:
            rows = self.in_blocks(rows)
            zeros, codes = np.zeros(2 + rows.dense_width), rows.groups[: len(sizes)]
            # These are zero but for the rounding of the dense columns' effects, which may be large.
            sums = by_code.sums(rows.rounded_parts, zeros, rows.w, codes, sizes)
            return summarise(rows, zeros[1:]), np.hstack(sums)

        moments, sums = source.fold(work, lambda a, b: (merge(a[0], b[0]), a[1] + b[1]), True)
        gram, own = moments.gram.high.copy(), 1 + self.scattered
        dense, before = np.delete(np.arange(len(gram)), own), gram.diagonal()[own]
        gram[np.ix_(dense, own)] -= (sums @ deferred.tables)[:, own]
        gram[np.ix_(own, dense)] = gram[np.ix_(dense, own)].T
        gram[np.ix_(own, own)] -= self.explained
        cancellation = (before / np.maximum(gram.diagonal()[own], 1e-300)).max(initial=1.0)
        of_sums = EPSILON * (moments.count / min(sizes)) ** 0.5 / 4 * max(cancellation - 1, 0.0)
        low, high = moments.low.copy(), moments.high.copy()
        for effect in self.effects:
            low[own] -= effect.max(axis=1)[self.scattered]
            high[own] -= effect.min(axis=1)[self.scattered]
        rounding = float((moments.rounding + EPSILON) * cancellation + of_sums)
        return replace(moments, gram=as_extended(gram), low=low, high=high, rounding=rounding)

    def under(self, source: RowSource) -> "Demeaning":
        sizes, centre = self.sizes, np.append(self.centre[:-1], 0.0)
        return demeaning_of(source, sizes, centre, self.scattered is not None)

    def narrowed(self, columns: Array) -> "Demeaning":
        at = columns[1:] - 1
        return replace(self, centre=self.centre[at], effects=tuple(each[at] for each in self.effects))

    def restored(self, combinations: ExtendedArray, of_response: float = 1.0) -> Coefficients:
        response = as_extended(np.full((1, *combinations.high.shape[1:]), -of_response))
        removed = joined([combinations[1:], response], np.concatenate)
        constant = -balanced_product(
            as_extended(self.centre[None]), removed, np.abs(self.centre), EXTENDED_ROWS
        )
        effects = tuple(-by_column.T @ removed.high for by_column in self.effects)
        return Coefficients(joined([constant, combinations[1:]], np.concatenate), effects)

    def clustered_rank(self, source: RowSource, clusters: int) -> int:
        """1 for the constant, and levels − 1 for each factor whose levels do not each lie in one cluster."""
        sizes = self.sizes
        pairs = list(product(range(len(sizes)), range(len(sizes), len(sizes) + clusters)))

        def work(rows: Rows) -> list[Array | None]:
            return [
                _cluster_of_level(rows.groups[at], rows.groups[cluster], sizes[at]) for at, cluster in pairs
            ]

        def agree(a: Array | None, b: Array | None) -> Array | None:
            if a is None or b is None or ((a != b) & (a >= 0) & (b >= 0)).any():
                return None
            return np.asarray(np.maximum(a, b))

        found = source.fold(work, lambda a, b: list(map(agree, a, b)))
        nested = {at for (at, _), table in zip(pairs, found, strict=True) if table is not None}
        return 1 + sum(size - 1 for at, size in enumerate(sizes) if at not in nested)

    def leverage(self, rows: Rows) -> Array:
        """The effects' share of each row's leverage: exact for one factor, and near for several."""
        shares = sum(
            1 / weights.take(codes) for weights, codes in zip(self.level_weights, rows.groups, strict=False)
        )
        leverage: Array = np.minimum(
            rows.w * (shares - (len(self.effects) - 1) / self.level_weights[0].sum()), 1.0
        )
        return leverage


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class _FromBlocks(Summary):
    """It has rounded more than the summary of the filled-in rows, which is therefore the next to try."""

    filled_in: Callable[[], Summary]

    def factorise(self, as_a_start: bool = False) -> Factorisation:
        factor = factorise(self.moments, self.columns)
        design_is_safe, fit_is_safe = safety(factor, self.noise(), self.scores_only)
        if fit_is_safe or (as_a_start and design_is_safe and not factor.undecided.any()):
            return factor
        return self.filled_in().factorise(as_a_start)


def _cluster_of_level(levels: Array, clusters: Array, size: int) -> Array | None:
    if levels is clusters:
        return np.arange(size, dtype=np.int32)
    table = np.full(size, -1, np.int32)
    table[levels] = clusters
    return table if (table.take(levels) == clusters).all() else None


def demeaning_of(source: RowSource, sizes: Sequence[int], centre: Array, defers: bool = False) -> Demeaning:
    """The first `len(sizes)` groups of the rows are the factors, with that many levels each."""
    found = source.fold(partial(LevelSums.of, sizes, centre, defers), add)
    if equations := found.equations() if len(sizes) > 1 else None:
        effects, explained = equations.solve(found.sums, found.spread)
        structure = equations.components, equations.rank, equations.rank_is_exact
    else:
        effects, explained = found.means()
        structure = (np.zeros(sizes[0], np.int32),), sizes[0], True
    demeaning = Demeaning(centre, effects, found.level_weights, *structure)
    is_thin = equations is not None and equations.loses_digits
    if len(own := found.scattered):
        explained, squares = explained[np.ix_(own, own)], found.gram.diagonal()[own]
        if is_thin or (squares > MOST_CANCELLATION * (squares - explained.diagonal())).any():
            return demeaning_of(source, sizes, centre)
        centre = centre.copy()
        centre[own] = 0.0
        return replace(demeaning, centre=centre, scattered=own, explained=explained)
    if not (equations and is_thin):
        return demeaning
    # Thin links magnify the rounding of the sums. Those of what is left in the rows have far less.
    left = demeaning.source(source).fold(partial(LevelSums.of, sizes, 0 * centre, False), add)
    more = equations.solve(left.sums, left.spread, is_refining=True)[0]
    return replace(demeaning, effects=tuple(map(np.add, effects, more)), is_thin=True)
