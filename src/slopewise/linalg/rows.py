"""Rows of a design, as the mathematics sees them.

Column 0 is always a column of ones, whether or not the model has an intercept. The predictors
follow, and the response comes last. Every matrix in `core` is laid out this way.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended, joined
from slopewise.linalg.slices import PLAIN, balanced_product
from slopewise.support.arrays import Array, spelled_out

CHUNK_CELLS = 2**18  # small enough to stay in cache, large enough that threads seldom wait on Python


@dataclass(frozen=True, slots=True, eq=False)
class Coded:
    """`width` columns, of which each row has at most one that is not zero."""

    codes: Array  # that column; `width` where there is none
    width: int
    values: ExtendedArray | None = None  # its value, if not 1

    def take(self, index: slice | Array) -> "Coded":
        return Coded(self.codes[index], self.width, None if self.values is None else self.values[index])


@dataclass(frozen=True, slots=True, eq=False)
class Rows:
    """Some consecutive usable rows. Dense parts may be views of the user's own arrays."""

    places: range | Array  # each row's place in the input
    dense: tuple[ExtendedArray, ...]  # each (n,) or (n, k)
    coded: tuple[Coded, ...] = ()
    response: ExtendedArray | None = None
    weights: Array | None = None
    order: Array | None = None  # where each column lies in (ones, dense, coded, response)
    groups: tuple[Array, ...] = ()  # codes of clusters and of absorbed effects

    @property
    def count(self) -> int:
        return len(self.places)

    @property
    def dense_width(self) -> int:
        return sum([1 if part.high.ndim == 1 else part.high.shape[1] for part in self.dense])

    @property
    def width(self) -> int:
        return 1 + self.dense_width + sum([part.width for part in self.coded]) + (self.response is not None)

    @property
    def numbers(self) -> Array:
        """`places` as an array."""
        return spelled_out(self.places)

    @property
    def rounded_parts(self) -> list[Array]:
        """The dense parts and then any response, without their low words."""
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
            tuple([part[index] for part in self.dense]),
            tuple([part.take(index) for part in self.coded]),
            None if self.response is None else self.response[index],
            None if self.weights is None else self.weights[index],
            self.order,
            tuple([codes[index] for codes in self.groups]),
        )

    def chunks(self, size: int | None = None) -> Iterator["Rows"]:
        size = size or max(1024, CHUNK_CELLS // self.width)
        if self.count <= size:
            yield self
        else:
            yield from (self.take(slice(start, start + size)) for start in range(0, self.count, size))

    def stored(self, by_column: Array) -> Array:
        """Values given in column order, rearranged as the columns are stored."""
        return by_column if self.order is None else by_column[np.argsort(self.order[: self.width])]

    def times(self, matrix: ExtendedArray, precision: int = PLAIN) -> ExtendedArray:
        """These rows times a vector or a matrix. Rows it lacks (the response's) count as zero."""
        missing = self.width - len(matrix.high)
        if missing > 0:
            matrix = matrix.each(lambda word: np.concatenate([word, np.zeros((missing, *word.shape[1:]))]))
        if precision <= PLAIN:
            return as_extended(self._plain_times(self.stored(matrix.high[: self.width])))
        matrix = matrix[: self.width].each(self.stored)
        return joined(
            [
                chunk._extended_times(matrix, precision)
                for chunk in self.chunks(
                    max(1024, CHUNK_CELLS // (2 + self.dense_width + matrix.high[0].size))
                )
            ],
            np.concatenate,
        )

    def _plain_times(self, matrix: Array) -> Array:
        """Worked on transposed, so that long runs of memory lie along the rows of data."""
        out, matrix = np.empty((*matrix.shape[1:], self.count)), matrix.T
        parts, at = [part.high for part in self.dense], 1 + self.dense_width
        is_one_block = len(parts) == 1 and parts[0].dtype == np.float64
        size = max(4_096, CHUNK_CELLS // (matrix[..., 0].size + (0 if is_one_block else at) or 1))
        slopes = np.ascontiguousarray(matrix[..., 1:at])
        has_response = self.response is not None and matrix[..., -1].any()
        for start in range(0, self.count, size):
            span = slice(start, start + size)
            some = out[..., span]
            if at == 2:
                np.multiply(slopes, parts[0][span].reshape(-1), out=some)
            else:
                np.matmul(
                    slopes,
                    parts[0][span].T
                    if is_one_block
                    else stacked([part[span] for part in parts], some.shape[-1]),
                    out=some,
                )
            some += matrix[..., :1]
            if has_response and self.response is not None:
                some += matrix[..., -1:] * self.response.high[span]
        for part in self.coded:
            table = np.concatenate(
                [matrix[..., at : at + part.width], np.zeros_like(matrix[..., :1])], axis=-1
            )
            picked = table.take(part.codes, axis=-1)
            out += picked if part.values is None else picked * part.values.high
            at += part.width
        return out.T

    def _extended_times(self, matrix: ExtendedArray, precision: int) -> ExtendedArray:
        at = 1 + self.dense_width
        columns = self.panel(with_response=True)
        used = np.r_[:at, self.width - 1 : self.width] if self.response is not None else np.arange(at)
        sizes = np.abs(columns.high).max(axis=1, initial=0)
        # A row that cannot be computed must not cost the others their digits.
        if not np.isfinite(sizes).all():
            sizes = np.nan_to_num(np.abs(columns.high), posinf=0.0).max(axis=1)
        total = balanced_product(columns.T, matrix[used], sizes, precision)
        for part in self.coded:
            table = matrix[at : at + part.width].each(
                lambda word: np.concatenate([word, 0 * matrix.high[:1]])
            )
            picked = table[part.codes].padded(2)
            total = total + (picked if part.values is None else (picked.T * part.values).T)
            at += part.width
        return total

    def panel(self, with_response: bool) -> ExtendedArray:
        """The ones and the dense columns, one to a row of the result, in float64."""
        parts = [as_extended(np.ones(self.count)), *self.dense]
        if with_response and self.response is not None:
            parts.append(self.response)
        return joined(parts, lambda words: stacked(words, self.count))

    def matrix(self) -> Array:
        """The ones and the predictors as a plain (n, columns) array."""
        at = 1 + self.dense_width
        out = np.zeros((self.count, self.width - (self.response is not None)))
        out[:, 0], column = 1.0, 1
        for dense in self.dense:
            block = dense.high[:, None] if dense.high.ndim == 1 else dense.high
            out[:, column : column + block.shape[1]] = block
            column += block.shape[1]
        for part in self.coded:
            rows = np.flatnonzero(part.codes < part.width)
            out[rows, at + part.codes[rows]] = 1.0 if part.values is None else part.values.high[rows]
            at += part.width
        return out if self.order is None else out[:, self.order[: out.shape[1]]]

    def reweighted(self, weights: Array | None, response: Array) -> "Rows":
        return replace(self, weights=weights, response=as_extended(response))


def stacked(parts: Sequence[Array], count: int) -> Array:
    """Columns and blocks of columns, transposed into the rows of one float64 array."""
    blocks = [part[None] if part.ndim == 1 else part.T for part in parts]
    out = np.empty((sum(map(len, blocks)), count))
    return np.concatenate(blocks, out=out) if blocks else out
