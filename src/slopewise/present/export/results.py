"""A model's results as plain data and as frames."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from slopewise.model.estimates import Estimates, covariance_matrix
from slopewise.model.model import Model
from slopewise.model.verdict import Check
from slopewise.present.text.equation import equation
from slopewise.questions.inflation import vif
from slopewise.support.arrays import Array
from slopewise.support.phrases import making_way

BY_TERM = ("coef", "se", "t", "p", "lower", "upper")
NUMBERS = ("n", "df_resid", "r2", "adj_r2", "mse", "rmse", "sigma", "f", "f_p", "loglik", "aic", "bic")


def by_term(model: Model, values: Array) -> dict[str, float | None]:
    numbers = values.tolist()
    return {name: numbers[at] if math.isfinite(numbers[at]) else None for name, at in model.terms.items()}


def columns_by_term(model: Model, estimates: Estimates) -> dict[str, dict[str, float | None]]:
    columns = {name: getattr(estimates, name) for name in BY_TERM}
    if ratio := model.family.link.ratio:
        ends = {"ratio": estimates.coef, "lower": estimates.lower, "upper": estimates.upper}
        with np.errstate(over="ignore"):
            columns |= {f"{ratio}_{name}": np.exp(values) for name, values in ends.items()}
    return {name: by_term(model, values) for name, values in columns.items()}


def term_table(model: Model, estimates: Estimates) -> pl.DataFrame:
    columns = [
        pl.Series(name, list(values.values()), pl.Float64)
        for name, values in columns_by_term(model, estimates).items()
    ]
    return pl.DataFrame([pl.Series("term", list(model.terms), pl.String), *columns])


def history_table(model: Model) -> pl.DataFrame | None:
    if model.history is None:
        return None
    history = model.history
    names = making_way(list(model.terms), ("epoch", "loss"))
    terms = {name: history[:, 2 + at] for name, at in zip(names, model.terms.values(), strict=True)}
    return pl.DataFrame({"epoch": history[:, 0].astype(np.int64), "loss": history[:, 1], **terms})


def plain_results(model: Model, estimates: Estimates, checks: Mapping[str, Check]) -> dict[str, Any]:
    covariance, history = covariance_matrix(model), history_table(model)
    return {
        "kind": model.kind,
        "formula": model.formula,
        "options": {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in model.options.given.items()
        },
        "equation": equation(model),
        **columns_by_term(model, estimates),
        "vif": vif(model),
        **dict.fromkeys(NUMBERS),
        **model.statistics,
        "covariance": None
        if covariance is None
        else np.where(np.isfinite(covariance), covariance, np.array(None)).tolist(),
        "aliased": list(model.aliased),
        "notes": [{"code": note.code, "message": note.message} for note in model.notes],
        "checks": {name: asdict(check) | {"verdict": check.verdict} for name, check in checks.items()},
        "converged": model.converged,
        "history": None if history is None else history.to_dict(as_series=False),
    }
