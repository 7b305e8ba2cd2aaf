"""Whether events came as often as predicted, in bands of the probability (Hosmer and Lemeshow, 1980)."""

from typing import NamedTuple

import numpy as np

from slopewise.checks.protocol import FALSE_ALARM, SpecialCheck, not_checked
from slopewise.checks.ranking import predicted_sample
from slopewise.model.distributions import chi_squared_tail
from slopewise.model.model import Model, TrainingData
from slopewise.model.verdict import Check
from slopewise.support.arrays import Array

BANDS, FEWEST_EXPECTED, HARMLESS_GAP = 10, 5, 0.02


class Bands(NamedTuple):
    predicted: Array
    observed: Array
    variances: Array  # of `observed`, if the fit is right


def bands_of(model: Model, training: TrainingData) -> Bands:
    """Tenths of the sample's trials, joined until each expects a few of both outcomes."""
    rows, linear = predicted_sample(model, training)
    chance, spread = model.family.link.mean(linear), model.family.link.slope(linear)
    trials = np.ones(rows.count) if rows.trials is None else rows.trials
    ranks = np.unique(chance.round(12), return_inverse=True)[1]
    tried = np.bincount(ranks, trials)
    tenths = (BANDS * (tried.cumsum() - tried / 2) / tried.sum()).astype(int)[ranks]
    band_of, band, expected = np.zeros(BANDS, int), 0, 0.0
    for at, more in enumerate(np.bincount(tenths, trials * spread, BANDS)):
        band_of[at], expected = band, expected + more
        if expected >= FEWEST_EXPECTED / 2:
            band, expected = band + 1, 0.0
    bands = np.minimum(band_of, max(band - 1, 0))[tenths]
    weights, predicted, observed, variances = (
        np.bincount(bands, rows.w * each) for each in (1.0, chance, rows.y, rows.w * spread / trials)
    )
    return Bands(predicted / weights, observed / weights, variances / weights**2)


def run(model: Model) -> Check | None:
    if "calibration" not in model.family.plots or model.training is None:
        return None
    if model.effects or model.options.cluster or model.options.cov == "hac":
        return not_checked("Calibration is tested only on independent rows, without absorbed effects.")
    predicted, observed, variances = bands_of(model, model.training)
    if len(predicted) < 4:
        return not_checked("There are too few events, or too few distinct predictions, to check this.")
    squares = np.square(observed - predicted) / variances
    statistic, worst = float(squares.sum()), int(squares.argmax())
    p = chi_squared_tail(statistic, len(squares) - 2)
    allowed = np.minimum(HARMLESS_GAP, 0.2 * np.minimum(predicted, 1 - predicted))
    if p >= FALSE_ALARM or (np.abs(observed - predicted) <= allowed).all():
        return Check(True, statistic, p, "Events came about as often as the fit predicts.")
    message = (
        f"The probabilities are off: where the fit predicts {predicted[worst]:.1%}, the event came "
        f"{observed[worst]:.1%} of the time. Fix: let a predictor bend, as in spline(x, 4), or add an "
        "interaction. The calibration plot shows where."
    )
    return Check(False, statistic, p, message)


CHECK = SpecialCheck("calibration", "Miscalibration", run)
