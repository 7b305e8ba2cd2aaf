"""The input rows with their predictions, intervals and statuses."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import expit

from slopewise.formula.functions import FUNCTIONS, Function
from slopewise.formula.tree import Call
from slopewise.model.estimates import critical_value
from slopewise.model.matching import matched, roles_to_predict
from slopewise.model.model import Model
from slopewise.model.prediction import Predicted, Status, extrapolates, predict_batch
from slopewise.support import threads
from slopewise.support.arrays import Array
from slopewise.support.phrases import making_way
from slopewise.table.base import Table
from slopewise.table.batch import Batch

_STATUSES = pl.Enum([status.name for status in Status])


def logarithm_of_response(model: Model) -> Function | None:
    response = model.design.formula.response
    function = FUNCTIONS.get(response.function) if isinstance(response, Call) else None
    return function if function is not None and function.inverse is not None else None


def intervals(model: Model, predicted: Predicted, weights: Array | None) -> dict[str, Array]:
    """The prediction with its intervals for a new observation and for the mean; NaN where undefined."""
    values, covariance, line = predicted.values, model.covariance, model.predictor
    bounds = np.empty((4, len(values)))
    columns = dict(
        zip(("prediction", "lower", "upper", "mean_lower", "mean_upper"), (values, *bounds), strict=True)
    )
    # With absorbed effects, the uncertainty of each level's own effect is not known.
    if covariance is None or line.whitener is None or model.effects:
        bounds.fill(np.nan)
    else:
        critical = critical_value(model.options.level, covariance.df)
        sigma = model.statistics.get("sigma")
        start = 0
        noise = np.broadcast_to(
            np.nan if sigma is None or (weights is None and model.design.weights) else sigma**2, len(values)
        )
        with np.errstate(all="ignore"):
            noise = noise if weights is None else noise / np.where(weights > 0, weights, np.nan)
            for chunk in predicted.rows.chunks():
                span = slice(start, start := start + chunk.count)
                of_mean = covariance.deviations(chunk.times(line.whitener, line.precision).high)
                for at, deviation in ((0, np.sqrt(of_mean * of_mean + noise[span])), (2, of_mean)):
                    deviation *= critical
                    np.subtract(values[span], deviation, out=bounds[at, span])
                    np.add(values[span], deviation, out=bounds[at + 1, span])
    if model.is_logistic:
        return {name: expit(column) for name, column in columns.items()}
    if (logarithm := logarithm_of_response(model)) is not None and logarithm.inverse is not None:
        with np.errstate(over="ignore"):
            names = {"median": "prediction", "median_lower": "lower", "median_upper": "upper"}
            columns |= {name: logarithm.inverse(columns[source]) for name, source in names.items()}
    return columns


def augment(model: Model, table: Table, verbatim: bool = False) -> Iterator[pl.DataFrame]:
    """Batch by batch. With `verbatim`, the columns of a text file stay as they were written."""
    roles, weights = dict(roles_to_predict(model)), model.design.weights
    weights = weights if weights and table.find(weights) else None
    if weights:
        roles[weights] = "number"
    # What has been handed on cannot be taken back, so no column may change its type later.
    table.settle([table.resolve(name) for name, role in roles.items() if role != "text"])

    def work(pair: tuple[pl.DataFrame, Batch]) -> pl.DataFrame:
        frame, batch = pair
        predicted = predict_batch(model, batch)
        status = extrapolates(model, predicted.rows).astype(np.int8)
        status = status if predicted.status is None else np.maximum(status, predicted.status)
        columns = intervals(model, predicted, batch.numbers(weights) if weights else None)
        results = [
            pl.Series(name, values, nan_to_null=bool(np.isnan(values.min(initial=0.0))))
            for name, values in columns.items()
        ]
        results.append(pl.Series("status", status.view(np.uint8)).cat.to(_STATUSES))
        names = making_way(frame.columns, (each.name for each in results))
        return pl.DataFrame([*map(pl.Series.alias, frame, names), *results])

    return threads.in_order(work, matched(model, table, roles).with_rows(roles, verbatim))


def augment_whole(model: Model, table: Table) -> pl.DataFrame:
    with threads.borrowed():
        return pl.concat(augment(model, table))
