"""Paths and globs as a table: which files they name, and which format each has."""

import glob
import os
import re
from pathlib import Path
from typing import Any

from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import as_flags, quoted
from slopewise.table.base import Table
from slopewise.table.sources.delimited import DelimitedTable
from slopewise.table.sources.jsons import open_json
from slopewise.table.sources.lazy import scanned
from slopewise.table.sources.overrides import LAYOUT, Overrides
from slopewise.table.sources.several import SeveralTables
from slopewise.table.sources.stored import StoredFile
from slopewise.table.sources.typed import TypedTable
from slopewise.table.sources.workbook import open_workbook

WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*["}]|\[\s*[{\[\]])')


def is_paths(data: Any) -> bool:
    several = isinstance(data, list | tuple) and len(data) > 0
    return all(isinstance(each, str | os.PathLike) for each in (data if several else [data]))


def open_files(paths: Any, overrides: Overrides) -> Table:
    given = paths if isinstance(paths, list | tuple) else [paths]
    tables = [
        _open_file(StoredFile(path), overrides)
        for each in given
        for path in _matching(Path(each).expanduser())
    ]
    table = tables[0] if len(tables) == 1 else SeveralTables(tables)
    table.arguments = (*map(os.fspath, given), *as_flags(overrides.given))
    return table


def _matching(pattern: Path) -> list[Path]:
    if os.path.exists(pattern) or not glob.has_magic(str(pattern)):
        return [pattern]
    if not (found := sorted(glob.glob(str(pattern), recursive=True))):
        raise SlopewiseError(f"No file matches {quoted(pattern, 200)}.")
    return [Path(path) for path in found]


def _open_file(file: StoredFile, overrides: Overrides) -> Table:
    """The format is known by the first bytes, since names mislead and standard input has none."""
    head = next(file.blocks(2**16), b"")
    if head.startswith(WORKBOOK_STARTS):
        return open_workbook(file, overrides)
    table: TypedTable
    if head.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        table = scanned(file, head)
    elif JSON_START.match(head):
        table = open_json(file, head)
    else:
        overrides.refuse(["sheet"], f"{file.title}, which is not a workbook")
        return DelimitedTable(file, overrides)
    overrides.refuse(LAYOUT, f"{file.title}, which is not a text table")
    table.conventions = overrides.conventions
    return table
