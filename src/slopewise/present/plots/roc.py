"""The ROC curve: what each threshold catches, against what it wrongly flags."""

import numpy as np

from slopewise.model.prediction import predict_batch
from slopewise.model.scoring import score_of, tally_usable
from slopewise.present.plots.canvas import FAINT, POINTS, Picture, Subject, canvas, name_axes, say_if_sampled
from slopewise.support.phrases import figure


def roc(subject: Subject) -> Picture:
    batch = subject.rows.sample.batch()
    predicted = predict_batch(subject.model, batch, with_response=True)
    sides = [np.sort(predicted.linear[predicted.rows.y == outcome]) for outcome in (0, 1)]
    thresholds = np.append(np.unique(np.concatenate(sides)), np.inf)
    flagged, caught = (1 - side.searchsorted(thresholds) / max(len(side), 1) for side in sides)
    picture, (axes,) = canvas(size=(5.2, 4.8))
    axes.plot([0, 1], [0, 1], color=FAINT, linestyle="--", linewidth=1, label="guessing")
    axes.plot(flagged, caught, color=POINTS, linewidth=2, label="the fit")
    axes.legend(frameon=False, loc="lower right")
    name_axes(
        axes,
        f"ROC curve: AUC {figure(score_of(tally_usable(subject.model, batch)).auc, 3)}",
        "share of non-events wrongly flagged",
        "share of events caught",
    )
    say_if_sampled(picture, batch.count, subject.rows.observations.count)
    return picture
