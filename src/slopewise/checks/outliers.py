"""Does any row lie far from the fit, or decide it alone?"""

import numpy as np

from slopewise.checks import fixes
from slopewise.checks.residuals import FALSE_ALARM, Residuals
from slopewise.linalg import whitening
from slopewise.linalg.rows import Rows
from slopewise.model.distributions import critical_value, two_sided
from slopewise.model.verdict import Check
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import figure, listed

MOST_NAMED, MOST_EXCLUDED, MOST_KEPT = 5, 12, 50
DECIDING_LEVERAGE = 0.95
Measures = dict[str, Array]


def check(residuals: Residuals, errors: Array) -> tuple[Check, Array, bool]:
    """`errors` have any bend removed. Also gives which rows are ordinary, and whether it saw all."""
    influence, count = residuals.influence, residuals.model.moments.count
    every = None if residuals.is_whole else _from_every_row(residuals)
    measures = every or residuals.measures
    far = critical_value(1 - FALSE_ALARM / count, influence.df_resid - 1)
    distance = np.nan_to_num(np.abs(measures["studentized"]), posinf=1e15)
    # In a long file, a far row matters only if it is wild, or moves a coefficient or the error.
    matters = (
        (distance > 10)
        | (distance**2 > 0.002 * influence.df_resid)
        | (measures["cooks"] * influence.parameters > 0.25)
    )
    outlying = (distance > far) & matters
    # Several outliers hide one another by inflating the spread, but not the spread of the middle rows.
    spread = np.quantile(np.abs(errors), 0.8) / 1.28
    masked = (
        np.abs(errors) > 1.5 * far * spread
        if spread > 0 and influence.df_resid >= 15 and not residuals.model.effects
        else np.zeros(len(errors), bool)
    )
    if errors is not residuals.errors and every is None:
        outlying &= np.abs(errors) > 3 * spread
    places = np.concatenate(
        [measures["row"][outlying][np.argsort(-distance[outlying])], residuals.rows.numbers[masked]]
    )
    worst = float(distance.max(initial=0.0))
    p = min(1.0, count * float(two_sided(np.array(worst), influence.df_resid - 1)))
    ordinary = ~np.isin(residuals.rows.numbers, places)
    saw_all = residuals.is_whole or every is not None
    if found := list(dict.fromkeys(places.tolist())):
        message = f"{_named(residuals, found)} {'lie' if found[1:] else 'lies'} far from the rest"
        fix = fixes.fix(
            f"check the values, then {_exclusion(residuals, found)}",
            fixes.option(residuals.model, "loss", "huber"),
        )
        return Check(False, worst, p, f"{message} and may distort the fit.{fix}"), ordinary, saw_all
    if deciding := _deciding_rows(residuals, measures):
        message = f"{_named(residuals, deciding)} alone decides a slope, so the other rows cannot confirm it."
        fix = fixes.fix("collect more rows like it", _exclusion(residuals, deciding))
        return Check(False, worst, p, message + fix), ordinary, saw_all
    message = f"No row stands out: the farthest is {figure(worst, 2)} standard errors from the fit."
    return Check(True, worst, p, message), ordinary, saw_all


def _deciding_rows(residuals: Residuals, measures: Measures) -> list[int]:
    """Rows of nearly full leverage. The only row of a level has that too, but by design."""
    rows, places = residuals.rows, measures["row"][measures["leverage"] > DECIDING_LEVERAGE]
    if (
        not len(places)
        or residuals.influence.df_resid < residuals.influence.parameters
        or residuals.model.effects
    ):
        return []
    numbers = rows.panel(with_response=False).high[1:]
    squares = (numbers - numbers.mean(axis=1, keepdims=True)) ** 2
    extreme = (squares > 0.5 * squares.sum(axis=1, keepdims=True)).any(axis=0)
    by_design = rows.numbers[~extreme] if residuals.is_whole or not rows.coded else places
    return [int(place) for place in np.setdiff1d(places, by_design)[:1]]


def _from_every_row(residuals: Residuals) -> Measures | None:
    """The most suspect of all the rows, if the sample cannot speak for them and they can be read."""
    influence = residuals.influence
    if not residuals.training.observations.table.in_memory and _sample_agrees(residuals):
        return None

    def work(rows: Rows) -> tuple[Measures, int, float]:
        errors = whitening.residuals(
            rows, influence.predictor.coefficients, influence.predictor.residual_precision
        )
        squares = errors * errors if rows.weights is None else rows.weights * errors * errors
        return influence.measure(rows.take(_suspects(rows, squares))), rows.count, float(squares.sum())

    def merge(a: tuple[Measures, int, float], b: tuple[Measures, int, float]) -> tuple[Measures, int, float]:
        return (
            _most_suspect({name: np.concatenate([a[0][name], b[0][name]]) for name in a[0]}),
            a[1] + b[1],
            a[2] + b[2],
        )

    try:
        measures, count, rss = residuals.training.projected.fold(work, merge, True)
    except SlopewiseError:  # the file has changed since the fit
        return None
    return measures if influence.agrees(count, rss) else None


def _suspects(rows: Rows, squares: Array) -> Array:
    """Leverage is dear, so it is worked out only for the largest residuals and each column's ends."""
    ends = [np.ravel(end(part.high, axis=0)) for part in rows.dense for end in (np.argmin, np.argmax)]
    return np.unique(
        np.concatenate([np.argpartition(-squares, min(MOST_KEPT, rows.count - 1))[:MOST_KEPT], *ends])
    )


def _most_suspect(measures: Measures) -> Measures:
    if len(measures["row"]) <= MOST_KEPT:
        return measures
    ranks = (np.nan_to_num(np.abs(measures["studentized"])), measures["leverage"])
    chosen = np.unique([np.argpartition(rank, -MOST_KEPT)[-MOST_KEPT:] for rank in ranks])
    return {name: values[chosen] for name, values in measures.items()}


def _sample_agrees(residuals: Residuals) -> bool:
    """Whether the summary's ranges and residual sum of squares hold nothing that the sample lacks."""
    moments, influence, squares = residuals.model.moments, residuals.influence, residuals.errors**2
    if abs(influence.rss / moments.count - squares.mean()) > 4 * squares.std() / len(squares) ** 0.5:
        return False
    rows = residuals.training.observations.reader.encoded(residuals.batch, False)
    columns = rows.panel(with_response=True).high
    dense = [*rows.dense_columns, -1]
    low, high = columns.min(axis=1), columns.max(axis=1)
    room = 0.35 * (high - low)
    return bool((moments.low[dense] >= low - room).all() and (moments.high[dense] <= high + room).all())


def _named(residuals: Residuals, places: list[int]) -> str:
    table = residuals.training.observations.table
    first = table.locate(places[0])
    rows = f"Row{'s' * (len(places) > 1)} {listed([str(place) for place in places], MOST_NAMED)}"
    if first.startswith("row"):
        return f"{rows} (counting from 0)"
    line = first.removesuffix(f" of {table.title}")
    return f"{rows} ({line})" if len(places) == 1 else f"{rows} (row {places[0]} is {line})"


def _exclusion(residuals: Residuals, places: list[int]) -> str:
    """With the rows excluded already, since the flag replaces the last one."""
    flag = "--exclude " + ",".join(map(str, [*residuals.model.options.exclude, *places[:MOST_EXCLUDED]]))
    return flag if len(places) <= MOST_EXCLUDED else f"{flag} for the worst of them"
