"""Rows of a design, as the mathematics sees them.

Column 0 is always a column of ones, whether or not the model has an intercept. The blocks of
predictors follow, and the response comes last. Every vector and matrix is laid out this way.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from slopewise.linalg.blocks import Block, Coded, Dense, Scattered, Sparse
from slopewise.linalg.extended import ExtendedArray, as_extended, joined
from slopewise.linalg.kernels import by_row
from slopewise.linalg.slices import PLAIN, balanced_product
from slopewise.support.arrays import Array, spelled_out, stacked

CHUNK_CELLS = 2**18  # small enough to stay in cache, large enough that threads seldom wait on Python


@dataclass(frozen=True, slots=True, eq=False)
class Rows:
    """Some consecutive usable rows."""

    places: range | Array  # each row's place in the input
    blocks: tuple[Block, ...]
    response: ExtendedArray | None = None
    weights: Array | None = None
    groups: tuple[Array, ...] = ()  # codes of absorbed effects, then of clusters
    offset: Array | None = None  # added to the linear predictor
    trials: Array | None = None  # of which the response is a share; `weights` include them

    @property
    def count(self) -> int:
        return len(self.places)

    @property
    def width(self) -> int:
        return 1 + sum([block.width for block in self.blocks]) + (self.response is not None)

    @property
    def dense(self) -> list[ExtendedArray]:
        return [block.values for block in self.blocks if isinstance(block, Dense)]

    @property
    def coded(self) -> list[Coded]:
        return [block for block in self.blocks if isinstance(block, Coded)]

    @property
    def sparse(self) -> list[Sparse]:
        return [block for block in self.blocks if isinstance(block, Sparse)]

    @property
    def dense_width(self) -> int:
        return sum([block.width for block in self.blocks if isinstance(block, Dense)])

    @property
    def scattered_entries(self) -> int:
        """How many the coded and sparse blocks hold."""
        return len(self.coded) * self.count + sum([int(block.matrix.nnz) for block in self.sparse])

    @property
    def dense_columns(self) -> Array:
        """Where the ones and the dense predictors lie."""
        is_dense = [True, *[isinstance(block, Dense) for block in self.blocks]]
        if all(is_dense):
            return np.arange(1 + self.dense_width)
        return np.repeat(is_dense, [1, *[block.width for block in self.blocks]]).nonzero()[0]

    def scattered(self) -> list[tuple[slice, Scattered]]:
        """The blocks that are not dense, each with its columns."""
        found, at = list[tuple[slice, Scattered]](), 1
        for block in self.blocks:
            columns = slice(at, at := at + block.width)
            if not isinstance(block, Dense):
                found.append((columns, block))
        return found

    def entries(self) -> tuple[Array, Array, Array]:
        """The row, column and value of each entry in the scattered blocks."""
        found = [(span.start, *block.entries()) for span, block in self.scattered()]
        return (
            np.concatenate([places for _, places, _, _ in found]),
            np.concatenate([start + columns.astype(np.intp) for start, _, columns, _ in found]),
            np.concatenate([values for _, _, _, values in found]),
        )

    @property
    def numbers(self) -> Array:
        """`places` as an array."""
        return spelled_out(self.places)

    @property
    def rounded_parts(self) -> list[Array]:
        """The dense blocks and then any response, without their low words."""
        return [part.high for part in (*self.dense, self.response) if part is not None]

    @property
    def y(self) -> Array:
        assert self.response is not None
        return self.response.high.astype(np.float64, copy=False)

    @property
    def w(self) -> Array:
        return np.ones(self.count) if self.weights is None else self.weights

    def take(self, index: slice | Array) -> "Rows":
        return Rows(
            self.places[index] if isinstance(index, slice) else self.numbers[index],
            tuple([block.take(index) for block in self.blocks]),
            None if self.response is None else self.response[index],
            None if self.weights is None else self.weights[index],
            tuple([codes[index] for codes in self.groups]),
            None if self.offset is None else self.offset[index],
            None if self.trials is None else self.trials[index],
        )

    def reweighted(self, weights: Array | None, response: Array) -> "Rows":
        return Rows(self.places, self.blocks, as_extended(response), weights, self.groups)

    def chunks(self, size: int | None = None) -> Iterator["Rows"]:
        """By default, few enough rows to fill in every column."""
        size = size or max(1024, CHUNK_CELLS // self.width)
        if self.count <= size:
            yield self
        else:
            yield from (self.take(slice(start, start + size)) for start in range(0, self.count, size))

    def panel(self, with_response: bool) -> ExtendedArray:
        """The ones and the dense columns, one to a row of the result, in float64."""
        parts = [as_extended(np.ones(self.count)), *self.dense]
        if with_response and self.response is not None:
            parts.append(self.response)
        return joined(parts, lambda words: stacked(words, self.count))

    def filled_in(self) -> ExtendedArray:
        """A fresh copy of every predictor and the response, one to a row of the result."""
        assert self.response is not None
        parts = [*[block.filled_in() for block in self.blocks], self.response]
        return joined(parts, lambda words: stacked(words, self.count))

    def matrix(self) -> Array:
        """The ones and the predictors as a plain (n, columns) array."""
        return np.column_stack([np.ones(self.count), *[block.filled_in().high for block in self.blocks]])

    def times(self, matrix: ExtendedArray, precision: int = PLAIN) -> ExtendedArray:
        """X·B, for a vector or a matrix. A row of it beyond the predictors multiplies the response."""
        if matrix.high.ndim == 1:
            uses_response = self._uses_response(len(matrix.high))
            blocks = (*self.blocks, Dense(self.response)) if self.response and uses_response else self.blocks
            if by_row.suit(blocks, self.count) and (precision > PLAIN or by_row.beat_blas(blocks)):
                return by_row.times(blocks, self.count, matrix, 1 + (precision > PLAIN))
        if precision <= PLAIN:
            return as_extended(self._plain_times(matrix.high.T).T)
        filled = 2 + self.dense_width + sum([block.width for block in self.sparse])
        chunks = self.chunks(max(1024, CHUNK_CELLS // (filled + matrix.high[0].size)))
        return joined([chunk._precise_times(matrix, precision) for chunk in chunks], np.concatenate)

    def _uses_response(self, length: int) -> bool:
        return self.response is not None and length == self.width

    def _plain_times(self, matrix: Array) -> Array:
        """Worked on transposed, so that long runs of memory lie along the rows of data."""
        out, parts = np.empty((*matrix.shape[:-1], self.count)), [part.high for part in self.dense]
        slopes = matrix.take(self.dense_columns[1:], axis=-1)
        width, is_one_block = slopes.shape[-1], len(parts) == 1 and parts[0].dtype == np.float64
        size = max(4_096, CHUNK_CELLS // (matrix[..., 0].size + (0 if is_one_block else width) or 1))
        has_response = self._uses_response(matrix.shape[-1]) and matrix[..., -1].any()
        for start in range(0, self.count, size):
            span = slice(start, start + size)
            some = out[..., span]
            if width == 1:
                np.multiply(slopes, parts[0][span].reshape(-1), out=some)
            elif is_one_block:
                np.matmul(slopes, parts[0][span].T, out=some)
            else:
                np.matmul(slopes, stacked([part[span] for part in parts], some.shape[-1]), out=some)
            some += matrix[..., :1]
            if has_response and self.response is not None:
                some += matrix[..., -1:] * self.response.high[span]
        for columns, block in self.scattered():
            out += block.times(matrix[..., columns])
        return out

    def _precise_times(self, matrix: ExtendedArray, precision: int) -> ExtendedArray:
        has_response = self._uses_response(len(matrix.high))
        panel = self.panel(has_response)
        used = np.append(self.dense_columns, -1) if has_response else self.dense_columns
        sizes = np.abs(panel.high).max(axis=1, initial=0)
        # A row that cannot be computed must not cost the others their digits.
        if not np.isfinite(sizes).all():
            sizes = np.nan_to_num(np.abs(panel.high), posinf=0.0).max(axis=1)
        total = balanced_product(panel.T, matrix[used], sizes, precision)
        for columns, block in self.scattered():
            total = total + block.times_precisely(matrix[columns], precision)
        return total

    def sums(self, values: Array) -> Array:
        """Xᵀ·values."""
        sums = [values.sum(keepdims=True)]
        for block in self.blocks:
            sums.append(
                np.atleast_1d(values @ block.values.high) if isinstance(block, Dense) else block.sums(values)
            )
        return np.concatenate(sums)

    def centred_panel(self, centre: Array) -> Array:
        """`panel` without the response, each column less its own one of `centre`."""
        panel = stacked([np.ones(self.count), *[part.high for part in self.dense]], self.count)
        panel -= centre[self.dense_columns, None]
        return panel

    def quadratic_form(self, matrix: Array, centre: Array) -> Array:
        """xᵀVx for each row, with the dense columns taken about `centre`. V is symmetric."""
        if by_row.suit(self.blocks, self.count) and by_row.beat_blas(self.blocks, is_quadratic=True):
            return by_row.quadratic_form(self.blocks, self.count, matrix, centre)
        chunks = self.chunks(max(1024, CHUNK_CELLS // (2 + self.dense_width + len(self.scattered()))))
        return np.concatenate([chunk._quadratic_form(matrix, centre) for chunk in chunks])

    def _quadratic_form(self, matrix: Array, centre: Array) -> Array:
        dense, panel, scattered = self.dense_columns, self.centred_panel(centre), self.scattered()
        half = matrix[dense[:, None], dense] @ panel
        for columns, block in scattered:
            half += block.times(2 * matrix[dense, columns])
        forms: Array = np.einsum("ij,ij->j", half, panel)
        for at, (columns, block) in enumerate(scattered):
            for others, other in scattered[at:]:
                forms += _pairs(block, other, matrix[columns, others])
        return forms


def _pairs(a: Scattered, b: Scattered, matrix: Array) -> Array:
    """What two blocks add to xᵀVx: aᵀVb for each row, twice over unless they are one block."""
    if isinstance(a, Coded) and isinstance(b, Coded):
        if a is b:
            return a.scaled(a.times(matrix.diagonal()))
        table = np.pad(2 * matrix, (0, 1))
        return a.scaled(b.scaled(table.take(a.codes.astype(np.intp) * (b.width + 1) + b.codes)))
    assert isinstance(a, Sparse) and a is b
    starts, columns, values = a.matrix.indptr, a.matrix.indices.astype(np.intp), a.matrix.data
    rows = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    products, first, gap = values * matrix.diagonal().take(columns), np.arange(len(values)), 0
    while len(first := first[first + (gap := gap + 1) < starts[rows[first] + 1]]):
        products[first] += 2 * values[first + gap] * matrix[columns[first], columns[first + gap]]
    return np.bincount(rows, values * products, len(starts) - 1)
