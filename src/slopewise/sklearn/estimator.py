"""What both estimators do to follow scikit-learn's conventions where ours differ."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import assert_all_finite, check_is_fitted, validate_data

from slopewise import Fit, Fits, SlopewiseError, SlopewiseWarning, fit_targets, fit_xy
from slopewise.support.arrays import Array
from slopewise.support.declarations import Option, options_in


def parameters_in(keys: type, **defaults: Any) -> dict[str, Option]:
    """Options as an estimator's parameters. Each is None, leaving the choice to the fit, unless named."""
    return {name: replace(option, default=defaults.get(name)) for name, option in options_in(keys).items()}


def keep(estimator: Any, parameters: Mapping[str, Option], given: Mapping[str, Any]) -> None:
    """As they came: scikit-learn has them checked by `fit`, not by the constructor."""
    if unknown := [name for name in given if name not in parameters]:
        raise TypeError(f"{type(estimator).__name__}() got an unexpected keyword argument {unknown[0]!r}")
    for name, option in parameters.items():
        setattr(estimator, name, given.get(name, option.default))


def checked(estimator: Any, X: Any, y: Any, reset: bool, **settings: Any) -> tuple[Any, Array]:
    """The search for blanks is left to the fit, which makes it in the pass that it makes anyway."""
    is_plain = (
        type(X) is type(y) is np.ndarray
        and X.ndim == 2
        and X.size
        and y.shape[:1] == X.shape[:1]
        and (y.ndim == 1 or (y.ndim == 2 and y.size and settings.get("multi_output")))
        and X.dtype == y.dtype == np.float64
    )
    if is_plain and reset:
        estimator.n_features_in_ = X.shape[1]
        vars(estimator).pop("feature_names_in_", None)
        return X, y
    result: tuple[Any, Array] = validate_data(
        estimator, X, y, reset=reset, accept_sparse="csr", ensure_all_finite=False, **settings
    )
    return result


def weights_of(sample_weight: Any, count: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim and weights.shape != (count,):
        raise SlopewiseError(f"sample_weight must have shape ({count},), not {weights.shape}.")
    if not weights.any():
        raise SlopewiseError("sample_weight must contain at least one weight that is not zero.")
    return np.broadcast_to(weights, count)


def options_of(estimator: Any, names: Iterable[str], default_alpha: float | None = None) -> dict[str, Any]:
    """A search over penalties sets alpha for all of them, so without a penalty it only warns."""
    options = {name: getattr(estimator, name) for name in names}
    if options["penalty"] is None:
        if options["alpha"] not in (None, default_alpha):
            warnings.warn("alpha is not used, since there is no penalty.", SlopewiseWarning, stacklevel=3)
        options["alpha"] = None
    return options


def fitted(estimator: Any, X: Any, y: Array, weights: Array | None, **options: Any) -> Fits:
    """A fit for each target. Terms take a frame's names, and a blank is an error, as scikit-learn expects."""
    names = getattr(estimator, "feature_names_in_", None)
    options |= {
        "intercept": estimator.fit_intercept,
        "names": None if names is None else list(names),
        "weights": weights,
    }
    fits = Fits.of([fit_xy(X, y, **options)]) if y.ndim == 1 else fit_targets(X, y, **options)
    return whole(fits, X, y, weights)


def whole(fits: Fits, *inputs: Any) -> Fits:
    if any(note.code == "dropped_blank" for note in fits.notes):
        for values, name in zip(inputs, ("X", "y", "sample_weight"), strict=True):
            if values is not None:
                assert_all_finite(values, input_name=name)
    return fits


def lines_of(fits: Fits, has_intercept: bool) -> tuple[Array, Array]:
    """The intercepts and the slopes: of all the lines that fit equally well, those with the shortest."""
    if fits[0].aliased and not fits[0].options["penalty"]:
        warnings.warn(
            "X is rank-deficient, so coef_ is the minimum-norm solution. fit_.aliased names the terms.",
            SlopewiseWarning,
            stacklevel=4,
        )
    values = fits.coefficients
    return (values[:, 0].copy(), values[:, 1:].copy()) if has_intercept else (np.zeros(len(values)), values)


def linear_values(estimator: Any, X: Any, with_care: bool = False) -> Array:
    """`with_care` leaves an ill-conditioned line to the fit, whose predictions must then be linear."""
    check_is_fitted(estimator)
    X = validate_data(estimator, X, reset=False, accept_sparse="csr", ensure_all_finite=False)
    fit = estimator.fit_
    needs_care = with_care and isinstance(fit, Fit) and fit.ill_conditioned and not fit.aliased
    with np.errstate(invalid="ignore"):
        values: Array = (
            fit.predict(X).reshape(-1, *estimator.coef_.shape[:-1])
            if needs_care
            else X @ estimator.coef_.T + estimator.intercept_
        )
        if not np.isfinite(values.sum()):
            assert_all_finite(X, input_name="X")
    return values
