"""Give the fields of a file their names, and say what was made of its first lines."""

from collections import Counter
from dataclasses import dataclass

from slopewise.support.notes import Note
from slopewise.support.phrases import counted, named, quoted, unused_name
from slopewise.table.text.layout import Layout
from slopewise.table.text.lines import SPACES


@dataclass(frozen=True, slots=True)
class Header:
    fields: dict[str, int]  # each column's place in a record
    width: int  # the fields that a record may have
    unnamed: frozenset[str]
    unused: frozenset[str]  # without a name, or a value in the first rows: as a last separator leaves
    repeated: dict[str, list[str]]
    notes: list[Note]


def header_of(layout: Layout) -> Header:
    body, notes = layout.body, []
    cells = [" ".join(cell.strip().splitlines()) for cell in layout.header.cells] if layout.header else []
    if layout.header is None:
        cells = [""] * Counter(len(row.cells) for row in body).most_common(1)[0][0] if body else []
        text = "There is no header, so the columns are named column_1, column_2 and so on."
        notes.append(Note("no_header", text))
    elif _has_row_names(layout):
        cells = ["", *cells]
    elif cells[0] == "#" and body and len(body[0].cells) < len(cells):
        cells = cells[1:]
    elif cells[0].startswith("# ") and layout.separator != SPACES:
        cells[0] = cells[0] if cells[0].startswith("# of") else cells[0][2:]
    if above := [row for row in layout.above if row.cells != ["#"]]:
        text = f"{counted(len(above), 'line')} above the table, from {quoted(above[0].text, 40)}"
        notes.append(Note("skipped_title", f"Skipped {text}."))
    if layout.units is not None:
        text = named(filter(None, layout.units.cells), 4)
        notes.append(Note("skipped_units", f"Skipped line {layout.units.line}, a row of units: {text}."))

    def values(field: int) -> list[str]:
        return [row.cells[field] if field < len(row.cells) else "" for row in body]

    fields: dict[str, int] = {}
    repeated: dict[str, list[str]] = {}
    times, taken = Counter(cells), set(cells)
    for field, cell in enumerate(cells):
        name = cell or unused_name(f"column_{field + 1}", taken)
        if cell and times[cell] > 1:
            alike = [other for other, each in enumerate(cells) if each == cell]
            if field != alike[0] or any(values(other) != values(field) for other in alike):
                name = unused_name(f"{cell}_{alike.index(field) + 1}", taken)
            repeated.setdefault(cell, []).append(name)
        fields[name] = field
        taken.add(name)
    notes += [
        Note("repeated_name", f"The columns named {quoted(cell)} became {named(names)}.")
        for cell, names in repeated.items()
    ]
    unnamed = frozenset(name for name, field in fields.items() if layout.header and not cells[field])
    unused = frozenset(name for name, field in fields.items() if not (cells[field] or any(values(field))))
    return Header(fields, len(cells), unnamed, unused, repeated, notes)


def _has_row_names(layout: Layout) -> bool:
    """R and pandas print each row's name in a first column that the header leaves out."""
    assert layout.header is not None
    body, width = layout.body, len(layout.header.cells) + 1
    return (
        layout.may_name_rows
        and all(len(row.cells) == width for row in body)
        and any(row.cells[-1] for row in body)
        and len({row.cells[0] for row in body}) == len(body)
    )
