"""Blanks in predictors filled in: a number gets its mean and a flag, and a category a level of its own."""

from dataclasses import dataclass, field, replace

import numpy as np

from slopewise.support.level import Level
from slopewise.table.batch import Batch, Labels

BLANK_LEVEL = "(blank)"


def last_if_blank(level: Level) -> tuple[bool, Level]:
    """An order for levels, in which `BLANK_LEVEL` may stand among numbers."""
    return level == BLANK_LEVEL, level


@dataclass(frozen=True, slots=True)
class Filling:
    means: dict[str, float] = field(default_factory=dict)
    categories: tuple[str, ...] = ()
    flags: dict[str, str] = field(default_factory=dict)  # the column whose blanks each one marks

    def covers(self, name: str) -> bool:
        return name in self.means or name in self.categories

    def filled(self, batch: Batch) -> Batch:
        """Doing it twice changes nothing."""
        if not self.means and not self.categories:
            return batch
        columns = {name: batch.numbers(name) for name in batch.matrix_columns} | dict(batch.columns)
        for flag, name in self.flags.items():
            if name in columns:
                columns.setdefault(flag, batch.blanks(name))
        for name in self.means.keys() & columns.keys():
            if (blanks := batch.blanks(name)).any():
                columns[name] = np.where(blanks, np.float64(self.means[name]), batch.numbers(name))
        for name in columns.keys() & self.categories:
            if (labels := batch.labels(name)).codes.min(initial=0) < 0:
                levels = list(dict.fromkeys([*labels.listed, BLANK_LEVEL]))
                columns[name] = Labels(
                    np.where(labels.codes < 0, levels.index(BLANK_LEVEL), labels.codes), levels
                )
        return Batch(batch.places, columns, batch.locate)

    def emptied(self, batch: Batch) -> Batch:
        """Filled rows with their numbers blank again, for a fit to some of them to learn its own means."""
        blank = {
            name: np.where(batch.numbers(flag), np.nan, batch.numbers(name))
            for flag, name in self.flags.items()
        }
        given = {name: column for name, column in batch.columns.items() if name not in self.flags}
        return replace(batch, columns=given | blank) if blank else batch


NO_FILLING = Filling()
