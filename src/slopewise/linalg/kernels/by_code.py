"""Dense columns and the codes of their rows: by the compiled loops where they serve, or else by NumPy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from slopewise.linalg.kernels import library
from slopewise.linalg.kernels.by_row import FEWEST_ROWS
from slopewise.support.arrays import Array, stacked
from slopewise.support.errors import SlopewiseError

ENTRIES_AT_ONCE = 2**21


def _is_compiled(parts: Sequence[Array], count: int) -> bool:
    return count >= FEWEST_ROWS and library.is_loaded() and all(part.dtype == np.float64 for part in parts)


def _described(arrays: Sequence[Array]) -> Array:
    fields = [library.described(each, each.shape[1] if each.ndim == 2 else 1) for each in arrays]
    return np.array(fields, np.int64)


def _paired(codes: Sequence[Array], tables: Sequence[Array], axis: int) -> Array:
    """The loops check no bounds, and a source that changed between passes could have new codes."""
    for own, table in zip(codes, tables, strict=True):
        if not 0 <= own.min() <= own.max() < table.shape[axis]:
            raise SlopewiseError(
                "A column of groups changed while it was being read. Fit a copy of the data."
            )
    return _described([each for pair in zip(codes, tables, strict=True) for each in pair])


def _scaling(parts: Sequence[Array], centre: Array, values: Array) -> tuple[Any, ...]:
    given = (np.ascontiguousarray(each, np.float64) for each in (centre, values))
    return _described(parts), len(parts), len(values), *given, len(centre)


def scaled(parts: Sequence[Array], centre: Array, values: Array) -> Array:
    """A line for the ones and for each column, less its `centre` and times `values`."""
    panel = stacked([np.ones(len(values)), *parts], len(values))
    panel[1:] -= centre[1:, None]
    panel *= values
    return panel


def sums(
    parts: Sequence[Array], centre: Array, values: Array, codes: Sequence[Array], sizes: Sequence[int]
) -> list[Array]:
    """Of the `scaled` lines, by each factor's codes: (columns, levels)."""
    if not _is_compiled(parts, len(values)):
        panel = scaled(parts, centre, values)
        return [
            np.array([np.bincount(keys, line, size) for line in panel])
            for keys, size in zip((each.astype(np.intp, copy=False) for each in codes), sizes, strict=True)
        ]
    tables = [np.zeros((size, len(centre))) for size in sizes]
    strip = np.empty(library.call("rows_in_a_strip") * len(centre))
    library.call(
        "sum_by_code", *_scaling(parts, centre, values), _paired(codes, tables, 0), len(tables), strip
    )
    return [table.T for table in tables]


def demeaned(
    parts: Sequence[Array], lines: Array, centre: Array, effects: Sequence[Array], codes: Sequence[Array]
) -> Array:
    """A line for each column, less its own of the `lines` of `centre` and of each factor's effects."""
    count = len(codes[0])
    if not _is_compiled(parts, count):
        left = stacked(parts, count)
        left -= centre[lines, None]
        for effect, keys in zip(effects, (each.astype(np.intp, copy=False) for each in codes), strict=True):
            for column, line in zip(left, lines, strict=True):
                column -= np.ascontiguousarray(effect[line]).take(keys)
        return left
    left = np.empty((len(lines), count))
    offsets = np.empty(library.call("rows_in_a_strip") * len(codes), np.int64)
    given = _described(parts), len(parts), count, np.ascontiguousarray(centre), lines.astype(np.int64)
    library.call("subtract_by_code", *given, _paired(codes, effects, 1), len(codes), offsets, left)
    return left


def moving_sums(parts: Sequence[Array], centre: Array, values: Array, span: int) -> Array:
    """Of the `scaled` lines."""
    if not _is_compiled(parts, len(values)):
        return windows_of(scaled(parts, centre, values), span)
    out = np.empty((len(values) + span - 1, len(centre)))
    library.call("moving_sums", *_scaling(parts, centre, values), span, out)
    return out.T


def windows_of(lines: Array, span: int) -> Array:
    """Each line's sum over every window of `span` places that holds any of it."""
    running = np.zeros((len(lines), lines.shape[1] + 2 * span - 1))
    running[:, span : span + lines.shape[1]] = lines
    np.cumsum(running, axis=1, out=running)
    windows: Array = running[:, span:] - running[:, :-span]
    return windows


def window_products(matrix: Any, span: int) -> Array:
    """The cross-products of a CSR matrix's moving sums, which are never formed."""
    from scipy import sparse

    count, order = matrix.shape
    if library.is_loaded() and matrix.nnz < 2**31:
        lagged: Any = np.zeros((order, order))
        places = np.arange(float(count)).repeat(np.diff(matrix.indptr))
        given = (np.ascontiguousarray(each, np.int32) for each in (matrix.indptr, matrix.indices))
        library.call("lagged_pairs", *given, places, matrix.data, count, span, order, lagged)
    else:
        lags = range(min(span, count))
        shared = [float(lag and span - lag) for lag in lags]
        overlaps = sparse.diags_array(
            shared, offsets=[-lag for lag in lags], shape=(count, count), format="csr"
        )
        step = max(1, ENTRIES_AT_ONCE * count // (span * matrix.nnz + 1))
        pieces = (slice(start, start + step) for start in range(0, count, step))
        lagged = sum((matrix[at].T.tocsr() @ (overlaps[at] @ matrix)).toarray() for at in pieces)
    products: Array = lagged + lagged.T + span * (matrix.T @ matrix).toarray()
    return products
