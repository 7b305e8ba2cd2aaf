"""The series so far, and the periods to come with their intervals."""

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from slopewise.formula.tree import Call, label
from slopewise.model.augmentation import logarithm_of_response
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
from slopewise.questions.forecast import Forecast, require_timeline
from slopewise.questions.spacing import SECONDS_A_DAY


def chart(subject: Subject, forecast: Forecast) -> Picture:
    """A logged response is drawn in its original units."""
    model, rows, response = subject.model, forecast.rows, subject.model.design.formula.response
    name, columns = model.family.mean_name(model.design.response), ["prediction", "lower", "upper"]
    inverse = logarithm.inverse if (logarithm := logarithm_of_response(model)) else None
    if inverse and isinstance(response, Call):
        name, columns = label(response.arguments[0]), ["median", "median_lower", "median_upper"]
    elif rows["lower"].is_null().all():
        columns = ["prediction", "mean_lower", "mean_upper"]
    picture, (axes,) = canvas()
    date = require_timeline(model)[0]
    if subject.training is not None:
        batch = kept_rows(subject.training, MOST_POINTS)
        batch = batch.take(np.argsort(batch.numbers(date.name)))
        predicted = predict_batch(model, batch, with_response=True)
        y, fitted = map(inverse or np.asarray, (predicted.rows.y, model.family.link.mean(predicted.linear)))
        times = np.round(batch.clock(date.name) * SECONDS_A_DAY).astype(np.int64).view("M8[s]")
        axes.scatter(times, y, color=POINTS, label="data", **dots(batch.count))
        if np.diff(times).all():
            axes.plot(times, fitted, color=FAINT, linewidth=1, label="fit")
        say_if_sampled(picture, batch.count, subject.training.observations.count)
    times, middle, lower, upper = (rows[each].to_numpy() for each in (forecast.date, *columns))
    is_line = len(times) > 1 and np.diff(times).all()
    axes.plot(times, middle, "-" if is_line else "o", color=LINE, linewidth=2, label="forecast")
    if np.isfinite(lower).any():
        what = f"{model.options.level_in_percent} interval" + " for the mean" * ("mean_lower" in columns)
        draw = axes.fill_between if is_line else axes.vlines
        draw(times, lower, upper, color=LINE, alpha=0.2, linewidth=0 if is_line else 6, label=what)
    axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3))  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    name_axes(axes, f"Forecast of {name}, every {forecast.period}", date.typed, name)
    axes.legend(frameon=False, fontsize=9)
    return picture
