"""Stochastic gradient descent: each step follows the gradient of one small batch of rows."""

import math
from collections.abc import Callable, Iterator
from itertools import accumulate, islice

import numpy as np

from slopewise.linalg.rows import CHUNK_CELLS, Rows
from slopewise.linalg.sources import RowSource
from slopewise.solvers.descent.landscape import (
    MORE_EPOCHS,
    OPTIONS,
    History,
    Landscape,
    begin,
    diverges,
    finish,
)
from slopewise.solvers.protocol import Diverged, Problem, Solution, Solver
from slopewise.support.advice import Advice, Message
from slopewise.support.arrays import Array
from slopewise.support.progress import progress

CLOSE_ENOUGH = 2e-4  # of the least loss
FEWEST_STEPS, MOST_STEPS = 1_000, 40_000  # unless `epochs` says otherwise
WINDOW_CELLS = 2**25

Batches = Iterator[tuple[Array, Array]]


def solve(problem: Problem) -> Solution:
    landscape, line = begin(problem)
    options, count = problem.options, problem.summary.moments.count
    size = min(count, options.batch_size or min(256, max(8, count // 50)))
    steps = math.ceil(count / size)
    epochs = max(20, MOST_STEPS // steps) if options.epochs is None else options.epochs
    source, random = problem.projection.source(problem.source).cached(), np.random.default_rng(options.seed)

    def replay() -> Batches:
        again, centres = np.random.default_rng(options.seed), np.zeros(len(line) + 1)
        for _ in range(epochs):
            yield from shuffled(source, landscape.factor.kept, centres, size, again)

    learner = (
        _Untuned(landscape, line, size)
        if options.learning_rate is None
        else _Textbook(landscape, line, options.learning_rate, replay)
    )
    history = History(line)
    allowed = CLOSE_ENOUGH * landscape.least_loss + 1e-10 * landscape.covariance[-1, -1]
    with progress("Stochastic gradient descent", epochs) as advance:
        for epoch in range(1, epochs + 1):
            line = learner.epoch(shuffled(source, landscape.factor.kept, learner.centres, size, random))
            history.record(line)
            advance(epoch)
            if options.epochs is None and epoch * steps >= FEWEST_STEPS and landscape.excess(line) <= allowed:
                break
    close = bool(landscape.excess(line) <= allowed)
    advice = (
        "Random batches leave that much noise."
        if close
        else Message(MORE_EPOCHS, "use ", Advice("method", "gd"), ".")
    )
    return finish(landscape, history, advice, stopped_itself=close)


def shuffled(
    source: RowSource, kept: Array, centres: Array, size: int, random: "np.random.Generator"
) -> Batches:
    """One epoch of (X, y), less `centres`. Rows are shuffled among as many as memory holds at once."""
    for window in _windows(source):
        counts = [rows.count for rows in window]
        owners = random.permutation(np.repeat(np.arange(len(window), dtype=np.int32), counts))
        queues = [random.permutation(count) for count in counts]
        at_once = size * max(1, CHUNK_CELLS // (size * window[0].width))
        for first in range(0, len(owners), at_once):
            owner = owners[first : first + at_once]
            x, y = np.empty((len(owner), len(kept))), np.empty(len(owner))
            for at, rows in enumerate(window):
                places = np.flatnonzero(owner == at)
                some, queues[at] = rows.take(queues[at][: len(places)]), queues[at][len(places) :]
                x[places], y[places] = _weighted(some, kept, centres)
            yield from ((x[at : at + size], y[at : at + size]) for at in range(0, len(y), size))


def _windows(source: RowSource) -> Iterator[list[Rows]]:
    window: list[Rows] = []
    for rows in source.stream():
        if sum(each.count for each in window) * (2 + rows.dense_width + len(rows.coded)) > WINDOW_CELLS:
            yield window
            window = []
        window.append(rows)
    yield window


def _weighted(rows: Rows, kept: Array, centres: Array) -> tuple[Array, Array]:
    x, y = rows.matrix(), rows.y - centres[-1]
    x = x if len(kept) == x.shape[1] else x[:, kept]
    x -= centres[:-1]
    return (x, y) if rows.weights is None else (x * np.sqrt(rows.weights)[:, None], y * np.sqrt(rows.weights))


class _Textbook:
    """A constant rate on the raw columns."""

    def __init__(self, landscape: Landscape, line: Array, rate: float, replay: Callable[[], Batches]) -> None:
        self.landscape, self.start, self.line, self.rate, self.replay = landscape, line, line, rate, replay
        self.centres = np.zeros(len(line) + 1)
        self.ceiling = 1e4 * (landscape.excess(line) + landscape.least_loss + landscape.covariance[-1, -1])
        if rate >= (stable := landscape.stable_rate()):
            raise self._refusal(stable)

    def epoch(self, batches: Batches) -> Array:
        longest = 0.0
        with np.errstate(over="ignore", invalid="ignore"):
            for x, y in batches:
                self.line = self._step(self.line, (x, y))
                longest = max(longest, np.vdot(x, x) / len(y))
            if not self.landscape.excess(self.line) <= self.ceiling:
                raise self._refusal(1 / longest)
        return self.line

    def _step(self, line: Array, batch: tuple[Array, Array]) -> Array:
        x, y = batch
        moved: Array = line - self.rate * 2 / len(y) * (x.T @ (x @ line - y))
        return moved

    def _refusal(self, stable: float) -> Diverged:
        """The steps are those of single batches, since one epoch of them may overflow."""
        steps = accumulate(self.replay(), self._step, initial=self.start)
        return diverges(self.landscape, self.start, islice(steps, 1, None), self.rate, stable)


class _Untuned:
    """Standardised columns, a rate that falls as 1/√steps, and an average that favours late steps."""

    def __init__(self, landscape: Landscape, line: Array, size: int) -> None:
        self.landscape, self.size = landscape, size
        self.bowl = landscape.standardised()
        self.centres = self.bowl.centres
        self.rate = 1 / (np.linalg.eigvalsh(self.bowl.gram)[-1] + len(line) / size)
        self.slopes = self.bowl.from_raw(line) / self.bowl.scales
        if landscape.factor.intercept:  # the best line of any slopes goes through the means
            self.slopes[0] = 0.0
        self.average, self.steps, self.excess = self.slopes.copy(), 0, np.inf

    def epoch(self, batches: Batches) -> Array:
        rates, before = self.rate / self.size / self.bowl.scales**2, self.steps
        for x, y in batches:
            gradient = (x @ self.slopes - y) @ x
            change = rates * gradient / math.sqrt(1 + self.steps / 100)
            # A batch with a far-out row would overshoot; never go past that batch's own optimum.
            moved = x @ change
            if (overshoot := moved @ moved) > (gain := gradient @ change):
                change *= gain / overshoot
            self.slopes -= change
            self.steps += 1
            self.average += (self.slopes - self.average) * (2 / (self.steps + 1))
        line = self.bowl.to_raw(self.average * self.bowl.scales)
        excess = float(self.landscape.excess(line))
        if self.steps - before > 10 * FEWEST_STEPS and excess > self.excess / 2:
            self.rate /= 10  # a long, sorted input pulls the line this way and that
        self.excess = excess
        return line


SOLVER = Solver(
    "sgd",
    "stochastic gradient descent",
    solve,
    {"method": ("sgd",)},
    OPTIONS | {"batch_size"},
    needs_rows=True,
)
