"""What the three ways of learning a line share: the loss, the record, and the final verdict."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from slopewise.linalg.extended import as_extended
from slopewise.linalg.factorisation import Factorisation
from slopewise.linalg.projection import Projection
from slopewise.solvers import least_squares
from slopewise.solvers.protocol import STANDARD_ERRORS, Diverged, Problem, Solution
from slopewise.support.advice import Advice, Message
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, figure

OPTIONS = STANDARD_ERRORS | {"learning_rate", "epochs", "seed", "start", "absorb"}
MOST_EPOCHS = 1_000_000
MOST_RECORDS, MOST_RECORDED_CELLS = 50_000, 2_000_000
MORE_EPOCHS = Message("Allow more ", Advice("epochs"), ", or ")
FEWEST_DIVERGING_STEPS, MOST_DIVERGING_STEPS, RUNAWAY = 8, 2_000, 1e4
SAME_LINE = 1e-6  # coefficients this near the best ones count as least squares


@dataclass(frozen=True, slots=True, eq=False)
class Landscape:
    """The mean squared error as a function of the coefficients of the kept columns.

    It is a bowl whose shape the summary fixes, so no epoch needs the rows again.
    """

    factor: Factorisation
    projection: Projection
    means: Array
    covariance: Array  # of the columns, and last the response
    weight: float  # the mean weight: 1 without weights
    best: Array

    @staticmethod
    def of(factor: Factorisation, projection: Projection) -> "Landscape":
        moments, used = factor.moments, np.append(factor.kept, -1)
        covariance = moments.scatter()[np.ix_(used, used)] / moments.count
        best = factor.coefficients.high[factor.kept]
        return Landscape(
            factor, projection, moments.means().high[used], covariance, moments.weight / moments.count, best
        )

    def normal_equations(self) -> tuple[Array, Array]:
        """XᵀX/n and Xᵀy/n. The gradient at b is twice (XᵀX/n)·b − Xᵀy/n."""
        products = self.covariance + self.weight * np.outer(self.means, self.means)
        return products[:-1, :-1].copy(), products[:-1, -1].copy()

    @property
    def least_loss(self) -> float:
        return self.factor.rss / self.factor.moments.count

    def excess(self, coefficients: Array) -> Array:
        """The loss above the least, for one line or a row each. Measured so, nothing cancels."""
        gap = coefficients - self.best
        excess: Array = (
            np.vecdot(gap @ self.covariance[:-1, :-1], gap) + self.weight * (gap @ self.means[:-1]) ** 2
        )
        return excess

    def stable_rate(self) -> float:
        """Past it, each step overshoots the steepest side of the bowl by more than the last."""
        return 1 / float(np.linalg.eigvalsh(self.normal_equations()[0])[-1])

    def standardised(self) -> "Standardised":
        spread = self.covariance.diagonal()[:-1].copy()
        centres = self.means.copy()
        if self.factor.intercept:
            centres[0] = 0.0
        else:
            centres[:] = 0.0
        offsets = self.means - centres
        scales = np.sqrt(spread + self.weight * offsets[:-1] ** 2)
        products = (self.covariance + self.weight * np.outer(offsets, offsets))[:-1] / scales[:, None]
        return Standardised(centres, scales, products[:, :-1] / scales, products[:, -1])


@dataclass(frozen=True, slots=True, eq=False)
class Standardised:
    """The same bowl for columns that are centred and of equal spread, which makes it rounder."""

    centres: Array  # the response's last; all 0 without an intercept
    scales: Array
    gram: Array
    target: Array

    def from_raw(self, coefficients: Array) -> Array:
        point = coefficients.copy()
        point[0] += coefficients @ self.centres[:-1] - self.centres[-1]
        return point * self.scales

    def to_raw(self, point: Array) -> Array:
        coefficients = point / self.scales
        coefficients[0] -= coefficients @ self.centres[:-1] - self.centres[-1]
        return coefficients


def begin(problem: Problem) -> tuple[Landscape, Array]:
    """The landscape, and where on it to start."""
    factor = problem.least_squares()
    if not factor.rank:
        raise SlopewiseError(
            "No term varies, so there is nothing to learn. Use ", Advice("method", "exact"), "."
        )
    if problem.start is not None:
        start = problem.start[factor.kept]
    elif problem.options.start == "random":
        start = np.random.default_rng(problem.options.seed).standard_normal(factor.rank)
    else:
        start = np.zeros(factor.rank)
    return Landscape.of(factor, problem.projection), start


def diverges(
    landscape: Landscape, start: Array, steps: Iterable[Array], rate: float, stable: float
) -> Diverged:
    """The refusal, with as many of the `steps` as it takes to see the loss run away."""
    history, ceiling = History(start), RUNAWAY * (landscape.excess(start) + landscape.least_loss)
    with np.errstate(over="ignore", invalid="ignore"):
        for line in islice(steps, MOST_DIVERGING_STEPS):
            if not (excess := landscape.excess(line)) < 1e200:
                break
            history.record(line)
            if excess > ceiling and history.epoch >= FEWEST_DIVERGING_STEPS:
                break
    unit = 10.0 ** (math.floor(math.log10(stable)) - 3)
    error = Diverged(
        "A ",
        Advice("learning_rate"),
        f" of {rate:g} diverges: every step overshoots and the loss grows without end. "
        f"The largest stable rate for these data is {math.floor(stable / unit) * unit:.4g}. "
        "Use a smaller one, or leave it out to have it chosen.",
    )
    error.steps = replace(
        finish(landscape, history, ""),
        inference=None,
        least_squares=False,
        converged=False,
        notes=(Note("diverged", error.message, True),),
    )
    return error


class History:
    """The coefficients by epoch. When it fills, every other entry goes, so memory is bounded."""

    def __init__(self, start: Array) -> None:
        self.room = max(100, min(MOST_RECORDS, MOST_RECORDED_CELLS // len(start)))
        self.kept, self.stride = [start.copy()], 1
        self.epoch, self.latest = 0, start

    def record(self, coefficients: Array) -> None:
        self.epoch, self.latest = self.epoch + 1, coefficients
        if self.epoch % self.stride == 0:
            self.kept.append(coefficients.copy())
            if len(self.kept) > self.room:
                self.kept, self.stride = self.kept[::2], self.stride * 2

    def entries(self) -> tuple[Array, Array]:
        epochs = np.arange(len(self.kept)) * self.stride
        if epochs[-1] == self.epoch:
            return epochs, np.array(self.kept)
        return np.append(epochs, self.epoch), np.array([*self.kept, self.latest])


def distance(landscape: Landscape, coefficients: Array) -> float:
    """The largest relative error of a coefficient. One that is all but zero is judged by the rest."""
    lengths = np.sqrt(landscape.normal_equations()[0].diagonal())
    negligible = 1e-6 * np.abs(landscape.best * lengths).max() / lengths
    scale = np.maximum(np.abs(landscape.best), np.where(negligible > 0, negligible, 1 / lengths))
    return float((np.abs(coefficients - landscape.best) / scale).max())


def finish(landscape: Landscape, history: History, advice: str, stopped_itself: bool = False) -> Solution:
    """Hold the line that was reached against the best one, and claim only what it has earned."""
    factor = landscape.factor
    epochs, lines = history.entries()
    table = np.zeros((len(epochs), len(factor.left) + 1))
    table[:, 0], table[:, 1] = epochs, landscape.least_loss + landscape.excess(lines)
    table[:, 2 + factor.kept] = lines
    loss, gap = float(table[-1, 1]), distance(landscape, lines[-1])
    reached = gap <= SAME_LINE
    short = Note(
        "near_best_line" if stopped_itself else "not_converged",
        Message(
            f"Stopped after {counted(history.epoch, 'epoch')}, short of the best line: a coefficient is "
            f"off by {figure(100 * gap, 2) if gap < 1 else 'over 100'}%, and the loss of {figure(loss, 6)} "
            f"is {figure(float(landscape.excess(lines[-1])), 2)} above the least. "
            f"So there are no standard errors or p-values. ",
            advice,
        ),
        serious=not stopped_itself,
    )
    return Solution(
        landscape.projection.restored(as_extended(table[-1, 2:].copy())),
        factor.moments,
        factor,
        rss=loss * factor.moments.count,
        inference=least_squares.inference(factor, landscape.projection) if reached else None,
        least_squares=reached,
        converged=reached or stopped_itself,
        history=table,
        notes=() if reached else (short,),
    )
