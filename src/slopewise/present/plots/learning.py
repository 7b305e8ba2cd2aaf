"""How a line was learned: its loss by epoch, its path down the bowl, and the whole as a film."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.ticker import MaxNLocator
from PIL import Image

from slopewise.linalg.extended import as_extended
from slopewise.model.model import Model
from slopewise.model.quality import best_line
from slopewise.present.plot_data import kept_rows, plot_data
from slopewise.present.plots import fitted
from slopewise.present.plots.canvas import (
    FAINT,
    LINE,
    POINTS,
    Picture,
    canvas,
    literal,
    name_axes,
    plain_log_scale,
)
from slopewise.present.plots.subject import Subject
from slopewise.present.text.equation import equation
from slopewise.solvers.penalised.quadratic import squared_errors
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.output import PathLike, replacing
from slopewise.support.phrases import counted, figure, quoted

FRAMES, GRID = 40, 90


def _history(model: Model) -> Array:
    assert model.history is not None
    return model.history


def loss(subject: Subject) -> Picture:
    picture, (axes,) = canvas()
    _draw_loss(axes, subject.model)
    return picture


def _diverged(model: Model) -> bool:
    return any(note.code == "diverged" for note in model.notes)


def _unit(model: Model) -> str:
    return "step" if _diverged(model) and model.options.method == "sgd" else "epoch"


def _draw_loss(axes: Axes, model: Model) -> None:
    history, unit = _history(model), _unit(model)
    epochs, losses = history[:, 0], history[:, 1]
    axes.plot(
        epochs, losses, color=POINTS, linewidth=2, marker="o" if len(epochs) < 30 else None, markersize=4
    )
    plain_log_scale(axes, losses)
    if epochs[-1] > 200:  # most of the fall comes early
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter("{x:,.0f}")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    name_axes(
        axes,
        f"{'It diverges: from' if _diverged(model) else 'From'} {figure(losses[0])} to {figure(losses[-1])} "
        f"in {counted(int(epochs[-1]), unit)}",
        unit,
        "loss (mean squared error)",
    )


def path(subject: Subject) -> Picture:
    """Over the two coefficients that travelled farthest, with any others at their last values."""
    model = subject.model
    history, moments = _history(model), model.solved_moments
    if _diverged(model):  # the later steps would leave the first ones a dot
        history = history[: max(4, int(np.argmax(np.append(history[:, 1], np.inf) > 100 * history[0, 1])))]
    lines = history[:, 2:]
    best = best_line(moments, model.predictor.kept)
    across, up = np.sort(
        model.predictor.kept[
            np.argsort(-(np.ptp(lines, axis=0) * moments.sizes()[:-1])[model.predictor.kept], kind="stable")[
                :2
            ]
        ]
    )[::-1]

    def span(column: int) -> Array:
        seen = np.append(lines[:, column], best[column])
        margin = 0.35 * (np.ptp(seen) or abs(seen[0]) or 1.0)
        return np.linspace(seen.min() - margin, seen.max() + margin, GRID)

    grid = np.tile(lines[-1], (GRID, GRID, 1))
    grid[..., across], grid[..., up] = np.meshgrid(span(across), span(up))
    losses = (
        squared_errors(moments, as_extended(grid.reshape(GRID * GRID, -1).T)).reshape(GRID, GRID)
        / moments.count
    )
    picture, (axes,) = canvas()
    axes.grid(False)
    levels = losses.min() + np.ptp(losses) * np.geomspace(1e-3, 1, 10)
    axes.clabel(
        axes.contour(span(across), span(up), losses, levels, colors=FAINT, linewidths=0.6),
        levels[::2],
        fmt=lambda value: figure(value, 3),
        fontsize=7,
    )
    axes.plot(lines[:, across], lines[:, up], color=LINE, linewidth=1.8, label="descent")
    axes.plot(lines[0, across], lines[0, up], "o", color=LINE, label="start")
    axes.plot(best[across], best[up], "*", color=POINTS, markersize=14, label="best line")
    name_axes(
        axes,
        "It diverges: each step overshoots further"
        if _diverged(model)
        else "The descent over the contours of the loss",
        *[
            model.design.names[at] if not at else f"coefficient of {model.design.names[at]}"
            for at in (across, up)
        ],
    )
    axes.legend(fontsize=9, framealpha=0.9, edgecolor="none")
    return picture


def _at_step(model: Model, step: Array) -> Model:
    line = step[2:] if not model.effects else np.append(model.predictor.coefficients.high[0], step[3:])
    return replace(model, predictor=replace(model.predictor, coefficients=as_extended(line)), covariance=None)


def animate(subject: Subject, target: PathLike, inputs: Iterable[Path]) -> None:
    if Path(target).suffix.lower() != ".gif":
        raise SlopewiseError(f"Cannot write {quoted(target)}: an animation is saved as .gif.")
    model = subject.model
    history = _history(subject.model)
    batch = kept_rows(subject.rows, 500)
    picture, (left, right) = canvas(1, 2, (9.5, 4))
    final = plot_data(_at_step(model, history[0]) if _diverged(model) else model, batch)
    fitted.draw(left, model, final, with_distances=False, with_bands=False)
    _draw_loss(right, model)
    (marker,) = right.plot([], [], "o", color=LINE, markersize=8)
    surface = FigureCanvasAgg(picture)
    left.set_title(literal(equation(model, 3), 48) + "\n", loc="left", fontsize=11)
    surface.draw()  # type: ignore[no-untyped-call]
    picture.set_layout_engine("none")
    left.legend().remove()
    left.autoscale(False)
    if _diverged(model) and not final.series:
        left.lines[0].set_data(*[[final.y.min(), final.y.max()]] * 2)
    frames = []
    for step in history[np.unique(np.geomspace(1, len(history), FRAMES).round().astype(int) - 1)]:
        moment = _at_step(model, step)
        shown = plot_data(moment, batch)
        for line, series in zip(left.lines, shown.series, strict=False):
            line.set_ydata(series.curve["prediction"])
        if not shown.series:
            left.collections[0].set_offsets(np.column_stack([shown.x, shown.y]))
        if _diverged(model):  # the view widens, or the line would soon be out of it
            seen = np.append(shown.y, shown.fitted)
            reach = 1.05 * np.abs(seen - shown.y.mean()).max()
            (left.set_ylim if shown.series else left.set_xlim)(shown.y.mean() - reach, shown.y.mean() + reach)
        marker.set_data(step[:1], step[1:2])
        left.set_title(literal(equation(moment, 3), 48, 2), loc="left", fontsize=11)
        right.set_title(
            f"{_unit(model).title()} {step[0]:,.0f}: loss {figure(step[1])}", loc="left", fontsize=11
        )
        surface.draw()  # type: ignore[no-untyped-call]
        frames.append(Image.fromarray(np.array(surface.buffer_rgba())).convert("RGB"))  # type: ignore[no-untyped-call]
    with replacing(target, inputs) as draft:
        frames[0].save(
            draft,
            "GIF",
            save_all=True,
            append_images=frames[1:],
            duration=[150] * (len(frames) - 1) + [2000],
            loop=0,
        )
