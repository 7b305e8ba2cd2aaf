"""Logistic regression as a scikit-learn classifier."""

from typing import Any, Self, Unpack

import numpy as np
from scipy.special import expit, log_expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from slopewise import SlopewiseError
from slopewise.options import InferenceOptions, PenaltyOptions, SeedOption
from slopewise.sklearn.estimator import (
    checked,
    fitted,
    keep,
    linear_values,
    lines_of,
    options_of,
    parameters_in,
    weights_of,
)
from slopewise.support.arrays import Array
from slopewise.support.declarations import taking

DEFAULT_ALPHA = 0.001


class ClassifierOptions(InferenceOptions, PenaltyOptions, SeedOption):
    pass


OPTIONS = parameters_in(ClassifierOptions, penalty="ridge", alpha=DEFAULT_ALPHA)


class BinaryClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Logistic regression for two classes. `fit_` is the full `Fit`.

    So that separable data can be fitted, the default is a ridge penalty with alpha = 0.001 on
    standardised predictors. `penalty=None` gives the plain fit, with standard errors, and
    `alpha=None` has alpha chosen by cross-validation.
    """

    @taking(OPTIONS)
    def __init__(self, *, fit_intercept: bool = True, **options: Unpack[ClassifierOptions]) -> None:
        """The options are those of `slopewise.fit`, where None stands for its default."""
        self.fit_intercept = fit_intercept
        keep(self, OPTIONS, options)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, cluster: Any = None) -> Self:
        """`cluster` gives each row's cluster, for the standard errors of `fit_`."""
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
        fits = fitted(self, X, events, weights, family="logistic", cluster=cluster, **options)
        self.fit_, self.classes_ = fits[0], classes
        self.intercept_, self.coef_ = lines_of(fits, self.fit_intercept)
        return self

    def decision_function(self, X: Any) -> Array:
        """The log odds of the second class, for each row of X."""
        return linear_values(self, X)[:, 0]

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, in the order of `classes_`."""
        log_odds = self.decision_function(X)
        return np.column_stack([expit(-log_odds), expit(log_odds)])

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithms of `predict_proba`, accurate where a probability is tiny."""
        log_odds = self.decision_function(X)
        logs: Array = log_expit(np.column_stack([-log_odds, log_odds]))
        return logs

    def predict(self, X: Any) -> Array:
        """The likelier class for each row of X."""
        is_event = self.decision_function(X) > 0
        predicted: Array = self.classes_[is_event.astype(np.intp)]
        return predicted

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.classifier_tags.multi_class = True, False
        return tags
