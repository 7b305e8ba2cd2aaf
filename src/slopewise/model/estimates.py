"""Standard errors, tests and intervals for each term."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from slopewise.model.model import Covariance, LinearPredictor, Model
from slopewise.support.arrays import Array


def critical_value(level: float, df: int | None) -> float:
    tail = (1 - level) / 2
    return -float(ndtri(tail) if df is None else stdtrit(df, tail))


def two_sided(statistics: Array, df: Array | int | None) -> Array:
    tails: Array = 2 * (ndtr(-np.abs(statistics)) if df is None else stdtr(df, -np.abs(statistics)))
    return tails


@dataclass(frozen=True, slots=True, eq=False)
class Estimates:
    """One value for each of the columns (1, X); NaN where undefined."""

    coef: Array
    se: Array
    t: Array
    p: Array
    lower: Array
    upper: Array


def standard_errors(line: LinearPredictor, covariance: Covariance | None) -> Array:
    errors = np.full(len(line.coefficients.high), np.nan)
    if covariance is not None and line.whitener is not None:
        errors[line.kept] = covariance.deviations(line.whitener.high[line.kept])
    return errors


def estimates(model: Model) -> Estimates:
    errors, kept = standard_errors(model.predictor, model.covariance), model.predictor.kept
    coefficients = np.full(len(errors), np.nan)
    coefficients[kept] = model.predictor.coefficients.high[kept]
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
    covariance, whitener = model.covariance, model.predictor.whitener
    if covariance is None or whitener is None:
        return None
    scaled = covariance.scale * whitener.high
    matrix = scaled @ scaled.T if covariance.middle is None else scaled @ covariance.middle @ scaled.T
    undefined = np.isnan(standard_errors(model.predictor, model.covariance))
    matrix[undefined], matrix[:, undefined] = np.nan, np.nan
    shown = list(model.terms.values())
    symmetric: Array = ((matrix + matrix.T) / 2)[np.ix_(shown, shown)]
    return symmetric
