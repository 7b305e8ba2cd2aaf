"""From labels as they were written to levels, in one way from the first row to the last.

Each batch is named on the hope that no two spellings clash. The first clash starts the job again,
knowing better, so the levels do not depend on the batches and clean data are read once.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from threading import Lock

import numpy as np
import polars as pl

from slopewise.support.advice import Advice, Message
from slopewise.support.level import Level, level_label
from slopewise.support.notes import Note
from slopewise.support.phrases import listed, quoted
from slopewise.table.base import Reread, Table
from slopewise.table.batch import Batch, Labels, Role, Wanted, labels_of
from slopewise.table.values.labels import (
    in_numeric_order,
    key_of,
    number_of,
    numeral_of,
    quantity_of,
    respellings,
    spellings_by_key,
)
from slopewise.table.values.series import as_text

MOST_WORDS = 250_000  # a column with more holds names or remarks, which are identifiers
_deciding = Lock()
_RAW: dict[Role, Role] = {"level": "raw level", "text": "raw text"}


def raw(wanted: Wanted) -> dict[str, Role]:
    return {name: _RAW.get(role, role) for name, role in wanted.items()}


class _Numerals:
    """A column of numbers. Its levels are numbers, unless that would lose a label; then all are text."""

    def __init__(self, are_codes: bool = False) -> None:
        self.are_codes = are_codes
        self.codes: set[str] = set()
        self._has_given_numbers = False
        self._decimals: dict[float, str] = {}  # how each value is written, where that is with a point
        self._signs: set[bool] = set()  # whether positive whole numbers are written with a plus

    def for_pass(self) -> "_Numerals":
        self._has_given_numbers &= not self.are_codes
        return self

    def __call__(self, labels: Labels) -> Labels:
        numbers = None if self.are_codes else self._as_numbers(labels)
        with _deciding:
            self.are_codes |= numbers is None or len(self._signs) > 1
            if numbers is not None and not self.are_codes:
                self._has_given_numbers = True
                return numbers
            if self._has_given_numbers:
                raise Reread
            names = [numeral_of(level_label(level)) for level in labels.listed]
            self.codes.update(names)
        return labels.renamed(names)

    def _as_numbers(self, labels: Labels) -> Labels | None:
        """None if a label is a code, or has the value of another."""
        if isinstance(labels.levels, np.ndarray):
            return labels
        if set(map(type, labels.levels)) == {str}:
            written = pl.Series(labels.levels, dtype=pl.String)
            whole = written.cast(pl.Int64, strict=False)
            if whole.cast(pl.String).equals(written):  # millions of identifiers take no Python loop
                self._signs.update([False] if (whole > 0).any() else [])
                order = labels_of(whole.to_numpy())
                return Labels(np.append(order.codes, np.int32(-1)).take(labels.codes), order.levels)
        values = [self._value_of(level) if isinstance(level, str) else level for level in labels.levels]
        return None if None in values else labels.renamed(values)

    def _value_of(self, label: str) -> Level | None:
        if (value := quantity_of(label)) is None:
            return label if number_of(label) is None else None  # a date is its own level
        if isinstance(value, int):
            self._signs.update([label.startswith("+")] if value > 0 else [])
            if "." not in label:
                return value
        return value if self._decimals.setdefault(value, label) == label else None


class _Words:
    """A column of text. `respelled` is None until the whole column is known."""

    def __init__(self, merges_words: bool, rows: int | None) -> None:
        self.respelled: dict[str, str] | None = None
        self.has_clash = False
        self._merges_words, self._rows = merges_words, rows
        self._spellings: dict[str, str] = {}  # the level that has each key
        self._seen: set[Level] = set()
        self._keyless: set[Level] = set()  # codes, which cannot clash

    def __call__(self, labels: Labels) -> Labels:
        labels = as_text(labels)
        if self.respelled is None and self._clashes(labels):
            if len(labels.codes) != self._rows:
                self.has_clash = True
                raise Reread
            self.settle(self.counted(labels, Counter()))
        if not (respelled := self.respelled):
            return labels
        return labels.renamed([respelled.get(each, each) for each in map(str, labels.levels)])

    def _clashes(self, labels: Labels) -> bool:
        for label in map(str, set(labels.listed) - self._seen - self._keyless):
            if (key := key_of(label, self._merges_words)) is not None:
                if self._spellings.setdefault(key, label) != label:
                    return True
                self._seen.add(label)
            elif len(self._keyless) < MOST_WORDS:
                self._keyless.add(label)
        if len(self._seen) > MOST_WORDS:
            self.respelled = {}
        return False

    def counted(self, labels: Labels, total: Counter[str]) -> Counter[str]:
        for label, count in zip(map(level_label, labels.listed), labels.counts().tolist(), strict=True):
            if count and len(total) <= MOST_WORDS and (label in total or key_of(label, self._merges_words)):
                total[label] += count
        return total

    def settle(self, total: Counter[str]) -> None:
        words = Counter[str]() if len(total) > MOST_WORDS else total
        self.respelled = respelled = respellings(words, self._merges_words)
        groups = spellings_by_key(words, self._merges_words)
        self._spellings = {key: respelled.get(first, first) for key, (first, *_) in groups.items()}

    def level_for(self, label: str) -> str:
        return self._spellings.get(key_of(label, self._merges_words) or "", label)


class Naming:
    """What one table has learned of its columns of levels."""

    def __init__(self, merges_words: bool) -> None:
        self._merges_words = merges_words
        self._numerals: dict[str, _Numerals] = {}
        self._words: dict[str, _Words] = {}

    def for_pass(self, table: Table, wanted: Wanted) -> Callable[[Batch], Batch]:
        """For batches that were read with `raw(wanted)`. `table` is read if a clash was met before."""
        namers: dict[str, Callable[[Labels], Labels]] = {}
        for name, role in wanted.items():
            if role == "level":
                namers[name] = self._numerals.setdefault(name, _Numerals()).for_pass()
            elif role == "text":
                namers[name] = self._words.setdefault(name, _Words(self._merges_words, table.size))
        unknown = {
            name: each for name, each in namers.items() if isinstance(each, _Words) and each.respelled is None
        }
        if any(each.has_clash for each in unknown.values()):
            totals = {name: Counter[str]() for name in unknown}
            for batch in table.batches(dict.fromkeys(unknown, "raw text")):
                totals = {name: unknown[name].counted(batch.labels(name), totals[name]) for name in unknown}
            for name, total in totals.items():
                unknown[name].settle(total)
        return partial(with_levels, namers)

    def for_workers(self, table: Table, wanted: Wanted, written: Iterable[str]) -> Callable[[Batch], Batch]:
        """As `for_pass`, where batches cannot share what they learn: `written` columns are read first."""
        for name in written:
            if wanted[name] == "level" and name not in self._numerals:
                found = table.fold(raw({name: "level"}), partial(_present, name), lambda a, b: a | b)
                self._numerals.setdefault(name, _Numerals())(Labels(np.arange(len(found)), list(found)))
        namers: dict[str, Callable[[Labels], Labels]] = {}
        for name, role in wanted.items():
            if role == "text":
                namers[name] = as_text
            elif role == "level" and name in self._numerals:
                namers[name] = _Numerals(self._numerals[name].are_codes)
        return partial(with_levels, namers)

    def order(self, name: str, own: Iterable[str]) -> list[str]:
        """A column's own order under the levels' names. Codes keep the order of their values."""
        if name in self._numerals and (codes := self._numerals[name].codes):
            return in_numeric_order(codes)
        respelled = self._respelled(name)
        return list(dict.fromkeys(respelled.get(level, level) for level in own))

    def level_for(self, name: str, label: str) -> str:
        return self._words[name].level_for(label) if name in self._words else label

    def _respelled(self, name: str) -> dict[str, str]:
        return (self._words[name].respelled or {}) if name in self._words else {}

    def notes(self, names: Sequence[str]) -> list[Note]:
        worded = filter(self._words.__contains__, names)
        return [note for name in worded for note in notes_on_respelling(name, self._respelled(name))]


def _present(name: str, batch: Batch) -> set[Level]:
    return set(batch.labels(name).present())


def notes_on_respelling(name: str, respelled: Mapping[str, str]) -> list[Note]:
    changes = [f"{quoted(old)} as {quoted(new)}" for old, new in respelled.items()]
    message = Message(f"In {quoted(name)}, read {listed(changes, 4)}.")
    if any(number_of(label) is None for label in respelled):
        message += Message(" To keep them apart, use ", Advice("exact_levels", True), ".")
    return [Note("merged_levels", message)] if changes else []


def with_levels(namers: Mapping[str, Callable[[Labels], Labels]], batch: Batch) -> Batch:
    if not namers:
        return batch
    named = {name: namer(batch.labels(name)) for name, namer in namers.items()}
    return replace(batch, columns={**batch.columns, **named})
