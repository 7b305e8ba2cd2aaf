"""Predictions for the periods after the fit's last date, and for their total."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from slopewise.design.evaluation import weights_in
from slopewise.families.links import IDENTITY
from slopewise.formula.tree import Column
from slopewise.model.augmentation import MEDIANS, augment_whole, error_variances, logarithm_of_response
from slopewise.model.distributions import critical_value
from slopewise.model.matching import matched, roles_to_predict
from slopewise.model.model import Model
from slopewise.model.prediction import Status, first_unseen, predict_batch, unpredicted
from slopewise.model.pruning import pruned
from slopewise.model.timeline import Timeline
from slopewise.questions.combinations import estimate
from slopewise.questions.precise_sums import precise_sums
from slopewise.questions.timeline import date_of, timeline_of
from slopewise.support.advice import Advice, Message
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, figure, named, quoted
from slopewise.table.base import Table, rereading
from slopewise.table.batch import Batch, concatenate
from slopewise.table.sources.opening import as_table
from slopewise.table.values.dates import SECONDS_A_DAY

MOST_PERIODS, LAST_YEAR = 1_000_000, 9999
_DATA = Advice("data", "FILE", in_python="data=")


@dataclass(frozen=True, slots=True, eq=False)
class Forecast:
    date: str  # the name of the first column
    period: str
    rows: pl.DataFrame
    notes: list[Note]


def forecast(model: Model, periods: int, total: bool = False, others: Table | None = None) -> Forecast:
    date, timeline = require_timeline(model)
    is_in_range = (
        periods <= MOST_PERIODS
        and (timeline.last + periods * timeline.spacing.days) / 365.25 < LAST_YEAR - 1970
    )
    if not is_in_range:
        raise SlopewiseError(
            f"A forecast reaches at most {MOST_PERIODS:,} periods, and the year {LAST_YEAR}. Ask for fewer."
        )
    times = timeline.spacing.after(timeline.last, periods)
    is_daily = (times == times.astype("M8[D]")).all() and timeline.spacing.days >= 1
    future = _with_others(
        model, pl.Series(date.name, times.astype("M8[D]" if is_daily else "M8[us]")), others
    )
    table = as_table(future.with_columns(_zoned(future[date.name], timeline.ahead)))
    rows = augment_whole(model, table)
    rows = rows.with_columns(future[date.name].alias(rows.columns[0]))
    design = model.design
    weighing = design.roles_in(design.formula.weights)
    roles = roles_to_predict(pruned(model)) | (weighing if all(map(table.find, weighing)) else {})
    batch = concatenate(list(matched(model, table, roles).batches(roles)))
    notes = unpredicted(
        [int((rows["status"] == each.name).sum()) for each in Status], first_unseen(pruned(model), batch)
    )
    if total:
        if notes:
            raise SlopewiseError(f"Cannot add up these periods. {notes[0].message}")
        has_weights = bool(weighing) and weighing.keys() <= roles.keys()
        sums = _total(
            pruned(model),
            batch,
            weights_in(batch, replace(design, formula=replace(design.formula, trials=None)))
            if has_weights
            else None,
        )
        rows = rows.select(
            pl.nth(0).first(),
            pl.nth(0).last().alias(f"last_{rows.columns[0]}"),
            *[pl.lit(value, pl.Float64).fill_nan(None).alias(name) for name, value in sums.items()],
            pl.col("status").max(),
        )
    notes += _on_test_rows(model, future[date.name][0]) + _on_correlation(timeline)
    return Forecast(rows.columns[0], timeline.spacing.name, rows, notes)


def require_timeline(model: Model) -> tuple[Column, Timeline]:
    if (date := date_of(model)) is None:
        raise SlopewiseError(
            "A forecast needs a date among the predictors, as in sales ~ day + month(day). "
            "If time is a plain number here, predict at its next values instead."
        )
    if (timeline := timeline_of(model)) is None:
        raise SlopewiseError(
            f"This model knows of no regular spacing in {quoted(date.name)}, so it cannot tell which dates "
            "come next. Predict at the dates that you want instead."
        )
    return date, timeline


def others_needed(model: Model) -> list[str]:
    date = date_of(model)
    return [name for name in roles_to_predict(pruned(model)) if date is None or name != date.name]


def _zoned(times: pl.Series, ahead: float) -> pl.Series:
    """With the offset from UTC that the last date had."""
    if not (minutes := round(ahead * 24 * 60)):
        return times
    offset = f"{'-+'[minutes > 0]}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
    return times.cast(pl.Datetime).dt.strftime(f"%F %T{offset}")


@rereading
def _with_others(model: Model, times: pl.Series, table: Table | None) -> pl.DataFrame:
    """The other predictors come by date where they have one, and otherwise in order or as one row for all."""
    if lacking := [name for name in others_needed(model) if table is None or not table.find(name)]:
        raise SlopewiseError(
            f"The forecast also needs {named(lacking)}. Give one row for each period, or one for all, with ",
            _DATA,
            ".",
        )
    if table is None:
        return times.to_frame()
    table.settle(table.names)
    own = table.find(times.name)
    frames, batches = zip(*table.with_rows({own: "number"} if own else {}, False), strict=True)
    others = pl.concat(frames)
    if own is None:
        if others.height not in (1, len(times)):
            raise SlopewiseError(
                f"The forecast is for {counted(len(times), 'period')}, but {table.title} has "
                f"{counted(others.height, 'row')}. Give one for each period or one for all, or add a column "
                f"{quoted(times.name)}."
            )
        return pl.DataFrame([times, *others[np.arange(len(times)) % others.height]])
    given = np.round(concatenate(batches).clock(own) * SECONDS_A_DAY)
    wanted = times.to_numpy().astype("M8[s]").view(np.int64)
    if (absent := ~np.isin(wanted, given)).any():
        raise SlopewiseError(
            f"There is no row for {times[int(absent.argmax())]} in {table.title}. Add one, or leave out the "
            f"column {quoted(own)} to take the rows in order."
        )
    chosen = np.flatnonzero(np.isin(given, wanted))
    chosen = chosen[np.argsort(given[chosen], kind="stable")]
    return pl.DataFrame([times.gather(wanted.searchsorted(given[chosen])), *others[chosen].drop(own)])


def _total(model: Model, batch: Batch, weights: Array | None) -> dict[str, float]:
    """The periods share the error of the coefficients, and each has an error of its own."""
    predicted, link, logarithm = predict_batch(model, batch), model.family.link, logarithm_of_response(model)
    rows, linear = predicted.rows, predicted.linear
    critical = critical_value(model.options.level, model.covariance.df if model.covariance else None)
    variances = np.broadcast_to(error_variances(model, rows, weights), batch.count)

    def error_of(shares: Array) -> float:
        is_known = model.covariance is not None and not model.effects
        return float(estimate(model, precise_sums(rows, shares)[None]).se[0]) if is_known else np.nan

    def about(centre: float, se: float, own: float) -> dict[str, float]:
        new, mean = critical * np.sqrt(se * se + own), critical * se
        ends = {"lower": -new, "upper": new, "mean_lower": -mean, "mean_upper": mean}
        return {"prediction": centre} | {name: centre + margin for name, margin in ends.items()}

    if link is not IDENTITY:  # on the scale of its logarithm, so that the interval stays above zero
        mean = link.mean(linear).sum()
        return {
            name: mean * np.exp(each)
            for name, each in about(0.0, error_of(link.slope(linear) / mean), np.nan).items()
        }
    if not isinstance(model.design.formula.response, Column) and not (logarithm and logarithm.multiplies):
        raise SlopewiseError(
            f"A sum of {quoted(model.design.response_name)} says nothing of the total in the original units. "
            "Fit the response itself or its log, or leave out ",
            Advice("total", "", in_python="total=True"),
            ".",
        )
    if logarithm is None or (inverse := logarithm.inverse) is None:
        return about(linear.sum(), error_of(np.ones(batch.count)), variances.sum())
    # A sum of lognormal values is close to the lognormal with its mean and variance (Fenton, 1960).
    unit = np.log(inverse(np.ones(1))[0])
    logs = unit * unit * variances
    means = inverse(linear) * np.exp(np.nan_to_num(logs) / 2)
    shares = means / means.sum()
    spread = np.log1p(shares**2 @ np.expm1(logs))
    sums = about((np.log(means.sum()) - np.nan_to_num(spread) / 2) / unit, error_of(shares), spread / unit**2)
    return sums | {name: float(inverse(np.array(sums[source]))) for name, source in MEDIANS.items()}


def _on_test_rows(model: Model, start: object) -> list[Note]:
    if not any(note.code == "dropped_held_out" for note in model.notes):
        return []
    message = Message(
        f"This fit has not seen its test rows, so the forecast starts at {start}, where its own rows end. "
        "To go on from all the data, fit again without ",
        Advice("test"),
        ".",
    )
    return [Note("forecast_without_test_rows", message, serious=True)]


def _on_correlation(timeline: Timeline) -> list[Note]:
    if not timeline.correlation:
        return []
    message = (
        f"The residuals are autocorrelated ({figure(timeline.correlation, 2)} from one period to the next), "
        "and the forecast treats them as independent. So it ignores where the last few lay, and its "
        f"intervals may be too {'narrow' if timeline.correlation > 0 else 'wide'}, above all for a total."
    )
    return [Note("autocorrelated_forecast", message, serious=True)]
