"""Which rows a fit uses, and refusing values that it cannot use."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from slopewise.design.design import Design
from slopewise.design.evaluation import evaluate, trials_in, weights_in
from slopewise.formula.transforms.registry import TRANSFORMS
from slopewise.formula.tree import Call, Expression, label, matched_level, parts, used_as_numbers
from slopewise.support.advice import Advice, Message
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import level_label
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, did_you_mean, figure, listed, named, printable, quoted
from slopewise.table.batch import Batch, Labels

BLANK, ZERO_WEIGHT, WHERE = "blank", "zero_weight", "where"
MET, NEAR = "met", "near"  # of a level that `where` names: tallied beside the dropped rows
MOST_SUGGESTED_FROM = 200  # levels
LARGE_SHARE = 0.2  # of the rows, to lose to blanks


@dataclass(frozen=True, slots=True)
class Omission:
    """Rows that are left out by their place, and what the note about them says."""

    code: str
    reason: str
    of: Callable[[Array], Array]


def screen(
    batch: Batch,
    design: Design,
    omissions: Sequence[Omission],
    trust_numbers: bool,
    groups: Sequence[str] = (),
) -> tuple[Batch, Counter[tuple[str, str]]]:
    """The rows to use, and how many were dropped for each cause (and column).

    With `trust_numbers`, a batch with nothing else to drop is not searched for blanks and
    infinities: the caller knows there are none, or will see them in its sums.
    """
    dropped: Counter[tuple[str, str]] = Counter()
    formula, weights = design.formula, weights_in(batch, design)
    is_tidy = not omissions and formula.where is None and (weights is None or weights.min(initial=1) > 0)
    is_tidy = is_tidy and not any(
        isinstance(each, Labels) and each.codes.min(initial=0) < 0 for each in batch.columns.values()
    )
    suspects = [] if is_tidy and trust_numbers else not_all_finite(batch)
    if is_tidy and (trust_numbers or not (suspects or formula.weights or formula.trials)):
        return design.filling.filled(batch), dropped

    drop = np.zeros(batch.count, dtype=bool)

    def leave_out(cause: str, rows: Array) -> None:
        dropped[cause, ""] += int(np.count_nonzero(rows & ~drop))
        drop[...] |= rows

    for omission in omissions:
        leave_out(omission.code, omission.of(batch.numbering))
    if formula.where is not None:
        leave_out(WHERE, ~meets(formula.where, batch, design))
        dropped.update(_levels_met(formula.where, batch))
        only_there = design.roles.keys() - design.used_roles.keys() - design.roles_of_groups(groups).keys()
        suspects = [name for name in suspects if name not in only_there]
    blank = np.zeros(batch.count, dtype=bool)
    for name in suspects:
        if not design.filling.covers(name):
            blanks = batch.blanks(name)
            dropped[BLANK, name] += int(np.count_nonzero(blanks & ~drop))
            blank |= blanks
    leave_out(BLANK, blank)
    for name in suspects:
        if not isinstance(batch.columns.get(name), Labels):
            values = batch.numbers(name)
            used = ~drop if weights is None else ~drop & (weights != 0)
            _refuse_first(np.isinf(values) & used, batch, name, values, "A fit needs finite numbers")
    for each, rule in ((formula.weights, "Weights"), (formula.trials, "Trials")):
        if each is not None:
            with np.errstate(all="ignore"):
                values = evaluate(each, batch, design, False).high
            leave_out(ZERO_WEIGHT, values == 0)
            _refuse_first((values < 0) & ~drop, batch, label(each), values, f"{rule} must not be negative")
            _refuse_first(
                ~np.isfinite(values) & ~drop, batch, label(each), values, f"{rule} must be finite numbers"
            )
    return design.filling.filled(batch.take(np.flatnonzero(~drop)) if drop.any() else batch), +dropped


def _named_levels(where: Expression) -> dict[str, tuple[str, str]]:
    """Each column and level that the condition compares, under a key for their tallies."""
    found = filter(None, map(matched_level, parts(where)))
    return {f"{column.name}\0{level}": (column.name, level) for column, level in found}


def _levels_met(where: Expression, batch: Batch) -> Iterator[tuple[str, str]]:
    for key, (column, level) in _named_levels(where).items():
        known = list(map(level_label, batch.labels(column).listed))
        if level in known:
            yield MET + key, ""
        elif suggestion := did_you_mean(level, known[:MOST_SUGGESTED_FROM]):
            yield NEAR + key, suggestion


def _notes_on_levels(where: Expression, dropped: Counter[tuple[str, str]]) -> Iterator[Note]:
    """A mistyped level would silently keep the rows that it was meant to leave out."""
    for key, (column, level) in _named_levels(where).items():
        if not dropped[MET + key, ""]:
            suggestion = min((each for cause, each in dropped if cause == NEAR + key), default="")
            yield Note("unmet_level", f"No row has {quoted(level)} in {quoted(column)}.{suggestion}", True)


def meets(condition: Expression, batch: Batch, design: Design) -> Array:
    """Which rows do. One where it is blank does not."""
    with np.errstate(all="ignore"):
        return np.abs(evaluate(condition, batch, design, False).high) > 0


def on_unmet_levels(notes: Sequence[Note]) -> list[Note]:
    return [note for note in notes if note.code == "unmet_level"]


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


def _refuse_first(faulty: Array, batch: Batch, name: str, values: Array, rule: str) -> None:
    if faulty.any():
        at = int(faulty.argmax())
        raise SlopewiseError(
            f"{rule}, but column {quoted(name)} is {values[at]} at "
            f"{batch.locate(int(batch.places[at]))}. Correct or remove that row."
        )


def refuse_incomputable(batch: Batch, design: Design) -> None:
    """Name the first part of the formula that fails on screened rows, if one does."""
    for factor in design.formula.expressions:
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
                names = dict.fromkeys(column.name for column in used_as_numbers(part))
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
    trials = trials_in(batch, design)
    impossible = design.family.impossible(response, trials)
    if impossible is not None and impossible.any():
        at = int(impossible.argmax())
        value = "something else" if np.isnan(response[at]) else figure(response[at], 15)
        if trials is not None:
            value = f"{figure(response[at] * trials[at], 12)} out of {figure(trials[at], 15)}"
        raise design.family.refusal(design.response, f"is {value} at {batch.locate(int(batch.places[at]))}")


def notes_on(
    dropped: Counter[tuple[str, str]], design: Design, omissions: Sequence[Omission], used: int
) -> list[Note]:
    """`used` is the number of rows that are left."""
    by_column = Counter({name: count for (cause, name), count in dropped.items() if cause == BLANK and name})
    reasons = {BLANK: f"with a blank in {named(sorted(by_column))}", ZERO_WEIGHT: "of weight zero"}
    if design.formula.trials:
        reasons[ZERO_WEIGHT] = "with no trials or no weight"
    if design.formula.where is not None:
        reasons[WHERE] = f"that do not meet {printable(label(design.formula.where))}"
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
        can_fill = (by_column.keys() & design.predictor_roles.keys()) - design.response_roles.keys()
        fix = Message(" To keep those rows, use ", Advice("missing", "fill"), " or leave such columns out.")
        message = Message(
            f"Left out {lost:,} of the {counted(lost + used, 'row')} for their blanks: {counts}.",
            fix if can_fill else "",
        )
        notes[BLANK] = Note(f"dropped_{BLANK}", message, serious=True)
    if flagged := list(design.filling.flags.values()):
        notes["filled"] = Note(
            "filled", f"Blanks in {named(flagged)} were filled with the mean, and flagged by a term."
        )
    where = design.formula.where
    return [*notes.values(), *(_notes_on_levels(where, dropped) if where is not None else ())]
