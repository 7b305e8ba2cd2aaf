"""JSON (a list of records, or an object of columns) and JSON Lines."""

import glob
import json
from collections import Counter
from typing import Any

import polars as pl

from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import named
from slopewise.table.batch import place_in_memory
from slopewise.table.sources.columns import of_records
from slopewise.table.sources.lazy.scans import LazyTable
from slopewise.table.sources.memory import MemoryTable
from slopewise.table.sources.stored import StoredFile
from slopewise.table.sources.typed import TypedTable

STREAM_FROM_BYTES = 2**22


def open_json(file: StoredFile) -> TypedTable:
    path = file.plain_path()
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        lines = filter(None, map(str.strip, stream))
        first, second = next(lines, ""), next(lines, "")
    by_lines = first.startswith("{") and first.endswith("}") and second.startswith("{")
    if by_lines and path.stat().st_size > STREAM_FROM_BYTES:
        # Types are inferred from every line: from the first few, a late decimal would be cut.
        return LazyTable(pl.scan_ndjson(glob.escape(str(path)), infer_schema_length=None), file)
    try:
        content = path.read_bytes()
        value = (
            [json.loads(line) for line in content.splitlines() if line.strip()]
            if by_lines
            else json.loads(content)
        )
    except (ValueError, RecursionError) as error:
        reason = "it nests too deeply" if isinstance(error, RecursionError) else error
        raise SlopewiseError(f"Cannot read {file.title} as JSON: {reason}.") from None
    table = MemoryTable(
        {name: list(map(_cell, cells)) for name, cells in _columns(value, file.title).items()}
    )
    table.title, table.paths = file.title, file.inputs
    return table


def _columns(value: Any, title: str) -> dict[str, list[Any]]:
    if isinstance(value, dict):
        lists = {name: each for name, each in value.items() if isinstance(each, list)}
        record_lists = [each for each in lists.values() if each and isinstance(each[0], dict)]
        if "columns" in lists and _is_rows(lists.get("data")):
            return _of_rows(lists["columns"], lists["data"], title)
        if len(record_lists) == 1:
            value = record_lists[0]
        elif lists:
            return lists
        elif all(isinstance(each, dict) for each in value.values()):
            labels = dict.fromkeys(label for cells in value.values() for label in cells)
            return {name: [cells.get(label) for label in labels] for name, cells in value.items()}
        else:
            value = [value]
    if value and _is_rows(value):
        if all(isinstance(cell, str) for cell in value[0]):
            return _of_rows(value[0], value[1:], title)
        return _of_rows([f"column_{at + 1}" for at in range(len(value[0]))], value, title)
    if not isinstance(value, list) or not all(isinstance(record, dict) for record in value):
        raise SlopewiseError(
            f'{title} is JSON but not a table. Save it as records, such as [{{"x": 1, "y": 2}}].'
        )
    return of_records(value)


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(row, list) for row in value)


def _of_rows(header: list[Any], rows: list[list[Any]], title: str) -> dict[str, list[Any]]:
    """A short row ends in blanks, as it does in a text file."""
    names = list(map(str, header))
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise SlopewiseError(f"More than one column of {title} is named {named(twice)}. Rename them.")
    for place, row in enumerate(rows):
        if len(row) > len(names):
            raise SlopewiseError(
                f"{title} has {len(names)} columns, but {len(row)} values in {place_in_memory(place)}. "
                "Correct that row."
            )
    return {name: [row[at] if at < len(row) else None for row in rows] for at, name in enumerate(names)}


def _cell(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, list | dict) else value
