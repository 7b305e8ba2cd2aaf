"""The input rows with their predictions, intervals and statuses."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from slopewise.design.evaluation import evaluate
from slopewise.formula.transforms.protocol import Transform
from slopewise.formula.transforms.registry import outermost
from slopewise.linalg.rows import Rows
from slopewise.model.distributions import critical_value
from slopewise.model.matching import matched, roles_to_predict
from slopewise.model.model import Model
from slopewise.model.prediction import Predicted, Status, extrapolates, predict_batch
from slopewise.model.pruning import pruned
from slopewise.support import threads
from slopewise.support.arrays import Array
from slopewise.support.phrases import making_way
from slopewise.table.base import Table, rereading
from slopewise.table.batch import Batch

_STATUSES = pl.Enum([status.name for status in Status])

# For a log response: the columns in original units, and what each is the inverse of.
MEDIANS = {"median": "prediction", "median_lower": "lower", "median_upper": "upper"}


def logarithm_of_response(model: Model) -> Transform | None:
    transform = outermost(model.design.formula.response)
    return transform if transform is not None and transform.inverse is not None else None


def intervals(model: Model, predicted: Predicted, weights: Array | None) -> dict[str, Array]:
    """The prediction with its intervals for a new observation and for the mean; NaN where undefined."""
    values, covariance = predicted.linear, model.covariance
    bounds = np.empty((4, len(values)))
    # With absorbed effects, the uncertainty of each level's own effect is not known.
    if covariance is None or model.whitening is None or model.effects:
        bounds.fill(np.nan)
    else:
        critical = critical_value(model.options.level, covariance.df)
        with np.errstate(all="ignore"):
            of_mean = covariance.of_rows(predicted.rows, model.whitening)
            of_row = np.sqrt(of_mean * of_mean + error_variances(model, predicted.rows, weights))
            for at, deviation in ((0, of_row), (2, of_mean)):
                deviation *= critical
                np.subtract(values, deviation, out=bounds[at])
                np.add(values, deviation, out=bounds[at + 1])
    names = ("prediction", "lower", "upper", "mean_lower", "mean_upper")
    columns = dict(zip(names, map(model.family.link.mean, (values, *bounds)), strict=True))
    if (logarithm := logarithm_of_response(model)) is not None and logarithm.inverse is not None:
        with np.errstate(over="ignore"):
            columns |= {name: logarithm.inverse(columns[source]) for name, source in MEDIANS.items()}
    return columns


def error_variances(model: Model, rows: Rows, weights: Array | None) -> Array | float:
    sigma = model.statistics.get("sigma")
    if sigma is None or (weights is None and model.design.weights):
        return np.nan
    variances = sigma**2 if model.spread is None else model.spread.of(rows) ** 2
    return variances if weights is None else variances / np.where(weights > 0, weights, np.nan)


def augment(
    model: Model, table: Table, verbatim: bool = False, settled: bool = False
) -> Iterator[pl.DataFrame]:
    """Batch by batch. With `verbatim`, the columns of a text file stay as they were written.

    A late value may raise `Reread`, unless they are `settled` too, which takes a pass of its own.
    """
    model, design = pruned(model), model.design
    weighing = design.roles_in(design.formula.weights)
    has_weights = bool(weighing) and all(map(table.find, weighing))
    roles = roles_to_predict(model) | (weighing if has_weights else {})
    if settled:
        table.settle([table.resolve(name) for name, role in roles.items() if role != "text"])

    def weights_of(batch: Batch) -> Array | None:
        if not (has_weights and design.formula.weights):
            return None
        with np.errstate(all="ignore"):
            return evaluate(design.formula.weights, batch, design, False).high

    def work(pair: tuple[pl.DataFrame, Batch]) -> pl.DataFrame:
        frame, batch = pair
        predicted = predict_batch(model, batch)
        status = extrapolates(model, predicted.rows, batch).astype(np.int8)
        status = status if predicted.status is None else np.maximum(status, predicted.status)
        columns = intervals(model, predicted, weights_of(batch))
        results = [
            pl.Series(name, values, nan_to_null=bool(np.isnan(values.min(initial=0.0))))
            for name, values in columns.items()
        ]
        results.append(pl.Series("status", status.view(np.uint8)).cat.to(_STATUSES))
        names = making_way(frame.columns, (each.name for each in results))
        return pl.DataFrame([*map(pl.Series.alias, frame, names), *results])

    return threads.in_order(work, matched(model, table, roles).with_rows(roles, verbatim))


@rereading
def augment_whole(model: Model, table: Table) -> pl.DataFrame:
    with threads.borrowed():
        return pl.concat(augment(model, table))
