"""JSON (a list of records, or an object of columns) and JSON Lines."""

import codecs
import glob
import json
import re
from typing import Any

import polars as pl

from slopewise.support.errors import SlopewiseError
from slopewise.table.sources.lazy import LazyTable
from slopewise.table.sources.memory import MemoryTable
from slopewise.table.sources.stored import StoredFile
from slopewise.table.sources.typed import TypedTable

STREAM_FROM_BYTES = 2**22
_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[{\[\]])')
_LITERAL = re.compile(rb'"(?:[^"\\]|\\.)*+"?|true|false|null|NaN|Infinity|\d[eE]')


def is_json(head: bytes) -> bool:
    """Text whose first cell only looks like JSON goes on, after its brackets, to other cells."""
    head = head.removeprefix(codecs.BOM_UTF8)
    if not _START.match(head):
        return False
    first, ends, _ = head.lstrip().partition(b"\n")
    bare = _LITERAL.sub(b"0", first).strip()
    is_closed = sum(map(bare.count, b"[{")) == sum(map(bare.count, b"]}"))
    return not ends or bare[-1] in b"[]{}," or not (is_closed or re.search(rb"[A-Za-z]", bare))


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
    table = MemoryTable(_columns(value, file.title))
    table.title, table.paths = file.title, file.inputs
    return table


def _columns(value: Any, title: str) -> dict[str, list[Any]]:
    if isinstance(value, dict):
        record_lists = [
            each for each in value.values() if isinstance(each, list) and each and isinstance(each[0], dict)
        ]
        if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
            value = [
                dict(zip(map(str, value["columns"]), row, strict=False))
                for row in value["data"]
                if isinstance(row, list)
            ]
        elif len(record_lists) == 1:
            value = record_lists[0]
        elif columns := {name: cells for name, cells in value.items() if isinstance(cells, list)}:
            return {name: [_cell(cell) for cell in cells] for name, cells in columns.items()}
        elif all(isinstance(each, dict) for each in value.values()):
            labels = dict.fromkeys(label for cells in value.values() for label in cells)
            return {name: [_cell(cells.get(label)) for label in labels] for name, cells in value.items()}
        else:
            value = [value]
    if isinstance(value, list) and value and all(isinstance(row, list) for row in value):
        value = [dict(zip(map(str, value[0]), row, strict=False)) for row in value[1:]]
    if not isinstance(value, list) or not all(isinstance(record, dict) for record in value):
        raise SlopewiseError(
            f'{title} is JSON but not a table. Save it as records, such as [{{"x": 1, "y": 2}}].'
        )
    names = dict.fromkeys(name for record in value for name in record)
    return {name: [_cell(record.get(name)) for record in value] for name in names}


def _cell(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, list | dict) else value
