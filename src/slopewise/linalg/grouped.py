"""Least squares for many groups at once, in float64, with a verdict on each group's digits."""

from dataclasses import dataclass, fields
from functools import partial
from typing import NamedTuple

import numpy as np

from slopewise.linalg.accuracy import LARGE_ERROR
from slopewise.linalg.factorisation import Columns
from slopewise.linalg.group_moments import GroupMoments, pairs_of
from slopewise.linalg.rows import CHUNK_CELLS
from slopewise.support import limits, threads
from slopewise.support.arrays import EPSILON, Array

# Shares of a sum of squares. Between nothing and something, float64 cannot say which it is.
NOTHING, SOMETHING = 1e-20, 1e-11
CONSTANT = 1e-8 * EPSILON**2
TWO_WORDS = 1e-42  # the share of the response's squares down to which residuals have their digits
DUST = 1e-52  # and that below which a refined coefficient's part in them is only rounding
CELLS_FILLED_IN = 2**23
LONGEST_SUM = 4_096  # a larger group is summed in pieces, and rounds no more than one of this size


@dataclass(frozen=True, slots=True, eq=False)
class GroupSolutions:
    """For the columns (1, X), with the last axis over the groups. Only `safe` ones mean anything."""

    safe: Array
    kept: Array
    estimable: Array
    coefficients: Array
    variances: Array  # NaN where undefined
    df: Array
    rss: Array
    r2: Array
    error: Array  # a bound on the variances' relative error
    is_refinable: Array  # whether any doubt is only about the response, which its residuals may settle
    total: Array  # the response's sum of squares, as R² takes it
    size: Array  # and about zero
    # The rest serve robust errors, and are empty without them. They are for columns about `centres`.
    centres: Array
    slopes: Array
    inverse: Array
    influence: Array  # from a row to its pull on each coefficient as reported


class Start(NamedTuple):
    """An earlier solution, whose residuals a summary has in the place of the response."""

    coefficients: Array
    total: Array
    size: Array


def solve_groups(
    moments: GroupMoments,
    chosen: Array,
    columns: Columns,
    dummies: Array,
    robust: bool,
    start: Start | None = None,
) -> GroupSolutions:
    """(X, y) are the `chosen` columns of the summary, and `dummies` marks those of (1, X) that are 0 or 1."""
    groups, step = moments.means.shape[1], max(64, CHUNK_CELLS // (1 + len(chosen)) ** 2)
    spans = [slice(at, at + step) for at in range(0, groups, step)]
    parts = list(threads.in_order(partial(_solved, moments, chosen, columns, dummies, robust, start), spans))
    return GroupSolutions(
        *[np.concatenate([getattr(part, each.name) for part in parts], -1) for each in fields(GroupSolutions)]
    )


@np.errstate(all="ignore")
def _solved(
    moments: GroupMoments,
    chosen: Array,
    columns: Columns,
    dummies: Array,
    robust: bool,
    start: Start | None,
    span: slice,
) -> GroupSolutions:
    assert moments.counts is not None and moments.weights is not None and moments.scatter is not None
    counts, weights, size = moments.counts[span], moments.weights[span], 1 + len(chosen)
    means = np.vstack([np.ones(len(counts)), moments.means[chosen, span]])
    gram = np.zeros((size, size, len(counts)))
    gram[1:, 1:] = moments.scatter[:, span][pairs_of(len(moments.means))[np.ix_(chosen, chosen)]]
    raw = gram.diagonal().T + weights * means**2
    varies = CONSTANT * raw < gram.diagonal().T
    gram *= varies
    gram *= varies[:, None]
    about_mean, centres = gram[-1, -1].copy(), means * columns.intercept
    centres[0] = 0.0
    if columns.intercept:
        gram[0, 0] = weights
    else:
        gram += (weights * means)[:, None] * means
    squares = gram.diagonal().T.copy()
    kept, safe = _sweep(gram, counts, dummies, moments.lightest, columns.intercept)
    safe &= ~((raw < weights * limits.SMALLEST_MAGNITUDE**2) & (varies | (means != 0))).any(axis=0)

    df = counts - kept.sum(axis=0)
    rss, slopes = gram[-1, -1] * (df > 0), gram[:-1, -1] * kept
    inverse = -gram[:-1, :-1] * kept * kept[:, None]
    is_centred = columns.intercept or columns.has_full_category
    total = about_mean if is_centred else squares[-1]
    if not is_centred:  # R² would be centred if the predictors added up to a constant
        safe &= gram[0, 0] > 1e-6 * weights

    def reported(values: Array) -> Array:
        values = values.copy()
        values[0] -= np.einsum("jg,j...g->...g", centres[:-1], values)
        return values if columns.conversion is None else np.tensordot(columns.conversion.high, values, 1)

    uncentred = slopes.copy()
    uncentred[0] += centres[-1]
    identity = np.broadcast_to(np.eye(size - 1)[..., None], inverse.shape)
    coefficients, influence, change = reported(uncentred), reported(inverse), reported(identity)
    size_of_response = raw[-1]
    if start:
        coefficients += start.coefficients[:, span]
        total, size_of_response = start.total[span], start.size[span]
        coefficients[coefficients**2 * raw[:-1] < DUST * size_of_response] = 0.0
    unscaled = np.einsum("jkg,jkg->jg", influence, change)

    # The bounds of `accuracy.safety`. Each column is also allowed the rounding of its own size.
    rounding = EPSILON * (2 + np.cbrt(np.minimum(counts, LONGEST_SUM)))
    pulls = influence**2 / unscaled[:, None]
    pulled, noisy_pull = (np.einsum("jkg,kg->jg", pulls, each[:-1]) for each in (squares, raw))
    fit, noisy_fit = (((each[:-1] * slopes**2).sum(axis=0) + each[-1]) for each in (squares, raw))
    converted = np.einsum("jkg,jkg,gk->jg", change, change, inverse.diagonal()) / unscaled
    is_flat, is_exact = squares[-1] == 0, (squares[-1] == 0) | (df == 0)
    of_rss = np.where(is_exact, 0.0, rounding * fit / rss + 2 * EPSILON * np.sqrt(noisy_fit / rss))
    of_design = rounding * (pulled + converted) + 2 * EPSILON * np.sqrt(noisy_pull)
    error, is_refinable = of_design + of_rss, safe & ((of_design <= LARGE_ERROR) | ~kept).all(axis=0)
    off = rounding * np.sqrt((pulled + converted) * fit) + EPSILON * np.sqrt(noisy_fit) * ~is_flat
    off += EPSILON * np.sqrt(noisy_pull * rss)
    allowed = np.maximum(np.abs(coefficients) / np.sqrt(unscaled), np.sqrt(rss / np.maximum(df, 1)))
    safe &= ((error <= LARGE_ERROR) & (off <= LARGE_ERROR * allowed) | ~kept).all(axis=0)
    safe &= is_exact | (rss > 0)
    if start:
        summed = size_of_response + (coefficients**2 * raw[:-1]).sum(axis=0)
        safe &= (kept | (coefficients == 0)).all(axis=0) & (raw[-1] * is_flat <= NOTHING * summed)
        r2_is_safe = EPSILON * np.sqrt(summed / total) * rss <= LARGE_ERROR * total
        safe &= is_exact | ((rss > TWO_WORDS * summed) & r2_is_safe)

    estimable, aliased = kept, ~kept & (raw[:-1] > 0)
    aliased[0] = False
    if aliased.any():
        null = gram[:-1, :-1] * kept[:, None]
        null[0] += centres[:-1]
        shares = np.where(aliased, reported(null) ** 2 * raw[:-1, None] / raw[:-1], 0.0).max(axis=1)
        estimable = kept & (shares <= NOTHING)
        safe &= ((shares <= NOTHING) | (shares >= SOMETHING)).all(axis=0)
    variances = np.where(kept & (df > 0), unscaled * rss / df, np.nan)
    r2 = np.where(total > 0, 1 - rss / total, np.nan)
    for_rows = [each if robust else np.empty(0) for each in (centres, slopes, inverse, influence)]
    for_refining = is_refinable & (total > 0) & np.isfinite(coefficients).all(axis=0), total, size_of_response
    return GroupSolutions(
        safe, kept, estimable, coefficients, variances, df, rss, r2, error, *for_refining, *for_rows
    )


def _sweep(
    gram: Array, counts: Array, dummies: Array, lightest: float, intercept: bool
) -> tuple[Array, Array]:
    """Sweep out each predictor that is not aliased, which leaves minus the inverse, the slopes and the RSS.

    Gives which were kept, and the groups in which that is certain. A column is surely aliased if it is
    constant, comes after as many as there are rows, or is a dummy that other dummies explain.
    """
    squares, rank = gram.diagonal().T.copy(), np.zeros(len(counts))
    kept, is_sure = np.zeros(squares[:-1].shape, bool), np.ones(len(counts), bool)
    for at in range(not intercept, len(kept)):
        column = gram[at].copy()
        keeps, is_weak = (squares[at] > 0) & (rank < counts), ~(column[at] > SOMETHING * squares[at])
        if dummies[at] and (keeps & is_weak).any():
            by_numbers = (column[:-1] ** 2 * squares[:-1] * kept)[~dummies].sum(axis=0)
            least_gap = 1e-3 * lightest  # what one row that differed would leave, at the very least
            is_clear = np.maximum(column[at], 100 * EPSILON * squares[at]) < least_gap
            keeps &= ~(is_weak & is_clear & (by_numbers <= NOTHING * squares[at]))
        is_sure &= ~(keeps & is_weak)
        kept[at], rank = keeps, rank + keeps
        inverse = np.where(keeps, 1 / column[at], 0.0)
        scaled = column * inverse
        gram -= column[:, None] * scaled
        gram[at] = gram[:, at] = np.where(keeps, scaled, column)
        gram[at, at] = -inverse
    return kept, is_sure
