"""Which rows a fit uses, and refusing values that it cannot use."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from slopewise.design.design import Design
from slopewise.design.evaluation import evaluate
from slopewise.formula.functions import FUNCTIONS
from slopewise.formula.tree import Call, Category, Column, Number, columns_in, label, parts
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, figure, named, quoted
from slopewise.table.batch import Batch, Labels

BLANK, ZERO_WEIGHT = "blank", "zero_weight"


@dataclass(frozen=True, slots=True)
class Omission:
    """Rows that are left out by their place, and what the note about them says."""

    code: str
    reason: str
    of: Callable[[Array], Array]


def screen(
    batch: Batch, design: Design, omissions: Sequence[Omission], trust_numbers: bool
) -> tuple[Batch, Counter[tuple[str, str]]]:
    """The rows to use, and how many were dropped for each cause (and column).

    With `trust_numbers`, a batch with nothing else to drop is not searched for blanks and
    infinities: the caller knows there are none, or will see them in its sums.
    """
    dropped: Counter[tuple[str, str]] = Counter()
    weights = batch.numbers(design.weights) if design.weights else None
    is_tidy = not omissions and (weights is None or weights.min(initial=1) > 0)
    is_tidy = is_tidy and not any(
        isinstance(each, Labels) and each.codes.min(initial=0) < 0 for each in batch.columns.values()
    )
    if is_tidy and trust_numbers:
        return batch, dropped

    drop = np.zeros(batch.count, dtype=bool)

    def leave_out(cause: str, rows: Array) -> None:
        dropped[cause, ""] += int(np.count_nonzero(rows & ~drop))
        drop[...] |= rows

    for omission in omissions:
        leave_out(omission.code, omission.of(batch.numbering))
    suspects = not_all_finite(batch)
    blank = np.zeros(batch.count, dtype=bool)
    for name in suspects:
        blanks = batch.blanks(name)
        dropped[BLANK, name] += int(np.count_nonzero(blanks & ~drop))
        blank |= blanks
    leave_out(BLANK, blank)
    if weights is not None:
        leave_out(ZERO_WEIGHT, weights == 0)
        _refuse_first((weights < 0) & ~drop, batch, str(design.weights), "Weights must not be negative")
    for name in suspects:
        if not isinstance(batch.columns.get(name), Labels):
            _refuse_first(np.isinf(batch.numbers(name)) & ~drop, batch, name, "A fit needs finite numbers")
    return batch.take(np.flatnonzero(~drop)) if drop.any() else batch, +dropped


def not_all_finite(batch: Batch) -> list[str]:
    with np.errstate(all="ignore"):
        names = [
            name
            for name, column in batch.columns.items()
            if (
                column.codes.min(initial=0) < 0
                if isinstance(column, Labels)
                else not np.isfinite(column.sum())
            )
        ]
        if batch.matrix is not None and batch.matrix.dtype.kind == "f":
            finite = np.isfinite(np.ones(batch.count, batch.matrix.dtype) @ batch.matrix)
            names += [name for name, at in batch.matrix_columns.items() if not finite[at]]
    return names


def _refuse_first(faulty: Array, batch: Batch, name: str, rule: str) -> None:
    if faulty.any():
        at = int(faulty.argmax())
        raise SlopewiseError(
            f"{rule}, but column {quoted(name)} is {batch.numbers(name)[at]} at "
            f"{batch.locate(int(batch.places[at]))}. Correct or remove that row."
        )


def refuse_incomputable(batch: Batch, design: Design) -> None:
    """Name the first part of the formula that fails on screened rows, if one does."""
    for factor in (design.formula.response, *design.formula.factors):
        for part in parts(factor):
            if isinstance(part, Category | Column | Number):
                continue
            if isinstance(part, Call) and part.function not in FUNCTIONS and part not in design.standards:
                break
            with np.errstate(all="ignore"):
                failed = ~np.isfinite(evaluate(part, batch, design, False).high)
            if failed.any():
                at = int(failed.argmax())
                names = [column.name for column in columns_in(part)]
                values = " and ".join(
                    f"column {quoted(name)} is {figure(batch.numbers(name)[at], 15)}" for name in names
                )
                needs = (
                    f"{part.function} needs {FUNCTIONS[part.function].needs}"
                    if isinstance(part, Call) and part.function in FUNCTIONS
                    else "the result is not a finite number"
                )
                raise SlopewiseError(
                    f"Cannot compute {quoted(label(part))}: "
                    f"{values or 'it fails'} at {batch.locate(int(batch.places[at]))}, and {needs}. "
                    "Correct or remove that row, or change the formula."
                )


def notes_on(dropped: Counter[tuple[str, str]], omissions: Sequence[Omission]) -> list[Note]:
    blank_in = named(name for cause, name in sorted(dropped) if cause == BLANK and name)
    reasons = {BLANK: f"with a blank in {blank_in}", ZERO_WEIGHT: "of weight zero"}
    reasons |= {omission.code: omission.reason for omission in omissions}
    counts = {cause: dropped[cause, ""] for cause in reasons if dropped[cause, ""]}
    return [
        Note(f"dropped_{cause}", f"Left out {counted(count, 'row')} {reasons[cause]}.")
        for cause, count in counts.items()
    ]
