"""The ROC curve: what each threshold catches, against what it wrongly flags."""

import numpy as np

from slopewise.checks.ranking import ranking_of
from slopewise.present.plots.canvas import FAINT, POINTS, Picture, canvas, name_axes, say_if_sampled
from slopewise.present.plots.subject import Subject
from slopewise.support.phrases import figure


def roc(subject: Subject) -> Picture:
    ranking = ranking_of(subject.model, subject.rows)
    linear = np.concatenate(ranking.pieces[0])
    thresholds = np.append(np.unique(linear), np.inf)
    flagged, caught = (
        1 - np.append(0.0, times.cumsum())[side.searchsorted(thresholds)] / (times.sum() or 1)
        for side, times in map(ranking.side, (0, 1))
    )
    picture, (axes,) = canvas(size=(5.2, 4.8))
    axes.plot([0, 1], [0, 1], color=FAINT, linestyle="--", linewidth=1, label="guessing")
    axes.plot(flagged, caught, color=POINTS, linewidth=2, label="the fit")
    axes.legend(frameon=False, loc="lower right")
    name_axes(
        axes,
        f"ROC curve: AUC {figure(ranking.measures()[0].get('auc'), 3)}",
        "share of non-events wrongly flagged",
        "share of events caught",
    )
    say_if_sampled(picture, subject.rows.sample.batch().count, subject.rows.observations.count)
    return picture
