"""The data with the fit through them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from slopewise.model.model import Model
from slopewise.present.plot_data import PlotData, Series, kept_rows, plot_data
from slopewise.present.plots.canvas import (
    COLOURS,
    FAINT,
    LINE,
    POINTS,
    Picture,
    canvas,
    date_axis,
    dots,
    literal,
    mark_rows,
    name_axes,
    plain_log_scale,
    say_if_sampled,
)
from slopewise.present.plots.subject import Subject
from slopewise.present.text.equation import equation
from slopewise.present.text.naming import percentile
from slopewise.support.arrays import Array
from slopewise.table.batch import Batch

MOST_DISTANCES = 300


def fit(subject: Subject) -> Picture:
    return _picture(subject, subject.shown, with_distances=False)


def distances(subject: Subject) -> Picture:
    return _picture(subject, kept_rows(subject.rows, MOST_DISTANCES), with_distances=True)


def _picture(subject: Subject, batch: Batch, with_distances: bool) -> Picture:
    picture, (axes,) = canvas()
    shown = plot_data(subject.model, batch)
    draw(axes, subject.model, shown, with_distances, not with_distances, subject.outliers)
    say_if_sampled(picture, batch.count, subject.rows.observations.count)
    return picture


def draw(
    axes: Axes,
    model: Model,
    shown: PlotData,
    with_distances: bool,
    with_bands: bool,
    marked: Sequence[int] = (),
) -> None:
    x, look = shown.x.astype(np.float64), dots(len(shown.x))
    for at, series in enumerate(shown.series):
        is_alone = len(shown.series) == 1
        offset = 0.6 * ((at + 0.5) / len(shown.series) - 0.5) if shown.x_levels else 0.0
        if shown.x_levels:
            x[series.points] += offset + np.random.default_rng(0).uniform(
                -0.18, 0.18, series.points.sum()
            ) / len(shown.series)
        axes.scatter(x[series.points], shown.y[series.points], color=COLOURS[at], **look)
        draw_series = _means if shown.x_levels else _curve
        draw_series(
            axes,
            replace(series, name=series.name or _own_name(model, "")),
            series.x + offset,
            LINE if is_alone else COLOURS[at],
            model.options.level_in_percent if with_bands else "",
            is_alone,
        )
    if not shown.series:
        axes.scatter(x, shown.y, color=POINTS, **look)
        ends = [np.nanmin(x), np.nanmax(x)]
        axes.plot(
            ends,
            ends,
            color=LINE,
            linewidth=2,
            label="expected share of events"
            if model.design.outcomes
            else _own_name(model, "perfect prediction"),
        )
    if with_distances:
        axes.vlines(x, shown.y, shown.fitted, color=FAINT, linewidth=0.8, zorder=0.9, label="residual")
    if shown.x_levels:
        crowded = sum(map(len, shown.x_levels)) > 60
        axes.set_xticks(
            range(len(shown.x_levels)),
            [literal(level, 20) for level in shown.x_levels],
            rotation=45 * crowded,
            ha="right" if crowded else "center",
        )
    if shown.x_is_date:
        date_axis(axes)
    if shown.is_unlogged:
        plain_log_scale(axes, shown.y)
        if not shown.series and axes.get_yscale() == "log" and np.nanmin(x) > 0:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
    mark_rows(axes, marked, shown.rows, x, shown.y)
    name_axes(axes, equation(model, 6), shown.x_label, shown.y_label)
    axes.legend(frameon=False, fontsize=9)


def _own_name(model: Model, otherwise: str) -> str:
    return percentile(model) if "quantile" in model.statistics else otherwise


def _curve(axes: Axes, series: Series, x: Array, colour: str, level: str, is_alone: bool) -> None:
    curve = series.curve
    axes.plot(x, curve["prediction"], color=colour, linewidth=2, label=literal(series.name, 40) or "fit")
    bands = [("mean_", 0.22, "the fit"), *([("", 0.09, "a new observation")] if is_alone else [])]
    for prefix, alpha, what in bands if level else ():
        if np.isfinite(curve[f"{prefix}lower"]).any():
            label = f"{level} interval for {what}" if is_alone else None
            axes.fill_between(
                x,
                curve[f"{prefix}lower"],
                curve[f"{prefix}upper"],
                color=colour,
                alpha=alpha,
                linewidth=0,
                label=label,
                zorder=0.8,
            )


def _means(axes: Axes, series: Series, x: Array, colour: str, level: str, is_alone: bool) -> None:
    curve = series.curve
    has_interval = bool(level) and np.isfinite(curve["mean_lower"]).any()
    label = literal(series.name, 40) or ("fit" + f", with its {level} interval" * int(has_interval))
    axes.plot(
        x,
        curve["prediction"],
        "D",
        color=colour,
        markeredgecolor="white",
        markersize=8,
        label=label,
        zorder=3,
    )
    if has_interval:
        axes.vlines(x, curve["mean_lower"], curve["mean_upper"], color=colour, linewidth=2.5)
