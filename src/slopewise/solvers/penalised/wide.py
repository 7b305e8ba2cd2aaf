"""Penalised fits with more columns than rows.

Ridge works on the n × n products of the rows, and the others on a working set of columns.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from slopewise.families.protocol import Likelihood
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.factorisation import EXTENDED_ROWS, precision_for
from slopewise.linalg.projection import Coefficients
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import balanced_product
from slopewise.linalg.sources import RowsInMemory
from slopewise.linalg.splits import Folds
from slopewise.solvers.baseline import baseline_of
from slopewise.solvers.penalised import penalty
from slopewise.solvers.penalised.newton import Objective, solution
from slopewise.solvers.penalised.wide_quadratic import WideQuadratic
from slopewise.solvers.protocol import Path, Solution, WideProblem
from slopewise.solvers.reweighted import start
from slopewise.support import threads
from slopewise.support.arrays import Array

Fold = tuple[Array, Array]  # the weights of its own rows and of those that train for it, and else zero
MOST_SLOPES_KEPT = 200  # of the path, which is only for its plot
ALPHAS_IN_STEP = 10
PATIENCE = 0.15  # the share of the alphas to go on for, past the best, once the fits near interpolation


def least_squares(problem: WideProblem) -> Solution:
    rows, l1_ratio = problem.rows, penalty.l1_ratio_of(problem.options)
    whole = WideQuadratic.of(rows, rows.weights, problem.intercept)
    alpha, path = penalty.given_alpha(problem.options), None
    if alpha is not None:
        slopes = whole.minimise(alpha, l1_ratio, np.zeros(len(whole.target)))
    else:
        path, slopes = (_sparse_path if l1_ratio else _ridge_path)(problem, whole, l1_ratio)
        alpha = float(path.alphas[penalty.chosen(path, problem.options)])
    errors = whole.response - whole.roots * whole.fitted(slopes)
    b, rss = whole.in_units(slopes), float(errors @ errors) * problem.marginals.weight
    precision = precision_for(b.high, problem.marginals, problem.marginals.squares[-1] ** 0.5)
    found = Solution(Coefficients(b), problem.marginals, rss=rss, precision=precision)
    return penalty.penalised(found, alpha, l1_ratio, path)


def _held_out(problem: WideProblem) -> list[Fold]:
    rows, folds = problem.rows, problem.dealing or Folds(penalty.FOLDS, problem.options.seed)
    dealt = folds.of(rows.places)
    sides = [(dealt == fold, folds.trains(fold, rows.places)) for fold in range(folds.count)]
    sides = [(held, rest) for held, rest in sides if held.any() and rest.any()]
    penalty.require_folds([held.sum() for held, _ in sides], min(3, folds.count))
    return [(rows.weights * held, rows.weights * rest) for held, rest in sides]


def _strongest(slopes: Array) -> Array:
    return np.sort(np.argsort(-np.abs(slopes), kind="stable")[:MOST_SLOPES_KEPT])


def _ridge_path(problem: WideProblem, whole: WideQuadratic, l1_ratio: float) -> tuple[Path, Array]:
    """Random folds keep the spreads of all the rows, so that one product of the rows serves them all."""
    alphas = penalty.alphas_to_try(whole.target, l1_ratio, len(whole.used), penalty.ALPHAS)
    folds = _held_out(problem)

    def losses(fold: Fold) -> Array:
        (held, rest), rows = fold, problem.rows
        bowl = (
            whole.reweighted(rest / rest.sum(), rows.y)
            if problem.dealing is None
            else WideQuadratic.of(rows, rest, problem.intercept)
        )
        own = held.nonzero()[0]
        fitted = bowl.kernel[own][:, bowl.used] * bowl.roots @ bowl.ridge_duals(alphas)
        return np.asarray(held[own] @ (bowl.errors[own, None] - fitted) ** 2)

    duals = whole.ridge_duals(alphas)
    path = penalty.path_of(alphas, duals, np.array([*map(losses, folds)]), np.sum(folds, axis=2)[:, 0])
    slopes = whole.minimise(alphas[penalty.chosen(path, problem.options)], 0.0, whole.target)
    return replace(path, coefficients=duals.T @ whole.z(kept := _strongest(slopes)), slopes=kept), slopes


def _sparse_path(problem: WideProblem, whole: WideQuadratic, l1_ratio: float) -> tuple[Path, Array]:
    alphas = penalty.alphas_to_try(whole.target, l1_ratio, len(whole.used), penalty.ALPHAS)

    def losses(fold: Fold) -> Iterator[tuple[float, int]]:
        held, bowl = fold[0], WideQuadratic.of(problem.rows, fold[1], problem.intercept)
        for slopes, fitted in bowl.path(alphas, l1_ratio):
            yield held @ (bowl.errors - fitted) ** 2, int(np.count_nonzero(slopes))

    path, slopes = _chosen(problem, alphas, losses, (b for b, _ in whole.path(alphas, l1_ratio)), _in_step)
    return path, whole.minimise(path.alphas[penalty.chosen(path, problem.options)], l1_ratio, slopes)


def _chosen(
    problem: WideProblem,
    alphas: Array,
    losses: Callable[[Fold], Iterator[tuple[float, int]]],
    slopes_along: Iterator[Array],
    together: Callable[..., Iterator[tuple[Any, ...]]] = zip,
) -> tuple[Path, Array]:
    """`losses` gives a fold's loss and its number of slopes for each alpha. Also gives the best slopes."""
    folds, totals, found = _held_out(problem), list[Sequence[float]](), list[tuple[Array, Array]]()
    compact = ((each.nonzero()[0], each[each != 0]) for each in slopes_along)
    for own, *of_folds in together(compact, *map(losses, folds)):
        total, sizes = zip(*of_folds, strict=True)
        totals.append(total)
        found.append(own)
        is_past_best = len(totals) - np.sum(totals, axis=1).argmin() > PATIENCE * len(alphas)
        if is_past_best and min(sizes) > problem.marginals.count / 3 and problem.options.penalty != "ridge":
            break
    path = penalty.path_of(
        alphas[: len(totals)], np.empty(0), np.transpose(totals), np.sum(folds, axis=2)[:, 0]
    )

    def slopes_at(at: int) -> Array:
        return np.bincount(*found[at], len(problem.rows.shift)).astype(np.float64, copy=False)

    kept = _strongest(slopes := slopes_at(penalty.chosen(path, problem.options)))
    table = np.array([slopes_at(at)[kept] for at in range(len(found))])
    return replace(path, coefficients=table, slopes=kept), slopes


def _in_step(*paths: Iterator[Any]) -> Iterator[tuple[Any, ...]]:
    """As `zip`, but the paths go on side by side, a few alphas at a time.

    A family's paths are mostly Python, and would only wait for each other.
    """
    while (runs := threads.each(lambda path: list(islice(path, ALPHAS_IN_STEP)), paths))[0]:
        yield from zip(*runs, strict=True)


def likelihood(family: Likelihood, problem: WideProblem) -> Solution:
    rows, marginals, l1_ratio = problem.rows, problem.marginals, penalty.l1_ratio_of(problem.options)
    whole = WideQuadratic.of(rows, rows.weights, problem.intercept)
    responses = Rows(rows.places, (), as_extended(rows.y), rows.weights)
    baseline = baseline_of(family, RowsInMemory((responses,)), marginals)
    zero = start(baseline, problem.intercept, as_extended(np.zeros(len(whole.target) + 1)).padded(2))

    def linear(b: ExtendedArray) -> Array:
        at_shift = b[:1] + balanced_product(
            as_extended(rows.shift[None]), b[1:], np.abs(rows.shift), EXTENDED_ROWS
        )
        return np.asarray(rows.matrix @ b.high[1:] + at_shift.high)

    def objective(weights: Array, first: WideQuadratic) -> Objective:
        def approximate(b: ExtendedArray) -> tuple[WideQuadratic, float]:
            u, w, each = family.working_values(rows.y, linear(b))
            return first.reweighted(weights * w / weights.sum(), u / w), weights @ each / weights.sum()

        return Objective(approximate, l1_ratio)

    def losses(fold: Fold) -> Iterator[tuple[float, int]]:
        held, rest = fold
        path = objective(rest, WideQuadratic.of(rows, rest, problem.intercept)).path(alphas, zero)
        return (
            (float(held @ family.working_values(rows.y, linear(b))[2]), int(np.count_nonzero(b.high)))
            for b in path
        )

    fit, alpha, path = objective(rows.weights, whole), penalty.given_alpha(problem.options), None
    if alpha is None:
        target = fit.approximate(zero)[0].target
        alphas = penalty.alphas_to_try(target, l1_ratio, marginals.count, penalty.ALPHAS_OF_A_FAMILY)
        path = _chosen(problem, alphas, losses, (b.high[1:] * whole.scales for b in fit.path(alphas, zero)))[
            0
        ]
        alpha = float(path.alphas[penalty.chosen(path, problem.options)])
    return solution(family, fit, alpha, zero, marginals, baseline, path)
