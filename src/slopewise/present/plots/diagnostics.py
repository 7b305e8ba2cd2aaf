"""The four views of the residuals that statisticians ask for."""

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from slopewise.model.prediction import predict_batch
from slopewise.present.plot_data import kept_rows
from slopewise.present.plots.canvas import (
    FAINT,
    LINE,
    MOST_POINTS,
    POINTS,
    Picture,
    Subject,
    canvas,
    dots,
    name_axes,
    say_if_sampled,
)
from slopewise.questions.influence import Influence
from slopewise.support.arrays import Array

MOST_LABELLED = 3


def diagnostics(subject: Subject) -> Picture:
    training, batch = subject.rows, kept_rows(subject.rows, MOST_POINTS)
    rows = training.rows_of(batch)
    measures = Influence.of(subject.model, training.projection).measure(rows)
    errors = measures["residual"] * np.sqrt(rows.w)
    fitted = predict_batch(subject.model, batch).linear
    distance = np.clip(measures["studentized"], -1e6, 1e6)
    ordered = np.sort(distance[np.isfinite(distance)])
    picture, (residuals, quantiles, spread, leverage) = canvas(2, 2, (8.4, 6.4))
    look = dots(2 * len(errors))
    look["color"] = POINTS

    residuals.scatter(fitted, errors, **look)
    residuals.axhline(0, color=FAINT, linewidth=1)
    _trend(residuals, fitted, errors)
    name_axes(residuals, "Residuals: there should be no pattern", "fitted value", "residual")

    quantiles.scatter(ndtri((np.arange(len(ordered)) + 0.5) / len(ordered)), ordered, **look)
    quantiles.axline((0, 0), slope=1, color=LINE, linewidth=1.5)
    name_axes(quantiles, "Q-Q: points should follow the line", "normal quantile", "studentized residual")

    spread.scatter(fitted, np.sqrt(np.abs(distance)), **look)
    _trend(spread, fitted, np.sqrt(np.abs(distance)))
    name_axes(spread, "Spread: the trend should be level", "fitted value", "√|studentized residual|")

    leverage.scatter(measures["leverage"], np.nan_to_num(distance), **look)
    leverage.axhline(0, color=FAINT, linewidth=1)
    leverage.margins(x=0.12, y=0.1)
    for at in np.argsort(-np.nan_to_num(measures["cooks"], nan=np.inf))[:MOST_LABELLED]:
        place = (measures["leverage"][at], np.nan_to_num(distance[at]))
        leverage.annotate(
            str(measures["row"][at]), place, xytext=(4, 3), textcoords="offset points", fontsize=8
        )
    name_axes(leverage, "Leverage: the rows that pull hardest", "leverage", "studentized residual")
    leverage.ticklabel_format(axis="x", scilimits=(-4, 3))
    say_if_sampled(picture, batch.count, training.observations.count)
    return picture


def _trend(axes: Axes, x: Array, y: Array) -> None:
    """A local average, with normal weights."""
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    if len(x) < 10 or np.ptp(x) == 0:
        return
    grid = np.linspace(np.quantile(x, 0.01), np.quantile(x, 0.99), 60)
    weights = np.exp(-0.5 * ((grid[:, None] - x) / (1.06 * x.std() * len(x) ** -0.2)) ** 2) + 1e-12
    axes.plot(grid, weights @ y / weights.sum(axis=1), color=LINE, linewidth=1.5)
