"""The views of the residuals that statisticians ask for, with any named outliers marked."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from slopewise.formula.tree import Column
from slopewise.model.prediction import predict_batch
from slopewise.present.plots.canvas import (
    FAINT,
    LINE,
    POINTS,
    Picture,
    canvas,
    date_axis,
    dots,
    mark_rows,
    name_axes,
    say_if_sampled,
)
from slopewise.present.plots.subject import Subject
from slopewise.questions.influence import Influence
from slopewise.support.arrays import Array

MOST_LABELLED = 3


@dataclass(frozen=True, eq=False)
class Views:
    """Each method draws one."""

    subject: Subject
    measures: dict[str, Array]
    errors: Array
    fitted: Array
    distance: Array

    @staticmethod
    def of(subject: Subject) -> "Views":
        model, rows = subject.model, subject.rows.rows_of(subject.shown)
        measures = Influence.of(model, subject.rows.projection).measure(rows)
        errors = measures["residual"] * np.sqrt(rows.w * model.moments.count / model.moments.weight)
        fitted = predict_batch(model, subject.shown).linear
        return Views(subject, measures, errors, fitted, np.clip(measures["studentized"], -1e6, 1e6))

    def residuals(self, axes: Axes, along: Column | None = None) -> None:
        name = self._with_trend(axes, along, self.errors)
        axes.axhline(0, color=FAINT, linewidth=1)
        name_axes(axes, "Residuals: there should be no pattern", name, "residual")

    def quantiles(self, axes: Axes) -> None:
        ranks = np.argsort(np.argsort(self.distance))
        self._scatter(axes, ndtri((ranks + 0.5) / np.isfinite(self.distance).sum().clip(1)), self.distance)
        axes.axline((0, 0), slope=1, color=LINE, linewidth=1.5)
        name_axes(axes, "Q-Q: points should follow the line", "normal quantile", "studentized residual")

    def spread(self, axes: Axes, along: Column | None = None) -> None:
        name = self._with_trend(axes, along, np.sqrt(np.abs(self.distance)))
        name_axes(axes, "Spread: the trend should be level", name, "√|studentized residual|")

    def leverage(self, axes: Axes) -> None:
        leverage, distance = self.measures["leverage"], np.nan_to_num(self.distance)
        self._scatter(axes, leverage, distance)
        axes.axhline(0, color=FAINT, linewidth=1)
        axes.margins(x=0.12, y=0.1)
        for at in np.argsort(-np.nan_to_num(self.measures["cooks"], nan=np.inf))[:MOST_LABELLED]:
            if not self.subject.outliers:
                row, place = self.measures["row"][at], (leverage[at], distance[at])
                axes.annotate(str(row), place, xytext=(4, 3), textcoords="offset points", fontsize=9)
        name_axes(axes, "Leverage: the rows that pull hardest", "leverage", "studentized residual")
        axes.ticklabel_format(axis="x", scilimits=(-4, 3))

    def order(self, axes: Axes) -> None:
        self._scatter(axes, self.measures["row"], self.errors)
        axes.axhline(0, color=FAINT, linewidth=1)
        if len(self.errors) <= 500:
            axes.plot(self.measures["row"], self.errors, color=POINTS, linewidth=0.6, alpha=0.6)
        name_axes(axes, "In order: there should be no runs or zigzags", "row", "residual")

    def _with_trend(self, axes: Axes, along: Column | None, y: Array) -> str:
        """Against a column, or else the fitted values. Gives the name of that axis."""
        x = self.subject.shown.numbers(along.name).astype(float) if along else self.fitted
        self._scatter(axes, x, y)
        _trend(axes, x, y)
        if along and self.subject.model.design.kinds[along.name] == "date":
            date_axis(axes)
        return along.typed if along else "fitted value"

    def _scatter(self, axes: Axes, x: Array, y: Array) -> None:
        axes.scatter(x, y, color=POINTS, **dots(2 * len(x)))
        mark_rows(axes, self.subject.outliers, self.measures["row"], x, y)


def diagnostics(subject: Subject) -> Picture:
    views, (picture, panels) = Views.of(subject), canvas(2, 2, (8.4, 6.4))
    drawings: list[Callable[[Axes], None]] = [views.residuals, views.quantiles, views.spread, views.leverage]
    for draw, axes in zip(drawings, panels, strict=True):
        draw(axes)
    say_if_sampled(picture, subject.shown.count, subject.rows.observations.count)
    return picture


def _trend(axes: Axes, x: Array, y: Array) -> None:
    """A local average, with normal weights."""
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    if len(x) < 10 or np.ptp(x) == 0:
        return
    grid = np.linspace(np.quantile(x, 0.01), np.quantile(x, 0.99), 60)
    weights = np.exp(-0.5 * ((grid[:, None] - x) / (1.06 * x.std() * len(x) ** -0.2)) ** 2) + 1e-12
    axes.plot(grid, weights @ y / weights.sum(axis=1), color=LINE, linewidth=1.5)
