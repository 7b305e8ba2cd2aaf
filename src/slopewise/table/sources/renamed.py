"""A table's columns, and their levels, under the names that a fit has for them."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level, level_label
from slopewise.support.notes import Note
from slopewise.support.phrases import quoted
from slopewise.table.base import Combine, Plan, Result, Table, Work
from slopewise.table.batch import Batch, ColumnType, Labels, Role, Wanted
from slopewise.table.naming import notes_on_respelling, raw, with_levels
from slopewise.table.values.labels import KnownLevels, in_numeric_order, numeral_of, quantity_of
from slopewise.table.values.series import series_of


@dataclass(eq=False)
class _Matching:
    """Gives one column's labels the fit's names. A label that the fit never saw keeps its own."""

    name: str
    role: Role
    known: KnownLevels
    is_adding: bool = False  # whether unseen labels are to become levels, beside the fit's
    respelled: dict[str, str] = field(default_factory=dict)
    unseen: set[str] = field(default_factory=set)

    @property
    def role_to_read(self) -> Role:
        """New levels are named by their table, unless it could lose a label that the fit tells apart."""
        known, role = self.known, self.role
        is_safe = self.is_adding and (not known.has_twins if role == "text" else not known.are_text)
        return role if is_safe else raw({self.name: role})[self.name]

    def __call__(self, labels: Labels) -> Labels:
        known, levels = self.known, labels.levels
        if isinstance(levels, np.ndarray) and levels.dtype.kind in "iu" and not known.are_text:
            return labels
        if self.is_adding and not known.are_text:
            self._refuse_codes(labels)
        return labels.renamed(
            [each if each in known.levels else self._name_of(each) for each in labels.listed]
        )

    def _name_of(self, label: Level) -> Level:
        meant = self.known.meant_by(label)
        if meant is None and not self.known.are_text:
            number = quantity_of(label) if isinstance(label, str) else None
            return label if number is None else number
        if meant is None:
            meant = level_label(label) if self.role == "text" else numeral_of(level_label(label))
            self.unseen.update([meant] if self.is_adding else [])
        elif isinstance(label, str) and isinstance(meant, str):
            self.respelled[label] = meant
        return meant

    def _refuse_codes(self, labels: Labels) -> None:
        texts = [level for level in labels.present() if isinstance(level, str)]
        if odd := [
            text for text in texts if (value := quantity_of(text)) is None or level_label(value) != text
        ]:
            raise SlopewiseError(
                f"The fit's levels of {quoted(self.name)} are numbers, so the label {quoted(min(odd))} "
                "cannot join them. Fit again on all the rows."
            )


class RenamedTable(Table):
    def __init__(
        self, table: Table, own: Mapping[str, str], levels: Mapping[str, tuple[Role, Collection[Level]]]
    ) -> None:
        """`own` gives the table's name for each column, and `levels` the fit's role and levels for some."""
        self.table, self.own = table, own
        self.names, self.title, self.size, self.paths = list(own), table.title, table.size, table.paths
        words = not table.conventions.exact_levels
        self._matchings = {
            name: _Matching(name, role, KnownLevels(each, words)) for name, (role, each) in levels.items()
        }

    def kind(self, name: str) -> ColumnType:
        return self.table.kind(self.own[name])

    def level_order(self, name: str) -> Sequence[str]:
        own, matching = self.table.level_order(self.own[name]), self._matchings.get(name)
        if matching is None or not matching.known.are_text:
            return own
        if own:
            return list(dict.fromkeys(matching.respelled.get(level, level) for level in own))
        codes = {*map(str, matching.known.levels), *matching.unseen} if matching.role == "level" else ()
        return in_numeric_order(codes)

    def _reading(self, wanted: Wanted) -> tuple[Wanted, Callable[[Batch], Batch]]:
        """What to ask of the table, and what to do to its batches. That may be sent to a worker."""
        own, matchings = self.own, {name: each for name, each in self._matchings.items() if name in wanted}
        theirs = {
            own[name]: matchings[name].role_to_read if name in matchings else role
            for name, role in wanted.items()
        }
        is_renamed = any(name != each for name, each in own.items())
        return theirs, lambda batch: with_levels(matchings, batch.renamed(own) if is_renamed else batch)

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        theirs, renamed = self._reading(wanted)
        return map(renamed, self.table.batches(theirs))

    def fold(self, wanted: Wanted, work: Work[Result], combine: Combine[Result]) -> Result:
        theirs, renamed = self._reading(wanted)
        return self.table.fold(theirs, lambda batch: work(renamed(batch)), combine)

    def fold_from_first(self, wanted: Wanted, plan: Plan[Result], combine: Combine[Result]) -> Result:
        """A first pass, in which new rows may bring new levels."""
        for matching in self._matchings.values():
            matching.is_adding = True
        theirs, renamed = self._reading(wanted)

        def planned(first: Batch) -> Work[Result]:
            work = plan(renamed(first))
            return lambda batch: work(renamed(batch))

        return self.table.fold_from_first(theirs, planned, combine)

    def with_rows(self, wanted: Wanted, verbatim: bool) -> Iterator[tuple[pl.DataFrame, Batch]]:
        theirs, renamed = self._reading(wanted)
        codes = [
            self.own[name] for name, each in self._matchings.items() if name in wanted and each.known.are_text
        ]
        for frame, batch in self.table.with_rows(theirs, verbatim):
            for name in codes:  # as a number, the input's 250.10 would come back as 250.1
                if frame[name].dtype == pl.Float64 and isinstance(batch.labels(name).levels, list):
                    frame = frame.with_columns(series_of(name, batch.labels(name)).cast(pl.String))
            yield frame, renamed(batch)

    def settle(self, names: Sequence[str]) -> None:
        self.table.settle([self.own[name] for name in names])

    def notes(self, names: Sequence[str]) -> list[Note]:
        respelled = {name: self._matchings[name].respelled for name in names if name in self._matchings}
        return [
            *self.table.notes([self.own[name] for name in names]),
            *(note for pair in respelled.items() for note in notes_on_respelling(*pair)),
        ]

    def locate(self, place: int) -> str:
        return self.table.locate(place)
