"""The coefficients with their intervals, and their paths as a penalty grows."""

import numpy as np
from matplotlib.axes import Axes

from slopewise.formula.tree import columns_in
from slopewise.model.estimates import estimates
from slopewise.model.model import Model
from slopewise.present.plots import curves
from slopewise.present.plots.canvas import (
    COLOURS,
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
from slopewise.present.text.equation import curves_in
from slopewise.present.text.naming import linear_name, original, round_step
from slopewise.questions.variables import Variables
from slopewise.solvers.penalised.penalty import chosen
from slopewise.support.arrays import Array
from slopewise.support.phrases import figure

MOST_TERMS, MOST_CURVES = 30, 4


def coefficients(subject: Subject) -> Picture:
    """A spline is drawn as its curve, since its columns mean nothing one by one."""
    model, splines = subject.model, curves_in(subject.model.design)
    slopes = np.setdiff1d(model.predictor.kept, [0, *[at for each in splines.values() for at in each]])
    bent = []
    if splines:
        variables = Variables(model)
        inside = columns_in(*[each for term in splines for each in term if each in model.design.learned])
        along = [each for each in variables.in_terms if each.column in inside]
        bent = curves.curves_of(subject, variables, along[:MOST_CURVES])
    heights = [1.4 + 0.34 * min(len(slopes), MOST_TERMS)] * bool(len(slopes) or not bent) + [2.6] * len(bent)
    picture, panels = canvas(len(heights), 1, (7, sum(heights)), heights)
    if len(panels) > len(bent):
        _draw_slopes(panels[0], model, slopes)
    for axes, curve in zip(panels[len(panels) - len(bent) :], bent, strict=True):
        curves.draw(axes, curve)
        name_axes(axes, f"The curve in {curve.variable.name}", curve.variable.name, original(model).predicted)
    return picture


def _draw_slopes(axes: Axes, model: Model, slopes: Array) -> None:
    """Each for a step of about its column's spread, or a slope per dollar would lie on the zero line."""
    found, moments = estimates(model), model.moments
    spreads = np.sqrt(np.abs(moments.variation()) / moments.weight)
    shown = np.sort(slopes[np.argsort(-np.abs(found.coef[slopes]) * spreads[slopes])[:MOST_TERMS]])
    steps = np.array(
        [
            1.0 if moments.low[at] == 0 and moments.high[at] == 1 else round_step(float(spreads[at]))
            for at in shown
        ]
    )
    places, values = -np.arange(len(shown)), found.coef[shown] * steps
    axes.axvline(0, color=FAINT, linewidth=1)
    axes.hlines(places, found.lower[shown] * steps, found.upper[shown] * steps, color=POINTS, linewidth=2)
    axes.plot(values, places, "o", color=POINTS)
    names = [
        literal(model.design.names[at], 32) + f", per {figure(step)}" * bool(step != 1)
        for at, step in zip(shown, steps, strict=True)
    ]
    axes.set_yticks(places, names)
    for place, value in zip(places, values, strict=True):
        axes.annotate(
            figure(value, 3), (value, place), (0, 5), textcoords="offset points", ha="center", fontsize=8
        )
    axes.set_ylim(-len(shown) + 0.4, 0.8)
    title = (
        "Coefficients"
        if len(shown) == len(slopes)
        else f"The {len(shown)} strongest of {len(slopes):,} coefficients"
    )
    title += f", with {model.options.level_in_percent} intervals" if model.covariance else ""
    name_axes(axes, title, f"change in {linear_name(model)}", "")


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
