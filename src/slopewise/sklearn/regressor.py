"""A replacement for scikit-learn's LinearRegression."""

from typing import Any, Self, Unpack

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin

from slopewise import Fit, Fits
from slopewise.options import InferenceOptions, PenaltyOptions, SeedOption, SolverOptions
from slopewise.sklearn.estimator import (
    checked,
    fitted,
    keep,
    linear_values,
    lines_of,
    options_of,
    parameters_in,
    weights_of,
    whole,
)
from slopewise.support.arrays import Array, as_dense
from slopewise.support.declarations import taking


class RegressorOptions(InferenceOptions, PenaltyOptions, SolverOptions, SeedOption):
    pass


OPTIONS = parameters_in(RegressorOptions, positive=False)


class LinearRegression(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Takes scikit-learn's parameters and our options. `fit_` is the full `Fit`, or `Fits` for several.

    `copy_X`, `tol` and `n_jobs` are taken so that existing calls run: X is never changed, rank is
    decided by the rounding of the input, and threads follow the process's limits.
    """

    @taking(OPTIONS)
    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        **options: Unpack[RegressorOptions],
    ) -> None:
        """The options are those of `slopewise.fit`, where None stands for its default."""
        self.fit_intercept, self.copy_X, self.tol, self.n_jobs = fit_intercept, copy_X, tol, n_jobs
        keep(self, OPTIONS, options)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, cluster: Any = None) -> Self:
        """`cluster` gives each row's cluster, for the standard errors of `fit_`."""
        X, y = checked(self, X, y, True, multi_output=True, y_numeric=True)
        weights = weights_of(sample_weight, X.shape[0])
        options = options_of(self, OPTIONS)
        return self._keep(fitted(self, X, as_dense(y), weights, cluster=cluster, **options), y.ndim)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of one fit to all the rows so far."""
        if not hasattr(self, "fit_"):
            return self.fit(X, y, sample_weight)
        X, y = checked(self, X, y, False, multi_output=True, y_numeric=True)
        weights = weights_of(sample_weight, X.shape[0])
        fits = self.fit_ if isinstance(self.fit_, Fits) else [self.fit_]
        if weights is None and fits[0].options["weights"]:
            weights = np.ones(X.shape[0])
        targets = zip(fits, np.atleast_2d(as_dense(y).T), strict=True)
        updated = Fits.of([fit.update(X, target, weights) for fit, target in targets])
        return self._keep(whole(updated, X, as_dense(y), weights), y.ndim)

    def _keep(self, fits: Fits, dimensions: int) -> Self:
        intercepts, slopes = lines_of(fits, self.fit_intercept)
        self.fit_: Fit | Fits = fits[0] if len(fits) == 1 else fits
        self.coef_ = slopes[0] if dimensions == 1 else slopes
        self.intercept_ = float(intercepts[0]) if dimensions == 1 or not self.fit_intercept else intercepts
        self.rank_ = slopes.shape[1] - len(fits[0].aliased)
        return self

    def predict(self, X: Any) -> Array:
        """The fitted value for each row of X."""
        return linear_values(self, X, with_care=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
