"""The refusal of a rate that diverges, with the first steps to look at."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import polars as pl

from slopewise.fitting.assembly import DivergedFit
from slopewise.model.model import Model
from slopewise.present.export.results import history_table
from slopewise.support.advice import Advice
from slopewise.support.errors import SlopewiseError
from slopewise.support.output import PathLike
from slopewise.table.base import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class DivergenceError(SlopewiseError):
    """A learning rate is too large. There is no fit, but the first steps can be read and drawn."""

    _model: Model
    _inputs: tuple[Path, ...]

    @property
    def history(self) -> pl.DataFrame:
        """The `epoch`, the `loss` and each coefficient. For stochastic descent, `epoch` counts batches."""
        table = history_table(self._model)
        assert table is not None
        return table

    def plot(self, kind: Literal["loss", "path"] = "loss", path: PathLike | None = None) -> "Figure":
        """A Matplotlib figure of the steps, also saved if a .png, .svg or .pdf `path` is given."""
        from slopewise.present.plots import canvas, gallery
        from slopewise.present.plots.subject import Subject

        if kind not in ("loss", "path"):
            raise SlopewiseError(
                "A rate that diverges gives no fit to plot. Its plots are 'loss' and 'path'."
            )
        picture = gallery.plot(Subject(self._model, self._model.training), kind)
        if path is not None:
            canvas.save(picture, path, self._inputs)
        return picture

    def animate(self, path: PathLike) -> None:
        """Save a GIF of the line overshooting."""
        from slopewise.present.plots import gallery
        from slopewise.present.plots.subject import Subject

        gallery.animate(Subject(self._model, self._model.training), path, self._inputs)

    def __reduce__(self) -> tuple[type, tuple[str], dict[str, object]]:
        """A copy for another process carries the steps, never the rows."""
        return type(self), (self.message,), {"_model": self._model.without_training, "_inputs": ()}


@contextmanager
def keeping_first_steps(table: Table) -> Iterator[None]:
    try:
        yield
    except DivergedFit as found:
        how = Advice("plot", "steps.gif", in_python="this error's plot() or animate(path)")
        error = DivergenceError(found.message, " To see its first steps, use ", how, ".")
        error._model, error._inputs = found.model, table.paths
        del found.model  # Dask pickles an error's context too, which must therefore hold no rows
        found.__context__ = None
        raise error from None
