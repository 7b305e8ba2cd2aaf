"""Variance inflation factors: how far the other columns raise each coefficient's variance."""

import numpy as np

from slopewise.linalg.factorisation import Columns, factorise
from slopewise.model.model import Model
from slopewise.support.arrays import Array


def inflation(model: Model, columns: Array) -> Array:
    """1/(1 − R²) of each column on the others and a constant; NaN where they explain it wholly."""
    taken = np.array([0, *columns])
    moments = model.solved_moments.take(np.append(taken, -1))
    factor = factorise(moments, Columns(True))
    whitener, scatter = factor.whitener.high, moments.scatter()[:-1, :-1]
    if (centring := model.design.centring) is not None:
        conversion = centring.conversion.high[np.ix_(taken, taken)]
        back = np.linalg.inv(conversion)
        whitener, scatter = conversion @ whitener, back.T @ scatter @ back
    values: Array = (np.square(whitener).sum(axis=1) * scatter.diagonal())[1:]
    values[np.concatenate([factor.aliased, np.flatnonzero(factor.undecided[:-1])]) - 1] = np.nan
    return values


def vif(model: Model) -> dict[str, float | None]:
    terms = {name: column for name, column in model.terms.items() if column}
    kept = model.predictor.kept[model.predictor.kept > 0]
    if len(kept) >= model.moments.count:  # then the others explain every column
        return dict.fromkeys(terms)
    values = dict(zip(kept.tolist(), inflation(model, kept).tolist(), strict=True))
    return {
        name: None if np.isnan(values.get(column, np.nan)) else values[column]
        for name, column in terms.items()
    }
