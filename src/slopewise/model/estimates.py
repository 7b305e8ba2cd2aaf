"""Standard errors, tests and intervals for each term."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slopewise.model.distributions import critical_value, two_sided
from slopewise.model.model import Model
from slopewise.support.arrays import Array


@dataclass(frozen=True, eq=False)
class Estimates:
    """One value for each of the columns (1, X); NaN where undefined. Tails are worked out on first need."""

    coef: Array
    se: Array
    df: int | None
    level: float

    @cached_property
    def t(self) -> Array:
        return self.coef / np.where(self.se > 0, self.se, np.nan)

    @cached_property
    def p(self) -> Array:
        return two_sided(self.t, self.df)

    @cached_property
    def lower(self) -> Array:
        return self.coef - critical_value(self.level, self.df) * self.se

    @cached_property
    def upper(self) -> Array:
        return self.coef + critical_value(self.level, self.df) * self.se


def standard_errors(model: Model) -> Array:
    reported = model.reported
    errors = np.full(len(reported.coefficients.high), np.nan)
    if model.covariance is not None and reported.whitener is not None:
        lines = reported.whitener.high
        errors[reported.kept] = model.covariance.deviations(
            lines if len(lines) == len(reported.kept) else lines[reported.kept]
        )
    return errors


def estimates(model: Model) -> Estimates:
    errors, kept = standard_errors(model), model.predictor.kept
    coefficients = np.full(len(errors), np.nan)
    coefficients[kept] = model.reported.coefficients.high[kept]
    return Estimates(
        coefficients, errors, model.covariance.df if model.covariance else None, model.options.level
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
