"""What `fit_groups` and `fit_windows` give."""

from dataclasses import dataclass

import polars as pl

from slopewise.present.text import screens
from slopewise.support.notes import Note


@dataclass(frozen=True, repr=False, eq=False)
class GroupFits:
    """A fit for every group or window, with the `notes` on them. Print it, or take its table."""

    _table: pl.DataFrame
    notes: tuple[Note, ...]

    def table(self) -> pl.DataFrame:
        """One row for each fit and term, with a `status`."""
        return self._table.clone()

    def __repr__(self) -> str:
        return screens.groups_text(self._table, [note.message for note in self.notes])
