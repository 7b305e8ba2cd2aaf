"""Separation: a direction along which some rows are fitted ever better, and none worse."""

from collections.abc import Callable
from operator import add

import numpy as np

from slopewise.families.protocol import Likelihood
from slopewise.linalg.factorisation import Factorisation
from slopewise.linalg.moments import centre_of, merge, summarise
from slopewise.linalg.projection import Coefficients, Projection
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import ChangedRows, RowSource
from slopewise.linalg.summary import Summary
from slopewise.solvers.protocol import PartsAtFault
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array

NEGLIGIBLE = 1e-6


def refuse_if_separating(
    family: Likelihood,
    source: RowSource,
    factor: Factorisation,
    projection: Projection,
    b: Coefficients,
    step: Coefficients,
) -> bool:
    """Where it is not, says whether Newton's `step` from `b` still moves some row."""
    precision = factor.row_precision

    def extremes(rows: Rows) -> Array:
        signs = family.free_directions(rows.y)
        linear, change = b.linear(rows, precision), step.linear(rows, precision)
        gains = np.where(signs == 0, -np.abs(change), signs * change)
        moves = np.abs(change) / (1 + np.abs(linear))
        return np.array([-(signs * linear).min(), -gains.min(), gains.max(), moves.max()])

    on_wrong_side, worst_loss, best_gain, largest_move = source.fold(
        extremes, lambda x, y: np.maximum(x, y), True
    )
    direction = b if on_wrong_side < 0 else step

    def is_gaining(rows: Rows) -> Array:
        gains = family.free_directions(rows.y) * direction.linear(rows, precision)
        return np.asarray(gains > (0 if direction is b else NEGLIGIBLE**0.5 * best_gain))

    # One far row looks the same, but the other rows would still decide every coefficient.
    looks_separating = best_gain > 0.1 and worst_loss <= NEGLIGIBLE * best_gain
    if direction is b or (
        looks_separating
        and _rank_without(is_gaining, source, factor, projection) < factor.rank + projection.rank
    ):
        reach = np.abs(direction.values.high) * (factor.moments.high - factor.moments.low)[:-1]
        least = 1e-3 * max(reach.max(), best_gain if b.effects else 0.0)
        raise PartsAtFault(
            np.argsort(-reach)[: np.count_nonzero(reach > least)],
            is_gaining,
            "Perfect separation: ",
            f" {family.certainty}, so the best coefficients are infinite. "
            "Remove or merge what gives the outcome away",
            *(() if b.effects else (", or add ", Advice("penalty", "ridge"))),
            ".",
        )
    return bool(largest_move > NEGLIGIBLE)


def _rank_without(
    left_out: Callable[[Rows], Array], source: RowSource, factor: Factorisation, projection: Projection
) -> int:
    rest: RowSource = ChangedRows(source, lambda rows: rows.take(np.flatnonzero(~left_out(rows))))
    if sizes := projection.sizes:

        def counts(rows: Rows) -> Array:
            factors = zip(rows.groups, sizes, strict=False)
            return np.concatenate([np.bincount(codes, None, size) for codes, size in factors])

        if not rest.fold(counts, add).all():
            return 0
        projection = projection.under(rest)
        rest = projection.source(rest)
    moments = rest.fold(lambda rows: summarise(rows, centre_of(factor.moments, rows)), merge, True)
    if not moments.count:
        return 0
    return Summary.of(moments, factor.columns, rest).factorise().rank + projection.rank
