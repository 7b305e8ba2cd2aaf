"""Analysis of variance, from the summary alone."""

import numpy as np
import polars as pl

from slopewise.linalg.factorisation import Factorisation, factorise
from slopewise.linalg.slices import balanced_product
from slopewise.model.model import Model
from slopewise.model.quality import f_test, wald
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted

SCHEMA = {"term": pl.String, "df": pl.Int64, "sum_sq": pl.Float64, "f": pl.Float64, "p": pl.Float64}


def anova(model: Model, kind: int) -> pl.DataFrame:
    """Type 1 adds the terms in order. Type 2 adds each after all the others that do not contain it."""
    if kind not in (1, 2):
        raise SlopewiseError(f"type must be 1 or 2, not {quoted(kind)}.")
    if not model.is_least_squares:
        raise SlopewiseError(
            "anova divides up the sum of squares of a least-squares fit, and this fit is not one."
        )
    blocks, rows = model.design.blocks, []
    moments = model.solved_moments.without_residuals()
    aliased_by_effects = _explained_by_effects(model)
    factors: dict[tuple[int, ...], Factorisation] = {}
    for block in blocks:
        before = (
            [other for other in blocks if not set(block.term) <= set(other.term)] if kind == 2 else blocks
        )
        order = [column for each in ([*before, block] if kind == 2 else blocks) for column in each.columns]
        columns = (
            0,
            *[column for column in order if column not in aliased_by_effects],
            model.design.width - 1,
        )
        if columns not in factors:
            factors = {columns: factorise(moments.take(np.array(columns)), model.has_intercept)}
        factor = factors[columns]
        added = np.isin(np.array(columns)[factor.kept], block.columns)
        squares = float(factor.effects[added] @ factor.effects[added])
        rows.append(
            (block.name, int(added.sum()), squares, *_test(model, factor, np.array(columns), added, squares))
        )
    n, mse = model.moments.count, model.statistics["mse"] or 0.0
    return pl.DataFrame(
        [*rows, ("Residuals", model.statistics["df_resid"], mse * n, None, None)], SCHEMA, orient="row"
    )


def _explained_by_effects(model: Model) -> set[int]:
    """Only the fit could tell these from rounding."""
    return (
        set(range(1, model.design.width - 1)) - set(model.predictor.kept.tolist()) if model.effects else set()
    )


def _test(
    model: Model, factor: Factorisation, columns: Array, added: Array, squares: float
) -> tuple[float | None, float | None]:
    covariance, whitener = model.covariance, model.predictor.whitener
    if covariance is None or whitener is None:
        return None, None
    if covariance.middle is None:
        return f_test(squares, int(added.sum()), covariance)
    # The term's own whitened columns, in the whitened coordinates of the whole model.
    raw = model.solved_moments.raw()
    sizes = raw.sizes()
    products = balanced_product(
        raw.gram[np.ix_(np.arange(len(sizes) - 1), columns[:-1])],
        factor.whitener[:, added],
        sizes[columns[:-1]],
        raw.precision,
    )
    directions = balanced_product(products.T, whitener, sizes[:-1], raw.precision).high.T
    return wald(directions @ factor.effects[added], directions, covariance)
