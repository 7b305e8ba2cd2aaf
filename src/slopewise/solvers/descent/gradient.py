"""Gradient descent on the mean squared error, whose gradient is (2/n)·Xᵀ(Xb − y)."""

from itertools import accumulate, islice

import numpy as np

from slopewise.solvers.descent.landscape import (
    MORE_EPOCHS,
    MOST_EPOCHS,
    OPTIONS,
    History,
    Landscape,
    begin,
    diverges,
    finish,
)
from slopewise.solvers.protocol import Problem, Solution, Solver
from slopewise.support.advice import Advice, Message
from slopewise.support.arrays import EPSILON, Array
from slopewise.support.progress import progress


def solve(problem: Problem) -> Solution:
    landscape, start = begin(problem)
    rate, epochs = problem.options.learning_rate, problem.options.epochs
    if rate is None:
        history = untuned(landscape, start, MOST_EPOCHS if epochs is None else epochs)
        return finish(landscape, history, Message(MORE_EPOCHS, "use ", Advice("method", "exact"), "."))
    history = textbook(landscape, start, rate, epochs)
    return finish(
        landscape, history, Message(MORE_EPOCHS, "leave ", Advice("learning_rate"), " out to have it chosen.")
    )


def textbook(landscape: Landscape, line: Array, rate: float, epochs: int | None) -> History:
    """The update as tutorials give it. Without a number of epochs, it runs until the line stays put."""
    gram, target = landscape.normal_equations()
    history = History(line)
    most = MOST_EPOCHS if epochs is None else epochs
    if rate >= (stable := landscape.stable_rate()):
        steps = accumulate(range(most), lambda at, _: at - 2 * rate * (gram @ at - target), initial=line)
        raise diverges(landscape, line, islice(steps, 1, None), rate, stable)
    with progress("Gradient descent", most) as advance:
        for epoch in range(most):
            gradient = 2 * (gram @ line - target)
            line = line - rate * gradient
            history.record(line)
            if epoch % 100 == 99:
                advance(epoch)
                if epochs is None and (np.abs(gradient) <= 1e-12 * (np.abs(gram) @ np.abs(line))).all():
                    break
    return history


def untuned(landscape: Landscape, line: Array, epochs: int) -> History:
    """Nesterov's method on standardised columns, restarted whenever momentum carries it uphill."""
    bowl = landscape.standardised()
    steepest = np.linalg.eigvalsh(bowl.gram)[-1]
    point = ahead = bowl.from_raw(line)
    history, run = History(line), 0
    with progress("Gradient descent", epochs) as advance:
        for epoch in range(epochs):
            gradient = bowl.gram @ ahead - bowl.target
            previous, point = point, ahead - gradient / steepest
            history.record(bowl.to_raw(point))
            if np.abs(gradient).max() <= 8 * EPSILON * steepest * np.abs(point).max():
                break
            run = 0 if gradient @ (point - previous) > 0 else run + 1
            ahead = point + run / (run + 3) * (point - previous)
            advance(epoch)
    return history


SOLVER = Solver("gd", "gradient descent", solve, {"method": ("gd",)}, OPTIONS)
