"""Order the levels of categories, and carry a summary from one set of levels to another."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from slopewise.design.design import Block, Design
from slopewise.design.filling import BLANK_LEVEL, last_if_blank
from slopewise.design.span import Span
from slopewise.formula.tree import Category, Column, label, matched_level, parts
from slopewise.linalg.extended import as_extended
from slopewise.linalg.moments import Moments
from slopewise.linalg.slices import TRIPLE, congruence
from slopewise.support import limits
from slopewise.support.advice import Advice, Message
from slopewise.support.calendar import calendar_order
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level, level_label
from slopewise.support.notes import Note
from slopewise.support.phrases import did_you_mean, listed, named, quoted
from slopewise.table.base import Table, folded
from slopewise.table.values.labels import KnownLevels
from slopewise.table.values.numbers import is_blank_word

NEARLY_EVERY_ROW, FEWEST_ROWS_TO_JUDGE = 0.9, 5


def with_levels(design: Design, levels: Mapping[Category, Iterable[Level]], every_cell: bool) -> Design:
    if not levels:
        return design
    ordered = {category: tuple(each) for category, each in levels.items()}
    result = replace(design, levels=ordered, every_cell=every_cell)
    numbers = len(design.formula.terms) * (len(design.formula.terms) > limits.DESIGN_COLUMNS)  # of wide rows
    if result.width - 2 - numbers > limits.DESIGN_COLUMNS * (1.2 if every_cell else 1):
        most = max(ordered, key=lambda category: len(ordered[category]))
        raise too_wide(most, len(ordered[most]))
    return result


def too_wide(category: Category, levels: int) -> SlopewiseError:
    return SlopewiseError(
        f"The formula makes more than {limits.DESIGN_COLUMNS:,} columns, which is the limit: "
        f"{quoted(label(category))} has at least {levels:,} levels. Leave it out, or sweep it out with ",
        Advice("absorb", label(category)),
        ".",
    )


def in_order(category: Category, levels: Iterable[Level], own_order: Sequence[Level]) -> list[Level]:
    """The base first, then the column's own order, or else the calendar's, or else that of the values."""
    levels = list(levels)
    if not own_order and not any(isinstance(level, int | float) for level in levels):
        own_order = calendar_order([str(level) for level in levels if level != BLANK_LEVEL])
    places = {level: place for place, level in enumerate(own_order)}
    ordered = sorted(levels, key=lambda level: (places.get(level, len(places)), *last_if_blank(level)))
    if category.base is None:
        return ordered
    names = [level_label(level) for level in ordered]
    meant = KnownLevels(ordered, words=False).meant_by(category.base)  # base=2 is the code 02
    if (base := level_label(category.base if meant is None else meant)) not in names:
        raise SlopewiseError(
            f"{quoted(base)} is not a level of {quoted(label(category))} in the rows used."
            f"{did_you_mean(base, names)} The levels are {named(names)}."
        )
    return [ordered.pop(names.index(base)), *ordered]


def refuse_respelled_levels(design: Design, table: Table) -> None:
    """A condition would never meet a spelling that the table reads as another."""
    formula = design.formula
    if formula.where is None and not design.has_transforms:
        return
    for factor in filter(None, [*formula.expressions, formula.where]):
        for column, typed in filter(None, map(matched_level, parts(factor))):
            if (level := table.level_for(column.name, typed)) != typed:
                raise SlopewiseError(
                    f"In {quoted(column.name)}, {quoted(typed)} is read as {quoted(level)}, so no row "
                    f"equals it. Compare with {quoted(level)}, or keep spellings apart with ",
                    Advice("exact_levels", True),
                    ".",
                )


def in_place(category: Category | None, levels: Sequence[Level]) -> tuple[Level, ...]:
    """For showing: a named base goes back among the others, unless the column had an order of its own."""
    if category is None or category.base is None:
        return tuple(levels)
    ordered = in_order(replace(category, base=None), levels, ())
    return tuple(ordered if [each for each in ordered if each != levels[0]] == [*levels[1:]] else levels)


def columns_in_place(design: Design, block: Block) -> list[int]:
    """The block's columns with each category's levels `in_place`. The first still varies fastest."""
    places = [
        {level: at for at, level in enumerate(in_place(each, design.levels[each]))}
        for each in block.categories
    ]
    keys = [[own[level] for own, level in zip(places, cell, strict=True)][::-1] for cell in block.cells()]
    return [column for _, column in sorted(zip(keys, block.columns, strict=True))]


def looks_like_identifier(category: Category, levels: int, rows: int) -> bool:
    is_text = not category.asked and isinstance(category.values, Column)
    return is_text and rows >= FEWEST_ROWS_TO_JUDGE and levels >= NEARLY_EVERY_ROW * rows


def identifier_refusal(category: Category) -> SlopewiseError:
    return SlopewiseError(
        f"Column {quoted(label(category))} is text that differs on nearly every row, like a name or an ID, "
        "so it would fit perfectly and mean nothing. "
        "Remove it from the formula, or write C() around it if you do want that."
    )


def notes_on(design: Design) -> list[Note]:
    notes = []
    for category, levels in design.levels.items():
        name = quoted(label(category))
        words = [level for level in levels if isinstance(level, str)]
        if blank := [word for word in words if is_blank_word(word)]:
            kept = f"In {name}, {named(blank)} was kept as a level. If it means a blank, say so with "
            notes.append(Note("blank_as_level", Message(kept, Advice("blanks", tuple(blank)), "."), True))
        alike: dict[str, list[str]] = {}
        for word in words:
            alike.setdefault("".join(folded(word).split()), []).append(word)
        if twins := [named(each) for each in alike.values() if len(each) > 1]:
            message = (
                f"In {name}, some levels differ only in case or spacing, and were kept apart: "
                f"{listed(twins, 3, 'and also')}."
            )
            notes.append(Note("similar_levels", message, serious=True))
        if len(levels) == 1:
            message = (
                f"{name} is {quoted(level_label(levels[0]))} in every row used, so it has no effect to "
                "estimate."
            )
            notes.append(Note("one_level", message, serious=True))
    return notes


def carried(moments: Moments, old: Design, new: Design) -> Moments:
    """The summary in the columns of `new`, which has the same terms and perhaps more levels."""
    if old.levels == new.levels and old.every_cell == new.every_cell:
        return moments
    places = [{cell: block.start + at for at, cell in enumerate(block.cells())} for block in old.blocks]
    wanted = [(at, cell) for at, block in enumerate(new.blocks) for cell in block.cells()]
    columns = np.array([0, *[places[at].get(cell, -1) for at, cell in wanted], old.width - 1])
    taken = moments.take(columns)
    if old.every_cell or all(old.levels[each][0] == new.levels[each][0] for each in old.levels):
        return taken
    # An old base level now needs a column of its own: its margin, less the other levels.
    change = np.eye(old.width)[:, [0, *[0] * len(wanted), -1]]
    span = Span(old)
    for column, (at, cell) in enumerate(wanted, 1):
        change[:, column] = span.of_cell(at, cell)
    gram = congruence(moments.raw().gram, as_extended(change), TRIPLE)
    low, high = taken.low, taken.high
    for column in np.flatnonzero(columns < 0).tolist():
        used = change[:, column] != 0
        low[column], high[column] = moments.low[used].min(initial=0), moments.high[used].max(initial=0)
    return replace(taken.raw(), gram=gram, low=low, high=high)
