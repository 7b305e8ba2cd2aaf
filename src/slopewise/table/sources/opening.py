"""Whatever a user passes as data, as a table."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import polars as pl

from slopewise.support.advice import Advice
from slopewise.support.errors import SlopewiseError
from slopewise.support.forks import require_polars
from slopewise.support.phrases import counted, named, quoted, unused_name
from slopewise.table.base import Table
from slopewise.table.sources.alignment import check_aligned
from slopewise.table.sources.columns import as_array, library_of, of_records
from slopewise.table.sources.files import is_paths, open_files
from slopewise.table.sources.memory import MemoryTable
from slopewise.table.sources.overrides import Overrides


def as_table(data: Any, one_pass: bool = False) -> Table:
    """`one_pass` says that nothing need be kept for a second reading, unless a fit begins on the rows."""
    if isinstance(data, Table):
        data.check_readable()
        return data
    if is_paths(data):
        require_polars()
        return open_files(data, Overrides())
    if isinstance(data, pl.LazyFrame):
        from slopewise.table.sources.lazy.queries import QueryTable

        return QueryTable(data, one_pass)
    if _is_frame(data, "dask"):
        from slopewise.table.sources.partitioned import graphs
        from slopewise.table.sources.partitioned.table import PartitionedTable

        return PartitionedTable([str(name) for name in data.columns], graphs.of_frame(data, in_memory))
    return in_memory(data)


def _is_frame(data: Any, library: str) -> bool:
    """A series may have a label called columns, and a Dask series has the attribute."""
    return library_of(data) == library and hasattr(data, "columns") and data.ndim == 2


def has_named_columns(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    if library_of(data) in ("pandas", "dask"):
        return _is_frame(data, library_of(data)) and any(isinstance(name, str) for name in data.columns)
    return (
        _is_records(data)
        or is_paths(data)
        or isinstance(data, Table | Mapping | pl.DataFrame | pl.LazyFrame)
        or hasattr(data, "column_names")
    )


def _is_records(data: Any) -> bool:
    return isinstance(data, list) and len(data) > 0 and all(isinstance(each, Mapping) for each in data)


def names_in(X: Any) -> list[str]:
    """What a frame's columns will be called. A bare array has no names, nor has a source that is not read."""
    names: Iterable[object] = ()
    if isinstance(X, np.ndarray):
        names = X.dtype.names or ()
    elif isinstance(X, Mapping):
        names = X
    elif _is_records(X):
        names = {name for record in X for name in record}
    elif isinstance(X, pl.DataFrame):
        names = X.columns
    elif _is_frame(X, "pandas") or _is_frame(X, "dask"):
        names = X.columns if has_named_columns(X) else _numbered_names(len(X.columns))
    elif hasattr(X, "column_names"):
        names = X.column_names
    return list(map(str, names))


def responses_in(Y: Any) -> list[Any]:
    """Each column of an array or a frame. Those of pandas keep their index, by which pairing is checked."""
    if _is_frame(Y, "pandas"):
        return [column for _, column in Y.items()]
    if has_named_columns(Y) and (columns := columns_of(Y)) is not None:
        return list(columns.values())
    if (matrix := as_array(Y, "Y")).ndim != 2:
        raise SlopewiseError(f"Y must have a column for each response, but has shape {matrix.shape}.")
    return list(matrix.T)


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
    elif isinstance(data, Mapping):
        pairs = list(_paired(data).items())
    elif _is_frame(data, "pandas"):
        pairs = list(data.items())
    elif isinstance(data, np.ndarray) and data.dtype.names:
        pairs = [(name, data[name]) for name in data.dtype.names]
    elif _is_records(data):
        pairs = list(of_records(data).items())
    else:
        return None
    columns = {str(name): values for name, values in pairs}
    if len(columns) < len(pairs):
        twice = _repeated(str(name) for name, _ in pairs)
        raise SlopewiseError(f"More than one column is named {named(twice)}. Rename them.")
    single = {
        name
        for name, values in columns.items()
        if isinstance(values, str) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0
    }
    if unread := [name for name in single if isinstance(columns[name], Iterator)]:
        raise SlopewiseError(f"{quoted(min(unread))} is an iterator, not a column. Put list() around it.")
    length = next((len(values) for name, values in columns.items() if name not in single), 1)
    return columns | {name: [columns[name]] * length for name in single}


def _paired(inputs: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Inputs that are to be paired by position, all in memory."""
    libraries = [library_of(values) for values in inputs.values()]
    if "dask" in libraries:
        from slopewise.table.sources.partitioned import graphs

        return _paired(graphs.brought_here(inputs))
    if libraries.count("pandas") > 1:
        check_aligned(inputs)
    return inputs


def of_arrays(
    predictors: Any, others: Mapping[str, Any], names: Sequence[str] | None = None
) -> tuple[Table, list[str]]:
    """A table of X beside `others`, and X's column names: its own, else `names`, else x1, x2..."""
    for name, values in others.items():
        if not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0:
            raise SlopewiseError(
                f"{quoted(name)} must be a column of values, not {quoted(type(values).__name__)}."
            )
    inputs: Mapping[Any, Any] = {
        **(predictors if isinstance(predictors, Mapping) else {unused_name("X", others): predictors}),
        **others,
    }
    if library_of(predictors) == "dask":
        from slopewise.table.sources.partitioned import graphs
        from slopewise.table.sources.partitioned.table import PartitionedTable

        own = (
            [str(name) for name in predictors.columns]
            if has_named_columns(predictors)
            else _positional(predictors.shape[1] if predictors.ndim == 2 else 1, names)
        )
        partitions = graphs.of_inputs(inputs, partial(_part_table, own, list(others)))
        return PartitionedTable(list(dict.fromkeys([*own, *others])), partitions), own
    inputs = _paired(inputs)
    others = {name: inputs[name] for name in others}
    if isinstance(predictors, Mapping):
        predictors = {name: inputs[name] for name in predictors}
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
    if _is_frame(predictors, "pandas") and len(set(predictors.dtypes)) > 1:
        own = _positional(predictors.shape[1], names)
        return MemoryTable({name: predictors.iloc[:, at] for at, name in enumerate(own)} | dict(others)), own
    is_series = isinstance(predictors, pl.Series) or (
        library_of(predictors) == "pandas" and predictors.ndim == 1
    )
    if is_series and (names is None or len(names) == 1):
        own = _positional(1, names)
        return MemoryTable({own[0]: predictors, **others}), own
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
    if names is None:
        return list(_numbered_names(width))
    if len(names) != width:
        raise SlopewiseError(
            f"X has {counted(width, 'column')}, but the model needs {len(names)}: {named(names)}."
        )
    own = list(map(str, names))
    if len(set(own)) < width:
        raise SlopewiseError(
            Advice("names"),
            f" has {named(_repeated(own))} more than once. Give each column a name of its own.",
        )
    return own


@lru_cache(maxsize=1)  # fits in a loop share the strings, and so their hashes
def _numbered_names(width: int) -> tuple[str, ...]:
    return tuple([f"x{i}" for i in range(1, width + 1)])


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, times in Counter(names).items() if times > 1]


def _part_table(names: Sequence[str], others: Sequence[str], arrays: Sequence[Any]) -> MemoryTable:
    table = of_arrays(arrays[0], dict(zip(others, arrays[1:], strict=True)), names)[0]
    assert isinstance(table, MemoryTable)
    return table
