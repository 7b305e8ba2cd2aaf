"""What must be learned before the first pass: each transform's state, and a response's outcomes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from slopewise.design.design import Design
from slopewise.design.evaluation import evaluate, levels_in
from slopewise.design.observations import Reader
from slopewise.design.screening import refuse_incomputable
from slopewise.formula.transforms.registry import TRANSFORMS
from slopewise.formula.tree import Call, Category, Column, Expression, Factor, label, parts
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowSource
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level, level_label
from slopewise.support.phrases import named, quoted
from slopewise.table.base import Table
from slopewise.table.batch import Batch

Result = TypeVar("Result")


def with_learned_states(reader: Reader, table: Table) -> Reader:
    """Innermost first, since an outer transform learns from an inner one's results."""
    formula = reader.design.formula
    if not reader.design.has_transforms:
        return reader
    for call in dict.fromkeys(
        part for factor in (formula.response, *formula.factors) for part in parts(factor)
    ):
        if isinstance(call, Call):
            _require_single(reader.design, *call.arguments)
            if (transform := TRANSFORMS[call.function]).learns:
                state = transform.learn(call, _Values(call.arguments[0], reader, table))
                reader = replace(
                    reader, design=replace(reader.design, learned={**reader.design.learned, call: state})
                )
    _require_single(reader.design, formula.response, *[each.values for each in reader.design.categories])
    return reader


def _require_single(design: Design, *numbers: Factor) -> None:
    for number in numbers:
        if isinstance(number, Call) and design.columns_of(number) != [number]:
            raise SlopewiseError(
                f"{quoted(label(number))} makes several columns, so it can only stand as a term to the right "
                "of ~, alone or in an interaction."
            )


@dataclass(frozen=True, slots=True, eq=False)
class _Values:
    """One expression on the usable rows, as the response of rows with no predictors."""

    expression: Expression
    reader: Reader
    table: Table

    def _encoder(self) -> Callable[[Batch], Rows]:
        expression, reader = self.expression, self.reader

        def rows(batch: Batch) -> Rows:
            batch = reader.usable(batch)
            refuse_incomputable(batch, reader.design)
            return Rows(batch.places, (), evaluate(expression, batch, reader.design, True))

        return rows

    def fold(
        self,
        work: Callable[[Rows], Result],
        combine: Callable[[Result, Result], Result],
        extended: bool = False,
    ) -> Result:
        rows = self._encoder()
        return self.table.fold(self.reader.roles, lambda batch: work(rows(batch)), combine)

    def stream(self) -> Iterator[Rows]:
        return map(self._encoder(), self.table.batches(self.reader.roles))

    def cached(self) -> RowSource:
        return self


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
    """The two values of a yes/no response, for a family that takes one. The event is the second."""
    design, response = reader.design, reader.design.formula.response
    if not design.family.takes_labels:
        return reader
    kind = design.kinds[response.name] if isinstance(response, Column) else "number"
    outcomes: list[Level] = ["false", "true"] if kind == "flag" else [0, 1]
    if isinstance(response, Column) and kind == "text":
        outcomes = distinct(Category(response), reader, table, 10)[0]
        if len(outcomes) != 2:
            found = f"has {named(map(level_label, outcomes), 5) or 'no values'}"
            raise design.family.refusal(design.response, found)
        order = [*table.level_order(response.name)]
        outcomes = sorted(outcomes, key=order.index) if order else outcomes  # type: ignore[arg-type]
    return replace(reader, design=replace(design, outcomes=tuple(outcomes)))
