"""Ridge, lasso and elastic net, from the summary alone.

On predictors standardised by their population standard deviation, they minimise
RSS/(2n) + alpha·(l1_ratio·|b|₁ + (1 − l1_ratio)/2·|b|²). Weights are scaled to sum to n.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from slopewise.linalg.extended import as_extended
from slopewise.linalg.moments import Moments, merge
from slopewise.options import Options
from slopewise.solvers import active_set
from slopewise.solvers.protocol import Path, Problem, Solution, Solver
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import figure

PENALTIES = ("ridge", "lasso", "elastic_net")
OPTIONS = frozenset({"alpha", "l1_ratio", "seed"})
FOLDS, ALPHAS = 5, 100


@dataclass(frozen=True, slots=True, eq=False)
class Quadratic:
    """Half the mean squared error, as a function of the standardised slopes."""

    gram: Array
    target: Array
    centres: Array  # of the predictors and the response; 0 without an intercept
    scales: Array

    @staticmethod
    def of(
        moments: Moments, intercept: bool, scales: Array | None = None, weight: float = 0.0
    ) -> "Quadratic":
        scales = spreads(moments) if scales is None else scales
        means, products = moments.means().high[1:], moments.scatter()[1:, 1:]
        if not intercept:
            products, means = products + moments.weight * np.outer(means, means), 0 * means
        products = products[:-1] / (weight or moments.weight) / scales[:, None]
        return Quadratic(products[:, :-1] / scales, products[:, -1], means, scales)

    def minimise(self, alpha: float, l1_ratio: float, start: Array) -> Array:
        if l1_ratio == 0:
            return np.linalg.solve(self.gram + alpha * np.eye(len(start)), self.target)
        return active_set.minimise(self.gram, self.target, alpha * l1_ratio, start, alpha * (1 - l1_ratio))

    def path(self, alphas: Array, l1_ratio: float) -> Array:
        """The slopes for each alpha, each search starting from the last."""
        if l1_ratio == 0:
            values, vectors = np.linalg.eigh(self.gram)
            ridge: Array = (self.target @ vectors / (values + alphas[:, None])) @ vectors.T
            return ridge
        slopes = [np.zeros(len(self.target))]
        for alpha in alphas:
            slopes.append(self.minimise(alpha, l1_ratio, slopes[-1]))
        return np.array(slopes[1:])

    def in_units(self, slopes: Array) -> Array:
        """The intercept and the slopes in the user's units."""
        slopes = slopes / self.scales + 0.0
        intercept = self.centres[-1] - slopes @ self.centres[:-1]
        return np.concatenate([intercept[..., None], slopes], axis=-1)


def spreads(moments: Moments) -> Array:
    """Each predictor's standard deviation; for a constant, any size will do."""
    deviations = np.sqrt(np.maximum(moments.scatter().diagonal()[1:-1], 0.0) / moments.weight)
    return np.where(deviations > 0, deviations, 1.0)


def squared_errors(moments: Moments, coefficients: Array) -> Array:
    """The residual sum of squares of any lines on the rows that `moments` summarises."""
    combination = np.concatenate([-coefficients, np.ones((*coefficients.shape[:-1], 1))], axis=-1)
    about_mean = np.maximum(np.vecdot(combination @ moments.scatter(), combination), 0.0)
    total: Array = about_mean + moments.weight * (combination @ moments.means().high) ** 2
    return total


def l1_ratio_of(options: Options) -> float:
    mixed = 0.5 if options.l1_ratio is None else options.l1_ratio
    return {"ridge": 0.0, "lasso": 1.0}.get(str(options.penalty), mixed)


def alphas_to_try(target: Array, l1_ratio: float, rows: int, count: int) -> Array:
    """From the penalty that leaves (nearly) no slope down to one that (nearly) does nothing."""
    if l1_ratio == 0:
        return np.geomspace(1e3, 1e-6, count)
    largest = (np.abs(target).max(initial=0.0) or 1.0) / l1_ratio
    return np.geomspace(largest, largest * l1_ratio * (1e-4 if rows > len(target) else 1e-3), count)


def usable_folds(problem: Problem) -> list[int]:
    folds = [index for index, fold in enumerate(problem.folds) if fold.count]
    if len(folds) < 3:
        raise SlopewiseError("There are too few rows to choose alpha by cross-validation. Give alpha.")
    return folds


def path_of(alphas: Array, slopes: Array, totals: Array, weights: Array) -> Path:
    """`totals` has each fold's summed loss for each alpha, and `weights` each fold's weight."""
    errors = (totals / weights[:, None]).std(axis=0, ddof=1) / np.sqrt(len(weights))
    return Path(alphas, slopes, totals.sum(axis=0) / weights.sum(), errors)


def notes_on(alpha: float, path: Path | None) -> tuple[Note, ...]:
    biased = Note(
        "penalised",
        "A penalty shrinks the coefficients on purpose, so they have no standard errors or p-values.",
    )
    if path is None:
        return (biased,)
    return Note(
        "alpha_chosen", f"alpha = {figure(alpha)} was chosen by {FOLDS}-fold cross-validation."
    ), biased


def solve(problem: Problem) -> Solution:
    moments, l1_ratio = problem.moments, l1_ratio_of(problem.options)
    whole = Quadratic.of(moments, problem.columns.intercept)
    alpha, path, start = problem.options.alpha, None, np.zeros(len(whole.target))
    if alpha is None:
        path = _cross_validated_path(problem, whole, l1_ratio)
        alpha = float(path.alphas[path.loss.argmin()])
        start = path.coefficients[path.loss.argmin()]
    coefficients = whole.in_units(whole.minimise(alpha, l1_ratio, start))
    return Solution(
        as_extended(coefficients),
        measures={"alpha": alpha, "l1_ratio": l1_ratio},
        rss=float(squared_errors(moments, coefficients)),
        path=path,
        notes=notes_on(alpha, path),
    )


def _cross_validated_path(problem: Problem, whole: Quadratic, l1_ratio: float) -> Path:
    alphas = alphas_to_try(whole.target, l1_ratio, problem.moments.count, ALPHAS)
    folds = [problem.folds[index] for index in usable_folds(problem)]
    totals = []
    for held in folds:
        rest = Quadratic.of(
            reduce(merge, [fold for fold in folds if fold is not held]), problem.columns.intercept
        )
        totals.append(squared_errors(held, rest.in_units(rest.path(alphas, l1_ratio))))
    return path_of(
        alphas, whole.path(alphas, l1_ratio), np.array(totals), np.array([fold.weight for fold in folds])
    )


def folds_needed(options: Options) -> int:
    return FOLDS if options.alpha is None else 0


def check(options: Options) -> None:
    if options.l1_ratio is not None and options.penalty != "elastic_net":
        raise SlopewiseError(
            "l1_ratio applies only with penalty='elastic_net'. Use that, or leave l1_ratio out."
        )
    if options.alpha is not None and "seed" in options.given:
        raise SlopewiseError(
            "seed does not apply once alpha is given: nothing is random. Leave one of them out."
        )


SOLVER = Solver(
    "penalised", "penalised least squares", solve, {"penalty": PENALTIES}, OPTIONS, False, folds_needed, check
)
