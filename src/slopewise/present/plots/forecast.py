"""The series so far, and the periods to come with their intervals."""

import numpy as np

from slopewise.model.prediction import predict_batch
from slopewise.present.plot_data import kept_rows
from slopewise.present.plots.canvas import (
    FAINT,
    LINE,
    POINTS,
    Picture,
    canvas,
    date_axis,
    dots,
    name_axes,
    say_if_sampled,
)
from slopewise.present.plots.subject import MOST_POINTS, Subject
from slopewise.present.text.naming import original
from slopewise.questions.forecast import Forecast, require_timeline
from slopewise.table.values.dates import SECONDS_A_DAY


def chart(subject: Subject, forecast: Forecast) -> Picture:
    """A logged response is drawn in its original units."""
    model, rows, undone = subject.model, forecast.rows, original(subject.model)
    name, columns = undone.predicted, ["prediction", "lower", "upper"]
    if rows["lower"].is_null().all():
        columns = ["prediction", "mean_lower", "mean_upper"]
    picture, (axes,) = canvas()
    date = require_timeline(model)[0]
    if subject.training is not None:
        batch = kept_rows(subject.training, MOST_POINTS)
        batch = batch.take(np.argsort(batch.numbers(date.name)))
        predicted = predict_batch(model, batch, with_response=True)
        y, fitted = map(undone.of, (predicted.rows.y, model.family.link.mean(predicted.linear)))
        times = np.round(batch.clock(date.name) * SECONDS_A_DAY).astype(np.int64).view("M8[s]")
        axes.scatter(times, y, color=POINTS, label="data", **dots(batch.count))
        if np.diff(times).all():
            axes.plot(times, fitted, color=FAINT, linewidth=1, label="fit")
        say_if_sampled(picture, batch.count, subject.training.observations.count)
    times = rows[forecast.date].to_numpy()
    middle, lower, upper = (undone.of(rows[each].to_numpy()) for each in columns)
    is_line = len(times) > 1 and np.diff(times).all()
    axes.plot(times, middle, "-" if is_line else "o", color=LINE, linewidth=2, label="forecast")
    if np.isfinite(lower).any():
        what = f"{model.options.level_in_percent} interval" + " for the estimate" * ("mean_lower" in columns)
        draw = axes.fill_between if is_line else axes.vlines
        draw(times, lower, upper, color=LINE, alpha=0.2, linewidth=0 if is_line else 6, label=what)
    date_axis(axes)
    name_axes(
        axes,
        f"Forecast of {name}, every {forecast.period}",
        date.typed,
        undone.name if undone.inverse else name,
    )
    axes.legend(frameon=False, fontsize=9)
    return picture
