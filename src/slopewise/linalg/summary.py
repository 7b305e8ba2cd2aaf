"""A summary that guards its own digits: it reads the rows again whenever its reader needs more."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import accumulate

import numpy as np

from slopewise.linalg.accuracy import (
    LARGE_ERROR,
    SMALL_ERROR,
    allowed_errors,
    as_reported,
    lengths_of,
    safety,
)
from slopewise.linalg.blocks import Dense
from slopewise.linalg.extended import as_extended
from slopewise.linalg.factorisation import EXTENDED_ROWS, Columns, Factorisation, factorise
from slopewise.linalg.moments import Moments, centre_of, merge, summarise, summarise_precisely
from slopewise.linalg.refinement import refined
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import DOUBLE, PLAIN, TRIPLE
from slopewise.linalg.sources import RowSource
from slopewise.linalg.splits import Folds
from slopewise.support.arrays import EPSILON, Array

ONE_SLICE = 76  # bits


@dataclass(frozen=True, slots=True, eq=False)
class Summary:
    moments: Moments  # as first summed: its count, ranges and means serve, but nothing that cancels
    columns: Columns
    precisely: Callable[[int], Moments]  # the same, to at least that many bits
    source: RowSource | None = None  # the rows, if all of them can be read again
    scores_only: bool = False  # whether a fit to it is wanted only to predict with

    @staticmethod
    def of(moments: Moments, columns: Columns, source: RowSource) -> "Summary":
        def precisely(precision: int) -> Moments:
            return source.fold(partial(summarise_precisely, precision=precision, like=moments), merge, True)

        return Summary(moments, columns, precisely, source)

    def after(self, earlier: Moments) -> "Summary":
        """With rows that are gone. Their summary served them, so adding exact sums to it loses nothing."""

        def precisely(precision: int) -> Moments:
            return merge(earlier.raw(), self.precisely(TRIPLE))

        is_plain = earlier.precision == PLAIN and earlier.residualiser is None
        return Summary(
            merge(earlier, self.moments) if is_plain else precisely(TRIPLE), self.columns, precisely
        )

    @property
    def allowed_error(self) -> float:
        return SMALL_ERROR if self.moments.is_small and not self.scores_only else LARGE_ERROR

    def noise(self) -> Array | None:
        """The length of each column's error, from being worked out in float64."""
        rounded = self.columns.rounded
        return (
            None
            if rounded is None or self.moments.precision > PLAIN
            else EPSILON * rounded * self.moments.sizes()
        )

    def factorise(self, as_a_start: bool = False) -> Factorisation:
        """The cheapest factorisation that has the promised digits: `as_a_start`, only in its whitening."""
        moments, noise = self.moments, self.noise()
        factor = factorise(moments, self.columns)
        design_is_safe, fit_is_safe = safety(factor, noise, self.scores_only)
        fit_is_safe |= (
            as_a_start and design_is_safe and moments.precision == PLAIN and not factor.undecided.any()
        )
        if fit_is_safe or moments.precision == TRIPLE:
            return factor
        if design_is_safe and moments.is_small and (better := refined(factor, self.precisely)):
            return better
        # Residuals help where much cancels or a column is in doubt, but the ones must stay as they are.
        may_help = (
            not moments.is_small or factor.undecided.any() or 20 * factor.rss < moments.gram.high[-1, -1]
        )
        if design_is_safe and may_help and self.source and not factor.undecided[0]:
            factor, noise = _with_residual_columns(factor, self.source, noise)
            if safety(factor, noise, self.scores_only)[1]:
                return factor
        # A dummy in doubt is as good as aliased, and only the most bits can show that.
        is_dummy = (moments.low == 0) & (moments.high == 1)
        may_do = (design_is_safe or not moments.is_small) and not (factor.undecided & is_dummy)[:-1].any()
        for precision in (DOUBLE, TRIPLE) if may_do else (TRIPLE,):
            factor = factorise(self.precisely(precision), self.columns)
            if factor.moments.precision == TRIPLE or safety(factor, None, self.scores_only)[1]:
                break
        return factor

    def scatter_error(self) -> float:
        """The error of the cross-products about the means, relative to the columns' lengths about them."""
        moments, noise = self.moments, self.noise()
        if moments.precision > PLAIN:
            return EPSILON
        varies = moments.low < moments.high
        squares = np.maximum(moments.variation(), 1e-300)[varies]
        error = moments.rounding * moments.gram.high.diagonal()[varies] / squares
        return float((error if noise is None else error + noise[varies] / np.sqrt(squares)).max(initial=0.0))

    def refined(self) -> "Summary":
        return self if self.moments.precision > PLAIN else replace(self, moments=self.precisely(TRIPLE))

    def with_spreads(self) -> "Summary":
        """The same, read again if its centre lay so far from the means that the spreads are unsure."""
        return self if self.scatter_error() <= self.allowed_error else self.refined()

    def folds(self, parts: Sequence[Moments], folds: Folds) -> Iterator[tuple["Summary", "Summary"]]:
        """Each of the `parts` that `folds` dealt, and the rest without it. They share any second reading."""
        source, like = self.source, self.moments

        @cache
        def precise_parts() -> tuple[list[Moments], list[Moments]]:
            def work(rows: Rows) -> list[Moments]:
                return [
                    summarise_precisely(rows.take(held), TRIPLE, like)
                    for held in folds.positions(rows.places)
                ]

            assert source is not None
            found = source.fold(work, lambda a, b: list(map(merge, a, b)), True)
            return found, list(_leaving_each_out(found))

        def summary(moments: Moments, side: int, fold: int) -> Summary:
            def precisely(precision: int) -> Moments:
                return replace(precise_parts()[side][fold], low=moments.low, high=moments.high)

            return Summary(moments, self.columns, precisely, scores_only=True)

        for fold, (part, rest) in enumerate(zip(parts, _leaving_each_out(parts), strict=True)):
            yield summary(part, 0, fold), summary(rest, 1, fold)


def _leaving_each_out(parts: Sequence[Moments]) -> Iterator[Moments]:
    """Merged, since subtracting a part from the whole would cancel."""
    after = list(accumulate(parts[:0:-1], merge))
    yield after.pop()
    for before in accumulate(parts[:-1], merge):
        yield merge(before, after.pop()) if after else before


def _with_residual_columns(
    factor: Factorisation, source: RowSource, noise: Array | None
) -> tuple[Factorisation, Array]:
    """Sum again with the response and any suspected alias replaced by their residuals.

    A near-perfect fit or a redundant column then costs one more fast pass, however wide the rows.
    """
    moments, size = factor.moments, len(factor.left)
    weak = np.append(factor.undecided[:-1].nonzero()[0], size - 1)
    residuals = factor.residuals.high[:, weak]
    reach = (1 + np.log2(size) / 4) * lengths_of((factor.sizes[:, None] * residuals).T)
    # The fewest bits that keep the residuals' own rounding below the last digit promised.
    kept = factor.kept
    whitener = as_reported(factor, factor.residuals.high[:, kept], kept) / np.sqrt(factor.left[kept])
    for_coefficients = allowed_errors(factor, kept, lengths_of(whitener), moments.is_small)
    for_sigma = (SMALL_ERROR if moments.is_small else LARGE_ERROR) * factor.rss**0.5 / 2
    allowed = 0.0 if factor.undecided[-1] else for_coefficients.min(initial=for_sigma) / 2
    precision = next(
        (bits for bits in (PLAIN, ONE_SLICE) if 2.0**-bits * reach[-1] <= allowed), EXTENDED_ROWS
    )
    work = _residual_summary(moments, weak, residuals, precision)
    summed = source.fold(work, merge, extended=precision > PLAIN)
    residualiser = np.eye(size)
    residualiser[:, weak] = residuals
    noise = np.zeros(size) if noise is None else noise.copy()
    noise[weak] = 2.0**-precision * reach
    summed = replace(summed, residualiser=residualiser, low=moments.low, high=moments.high)
    return factorise(summed, factor.columns), noise


def _residual_summary(
    moments: Moments, weak: Array, residuals: Array, precision: int
) -> Callable[[Rows], Moments]:
    def work(rows: Rows) -> Moments:
        combinations = as_extended(residuals if len(weak) > 1 else residuals[:, 0])
        left = rows.times(combinations, precision).high.reshape(rows.count, -1)
        extra = len(weak) - 1
        centre = np.append(centre_of(moments, rows), np.zeros(extra))
        if not extra:
            return summarise(rows.reweighted(rows.weights, left[:, 0]), centre)
        # The residuals join the predictors, and then take the places of their originals.
        places = np.append(np.arange(rows.width - 1), rows.width - 1 + extra)
        places[weak[:-1]] = rows.width - 1 + np.arange(extra)
        longer = replace(rows, blocks=(*rows.blocks, Dense(as_extended(left[:, :-1]))))
        return summarise(longer.reweighted(rows.weights, left[:, -1]), centre).take(places)

    return work
