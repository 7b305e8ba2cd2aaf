"""The coefficients with their intervals, and their paths as a penalty grows."""

import numpy as np

from slopewise.model.estimates import estimates
from slopewise.present.plots.canvas import (
    COLOURS,
    FAINT,
    LINE,
    POINTS,
    Picture,
    Subject,
    canvas,
    literal,
    name_axes,
    plain_log_scale,
)
from slopewise.solvers.penalised.penalty import chosen
from slopewise.support.phrases import figure

MOST_TERMS = 30


def coefficients(subject: Subject) -> Picture:
    model = subject.model
    found, slopes = estimates(model), model.predictor.kept[model.predictor.kept > 0]
    effect = np.abs(found.coef[slopes]) * np.sqrt(np.abs(model.moments.variation()[slopes]))
    shown = np.sort(slopes[np.argsort(-effect)[:MOST_TERMS]])
    places = -np.arange(len(shown))
    picture, (axes,) = canvas(size=(7, 1.4 + 0.34 * len(shown)))
    axes.axvline(0, color=FAINT, linewidth=1)
    axes.hlines(places, found.lower[shown], found.upper[shown], color=POINTS, linewidth=2)
    axes.plot(found.coef[shown], places, "o", color=POINTS)
    axes.set_yticks(places, [literal(model.design.names[at], 32) for at in shown])
    for place, value in zip(places, found.coef[shown], strict=True):
        axes.annotate(
            figure(value, 3),
            (value, place),
            xytext=(0, 5),
            textcoords="offset points",
            ha="center",
            fontsize=8,
        )
    axes.set_ylim(-len(shown) + 0.4, 0.8)
    title = (
        "Coefficients"
        if len(shown) == len(slopes)
        else f"The {len(shown)} strongest of {len(slopes):,} coefficients"
    )
    title += f", with {model.options.level_in_percent} intervals" if model.covariance else ""
    name_axes(
        axes,
        title,
        f"change in {model.family.linear_name(model.design.response)} for one more unit",
        "",
    )
    return picture


def penalty(subject: Subject) -> Picture:
    model, path = subject.model, subject.model.path
    assert path is not None
    picture, (slopes, curve) = canvas(2, 1, (7, 6.2))
    strongest = np.argsort(-np.abs(path.coefficients[chosen(path, model.options)]), kind="stable")
    slopes.plot(path.alphas, path.coefficients[:, strongest[6:200]], color="#c3c9d1", linewidth=0.8)
    for colour, at in zip(COLOURS, strongest[:6], strict=False):
        slopes.plot(
            path.alphas,
            path.coefficients[:, at],
            color=colour,
            linewidth=1.6,
            label=literal(model.design.names[1 + (at if path.slopes is None else path.slopes[at])], 24),
        )
    slopes.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    curve.fill_between(
        path.alphas,
        path.loss - path.loss_error,
        path.loss + path.loss_error,
        color=POINTS,
        alpha=0.18,
        linewidth=0,
    )
    curve.plot(path.alphas, path.loss, color=POINTS, linewidth=2)
    plain_log_scale(curve, path.loss)
    alpha = model.statistics["alpha"] or 0.0
    for axes in (slopes, curve):
        axes.set_xscale("log")
        axes.axvline(alpha, color=LINE, linestyle="--", linewidth=1.2)
    name_axes(slopes, "A larger penalty shrinks the coefficients", "", "standardised coefficient")
    name_axes(
        curve,
        f"Cross-validation chose alpha = {figure(alpha)}",
        "alpha",
        "held-out " + model.family.loss_name,
    )
    return picture
