"""Does any row lie far from the fit, or decide it alone?"""

from dataclasses import replace

import numpy as np

from slopewise.checks import fixes
from slopewise.checks.protocol import FALSE_ALARM, Finding, ResidualCheck, not_checked
from slopewise.checks.residuals import FEWEST_DEGREES_OF_FREEDOM, Remainder, Residuals
from slopewise.linalg import whitening
from slopewise.linalg.rows import Rows
from slopewise.model.distributions import critical_value, two_sided
from slopewise.model.verdict import Check
from slopewise.support.advice import Advice, Message
from slopewise.support.arrays import Array, stacked
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import figure, listed

MOST_NAMED, MOST_EXCLUDED, MOST_KEPT = 5, 12, 50
DECIDING_LEVERAGE = 0.95
FEWEST_FOR_A_SPREAD = 14.5  # degrees of freedom
Measures = dict[str, Array]


def check(residuals: Residuals, remainder: Remainder) -> Finding:
    every = None if residuals.is_whole else _from_every_row(residuals)
    measures, saw_all = every or residuals.measures, residuals.is_whole or every is not None
    distances = np.nan_to_num(np.abs(measures["studentized"]), posinf=1e15)
    worst = float(distances.max(initial=0.0))
    p = float(two_sided(np.array(worst), residuals.influence.df_resid - 1))
    p = min(1.0, residuals.model.moments.count * p)
    if found := _far_rows(residuals, remainder, measures, distances):
        message = f"{_named(residuals, found)} {'lie' if found[1:] else 'lies'} far from the rest"
        fix = fixes.fix(
            "check the values, then " + _exclusion(residuals, found),
            fixes.option(residuals.model, "loss", "huber"),
        )
        verdict = Check(False, worst, p, f"{message} and may distort the fit." + fix)
    elif deciding := _deciding_rows(residuals, measures):
        message = f"{_named(residuals, deciding)} alone decides a slope, so the other rows cannot confirm it."
        fix = fixes.fix("collect more rows like it", _exclusion(residuals, deciding))
        verdict = Check(False, worst, p, message + fix)
    elif saw_all:
        message = f"No row stands out: the farthest is {figure(worst, 2)} standard errors from the fit."
        verdict = Check(True, worst, p, message)
    else:  # a sample speaks for the shape of the errors, but not for each row
        unread = residuals.model.moments.count - residuals.rows.count
        message = f"A sample of {residuals.rows.count:,} rows has no outlier. "
        message += f"The other {unread:,} were not examined."
        verdict = not_checked(message, worst, p)
    return Finding(verdict, _without(residuals, remainder, found) if found else None, not saw_all)


def _far_rows(residuals: Residuals, remainder: Remainder, measures: Measures, distances: Array) -> list[int]:
    """The farthest first."""
    influence = residuals.influence
    far = critical_value(1 - FALSE_ALARM / residuals.model.moments.count, influence.df_resid - 1)
    # In a long file, a far row matters only if it is wild, or moves a coefficient or the error.
    outlying = (distances > far) & (
        (distances > 10)
        | (distances**2 > 0.002 * influence.df_resid)
        | (measures["cooks"] * influence.parameters > 0.25)
    )
    # Several outliers hide one another by inflating the spread, but not the spread of the middle rows.
    sizes, comparable = np.abs(residuals.standardised(remainder.errors)), residuals.comparable
    spread = np.quantile(sizes[comparable], 0.8) / 1.28 if comparable.any() else 0.0
    can_judge = spread > 1e-9 * sizes.max() and residuals.free[comparable].sum() > FEWEST_FOR_A_SPREAD
    masked = comparable & (sizes > 1.5 * far * spread) & can_judge
    if remainder.errors is not residuals.errors:  # a row may be far only from a line that should bend
        outlying &= ~np.isin(measures["row"], residuals.rows.numbers[sizes <= far * spread])
    places = [*measures["row"][outlying][np.argsort(-distances[outlying])], *residuals.rows.numbers[masked]]
    if places:  # nor is a row far if all rows like it are as wide
        ordinary = ~np.isin(residuals.rows.numbers, places)
        local = residuals.local_spread(np.minimum(sizes, sizes[ordinary].max(initial=0.0)))
        usual = set() if local is None else set(residuals.rows.numbers[sizes < far * local].tolist())
        places = [place for place in places if place not in usual]
    return list(dict.fromkeys(map(int, places)))


def _without(residuals: Residuals, remainder: Remainder, places: list[int]) -> Remainder:
    """Outliers tilt the line, even from outside the sample, so the other rows are fitted again."""
    ordinary = ~np.isin(residuals.rows.numbers, places)
    if residuals.df - np.count_nonzero(~ordinary) <= FEWEST_DEGREES_OF_FREEDOM:
        return remainder
    span = residuals.span_of(ordinary)
    span = span if residuals.is_whole else replace(span, dummies=())
    return Remainder.of(residuals, span.beyond(remainder.errors), ordinary)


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
    panels = (
        part.high[None] if part.high.ndim == 1 else stacked([part.high], rows.count) for part in rows.dense
    )
    ends = [end(panel, axis=1) for panel in panels for end in (np.argmin, np.argmax)]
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
    rows = residuals.given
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
    """With the rows excluded already, since the option replaces the last one."""
    advice = Advice("exclude", (*residuals.model.options.exclude, *places[:MOST_EXCLUDED]))
    return Message(advice, " for the worst of them" * (len(places) > MOST_EXCLUDED))


CHECK = ResidualCheck("outliers", "Outliers", check, explains_others=True)
