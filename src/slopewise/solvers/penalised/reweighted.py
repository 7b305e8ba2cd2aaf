"""Any family with a penalty. Each of Newton's steps takes one weighted summary of the rows."""

from functools import partial
from operator import add

import numpy as np

from slopewise.families.protocol import Likelihood
from slopewise.linalg.extended import ExtendedArray, as_extended, joined
from slopewise.linalg.moments import Moments, cross_products, merge
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import ChangedRows, RowSource
from slopewise.linalg.summary import Summary
from slopewise.solvers.baseline import baseline_of
from slopewise.solvers.penalised import penalty, wide
from slopewise.solvers.penalised.newton import Objective, linear_precision, solution
from slopewise.solvers.penalised.quadratic import Quadratic, spreads
from slopewise.solvers.protocol import Path, Problem, Solution, Solver
from slopewise.solvers.reweighted import start, working_rows
from slopewise.support.arrays import Array


def _objective(family: Likelihood, summary: Summary, source: RowSource, l1_ratio: float) -> Objective:
    moments, source = summary.moments, source.cached()
    means, scales = moments.means().high, spreads(moments.variation()[1:-1], moments.weight)

    def approximate(b: ExtendedArray) -> tuple[Quadratic, float]:
        precision = linear_precision(b, moments)

        def work(rows: Rows) -> tuple[Moments, float]:
            working, loss = working_rows(family, rows, rows.times(b, precision).high)
            return cross_products(working, np.append(means[rows.dense_columns[1:]], 0.0)), loss

        working, loss = source.fold(work, lambda x, y: (merge(x[0], y[0]), x[1] + y[1]), True)
        return Quadratic.of(working, summary.columns.intercept, scales, moments.weight), loss / moments.weight

    return Objective(approximate, l1_ratio)


def solve(family: Likelihood, problem: Problem) -> Solution:
    summary, l1_ratio = problem.summary.with_spreads(), penalty.l1_ratio_of(problem.options)
    moments, source = summary.moments, problem.source.cached()
    whole, baseline = _objective(family, summary, source, l1_ratio), baseline_of(family, source, moments)
    alpha, path = penalty.given_alpha(problem.options), None
    b = start(baseline, summary.columns.intercept, as_extended(np.zeros(len(moments.low) - 1)).padded(2))
    if alpha is None:
        path = _cross_validated_path(family, problem, summary, whole, b)
        alpha = float(path.alphas[penalty.chosen(path, problem.options)])
    return solution(family, whole, alpha, b, moments, baseline, path)


def _cross_validated_path(
    family: Likelihood, problem: Problem, summary: Summary, whole: Objective, b: ExtendedArray
) -> Path:
    moments, dealing, source = summary.moments, problem.dealing, problem.source
    bowl = whole.approximate(b)[0]
    alphas = penalty.alphas_to_try(bowl.target, whole.l1_ratio, moments.count, penalty.ALPHAS_OF_A_FAMILY)

    def held_out_losses(fold: int, rest: Summary) -> Array:
        others = ChangedRows(
            source, lambda rows: rows.take(np.flatnonzero(dealing.trains(fold, rows.places)))
        )
        path = joined([*_objective(family, rest, others, whole.l1_ratio).path(alphas, b)], np.column_stack)
        precision = linear_precision(path[:, -1], moments)

        def losses(rows: Rows) -> Array:
            held = rows.take(np.flatnonzero(dealing.of(rows.places) == fold))
            return np.array(
                [working_rows(family, held, linear)[1] for linear in held.times(path, precision).high.T]
            )

        totals: Array = source.fold(losses, add, True)
        return totals

    folds = [
        (held_out_losses(fold, rest), held.moments.weight)
        for fold, held, rest in penalty.usable_folds(problem)
    ]
    totals, weights = map(np.array, zip(*folds, strict=True))
    slopes = np.array([each.high[1:] for each in whole.path(alphas, b)]) * bowl.scales
    return penalty.path_of(alphas, slopes, totals, weights)


def solver(family: Likelihood) -> Solver:
    return Solver(
        f"penalised_{family.name}",
        f"penalised {family.name} regression",
        partial(solve, family),
        {"family": (family.name,), "penalty": penalty.PENALTIES},
        penalty.OPTIONS | family.options,
        needs_rows=True,
        folds=penalty.folds_needed,
        check=penalty.check,
        solve_wide=partial(wide.likelihood, family),
    )
