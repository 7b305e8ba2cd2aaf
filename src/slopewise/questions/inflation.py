"""Variance inflation factors: how much the other columns blur each one's coefficient."""

import numpy as np

from slopewise.linalg.factorisation import factorise
from slopewise.linalg.moments import Moments
from slopewise.model.model import Model
from slopewise.support.arrays import Array


def inflation(model: Model, columns: Array) -> Array:
    """1/(1 − R²) of each column on the others and a constant; NaN where they explain it wholly."""
    moments: Moments = model.solved_moments.take(np.array([0, *columns, -1]))
    factor = factorise(moments, True)
    values: Array = (np.square(factor.whitener.high).sum(axis=1) * moments.scatter().diagonal()[:-1])[1:]
    values[np.concatenate([factor.aliased, np.flatnonzero(factor.undecided[:-1])]) - 1] = np.nan
    return values


def vif(model: Model) -> dict[str, float | None]:
    terms = {name: column for name, column in model.terms.items() if column}
    kept = model.predictor.kept[model.predictor.kept > 0]
    values = dict(zip(kept.tolist(), inflation(model, kept).tolist(), strict=True))
    return {
        name: None if np.isnan(values.get(column, np.nan)) else values[column]
        for name, column in terms.items()
    }
