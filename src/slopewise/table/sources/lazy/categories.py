"""The categories that a Parquet or Arrow file declares, of which Polars keeps only the values."""

import base64
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted
from slopewise.table.sources.columns import arrow_labels
from slopewise.table.sources.typed import TypedTable
from slopewise.table.values.labels import in_numeric_order, merged_order

Orders = dict[str, Callable[[], Sequence[str]]]


def declared_in(table: TypedTable, path: Path, head: bytes) -> Orders:
    """The columns that are categories, each with a way to find its order once that is needed."""
    is_parquet = head.startswith(b"PAR1")
    metadata = pl.read_parquet_metadata(path) if is_parquet else {}
    schema = base64.b64decode(metadata.get("ARROW:schema", "")) if is_parquet else head
    names = {name for name in table.names if table.dtype(name) == pl.Categorical and b"_PL_" not in schema}
    ordered: dict[str, bool] = dict.fromkeys(names, False)
    if (start := schema.find(b'{"index_columns"')) >= 0 and b'"categorical"' in schema:
        with suppress(ValueError, KeyError):  # the head of an Arrow file holds only part of a long schema
            described = json.JSONDecoder().raw_decode(schema[start:].decode(errors="replace"))[0]
            for column in described["columns"]:
                if column["pandas_type"] == "categorical":
                    ordered[column["field_name"]] = column["metadata"]["ordered"]
    return {
        name: cache(partial(_order, path, head[:4], table.title, name, ordered[name])) for name in ordered
    }


def _order(path: Path, start: bytes, title: str, name: str, is_ordered: bool) -> list[str]:
    if find_spec("pyarrow") is None:
        if not is_ordered:
            return []
        raise SlopewiseError(
            f"Reading the order of the categories of {quoted(name)} in {title} needs pyarrow. "
            "Install it with: pip install pyarrow"
        )
    orders = []
    for column in _parts(path, start, name):
        if hasattr(column, "dictionary"):
            orders.append(arrow_labels(column.dictionary))
        else:  # Parquet stores the dictionaries of text alone
            orders.append(in_numeric_order(arrow_labels(column.drop_null().unique())))
    return merged_order(orders)


def _parts(path: Path, start: bytes, name: str) -> Any:
    import pyarrow.ipc  # type: ignore[import-untyped]
    import pyarrow.parquet  # type: ignore[import-untyped]

    if start == b"PAR1":
        with pyarrow.parquet.ParquetFile(path) as file:
            yield from (batch[name] for batch in file.iter_batches(2**20, columns=[name]))
        return
    with pyarrow.memory_map(str(path)) as source:
        if start == b"ARRO":
            reader = pyarrow.ipc.open_file(source)
            yield from (reader.get_batch(at)[name] for at in range(reader.num_record_batches))
        else:
            yield from (batch[name] for batch in pyarrow.ipc.open_stream(source))
