"""The input rows with their predictions, intervals and statuses."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import expit

from slopewise import threads
from slopewise.arrays import Array
from slopewise.formula.functions import FUNCTIONS, Function
from slopewise.formula.tree import Call
from slopewise.model.estimates import critical_value
from slopewise.model.matching import matched, roles_to_predict
from slopewise.model.model import Model
from slopewise.model.prediction import Predicted, Status, extrapolates, predict_batch
from slopewise.phrases import unused_name
from slopewise.table.base import Table
from slopewise.table.batch import Batch

_STATUSES = pl.Series([status.name for status in Status])


def logarithm_of_response(model: Model) -> Function | None:
    response = model.design.formula.response
    function = FUNCTIONS.get(response.function) if isinstance(response, Call) else None
    return function if function is not None and function.inverse is not None else None


def intervals(model: Model, predicted: Predicted, weights: Array | None) -> dict[str, Array]:
    """The prediction with its intervals for a new observation and for the mean; NaN where undefined."""
    values, covariance, line = predicted.values, model.covariance, model.line
    of_mean = of_new = np.broadcast_to(np.nan, len(values))
    # With absorbed effects, the uncertainty of each level's own effect is not known.
    if covariance is not None and line.whitener is not None and not model.effects:
        critical = critical_value(model.options.level, covariance.df)
        with np.errstate(all="ignore"):
            whitened = (chunk.times(line.whitener, line.precision).high for chunk in predicted.rows.chunks())
            deviations = np.concatenate([covariance.deviations(each) for each in whitened])
            of_mean = critical * deviations
            if (sigma := model.statistics.get("sigma")) is not None and (
                weights is not None or not model.design.weights
            ):
                noise = sigma**2 if weights is None else sigma**2 / np.where(weights > 0, weights, np.nan)
                of_new = critical * np.sqrt(deviations**2 + noise)
    columns = {
        "prediction": values,
        "lower": values - of_new,
        "upper": values + of_new,
        "mean_lower": values - of_mean,
        "mean_upper": values + of_mean,
    }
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
        results = [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]
        results.append(_STATUSES.gather(status).alias("status"))
        return pl.DataFrame([*_making_way(frame, {each.name for each in results}), *results])

    return threads.in_order(work, matched(model, table, roles).with_rows(roles, verbatim))


def _making_way(frame: pl.DataFrame, results: set[str]) -> Iterator[pl.Series]:
    taken = results | set(frame.columns)
    return (
        each.alias(unused_name(each.name, taken, "_input")) if each.name in results else each
        for each in frame
    )
