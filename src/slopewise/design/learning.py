"""What must be learned before the first pass: the means of `center` and `scale`, and the outcomes."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from slopewise.design.design import Design, Standard
from slopewise.design.evaluation import evaluate, levels_in
from slopewise.design.observations import Reader
from slopewise.design.screening import refuse_incomputable
from slopewise.formula.functions import LEARNED
from slopewise.formula.tree import Call, Category, Column, label, parts
from slopewise.linalg.moments import Moments, merge, provisional_centre, summarise, summarise_precisely
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import TRIPLE
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level, level_label
from slopewise.support.phrases import named, quoted
from slopewise.table.base import Table
from slopewise.table.batch import Batch


def with_standards(reader: Reader, table: Table) -> Reader:
    """One pass for each `center` or `scale`, innermost first."""
    formula = reader.design.formula
    if not reader.design.has_transforms:
        return reader
    factors = [formula.response, *formula.factors]
    for call in dict.fromkeys(part for factor in factors for part in parts(factor)):
        if isinstance(call, Call) and call.function in LEARNED:
            standard = _standard(call, table.fold(reader.roles, _summary_of(call, reader), merge))
            reader = replace(
                reader, design=replace(reader.design, standards={**reader.design.standards, call: standard})
            )
    return reader


def _summary_of(call: Call, reader: Reader) -> Callable[[Batch], Moments]:
    def work(batch: Batch) -> Moments:
        batch = reader.usable(batch)
        refuse_incomputable(batch, reader.design)
        rows = Rows(batch.places, (), response=evaluate(call.argument, batch, reader.design, True))
        return summarise_precisely(rows, TRIPLE, summarise(rows, provisional_centre(rows)))

    return work


def _standard(call: Call, moments: Moments) -> Standard:
    if moments.count == 0:
        return Standard((0.0, 0.0), 1.0)
    mean, squares = moments.means()[1], moments.scatter()[1, 1]
    if call.function == "scale" and not squares > 0:
        raise SlopewiseError(
            f"Cannot compute {quoted(label(call))}: its values never vary. Remove it from the formula."
        )
    spread = math.sqrt(squares / (moments.count - 1)) if call.function == "scale" else 1.0
    return Standard((float(mean.words[0]), float(mean.words[1])), spread)


def distinct(category: Category, reader: Reader, table: Table, most: int) -> tuple[list[Level], int]:
    """The levels among the usable rows, or at least `most` of them, and the number of those rows."""

    def work(batch: Batch) -> tuple[set[Level], int]:
        batch = reader.usable(batch)
        with np.errstate(all="ignore"):
            return set(levels_in(category, batch, reader.design).present()[:most]), batch.count

    found, rows = table.fold(
        reader.roles, work, lambda a, b: (a[0] if len(a[0]) >= most else a[0] | b[0], a[1] + b[1])
    )
    return sorted(found), rows


def with_outcomes(reader: Reader, table: Table) -> Reader:
    """The two values of a yes/no response. The event is the second in order."""
    design, response = reader.design, reader.design.formula.response
    kind = design.kinds[response.name] if isinstance(response, Column) else "number"
    outcomes: list[Level] = ["false", "true"] if kind == "flag" else [0, 1]
    if isinstance(response, Column) and kind == "text":
        outcomes = distinct(Category(response), reader, table, 10)[0]
        if len(outcomes) != 2:
            raise not_yes_or_no(design, f"has {named(map(level_label, outcomes), 5) or 'no values'}")
        order = [*table.level_order(response.name)]
        outcomes = sorted(outcomes, key=order.index) if order else outcomes  # type: ignore[arg-type]
    return replace(reader, design=replace(design, outcomes=(outcomes[0], outcomes[1])))


def not_yes_or_no(design: Design, found: str) -> SlopewiseError:
    return SlopewiseError(
        f"A logistic fit needs a response with two values (0 and 1, true and false, or two words), "
        f"but {quoted(design.response_name)} {found}. Recode it, or leave family out."
    )
