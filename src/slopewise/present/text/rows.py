"""Rows with their predictions, for a person at a terminal."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from slopewise.present.text.answers import cell, digits_for
from slopewise.present.text.grid import Grid
from slopewise.support.phrases import counted, figure

MOST_ROWS = 200
BREAKS = ("prediction", "median")  # a wide table is cut before these, so that each stays with its interval


def rows_text(frames: Iterable[pl.DataFrame], width: int) -> str:
    """The columns from `prediction` on are rounded, and those before it stay as they were given."""
    names: list[str] = []
    rows: list[dict[str, Any]] = []
    count = 0
    for frame in frames:
        names, count = frame.columns, count + frame.height
        rows += frame.head(MOST_ROWS - len(rows)).to_dicts()
    results = names[names.index("prediction") :] if "prediction" in names else []
    columns = [[name, *[_shown(row, name, name in results) for row in rows]] for name in names]
    parts = [_grid(part).text() for part in _side_by_side(columns, width)]
    if more := count - len(rows):
        parts.append(f"… and {counted(more, 'more row')}. A file or a pipe gets them all.")
    return "\n\n".join(parts) + "\n"


def _shown(row: dict[str, Any], name: str, is_result: bool) -> str:
    if not is_result or not isinstance(row[name], float | None):
        return cell(row[name])
    middle, end = row["prediction"], row.get("mean_upper")
    se = None if middle is None or end is None else abs(end - middle) / 2
    return figure(row[name], digits_for({"estimate": middle, "se": se}))


def _side_by_side(columns: list[list[str]], width: int) -> Iterator[list[list[str]]]:
    """As many columns as fit at a time. The first is repeated, to tell the rows apart."""
    part = columns[:1]
    for at, column in enumerate(columns[1:], 1):
        coming = columns[at:] if column[0] in BREAKS else [column]
        if len(part) > 1 and _grid(part + coming).width > width:
            yield part
            part = columns[:1]
        part.append(column)
    yield part


def _grid(columns: list[list[str]]) -> Grid:
    return Grid(
        [each[0] for each in columns], list(map(list, zip(*[each[1:] for each in columns], strict=True)))
    )
