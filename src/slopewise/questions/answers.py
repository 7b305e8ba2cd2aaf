"""The one shape of an answer: labels, an estimate with its test and interval, and a status."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from slopewise.families.links import IDENTITY
from slopewise.linalg.extended import ExtendedArray, as_extended, joined
from slopewise.model.augmentation import logarithm_of_response
from slopewise.model.distributions import critical_value, two_sided
from slopewise.model.model import Model
from slopewise.model.predictor import times_exactly
from slopewise.questions.combinations import Estimate, estimate
from slopewise.support.arrays import Array
from slopewise.support.phrases import making_way


@dataclass(frozen=True, slots=True, eq=False)
class Tangent:
    """Some functions of the coefficients, each as L·b + c near the estimates: the delta method."""

    gradients: ExtendedArray
    constants: ExtendedArray  # not finite for a function that cannot be computed

    @staticmethod
    def of(model: Model, gradients: ExtendedArray, values: ExtendedArray, is_linear: bool) -> "Tangent":
        """Where the functions are linear, `values` holds only their constants."""
        is_finite = np.asarray(np.isfinite(gradients.high).all(axis=1))
        gradients = gradients.each(lambda word: np.where(is_finite[:, None], word, 0.0))
        values = values.each(lambda word: np.where(is_finite & np.isfinite(word), word, np.nan))
        return Tangent(
            gradients,
            values if is_linear else values - times_exactly(gradients, model.predictor.coefficients),
        )

    @staticmethod
    def stacked(parts: Sequence["Tangent"]) -> "Tangent":
        return Tangent(
            joined([each.gradients for each in parts], np.concatenate),
            joined([each.constants for each in parts], np.concatenate),
        )

    def __getitem__(self, index: Any) -> "Tangent":
        return Tangent(self.gradients[index], self.constants[index])

    def differences(self, later: Array, earlier: Array) -> "Tangent":
        """An `earlier` of -1 takes nothing away."""
        a, b = self[later], self[earlier]
        return Tangent(
            a.gradients.padded(2) - b.gradients.each(lambda word: word * (earlier >= 0)[:, None]),
            a.constants.padded(2) - b.constants.each(lambda word: np.where(earlier >= 0, word, 0.0)),
        )

    def estimate(self, model: Model, of_predictions: bool = True) -> Estimate:
        found = estimate(model, self.gradients, self.constants)
        is_known = np.isfinite(found.value)
        if model.effects and of_predictions:  # how uncertain the absorbed effects are is not known
            is_known &= (model.family.link is IDENTITY) & (np.abs(self.gradients.high[:, 0]) < 0.5)
        return Estimate(found.value, np.where(is_known, found.se, np.nan))


def inferred(model: Model, found: Estimate) -> dict[str, Array]:
    df = model.covariance.df if model.covariance else None
    t = found.value / np.where(found.se > 0, found.se, np.nan)
    margin = critical_value(model.options.level, df) * found.se
    return {
        "estimate": found.value,
        "se": found.se,
        "t": t,
        "p": two_sided(t, df),
        "lower": found.value - margin,
        "upper": found.value + margin,
    }


def in_original_units(model: Model, columns: Mapping[str, Array], name: str) -> dict[str, Array]:
    """For a logged response: a mean as a `median`, or a difference as a `factor`."""
    logarithm = logarithm_of_response(model)
    if logarithm is None or logarithm.inverse is None or not (name == "median" or logarithm.multiplies):
        return dict(columns)
    sources = {name: "estimate", f"{name}_lower": "lower", f"{name}_upper": "upper"}
    with np.errstate(over="ignore"):
        return {**columns, **{each: logarithm.inverse(columns[source]) for each, source in sources.items()}}


def answer_table(
    labels: Sequence[pl.Series],
    columns: Mapping[str, Array],
    is_outside: Sequence[bool] | bool = False,
    own_labels: Sequence[pl.Series] = (),
    own_first: bool = False,
) -> pl.DataFrame:
    """`labels` bear users' names, and make way for the rest."""
    status = np.where(
        np.isnan(columns["estimate"]), "not_estimable", np.where(is_outside, "extrapolated", "ok")
    )
    results = [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]
    results.append(pl.Series("status", status.tolist(), pl.String))
    names = making_way([each.name for each in labels], [each.name for each in (*own_labels, *results)])
    renamed = list(map(pl.Series.alias, labels, names))
    return pl.DataFrame([*((*own_labels, *renamed) if own_first else (*renamed, *own_labels)), *results])


def constant(value: float) -> ExtendedArray:
    return as_extended(np.array([value])).padded(2)
