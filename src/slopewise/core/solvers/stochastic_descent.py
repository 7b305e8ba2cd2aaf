"""Stochastic gradient descent: each step follows the gradient of one small batch of rows."""

import math
from collections.abc import Iterator

import numpy as np

from slopewise.arrays import Array
from slopewise.core.rows import CHUNK_CELLS, RowSource
from slopewise.core.solvers import descent
from slopewise.core.solvers.protocol import Problem, Solution, Solver
from slopewise.progress import progress

CLOSE_ENOUGH = 2e-4  # of the least loss
FEWEST_STEPS, MOST_STEPS = 1_000, 40_000  # unless `epochs` says otherwise

Batches = Iterator[tuple[Array, Array]]


def solve(problem: Problem) -> Solution:
    landscape, line = descent.begin(problem)
    options, count = problem.options, problem.moments.count
    size = min(count, options.batch_size or min(256, max(8, count // 50)))
    steps = math.ceil(count / size)
    epochs = max(20, MOST_STEPS // steps) if options.epochs is None else options.epochs
    source, random = problem.source.held(), np.random.default_rng(options.seed)
    learner = (
        _Untuned(landscape, line, size, steps)
        if options.learning_rate is None
        else _Textbook(landscape, line, options.learning_rate)
    )
    history = descent.History(line)
    allowed = CLOSE_ENOUGH * landscape.least_loss + 1e-12 * landscape.covariance[-1, -1]
    with progress("Stochastic gradient descent", epochs) as advance:
        for epoch in range(1, epochs + 1):
            line = learner.epoch(shuffled(source, landscape.factor.kept, learner.centres, size, random))
            history.record(line)
            advance(epoch)
            if options.epochs is None and epoch * steps >= FEWEST_STEPS and landscape.excess(line) <= allowed:
                break
    close = bool(landscape.excess(line) <= allowed)
    advice = "Random batches leave that much noise." if close else "Allow more epochs, or use method='gd'."
    return descent.finish(landscape, history, advice, stopped_itself=close)


def shuffled(
    source: RowSource, kept: Array, centres: Array, size: int, random: np.random.Generator
) -> Batches:
    """One epoch of (X, y), less `centres`. Rows are shuffled within each stretch that is read."""
    for rows in source.stream():
        order = random.permutation(rows.count)
        at_once = size * max(1, CHUNK_CELLS // (size * rows.width))
        for first in range(0, rows.count, at_once):
            some = rows.take(order[first : first + at_once])
            x, y = some.matrix(), some.y - centres[-1]
            x = x if len(kept) == x.shape[1] else x[:, kept]
            x -= centres[:-1]
            if some.weights is not None:
                x, y = x * np.sqrt(some.weights)[:, None], y * np.sqrt(some.weights)
            yield from ((x[at : at + size], y[at : at + size]) for at in range(0, len(y), size))


class _Textbook:
    """A constant rate on the raw columns."""

    def __init__(self, landscape: descent.Landscape, line: Array, rate: float) -> None:
        self.landscape, self.line, self.rate = landscape, line, rate
        self.centres = np.zeros(len(line) + 1)
        self.ceiling = 1e4 * (landscape.excess(line) + landscape.least_loss + landscape.covariance[-1, -1])
        if rate >= (stable := landscape.largest_stable_rate()):
            raise descent.diverges(rate, stable)

    def epoch(self, batches: Batches) -> Array:
        longest = 0.0
        with np.errstate(over="ignore", invalid="ignore"):
            for x, y in batches:
                self.line = self.line - self.rate * 2 / len(y) * (x.T @ (x @ self.line - y))
                longest = max(longest, np.vdot(x, x) / len(y))
            if not self.landscape.excess(self.line) <= self.ceiling:
                raise descent.diverges(self.rate, 1 / longest)
        return self.line


class _Untuned:
    """Standardised columns, averaged steps, and a rate that falls when an epoch does not help."""

    def __init__(self, landscape: descent.Landscape, line: Array, size: int, steps: int) -> None:
        self.landscape, self.line, self.size = landscape, line, size
        self.bowl = landscape.standardised()
        self.centres = self.bowl.centres
        self.rate = 0.5 / (np.linalg.eigvalsh(self.bowl.gram)[-1] + len(line) / size)
        self.warm_up = steps // 10  # the first steps are far off, and would spoil the average

    def epoch(self, batches: Batches) -> Array:
        slopes = self.bowl.from_raw(self.line) / self.bowl.scales
        rates = self.rate / self.size / self.bowl.scales**2
        total, taken = np.zeros_like(slopes), 0
        for step, (x, y) in enumerate(batches):
            errors = x @ slopes - y
            gradient = errors @ x
            change = rates * gradient
            # A batch with a far-out row would overshoot; never go past that batch's own optimum.
            moved = x @ change
            if (overshoot := moved @ moved) > (gain := gradient @ change):
                change *= gain / overshoot
            slopes -= change
            if step >= self.warm_up:
                total, taken = total + slopes, taken + 1
        self.warm_up = 0
        line = self.bowl.to_raw(total / taken * self.bowl.scales)
        if self.landscape.excess(line) >= self.landscape.excess(self.line):
            self.rate *= 0.7
        self.line = line
        return line


SOLVER = Solver(
    "sgd",
    "stochastic gradient descent",
    solve,
    {"method": ("sgd",)},
    descent.OPTIONS | {"batch_size"},
    needs_rows=True,
)
