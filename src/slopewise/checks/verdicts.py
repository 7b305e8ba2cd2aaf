"""Run the checks that make sense for a model, in the order in which faults explain one another."""

from dataclasses import replace

import numpy as np

from slopewise.checks import autocorrelation, collinearity, curvature, non_normal, outliers, unequal_spread
from slopewise.checks.residuals import Remainder, Residuals, orthonormal
from slopewise.model.model import Model
from slopewise.model.verdict import Check
from slopewise.support.arrays import Array

ORDER = ("curvature", "unequal_spread", "outliers", "collinearity", "autocorrelation", "non_normal")
FEWEST_DEGREES_OF_FREEDOM = 3


def run_checks(model: Model) -> dict[str, Check]:
    if model.checks is not None:
        return dict(model.checks)
    if model.predictor.whitener is None or not model.converged:
        return {}
    checks = {"collinearity": collinearity.check(model)}
    if model.is_least_squares and model.training is not None:
        checks |= _of_residuals(Residuals(model, model.training))
    if model.effects:  # sweeping makes a level's residuals sum to zero, which looks like correlation
        checks.pop("autocorrelation", None)
    return {name: checks[name] for name in ORDER if name in checks}


def _of_residuals(residuals: Residuals) -> dict[str, Check]:
    names = [name for name in ORDER if name != "collinearity"]
    if min(residuals.influence.df_resid, residuals.rows.count - 2) < FEWEST_DEGREES_OF_FREEDOM:
        return dict.fromkeys(names, Check(True, None, None, "There are too few rows to check this."))
    if residuals.influence.rss**0.5 <= residuals.influence.rounding:
        return dict.fromkeys(
            names, Check(True, None, None, "The fit is exact, so there are no errors to check.")
        )
    bend, errors = curvature.check(residuals)
    far, ordinary, saw_all = outliers.check(residuals, errors)
    remainder = _remainder(residuals, errors, ordinary)
    checks = {
        "curvature": bend,
        "unequal_spread": unequal_spread.check(residuals, remainder),
        "autocorrelation": autocorrelation.check(residuals, remainder),
        "non_normal": non_normal.check(residuals, remainder),
    }
    if residuals.is_whole:
        return checks | {"outliers": far}
    caveat = f" (Judged on a sample of {residuals.rows.count:,} rows.)"
    checks = {name: replace(check, message=check.message + caveat) for name, check in checks.items()}
    return checks | {"outliers": far if saw_all else replace(far, message=far.message + caveat)}


def _remainder(residuals: Residuals, errors: Array, ordinary: Array) -> Remainder:
    if ordinary.sum() <= residuals.basis.shape[1] + FEWEST_DEGREES_OF_FREEDOM:
        ordinary = np.ones_like(ordinary)
    left = errors.copy()
    if not (ordinary.all() and residuals.is_whole):  # an outlier tilts the line, even from outside the sample
        basis = orthonormal(residuals.basis[ordinary])
        left[ordinary] -= basis @ (basis.T @ errors[ordinary])
    is_exact = np.linalg.norm(left[ordinary]) <= 0.01 * np.linalg.norm(residuals.errors[ordinary])
    return Remainder(left, ordinary, bool(is_exact))
