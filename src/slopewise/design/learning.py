"""What must be learned before the first pass: each transform's state, and a response's outcomes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from operator import add
from typing import TypeVar

import numpy as np

from slopewise.design.design import Design
from slopewise.design.evaluation import evaluate, levels_in
from slopewise.design.filling import Filling, last_if_blank
from slopewise.design.observations import Reader
from slopewise.design.screening import refuse_incomputable
from slopewise.formula.transforms.registry import TRANSFORMS
from slopewise.formula.tree import (
    Call,
    Category,
    Column,
    Expression,
    Factor,
    Term,
    columns_in,
    label,
    parts,
    typed,
)
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowsInMemory, RowSource
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level, level_label
from slopewise.support.phrases import named, quoted, unused_name
from slopewise.table.base import Table
from slopewise.table.batch import Batch, ColumnType

Result = TypeVar("Result")


def with_filling(reader: Reader, table: Table) -> Reader:
    """The mean of each number among the rows used, and a term to flag its blanks if it has any."""
    design, formula = reader.design, reader.design.formula
    others = {
        *design.response_roles,
        *design.roles_in(formula.weights, formula.offset),
        *design.roles_of_groups(reader.groups),
    }
    roles = {name: role for name, role in design.predictor_roles.items() if name not in others}
    numbers = [name for name, role in roles.items() if role == "number"]
    categories = [name for name, role in roles.items() if role != "number"]
    keeping = replace(
        reader, design=replace(design, filling=Filling(dict.fromkeys(numbers, np.nan), tuple(categories)))
    )

    def sums(batch: Batch) -> list[Array]:
        usable = keeping.usable(batch)
        known = [values[~np.isnan(values)].astype(np.float64) for values in map(usable.numbers, numbers)]
        return [
            np.array([(each.sum(), len(each), usable.count - len(each)) for each in known]).reshape(-1, 3)
        ]

    totals = dict(zip(numbers, np.transpose(table.fold(reader.roles, sums, add), (1, 2, 0)), strict=True))
    means = {name: math.fsum(each[0]) / (each[1].sum() or 1) for name, each in totals.items()}
    flags, terms = dict[str, str](), list[Term]()
    for term in formula.terms:
        terms.append(term)
        for column in columns_in(*term):
            if column.name in totals and totals[column.name][2].any() and column.name not in flags.values():
                flags[flag := unused_name(f"{column.name}[blank]", table.names)] = column.name
                terms.append((Column(flag, f"{column.typed}[blank]"),))
    kinds: dict[str, ColumnType] = {**design.kinds, **dict.fromkeys(flags, "flag")}
    filling = Filling(means, tuple(categories), flags)
    return replace(
        reader,
        design=replace(design, formula=replace(formula, terms=tuple(terms)), kinds=kinds, filling=filling),
    )


def with_learned_states(reader: Reader, table: Table) -> Reader:
    """Innermost first, since an outer transform learns from an inner one's results."""
    formula = reader.design.formula
    if formula.where is not None or reader.design.has_transforms:
        _require_dates(table, *formula.expressions, *filter(None, [formula.where]))
    if formula.where is not None:
        _require_single(reader.design, *parts(formula.where))
    if not reader.design.has_transforms:
        return reader
    for call in dict.fromkeys(part for factor in formula.expressions for part in parts(factor)):
        if isinstance(call, Call):
            _require_single(reader.design, *call.arguments)
            if (transform := TRANSFORMS[call.function]).learns:
                state = transform.learn(call, _Values(call.arguments[0], reader, table))
                reader = replace(
                    reader, design=replace(reader.design, learned={**reader.design.learned, call: state})
                )
    alone = filter(None, [formula.response, formula.offset, formula.weights])
    _require_single(reader.design, *alone, *[each.values for each in reader.design.categories])
    return reader


def _require_dates(table: Table, *factors: Factor) -> None:
    for call in (part for factor in factors for part in parts(factor)):
        if isinstance(call, Call) and TRANSFORMS[call.function].reads_clock:
            (column,) = columns_in(call)
            if table.kind(column.name) not in ("date", "mixed"):  # a stray word is named when it is read
                raise SlopewiseError(
                    f"Cannot compute {quoted(label(call))}: column {quoted(column.name)} holds numbers, not "
                    f"dates. For a category of its values, write C({typed(column)}). If they are dates, such "
                    "as 20240131, read them with ",
                    Advice("date_format", "%Y%m%d"),
                    ".",
                )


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
        return RowsInMemory(tuple(self.fold(lambda rows: [rows], add))) if self.table.in_memory else self


def distinct(category: Category, reader: Reader, table: Table, most: int) -> tuple[list[Level], int]:
    """The levels among the usable rows, or at least `most` of them, and the number of those rows."""

    def work(batch: Batch) -> tuple[set[Level], int]:
        batch = reader.usable(batch)
        with np.errstate(all="ignore"):
            return set(levels_in(category, batch, reader.design).present()[:most]), batch.count

    found, rows = table.fold(
        reader.roles, work, lambda a, b: (a[0] if len(a[0]) >= most else a[0] | b[0], a[1] + b[1])
    )
    return sorted(found, key=last_if_blank), rows


def with_outcomes(reader: Reader, table: Table, event: object = None) -> Reader:
    """The two values of a yes/no response, for a family that takes one. The event comes last."""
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
        places = {level: place for place, level in enumerate(table.level_order(response.name))}
        outcomes.sort(key=lambda outcome: places.get(str(outcome), len(places)))
    if event is not None:
        outcomes = _with_event_last(outcomes, event, kind, design)
    return replace(reader, design=replace(design, outcomes=tuple(outcomes)))


def _with_event_last(outcomes: list[Level], event: object, kind: ColumnType, design: Design) -> list[Level]:
    names, asked = list(map(level_label, outcomes)), str(event)
    if kind == "flag":
        asked = {"0": "false", "1": "true"}.get(asked, asked.casefold())
    elif kind == "number":
        asked = asked.removesuffix(".0")
    if asked not in names or design.formula.trials:
        choices = "a count of events" if design.formula.trials else named(names, last="or")
        raise SlopewiseError(
            Advice("event"),
            f" cannot be {quoted(event)} for {quoted(design.response_name)}: it is {choices}.",
        )
    return outcomes if names[1] == asked else outcomes[::-1]
