"""Standard errors, tests and intervals for each term."""

from dataclasses import dataclass

import numpy as np

from slopewise.model.distributions import critical_value, two_sided
from slopewise.model.model import Model
from slopewise.support.arrays import Array


@dataclass(frozen=True, slots=True, eq=False)
class Estimates:
    """One value for each of the columns (1, X); NaN where undefined."""

    coef: Array
    se: Array
    t: Array
    p: Array
    lower: Array
    upper: Array


def standard_errors(model: Model) -> Array:
    reported = model.reported
    errors = np.full(len(reported.coefficients.high), np.nan)
    if model.covariance is not None and reported.whitener is not None:
        errors[reported.kept] = model.covariance.deviations(reported.whitener.high[reported.kept])
    return errors


def estimates(model: Model) -> Estimates:
    errors, kept = standard_errors(model), model.predictor.kept
    coefficients = np.full(len(errors), np.nan)
    coefficients[kept] = model.reported.coefficients.high[kept]
    df = model.covariance.df if model.covariance else None
    statistics = coefficients / np.where(errors > 0, errors, np.nan)
    margin = critical_value(model.options.level, df) * errors
    return Estimates(
        coefficients,
        errors,
        statistics,
        two_sided(statistics, df),
        coefficients - margin,
        coefficients + margin,
    )


def covariance_matrix(model: Model) -> Array | None:
    """In term order, with NaN in the row and column of a term that has no standard error."""
    covariance, whitener = model.covariance, model.reported.whitener
    if covariance is None or whitener is None:
        return None
    scaled = covariance.scale * whitener.high
    matrix = scaled @ scaled.T if covariance.middle is None else scaled @ covariance.middle @ scaled.T
    undefined = np.isnan(standard_errors(model))
    matrix[undefined], matrix[:, undefined] = np.nan, np.nan
    shown = list(model.terms.values())
    symmetric: Array = ((matrix + matrix.T) / 2)[np.ix_(shown, shown)]
    return symmetric
