"""Tables whose columns arrive as Polars series, some of them text that has yet to be understood.

A text column's spelling is guessed from its head. If a later value contradicts the guess, the whole
column is surveyed and the job starts again, so one type holds for all rows and clean data pay nothing.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from threading import RLock

import numpy as np
import polars as pl

from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import named, quoted
from slopewise.table.base import Reread, Table
from slopewise.table.batch import Batch, ColumnType, Labels, Role, Wanted, zone_of
from slopewise.table.naming import Naming, raw
from slopewise.table.values import numbers
from slopewise.table.values.far import Extremes, Watch, notes_on_far_values
from slopewise.table.values.series import date_label, from_typed, text_labels, tidy_level
from slopewise.table.values.spelling import (
    Evidence,
    Spelling,
    decide,
    evidence_in,
    mark_shown,
    read_numbers,
    remark_on,
    without_named_blanks,
    zone_in,
)

HEAD_ROWS = 1_000


def with_places(frames: Iterable[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, range]]:
    start = 0
    for frame in frames:
        yield frame, range(start, start := start + frame.height)


class TypedTable(Table):
    # Columns that a file declares to be categories, beyond what their types say, and how to find each order.
    declared: Mapping[str, Callable[[], Sequence[str]]] = {}

    def __init__(self) -> None:
        self._spellings: dict[str, Spelling] = {}
        self._surveyed: dict[str, Evidence] = {}
        self._kinds_told: set[str] = set()  # only for these does a change of type matter to text
        self._watches: dict[tuple[str, Spelling | None], Watch] = {}
        self._lock = RLock()

    @cached_property
    def naming(self) -> Naming:
        return Naming(self.conventions.merges_words)

    @abstractmethod
    def dtype(self, name: str) -> pl.DataType: ...

    @abstractmethod
    def head(self, name: str) -> tuple[pl.Series, bool]:
        """The start of a text column, and whether that is all of it."""

    @abstractmethod
    def texts(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """These text columns from end to end."""

    def read(self, wanted: Wanted, frames: Iterable[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, Batch]]:
        convert = self.converter(wanted)
        for frame, places in with_places(frames):
            yield frame, convert(frame.to_dict(), places)

    def with_rows(self, wanted: Wanted, verbatim: bool) -> Iterator[tuple[pl.DataFrame, Batch]]:
        return self.read(wanted, self.texts(self.names))

    def text_columns(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if isinstance(self.dtype(name), pl.String)]

    def kind(self, name: str) -> ColumnType:
        dtype = self.dtype(name)
        if name in self.declared:
            return "text"
        if isinstance(dtype, pl.String):
            self._kinds_told.add(name)
            return self.spelling(name).kind
        return _kind_of(dtype)

    def level_order(self, name: str) -> Sequence[str]:
        dtype = self.dtype(name)
        own = dtype.categories.to_list() if isinstance(dtype, pl.Enum) else self.declared.get(name, list)()
        return self.naming.order(name, map(tidy_level, own))

    def level_for(self, name: str, label: str) -> str:
        return self.naming.level_for(name, label)

    def is_categorical(self, name: str) -> bool:
        return name in self.declared or self.dtype(name) in (pl.Enum, pl.Categorical)

    def first_evidence(self, name: str) -> tuple[Evidence, bool]:
        """From the start of a text column, and whether that is all of it."""
        values, whole = self.head(name)
        return evidence_in(values, self.conventions), whole

    def spelling(self, name: str) -> Spelling:
        if name not in self._spellings:
            if self._named_like_patterns:
                raise SlopewiseError(
                    f"Polars would take the column name {named(self._named_like_patterns)} for a pattern. "
                    "Rename it, without the ^ or the $."
                )
            evidence, whole = self.first_evidence(name)
            guess = self._decide(evidence)
            if whole:
                self._spellings[name], self._surveyed[name] = guess, evidence
            elif (
                guess.doubt
                or guess.kind in ("blank", "mixed")
                or guess.form in ("day", "month")
                or self._may_be_grouped(evidence)
            ):
                self.settle([name])
            elif self.points_may_group and 0 < evidence.counts["whole"] == evidence.counts["values"]:
                # After whole numbers, a late 1.200 must be thought about rather than just parsed.
                self._spellings[name] = replace(guess, form="whole")
            else:
                self._spellings[name] = guess
        return self._spellings[name]

    @cached_property
    def _named_like_patterns(self) -> list[str]:
        return self.text_columns(name for name in self.names if name[:1] == "^" and name[-1:] == "$")

    def _may_be_grouped(self, head: Evidence) -> bool:
        """Values such as 1.200 alone, of which a later 950 or 1.200.000 would change the reading."""
        is_open = (
            self.points_may_group and head.counts["marked"] and head.counts[","] == head.counts["values"]
        )
        return bool(is_open and not (self.conventions.mark or self._mark_of_other_columns))

    def settle(self, names: Sequence[str]) -> None:
        with self._lock:
            names = [name for name in self.text_columns(names) if name not in self._surveyed]
            totals = dict.fromkeys(names, Evidence())
            for frame in self.texts(names) if names else ():
                totals = {
                    name: total + evidence_in(frame[name], self.conventions) for name, total in totals.items()
                }
            self._spellings |= {name: self._decide(total) for name, total in totals.items()}
            self._surveyed |= totals

    def _decide(self, evidence: Evidence) -> Spelling:
        can_be_plain = not evidence.counts["dressed"] and not self.points_may_group
        return decide(
            evidence, self.conventions, lambda: "." if can_be_plain else self._mark_of_other_columns
        )

    @property
    def points_may_group(self) -> bool:
        """Whether this is a kind of file in which 1.200 may well be twelve hundred."""
        return False

    def agree_with(self, others: Sequence[tuple["TypedTable", str]]) -> None:
        """Read a text column of several tables by all their evidence, where one spelling suits them all."""
        for table, name in others:
            table.settle([name])
        joint = self._decide(sum((table._surveyed[name] for table, name in others), Evidence()))
        if joint.kind in ("number", "date") and (joint.unit or not joint.doubt):
            for table, name in others:
                table._spellings[name] = joint

    @cached_property
    def _mark_of_other_columns(self) -> str | None:
        texts = self.text_columns(self.names)[:50]
        marks = {mark_shown(self.first_evidence(name)[0]) for name in texts} - {None}
        return marks.pop() if len(marks) == 1 else None

    def notes(self, names: Sequence[str]) -> list[Note]:
        columns: dict[str, list[str]] = {}
        watched = names if self._watches else ()
        for name in filter(self._spellings.__contains__, names):
            if remark := remark_on(self._spellings[name]):
                columns.setdefault(remark, []).append(name)
        return [
            *(Note("reinterpreted", f"In {named(alike)}, {remark}.") for remark, alike in columns.items()),
            *self.naming.notes(names),
            *notes_on_far_values({name: seen for name in watched if (seen := self.extremes(name))}),
        ]

    def extremes(self, name: str) -> Extremes | None:
        """What has been seen of a file's column of numbers."""
        watch = self._watches.get((name, self._spellings.get(name)))
        return watch.extremes if watch else None

    def converter(self, wanted: Wanted) -> Callable[[Mapping[str, pl.Series], range], Batch]:
        """Reads every batch of one pass by the spellings that hold as the pass begins."""
        spellings = {name: self.spelling(name) for name in self.text_columns(wanted)}
        roles, with_levels = raw(wanted), self.naming.for_pass(self, wanted)
        watches = {
            name: self._watches.get(key := (name, spellings.get(name)))
            or self._watches.setdefault(key, Watch())
            for name, role in wanted.items()
            if self.conventions.in_file and role == "number" and self.kind(name) == "number"
        }
        dated = [
            name
            for name, role in wanted.items()
            if role == "number"
            and (spellings[name].kind == "date" if name in spellings else self.dtype(name) == pl.Datetime)
        ]

        def convert(series: Mapping[str, pl.Series], places: range) -> Batch:
            columns = {
                name: self.converted(series[name], name, role, spellings.get(name), places)
                for name, role in roles.items()
            }
            for name in dated:
                if (ahead := zone_in(series[name], spellings.get(name), self.conventions)) is not None:
                    columns[zone_of(name)] = ahead
            batch = Batch(places, columns, self.locate)
            for name, watch in watches.items():
                watch.see(batch.numbers(name), places)
            return with_levels(batch)

        return convert

    def converted(
        self, values: pl.Series, name: str, role: Role, spelling: Spelling | None, places: range
    ) -> Array | Labels:
        """`role` is "number" or a raw one."""
        dtype, conventions = values.dtype, self.conventions
        if role == "number" and isinstance(dtype, pl.Float64 | pl.Int64) and not conventions.blanks:
            return values.to_numpy()
        if _kind_of(dtype) == "nested":
            raise SlopewiseError(
                f"Column {quoted(name)} holds {dtype.base_type()} values. Use numbers, dates or text."
            )
        if spelling is None or dtype != pl.String:
            if _kind_of(dtype) != "text":
                return from_typed(without_named_blanks(values, conventions), role)
            spelling = Spelling("text")
        if role == "number":
            return self._numbers(values.cast(pl.String), name, spelling, places.start).to_numpy()
        labels = self.coded(values, name, places)
        if role == "raw text" or spelling.kind in ("text", "mixed"):
            if name in self._kinds_told and name not in self._surveyed and _mostly_numbers(labels):
                self._reconsider(name, spelling)
            return labels
        levels = pl.Series(labels.levels, dtype=pl.String)
        parsed, stray = read_numbers(levels, spelling, conventions)
        if stray is not None or spelling.doubt:
            self._numbers(values, name, spelling, places.start)
        if spelling.kind == "date":
            pairs = zip(parsed, levels, strict=True)
            return labels.renamed([None if day is None else date_label(day, text) for day, text in pairs])
        if spelling.kind == "flag":
            return labels.renamed(parsed.cast(pl.Int8).to_list())
        if spelling.form == "number":
            levels = numbers.numerals(numbers.bare(levels), spelling.decimal, conventions.thousands)
        return labels.renamed(levels.set(parsed.fill_nan(None).is_null(), None).to_list())

    def coded(self, values: pl.Series, name: str, places: range) -> Labels:
        return text_labels(values, self.conventions.blanks)

    def _numbers(self, values: pl.Series, name: str, spelling: Spelling, start: int) -> pl.Series:
        if spelling.doubt:
            raise SlopewiseError(f"Cannot read column {quoted(name)} of {self.title}: ", spelling.doubt, ".")
        parsed, stray = read_numbers(values, spelling, self.conventions)
        if stray is None:
            return parsed
        self._reconsider(name, spelling)
        found = f"but has {quoted(values[stray])} at {self.locate(start + stray)}. Correct that value"
        if spelling.kind == "text":
            raise SlopewiseError(f"Column {quoted(name)} must hold numbers, {found}.")
        what = "dates" if spelling.form in ("iso", "day", "month", "format") else "numbers"
        raise SlopewiseError(
            f"Column {quoted(name)} holds {what}, {found}, or make it a blank with ",
            Advice("blanks", (values[stray].strip(),)),
            "; if the column is a category, write C() around it.",
        )

    def _reconsider(self, name: str, guess: Spelling) -> None:
        self.settle([name])
        if self._spellings.get(name, guess) != guess:
            raise Reread


def _kind_of(dtype: pl.DataType) -> ColumnType:
    if dtype.is_numeric() or dtype == pl.Duration:
        return "number"
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        return "nested"
    kinds: dict[object, ColumnType] = {
        pl.Date: "date",
        pl.Datetime: "date",
        pl.Boolean: "flag",
        pl.Null: "blank",
    }
    return kinds.get(dtype.base_type(), "text")


def _mostly_numbers(labels: Labels) -> bool:
    levels = map(str, labels.levels)
    digits = [not any(map(str.isalpha, level)) and any(map(str.isdecimal, level)) for level in levels]
    return any(digits) and bool(2 * labels.counts()[digits].sum() > np.count_nonzero(labels.codes >= 0))
