"""Two-stage least squares: each instrumented column gives way to its projection on the instruments.

Every stage is plain least squares on some columns of one summary, so each has the guard on its digits.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from operator import add

import numpy as np

from slopewise.linalg.blocks import Block, Dense
from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.factorisation import EXTENDED_ROWS, Columns, Factorisation, precision_for
from slopewise.linalg.moments import merge, summarise
from slopewise.linalg.projection import Projection
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import ChangedRows, RowSource
from slopewise.linalg.summary import Summary
from slopewise.linalg.whitening import residuals
from slopewise.support.arrays import Array


class AlreadyProjected(Projection):
    """For rows that a projection has been through: it changes nothing, but counts as that one does."""

    def __init__(self, made: Projection) -> None:
        self.made, self.rank, self.counted = made, made.rank, dict[int, int]()

    def leverage(self, rows: Rows) -> Array | float:
        return self.made.leverage(rows)

    def clustered_rank(self, source: RowSource, clusters: int) -> int:
        if clusters not in self.counted:
            self.counted[clusters] = self.made.clustered_rank(source, clusters)
        return self.counted[clusters]


def narrowed(columns: Array, rows: Rows) -> Rows:
    """The ones, some predictors in their own order, and any column as the response."""
    assert rows.response is not None
    blocks, response, start = list[Block](), rows.response, 1
    for block in rows.blocks:
        own = columns[(columns >= start) & (columns < start + block.width)] - start
        if start <= columns[-1] < start + block.width:
            own, response = own[:-1], _filled(block, rows.count)[:, columns[-1] - start]
        if len(own):
            run = slice(own[0], own[-1] + 1) if own[-1] - own[0] == len(own) - 1 else own
            blocks.append(block if len(own) == block.width else Dense(_filled(block, rows.count)[:, run]))
        start += block.width
    return replace(rows, blocks=tuple(blocks), response=response)


def _filled(block: Block, count: int) -> ExtendedArray:
    return block.filled_in().each(lambda word: word.reshape(count, -1).astype(np.float64, copy=False))


def _columns_at(given: Columns, at: Array) -> Columns:
    return replace(
        given,
        rounded=None if given.rounded is None else given.rounded[at],
        tolerance=None if given.tolerance is None else given.tolerance[at],
        giving_way=tuple(np.flatnonzero(np.isin(at[:-1], given.giving_way)).tolist()),
    )


def part_of(summary: Summary, columns: Array) -> Summary:
    assert summary.source is not None
    source = ChangedRows(summary.source, partial(narrowed, columns))
    return Summary.of(summary.moments.take(columns), _columns_at(summary.columns, columns), source)


@dataclass(frozen=True, slots=True, eq=False)
class FirstStages:
    """Sets each instrumented column to its first stage's fitted values."""

    instrumented: Array
    stages: tuple[tuple[ExtendedArray, int], ...]  # coefficients for the `known` columns, and their precision
    known: Array  # the ones, the other terms and the instruments; then the response
    width: int  # of the model's own columns, with the ones

    @staticmethod
    def of(instrumented: Array, factors: list[Factorisation], known: Array, width: int) -> "FirstStages":
        stages = [
            (each.coefficients, EXTENDED_ROWS if each.moments.is_small else each.residual_precision)
            for each in factors
        ]
        return FirstStages(instrumented, tuple(stages), known, width)

    def fitted(self, rows: Rows) -> list[Block]:
        known = narrowed(self.known, rows)
        return [Dense(known.times(*stage)) for stage in self.stages]

    def beside(self, rows: Rows) -> Rows:
        """The model's own columns, and then the fitted values."""
        own = narrowed(np.append(np.arange(self.width), self.known[-1]), rows)
        return replace(own, blocks=(*own.blocks, *self.fitted(rows)))

    def instead(self, beside: Rows) -> Rows:
        """From `beside`: the model's columns, with the fitted values in the places of their originals."""
        fitted, blocks, start = beside.blocks[-len(self.stages) :], list[Block](), 1
        for at, block in zip([*self.instrumented, self.width], [*fitted, None], strict=True):
            blocks += narrowed(np.r_[0, start:at, beside.width - 1], beside).blocks
            blocks += [block] if block else []
            start = at + 1
        return replace(beside, blocks=tuple(blocks))

    def summaries(self, whole: Summary) -> tuple[Summary, Summary]:
        """Of the rows `beside` and `instead`, from one pass."""
        assert whole.source is not None
        origins = np.r_[: self.width, self.instrumented, self.known[-1]]
        source, shift = ChangedRows(whole.source, self.beside).cached(), whole.moments.shift[origins]
        moments = source.fold(
            lambda rows: summarise(rows, np.append(shift[rows.dense_columns[1:]], shift[-1])), merge, True
        )
        columns = _columns_at(whole.columns, origins)
        is_fitted = np.isin(np.arange(len(origins)), self.width + np.arange(len(self.stages)))
        columns = replace(
            columns, rounded=is_fitted if columns.rounded is None else columns.rounded | is_fitted
        )
        swapped = np.append(np.arange(self.width), len(origins) - 1)
        swapped[self.instrumented] = np.flatnonzero(is_fitted)
        return Summary.of(moments, columns, source), Summary.of(
            moments.take(swapped), _columns_at(columns, swapped), ChangedRows(source, self.instead)
        )


def errors_of(factor: Factorisation, own: Summary, width: int) -> tuple[Callable[[Rows], Array], float, int]:
    """The residuals, by the real columns and not the fitted ones; their sum of squares; their precision."""
    b, moments = factor.coefficients, own.moments
    assert own.source is not None

    def errors(precision: int, rows: Rows) -> Array:
        return residuals(narrowed(np.append(np.arange(width), rows.width - 1), rows), b, precision)

    @cache
    def squares(precision: int) -> float:
        assert own.source is not None
        return float(own.source.fold(lambda rows: rows.w @ errors(precision, rows) ** 2, add, True))

    precision = factor.residual_precision
    precision = max(precision, precision_for(b.high, moments, squares(precision) ** 0.5))
    return partial(errors, precision), squares(precision), precision
