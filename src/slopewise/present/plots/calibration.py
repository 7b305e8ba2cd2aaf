"""How often the event came, against how often the fit said that it would."""

from slopewise.checks.calibration import bands_of
from slopewise.present.plots.canvas import FAINT, POINTS, Picture, canvas, name_axes, say_if_sampled
from slopewise.present.plots.subject import Subject


def calibration(subject: Subject) -> Picture:
    predicted, observed, variances = bands_of(subject.model, subject.rows)
    picture, (axes,) = canvas(size=(5.2, 4.8))
    ends = [0, min(1.0, 1.1 * max(predicted.max(), observed.max()))]
    axes.plot(ends, ends, color=FAINT, linestyle="--", linewidth=1, label="as predicted")
    axes.errorbar(predicted, observed, 2 * variances**0.5, fmt="o", color=POINTS, label="± 2 standard errors")
    axes.legend(frameon=False, loc="lower right")
    name_axes(axes, "Calibration", "predicted probability", "share of events")
    say_if_sampled(picture, subject.rows.sample.batch().count, subject.rows.observations.count)
    return picture
