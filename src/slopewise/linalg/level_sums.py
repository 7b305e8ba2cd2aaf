"""Each column's sums by the levels of absorbed factors, at the cost of the rows' non-zero entries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from slopewise.linalg.blocks import Dense
from slopewise.linalg.effects import NormalEquations
from slopewise.linalg.kernels import by_code
from slopewise.linalg.moments import cross_products
from slopewise.linalg.rows import Rows
from slopewise.support.arrays import Array

FEWEST_WORTH_DEFERRING = 4  # scattered columns


def dense_lines(rows: Rows) -> Array:
    """Where the dense predictors and the response lie among the columns (X, y)."""
    return np.append(rows.dense_columns[1:] - 1, rows.width - 2)


@dataclass(frozen=True, slots=True, eq=False)
class LevelSums:
    """Of the columns (X, y): the dense ones about a centre, and the `scattered` ones as they are."""

    level_weights: tuple[Array, ...]
    sums: list[Array]  # for each factor: (columns, levels)
    scattered: Array
    gram: Array  # the columns' cross-products; zero for one factor and dense columns, unless asked for
    codes: list[tuple[Array, ...]]  # of each batch, if there are several factors, as are the weights
    weights: list[Array]

    @staticmethod
    def of(
        sizes: Sequence[int], centre: Array, defers: bool, rows: Rows, with_gram: bool = False
    ) -> "LevelSums":
        if not defers or rows.width - 2 - rows.dense_width < FEWEST_WORTH_DEFERRING:
            rows = replace(rows, blocks=tuple([Dense(block.filled_in()) for block in rows.blocks]))
        lines, codes, is_crossed = dense_lines(rows), rows.groups[: len(sizes)], len(sizes) > 1
        dense = by_code.sums(rows.rounded_parts, np.append(0.0, centre[lines]), rows.w, codes, sizes)
        sums, scattered = [each[1:] for each in dense], np.delete(np.arange(len(centre)), lines)
        if len(scattered):
            places, columns, values = rows.entries()
            values = values if rows.weights is None else values * rows.weights.take(places)
            for at, (keys, size) in enumerate(zip(codes, sizes, strict=True)):
                cells = keys.astype(np.intp).take(places) * len(centre) + (columns - 1)
                table = np.bincount(cells, values, size * len(centre)).astype(float, copy=False)
                sums[at] = table.reshape(size, -1).T
                sums[at][lines] = dense[at][1:]
        gram = np.zeros((1, 1))
        if with_gram or is_crossed or len(scattered):
            gram = cross_products(rows, centre[lines]).gram.high[1:, 1:]
        weights = [rows.weights] if is_crossed and rows.weights is not None else []
        return LevelSums(
            tuple([each[0].copy() for each in dense]), sums, scattered, gram, [codes] * is_crossed, weights
        )

    def __add__(self, other: "LevelSums") -> "LevelSums":
        return LevelSums(
            tuple(map(np.add, self.level_weights, other.level_weights)),
            list(map(np.add, self.sums, other.sums)),
            self.scattered,
            self.gram + other.gram,
            self.codes + other.codes,
            self.weights + other.weights,
        )

    @property
    def spread(self) -> Array:
        spread: Array = np.sqrt(self.gram.diagonal())
        return spread

    def equations(self) -> NormalEquations:
        """For several factors."""
        codes = [np.concatenate(each) for each in zip(*self.codes, strict=True)]
        return NormalEquations(
            codes, np.concatenate(self.weights) if self.weights else None, self.level_weights
        )

    def means(self) -> tuple[tuple[Array, ...], Array]:
        """For one factor, what `NormalEquations.solve` gives for several."""
        means = self.sums[0] / self.level_weights[0]
        return (means,), means @ self.sums[0].T if self.gram.any() else self.gram
