"""Logistic regression with a penalty: Newton's method, each step a penalised least-squares fit.

It minimises −loglik/n plus the penalty of `penalised`, on the same standardised predictors.
"""

from dataclasses import dataclass
from operator import add

import numpy as np

from slopewise.linalg.extended import as_extended
from slopewise.linalg.moments import Moments, centre_of, cross_products, merge
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import ChangedRows, RowSource
from slopewise.linalg.splits import Folds
from slopewise.solvers import penalised
from slopewise.solvers.logistic import MOST_STEPS, likelihood_measures, working_values
from slopewise.solvers.protocol import Path, Problem, Solution, Solver
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError

ALPHAS = 30


@dataclass(frozen=True, slots=True, eq=False)
class _Objective:
    problem: Problem
    source: RowSource
    weight: float
    scales: Array
    l1_ratio: float

    def approximate(self, line: Array) -> tuple[Moments, float]:
        """The least-squares problem that matches the likelihood near `line`, and the loss there."""
        moments = self.problem.moments

        def work(rows: Rows) -> tuple[Moments, float]:
            log_odds = rows.times(as_extended(line)).high
            pull, curvature, loss = working_values(rows, log_odds)
            working = rows.reweighted(curvature, log_odds + pull / curvature)
            return cross_products(working, centre_of(moments, rows)), loss

        return self.source.fold(work, lambda a, b: (merge(a[0], b[0]), a[1] + b[1]))

    def value(self, line: Array, loss: float, alpha: float) -> float:
        slopes = line[1:] * self.scales
        penalty = self.l1_ratio * np.abs(slopes).sum() + (1 - self.l1_ratio) / 2 * slopes @ slopes
        return float(loss / self.weight + alpha * penalty)

    def minimise(self, alpha: float, line: Array, tolerance: float) -> tuple[Array, float]:
        summary, loss = self.approximate(line)
        for _ in range(MOST_STEPS):
            bowl = penalised.Quadratic.of(summary, self.problem.columns.intercept, self.scales, self.weight)
            trial = bowl.in_units(bowl.minimise(alpha, self.l1_ratio, line[1:] * self.scales))
            step = trial - line
            moved = np.append(step[1:] * self.scales, step[0] + step[1:] @ bowl.centres[:-1])
            if np.abs(moved).max() <= tolerance * (1 + np.abs(line[1:]) @ np.abs(bowl.centres[:-1]) * 1e-3):
                return trial, loss
            before = self.value(line, loss, alpha)
            for _ in range(50):
                summary, loss = self.approximate(trial)
                if self.value(trial, loss, alpha) <= before * (1 + 1e-12):
                    break
                trial = (line + trial) / 2
            line = trial
        raise SlopewiseError("The penalised logistic fit did not converge. Give a larger alpha.")

    def path(self, alphas: Array) -> Array:
        lines = [np.zeros(len(self.scales) + 1)]
        for alpha in alphas:
            lines.append(self.minimise(alpha, lines[-1], 1e-2)[0])
        return np.array(lines[1:])


def solve(problem: Problem) -> Solution:
    moments, l1_ratio = problem.moments, penalised.l1_ratio_of(problem.options)
    whole = _Objective(problem, problem.source.cached(), moments.weight, penalised.spreads(moments), l1_ratio)
    alpha, path = problem.options.alpha, None
    if alpha is None:
        path = _cross_validated_path(whole)
        alpha = float(path.alphas[path.loss.argmin()])
    line, loss = whole.minimise(alpha, np.zeros(len(whole.scales) + 1), 1e-9)
    measures = likelihood_measures(loss, moments) | {"alpha": alpha, "l1_ratio": l1_ratio}
    return Solution(as_extended(line), measures=measures, path=path, notes=penalised.notes_on(alpha, path))


def _cross_validated_path(whole: _Objective) -> Path:
    problem = whole.problem
    slopes = penalised.Quadratic.of(problem.moments, problem.columns.intercept).target
    alphas = penalised.alphas_to_try(slopes, whole.l1_ratio, problem.moments.count, ALPHAS)
    folds = penalised.usable_folds(problem)
    totals = np.array([_held_out_losses(whole, alphas, fold) for fold in folds])
    weights = np.array([problem.folds[fold].weight for fold in folds])
    return penalised.path_of(alphas, whole.path(alphas)[:, 1:] * whole.scales, totals, weights)


def _held_out_losses(whole: _Objective, alphas: Array, fold: int) -> Array:
    problem = whole.problem
    split = Folds(len(problem.folds), problem.options.seed)
    rest = ChangedRows(
        whole.source, lambda rows: rows.take(np.flatnonzero(split.of(rows.numbers) != fold))
    ).cached()
    weight = whole.weight - problem.folds[fold].weight
    lines = _Objective(problem, rest, weight, whole.scales, whole.l1_ratio).path(alphas)

    def losses(rows: Rows) -> Array:
        held = rows.take(np.flatnonzero(split.of(rows.numbers) == fold))
        return np.array(
            [working_values(held, log_odds)[2] for log_odds in held.times(as_extended(lines.T)).high.T]
        )

    totals: Array = whole.source.fold(losses, add)
    return totals


SOLVER = Solver(
    "penalised_logistic",
    "penalised logistic regression",
    solve,
    {"family": ("logistic",), "penalty": penalised.PENALTIES},
    penalised.OPTIONS,
    True,
    penalised.folds_needed,
    penalised.check,
)
