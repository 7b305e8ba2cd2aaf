"""Any family with a penalty: Newton's method, each step a penalised least-squares fit.

It minimises half the mean deviance plus the penalty of `penalised`, on the same standardised predictors.
"""

from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from slopewise.families.protocol import Likelihood
from slopewise.linalg.extended import ExtendedArray, as_extended, joined
from slopewise.linalg.factorisation import precision_for
from slopewise.linalg.moments import Moments, cross_products, merge
from slopewise.linalg.projection import Coefficients
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import ChangedRows, RowSource
from slopewise.linalg.summary import Summary
from slopewise.solvers import penalised
from slopewise.solvers.protocol import Path, Problem, Solution, Solver
from slopewise.solvers.quadratic import Quadratic, spreads
from slopewise.solvers.reweighted import MOST_STEPS, start, working_rows
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError

ALPHAS = 30


@dataclass(frozen=True, slots=True, eq=False)
class _Objective:
    family: Likelihood
    summary: Summary
    source: RowSource
    l1_ratio: float
    scales: Array
    means: Array

    @staticmethod
    def of(family: Likelihood, summary: Summary, source: RowSource, l1_ratio: float) -> "_Objective":
        moments = summary.moments
        scales = spreads(moments.variation()[1:-1], moments.weight)
        return _Objective(family, summary, source.cached(), l1_ratio, scales, moments.means().high)

    def precision(self, b: ExtendedArray) -> int:
        return precision_for(b.high, self.summary.moments, self.summary.moments.weight**0.5)

    def approximate(self, b: ExtendedArray) -> tuple[Moments, float]:
        """The least-squares problem for the step from `b`, and the loss there."""
        family, means, precision = self.family, self.means, self.precision(b)

        def work(rows: Rows) -> tuple[Moments, float]:
            working, loss = working_rows(family, rows, rows.times(b, precision).high)
            return cross_products(working, np.append(means[rows.dense_columns[1:]], 0.0)), loss

        return self.source.fold(work, lambda x, y: (merge(x[0], y[0]), x[1] + y[1]), True)

    def value(self, b: ExtendedArray, loss: float, alpha: float) -> float:
        slopes = b.high[1:] * self.scales
        penalty = self.l1_ratio * np.abs(slopes).sum() + (1 - self.l1_ratio) / 2 * slopes @ slopes
        return float(loss / self.summary.moments.weight + alpha * penalty)

    def minimise(self, alpha: float, b: ExtendedArray, tolerance: float) -> tuple[ExtendedArray, float]:
        (working, loss), last_move = self.approximate(b), np.inf
        for _ in range(MOST_STEPS):
            bowl = Quadratic.of(
                working, self.summary.columns.intercept, self.scales, self.summary.moments.weight
            )
            slopes = b.high[1:] * self.scales
            best = replace(bowl, target=bowl.target + bowl.gram @ slopes).minimise(
                alpha, self.l1_ratio, slopes
            )
            step = bowl.with_intercept(as_extended(best / self.scales + 0.0).padded(2) - b[1:])
            move = max(np.abs(best - slopes).max(initial=0.0), abs(bowl.centres.high[-1]))
            if move <= tolerance or last_move / 2 < move < 1e-9:
                return b + step, loss
            before = self.value(b, loss, alpha)
            for _ in range(50):
                working, loss = self.approximate(b + step)
                if self.value(b + step, loss, alpha) <= before + 1e-12 * abs(before):
                    break
                step = step.each(lambda word: word / 2)
            b, last_move = b + step, move
        raise SlopewiseError(
            f"The penalised {self.family.name} fit did not converge. Give a larger ", Advice("alpha"), "."
        )

    def path(self, alphas: Array, b: ExtendedArray) -> ExtendedArray:
        """A column of coefficients for each alpha."""
        return joined([b := self.minimise(alpha, b, 1e-2)[0] for alpha in alphas], np.column_stack)


def solve(family: Likelihood, problem: Problem) -> Solution:
    summary, l1_ratio = problem.summary.with_spreads(), penalised.l1_ratio_of(problem.options)
    whole = _Objective.of(family, summary, problem.source, l1_ratio)
    alpha, path = problem.options.alpha, None
    b = start(family, problem, as_extended(np.zeros(len(whole.scales) + 1)).padded(2)).values
    if alpha is None:
        path = _cross_validated_path(problem, whole, b)
        alpha = float(path.alphas[path.loss.argmin()])
    b, loss = whole.minimise(alpha, b, 1e-9)
    return Solution(
        Coefficients(b),
        summary.moments,
        measures=family.statistics(loss, summary.moments, None) | {"alpha": alpha, "l1_ratio": l1_ratio},
        path=path,
        notes=penalised.notes_on(alpha, path),
        precision=whole.precision(b),
    )


def _cross_validated_path(problem: Problem, whole: _Objective, b: ExtendedArray) -> Path:
    family, moments, dealing = whole.family, whole.summary.moments, problem.dealing
    slopes = Quadratic.of(moments, whole.summary.columns.intercept).target
    alphas = penalised.alphas_to_try(slopes, whole.l1_ratio, moments.count, ALPHAS)

    def held_out_losses(fold: int, rest: Summary) -> Array:
        others = ChangedRows(
            whole.source, lambda rows: rows.take(np.flatnonzero(dealing.of(rows.places) != fold))
        )
        path = _Objective.of(family, rest, others, whole.l1_ratio).path(alphas, b)
        precision = whole.precision(path[:, -1])

        def losses(rows: Rows) -> Array:
            held = rows.take(np.flatnonzero(dealing.of(rows.places) == fold))
            return np.array(
                [working_rows(family, held, linear)[1] for linear in held.times(path, precision).high.T]
            )

        totals: Array = whole.source.fold(losses, add, True)
        return totals

    folds = [
        (held_out_losses(fold, rest), held.moments.weight)
        for fold, held, rest in penalised.usable_folds(problem)
    ]
    totals, weights = map(np.array, zip(*folds, strict=True))
    return penalised.path_of(alphas, whole.path(alphas, b).high[1:].T * whole.scales, totals, weights)


def solver(family: Likelihood) -> Solver:
    return Solver(
        f"penalised_{family.name}",
        f"penalised {family.name} regression",
        partial(solve, family),
        {"family": (family.name,), "penalty": penalised.PENALTIES},
        penalised.OPTIONS,
        needs_rows=True,
        folds=penalised.folds_needed,
        check=penalised.check,
    )
