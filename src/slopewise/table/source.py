"""The part of a table that users may rely on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from slopewise.table.batch import ColumnType


class Source(Protocol):
    """What `read` gives: rows that are read when they are needed, and what is known of their columns."""

    @property
    def title(self) -> str:
        """What messages call it."""

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files that it reads."""

    @property
    def names(self) -> Sequence[str]:
        """The names of all its columns."""

    @property
    def variables(self) -> Sequence[str]:
        """The columns that `.` stands for in a formula, which leaves out any that had no name."""

    def kind(self, name: str) -> ColumnType:
        """A column's type, such as "number", "text", "date" or "flag", as far as it has been read."""

    def find(self, typed: str) -> str | None:
        """The column that a name means, whatever its case and spacing, or None."""

    def resolve(self, typed: str) -> str:
        """As `find`, but a name that means no column is refused."""
