"""Which rows a fit uses, and refusing values that it cannot use."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from slopewise.design.design import Design
from slopewise.design.evaluation import evaluate
from slopewise.formula.transforms.registry import TRANSFORMS
from slopewise.formula.tree import Call, columns_in, label, parts
from slopewise.support.advice import Message
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, figure, listed, named, quoted
from slopewise.table.batch import Batch, Labels

BLANK, ZERO_WEIGHT = "blank", "zero_weight"
LARGE_SHARE = 0.2  # of the rows, to lose to blanks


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
            names += (
                [] if finite.all() else [name for name, at in batch.matrix_columns.items() if not finite[at]]
            )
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
            if not isinstance(part, Call):
                continue
            transform = TRANSFORMS[part.function]
            if transform.learns and part not in design.learned:
                break
            with np.errstate(all="ignore"):
                failed = ~np.isfinite(evaluate(design.columns_of(part)[0], batch, design, False).high)
            if failed.any():
                at = int(failed.argmax())
                names = [column.name for column in columns_in(part)]
                values = " and ".join(
                    f"column {quoted(name)} is {figure(batch.numbers(name)[at], 15)}" for name in names
                )
                needs = (
                    f"{part.function} needs {transform.needs}"
                    if transform.needs
                    else "the result is not a finite number"
                )
                raise SlopewiseError(
                    f"Cannot compute {quoted(label(part))}: "
                    f"{values or 'it fails'} at {batch.locate(int(batch.places[at]))}, and {needs}. "
                    "Correct or remove that row, or change the formula."
                )


def refuse_impossible_response(batch: Batch, response: Array, design: Design) -> None:
    """Name the first value that the family cannot model, if there is one."""
    impossible = design.family.impossible(response)
    if impossible is not None and impossible.any():
        at = int(impossible.argmax())
        value = "something else" if np.isnan(response[at]) else figure(response[at], 15)
        raise design.family.refusal(design.response, f"is {value} at {batch.locate(int(batch.places[at]))}")


def notes_on(dropped: Counter[tuple[str, str]], omissions: Sequence[Omission], used: int) -> list[Note]:
    """`used` is the number of rows that are left."""
    by_column = Counter({name: count for (cause, name), count in dropped.items() if cause == BLANK and name})
    reasons = {BLANK: f"with a blank in {named(sorted(by_column))}", ZERO_WEIGHT: "of weight zero"}
    reasons |= {omission.code: omission.reason for omission in omissions}
    notes = {
        cause: Note(
            f"dropped_{cause}", Message(f"Left out {counted(dropped[cause, ''], 'row')} ", reason, ".")
        )
        for cause, reason in reasons.items()
        if dropped[cause, ""]
    }
    if (lost := dropped[BLANK, ""]) > LARGE_SHARE * (lost + used):
        counts = listed([f"{count:,} in {quoted(name)}" for name, count in by_column.most_common()], 6)
        message = (
            f"Left out {lost:,} of the {counted(lost + used, 'row')} for their blanks: {counts}. "
            "To keep those rows, fill the blanks in or leave such columns out."
        )
        notes[BLANK] = Note(f"dropped_{BLANK}", message, serious=True)
    return list(notes.values())
