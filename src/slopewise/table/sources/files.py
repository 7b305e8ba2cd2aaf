"""Paths and globs as a table: which files they name, and which format each has."""

import codecs
import glob
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import as_flags, quoted
from slopewise.table.base import Table
from slopewise.table.sources.overrides import LAYOUT, Overrides
from slopewise.table.sources.several import SeveralTables
from slopewise.table.sources.stored import StoredFile
from slopewise.table.sources.typed import TypedTable

WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# By the name that ReadStat has for each format.
_STATISTICAL = re.compile(
    rb"(?P<dta><stata_dta>|[f-s][\x01\x02]\x01)|(?P<sav>\$FL[23]@)"
    rb"|(?P<sas7bdat>\x00{12}\xc2\xea\x81\x60)|(?P<xport>HEADER RECORD\*{7}LIB)"
)
_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[{\[\]])')
_JSON_LITERAL = re.compile(rb'"(?:[^"\\]|\\.)*+"?|true|false|null|NaN|Infinity|\d[eE]')


def is_paths(data: Any) -> bool:
    several = isinstance(data, list | tuple) and len(data) > 0
    return all(isinstance(each, str | os.PathLike) for each in (data if several else [data]))


def open_files(paths: Any, overrides: Overrides) -> Table:
    given = paths if isinstance(paths, list | tuple) else [paths]
    tables = [
        _open_file(StoredFile(path), overrides)
        for each in given
        for path in _matching(Path(os.path.expanduser(each)))
    ]
    table = tables[0] if len(tables) == 1 else SeveralTables(tables)
    table.arguments = (*map(os.fspath, given), *as_flags(overrides.given))
    return table


def _matching(pattern: Path) -> list[Path]:
    if os.path.exists(pattern) or not glob.has_magic(str(pattern)):
        return [pattern]
    # Brackets are more often part of a name, as in "sales [2024]/*.csv", than a set of characters.
    folder = next(parent for parent in pattern.parents if os.path.exists(parent))
    rest = str(pattern.relative_to(folder))
    for each in (rest.replace("[", "[[]"), rest):
        if found := sorted(glob.glob(each, root_dir=folder, recursive=True)):
            return [folder / path for path in found]
    raise SlopewiseError(f"No file matches {quoted(pattern, 200)}.")


def _open_file(file: StoredFile, overrides: Overrides) -> TypedTable:
    """The format is known by the first bytes, since names mislead and standard input has none."""
    head = next(file.blocks(2**16), b"")
    is_binary = b"\0" in head  # a column may well be named PAR1
    if head.startswith(WORKBOOK_STARTS):
        from slopewise.table.sources.workbook import open_workbook

        return open_workbook(file, overrides)
    table: TypedTable
    if is_binary and head.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        from slopewise.table.sources.lazy.scans import scanned

        table = scanned(file, head)
    elif start := _STATISTICAL.match(head):
        from slopewise.table.sources.statistical import StatisticalTable

        table = StatisticalTable(file, str(start.lastgroup), overrides.encoding)
        overrides = replace(overrides, encoding=None)
    elif _is_json(head):
        from slopewise.table.sources.jsons import open_json

        table = open_json(file)
    else:
        from slopewise.table.sources.delimited import DelimitedTable

        overrides.refuse(["sheet"], f"{file.title}, which is not a workbook")
        return DelimitedTable(file, overrides)
    overrides.refuse(LAYOUT, f"{file.title}, which is not a text table")
    table.conventions = overrides.conventions
    return table


def _is_json(head: bytes) -> bool:
    """Text whose first cell only looks like JSON goes on, after its brackets, to other cells."""
    head = head.removeprefix(codecs.BOM_UTF8)
    if not _JSON_START.match(head):
        return False
    first, ends, _ = head.lstrip().partition(b"\n")
    bare = _JSON_LITERAL.sub(b"0", first).strip()
    is_closed = sum(map(bare.count, b"[{")) == sum(map(bare.count, b"]}"))
    return not ends or bare[-1] in b"[]{}," or not (is_closed or re.search(rb"[A-Za-z]", bare))
