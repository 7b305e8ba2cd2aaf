"""Logistic regression as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from scipy.special import expit, log_expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from slopewise.sklearn.estimator import checked, fitted, line_of, linear_values, options_of, weights_of
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError

DEFAULT_ALPHA = 0.001
OPTIONS = ("penalty", "alpha", "l1_ratio", "seed", "cov", "lags", "level")


class BinaryClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Logistic regression for two classes. `fit_` is the full `Fit`.

    So that separable data can be fitted, the default is a ridge penalty with alpha = 0.001 on
    standardised predictors. `penalty=None` gives the plain fit, with standard errors, and
    `alpha=None` has alpha chosen by cross-validation.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        penalty: str | None = "ridge",
        alpha: float | None = DEFAULT_ALPHA,
        l1_ratio: float | None = None,
        seed: int | None = None,
        cov: str | None = None,
        lags: int | None = None,
        level: float | None = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.seed, self.cov, self.lags, self.level = seed, cov, lags, level

    def fit(self, X: Any, y: Any, sample_weight: Any = None, cluster: Any = None) -> Self:
        X, y = checked(self, X, y, True)
        check_classification_targets(y)
        weights, classes = weights_of(sample_weight, X.shape[0]), np.unique(y)
        if len(classes) > 2:
            raise SlopewiseError(
                f"Only binary classification is supported, and y has {len(classes)} classes."
            )
        events = y == classes[-1]
        if len(np.unique(events if weights is None else events[weights != 0])) < 2:
            raise SlopewiseError("y has only one class. A classifier needs rows of both.")
        options = options_of(self, OPTIONS, DEFAULT_ALPHA)
        self.fit_ = fitted(self, X, events, weights, family="logistic", cluster=cluster, **options)
        intercept, slopes = line_of(self.fit_)
        self.classes_ = classes
        self.coef_ = slopes[None]
        self.intercept_ = np.array([intercept])
        return self

    def decision_function(self, X: Any) -> Array:
        return linear_values(self, X)[:, 0]

    def predict_proba(self, X: Any) -> Array:
        log_odds = self.decision_function(X)
        return np.column_stack([expit(-log_odds), expit(log_odds)])

    def predict_log_proba(self, X: Any) -> Array:
        log_odds = self.decision_function(X)
        logs: Array = log_expit(np.column_stack([-log_odds, log_odds]))
        return logs

    def predict(self, X: Any) -> Array:
        is_event = self.decision_function(X) > 0
        predicted: Array = self.classes_[is_event.astype(np.intp)]
        return predicted

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.classifier_tags.multi_class = True, False
        return tags
