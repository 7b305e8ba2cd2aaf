"""Newton's method for a family with a penalty: each step is a penalised least-squares fit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from slopewise.families.protocol import Baseline, Likelihood
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.factorisation import precision_for
from slopewise.linalg.marginals import Marginals
from slopewise.linalg.moments import Moments
from slopewise.linalg.projection import Coefficients
from slopewise.solvers.penalised.active_set import ALONG_A_PATH, EXACT
from slopewise.solvers.penalised.penalty import penalised
from slopewise.solvers.penalised.quadratic import Bowl
from slopewise.solvers.protocol import Path, Solution
from slopewise.solvers.reweighted import MOST_STEPS
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError

# At some coefficients: the bowl of the step from them, and half the mean deviance.
Approximation = Callable[[ExtendedArray], tuple[Bowl, float]]


@dataclass(frozen=True, slots=True, eq=False)
class Objective:
    """Half the mean deviance, plus the penalty."""

    approximate: Approximation
    l1_ratio: float

    def _penalty(self, b: ExtendedArray, bowl: Bowl) -> float:
        slopes = b.high[1:] * bowl.scales
        return float(self.l1_ratio * np.abs(slopes).sum() + (1 - self.l1_ratio) / 2 * slopes @ slopes)

    def minima(
        self, alphas: Array, b: ExtendedArray, tolerance: float
    ) -> Iterator[tuple[ExtendedArray, float]]:
        """The coefficients and their loss for each alpha, each search starting from the last."""
        (bowl, loss), accuracy = self.approximate(b), ALONG_A_PATH if len(alphas) > 1 else EXACT
        for alpha in alphas:
            last_move = np.inf
            for _ in range(MOST_STEPS):
                slopes = b.high[1:] * bowl.scales
                best = bowl.moved_to(slopes).minimise(alpha, self.l1_ratio, slopes, accuracy)
                step = bowl.with_intercept(as_extended(best / bowl.scales + 0.0).padded(2) - b[1:])
                move = max(np.abs(best - slopes).max(initial=0.0), abs(bowl.centres.high[-1]))
                before = loss + alpha * self._penalty(b, bowl)
                if move <= tolerance or last_move / 2 < move < 1e-9:
                    # At the minimum, what the last step adds to the penalty it takes from the loss.
                    yield b + step, before - alpha * self._penalty(b + step, bowl)
                    break
                for _ in range(50):
                    with np.errstate(over="ignore", invalid="ignore"):
                        bowl, loss = self.approximate(b + step)
                    after = loss + alpha * self._penalty(b + step, bowl)
                    if move < 1e-7 or after <= before + 1e-12 * abs(before):
                        break
                    step = step.each(lambda word: word / 2)
                b, last_move = b + step, move
            else:
                raise SlopewiseError(
                    "The penalised fit did not converge. Give a larger ", Advice("alpha"), "."
                )

    def path(self, alphas: Array, b: ExtendedArray) -> Iterator[ExtendedArray]:
        return (each for each, _ in self.minima(alphas, b, 1e-2))

    def minimum(self, alpha: float, b: ExtendedArray) -> tuple[ExtendedArray, float]:
        return next(self.minima(np.array([alpha]), b, 1e-9))


def linear_precision(b: ExtendedArray, moments: Moments | Marginals) -> int:
    """What it takes to work out a linear predictor of about 1 in each row."""
    return precision_for(b.high, moments, moments.weight**0.5)


def solution(
    family: Likelihood,
    objective: Objective,
    alpha: float,
    start: ExtendedArray,
    moments: Moments | Marginals,
    baseline: Baseline,
    path: Path | None,
) -> Solution:
    """The minimum for `alpha`, whether the rows were summarised or kept."""
    b, loss = objective.minimum(alpha, start)
    statistics = family.statistics(loss * moments.weight, baseline, None)
    found = Solution(Coefficients(b), moments, measures=statistics, precision=linear_precision(b, moments))
    return penalised(found, alpha, objective.l1_ratio, path)
