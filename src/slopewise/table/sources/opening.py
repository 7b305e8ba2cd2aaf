"""Whatever a user passes as data, as a table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import counted, named, quoted
from slopewise.table.base import Table
from slopewise.table.sources import partitioned
from slopewise.table.sources.columns import as_array, library_of
from slopewise.table.sources.files import is_paths, open_files
from slopewise.table.sources.lazy import LazyTable
from slopewise.table.sources.memory import MemoryTable
from slopewise.table.sources.overrides import Overrides


def as_table(data: Any) -> Table:
    if isinstance(data, Table):
        return data
    if is_paths(data):
        return open_files(data, Overrides())
    if isinstance(data, pl.LazyFrame):
        return LazyTable(data)
    if library_of(data) == "dask" and hasattr(data, "columns"):
        return partitioned.PartitionedTable(
            [str(name) for name in data.columns], data.to_delayed(), in_memory
        )
    return in_memory(data)


def has_named_columns(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    if library_of(data) in ("pandas", "dask"):
        return any(isinstance(name, str) for name in getattr(data, "columns", ()))
    is_records = isinstance(data, list) and len(data) > 0 and isinstance(data[0], Mapping)
    return (
        is_records
        or is_paths(data)
        or isinstance(data, Table | Mapping | pl.DataFrame | pl.LazyFrame)
        or hasattr(data, "column_names")
    )


def in_memory(data: Any) -> MemoryTable:
    columns = columns_of(data)
    if columns is None:
        raise SlopewiseError(
            f"Cannot use {quoted(type(data).__name__)} as data. Give a path, a frame or a dict of columns; "
            "for bare arrays there is fit_xy."
        )
    return MemoryTable(columns)


def columns_of(data: Any) -> dict[str, Any] | None:
    """The columns of anything in memory that has named ones. Single values stand for a whole column."""
    if isinstance(data, pl.DataFrame):
        return data.to_dict()
    if library_of(data) == "pyarrow" and hasattr(data, "column_names"):
        pairs = list(zip(data.column_names, data.columns, strict=True))
    elif isinstance(data, Mapping) or (library_of(data) == "pandas" and hasattr(data, "columns")):
        pairs = list(data.items())
    elif isinstance(data, np.ndarray) and data.dtype.names:
        pairs = [(name, data[name]) for name in data.dtype.names]
    elif isinstance(data, list) and data and all(isinstance(record, Mapping) for record in data):
        pairs = [
            (name, [record.get(name) for record in data])
            for name in {name: None for record in data for name in record}
        ]
    else:
        return None
    columns = {str(name): values for name, values in pairs}
    if len(columns) < len(pairs):
        twice = [name for name, times in Counter(str(name) for name, _ in pairs).items() if times > 1]
        raise SlopewiseError(f"More than one column is named {named(twice)}. Rename them.")
    single = {
        name
        for name, values in columns.items()
        if isinstance(values, str) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0
    }
    length = next((len(values) for name, values in columns.items() if name not in single), 1)
    return columns | {name: [columns[name]] * length for name in single}


def of_arrays(
    predictors: Any, others: Mapping[str, Any], names: Sequence[str] | None = None
) -> tuple[Table, list[str]]:
    """A table of X beside `others`, and X's column names: its own, else `names`, else x1, x2..."""
    if library_of(predictors) == "dask":
        width = predictors.shape[1] if predictors.ndim == 2 else 1
        own = [
            str(name) for name in getattr(predictors, "columns", names or [f"x{i + 1}" for i in range(width)])
        ]
        part_table = partial(_part_table, own, list(others))
        return partitioned.of_arrays([predictors, *others.values()], part_table, [*own, *others]), own
    if has_named_columns(predictors):
        if (columns := columns_of(predictors)) is None:
            raise SlopewiseError(
                "X must be an array or a frame in memory. For a file or a lazy frame, use fit with a formula."
            )
        return MemoryTable(columns | dict(others)), list(columns)
    if hasattr(predictors, "tocsr"):
        from slopewise.table.sources.sparse import SparseTable

        own = _positional(predictors.shape[1], names)
        return SparseTable(others, predictors.tocsr(), own), own
    matrix = as_array(predictors, "X")
    if matrix.ndim < 2:
        matrix = matrix.reshape(-1, 1) if names is None or len(names) == 1 else matrix.reshape(1, -1)
    if matrix.ndim > 2:
        raise SlopewiseError(f"X must have rows and columns, but has shape {matrix.shape}.")
    own = _positional(matrix.shape[1], names)
    if matrix.dtype.kind not in "fiub":
        return MemoryTable(dict(zip(own, matrix.T, strict=True)) | dict(others)), own
    return MemoryTable(others, matrix, own), own


def _positional(width: int, names: Sequence[str] | None) -> list[str]:
    if names is not None and len(names) != width:
        raise SlopewiseError(
            f"X has {counted(width, 'column')}, but the model needs {len(names)}: {named(names)}."
        )
    return [f"x{i + 1}" for i in range(width)] if names is None else list(names)


def _part_table(names: Sequence[str], others: Sequence[str], arrays: Sequence[Any]) -> MemoryTable:
    table = of_arrays(arrays[0], dict(zip(others, arrays[1:], strict=True)), names)[0]
    assert isinstance(table, MemoryTable)
    return table
