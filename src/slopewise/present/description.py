"""What `describe` gives."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from slopewise.present.text import screens
from slopewise.questions.overview import Overview
from slopewise.support.notes import Note
from slopewise.support.output import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Description:
    """What a table holds. Print it, or read its frames."""

    _overview: Overview
    _inputs: tuple[Path, ...]

    @property
    def n(self) -> int:
        """The number of rows."""
        return self._overview.rows

    @property
    def columns(self) -> pl.DataFrame:
        """One row for each column: its type, blanks, range, mean, spread and number of levels."""
        return self._overview.columns.clone()

    @property
    def correlation(self) -> pl.DataFrame:
        """Pearson's correlation of each pair of number columns, over the rows that have both."""
        return self._overview.correlation.clone()

    @property
    def notes(self) -> list[Note]:
        """What was skipped or reinterpreted in reading the table."""
        return list(self._overview.notes)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """A scatter matrix, also saved if a `path` is given."""
        from slopewise.present.plots import canvas, scatter_matrix

        picture = scatter_matrix.scatter_matrix(self._overview)
        if path is not None:
            canvas.save(picture, path, self._inputs)
        return picture

    def __repr__(self) -> str:
        return screens.overview_text(self._overview)
