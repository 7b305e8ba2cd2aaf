"""Step search: nudge one coefficient at a time, and keep the first nudge that lowers the loss."""

import numpy as np

from slopewise.core.solvers import descent
from slopewise.core.solvers.protocol import Problem, Solution, Solver
from slopewise.progress import progress

DEFAULT_RATE = 0.01


def solve(problem: Problem) -> Solution:
    landscape, line = descent.begin(problem)
    rate = problem.options.learning_rate or DEFAULT_RATE
    epochs = descent.MOST_EPOCHS if problem.options.epochs is None else problem.options.epochs
    gram, target = landscape.normal_equations()
    order = np.roll(np.arange(len(line)), -1 if problem.columns.intercept else 0)  # slopes first
    history = descent.History(line)
    with progress("Step search", epochs) as advance:
        for epoch in range(epochs):
            gradient = 2 * (gram @ line - target)
            # A nudge of ±rate changes the loss by ±rate·gradient + rate²·(XᵀX/n).
            helps = (np.abs(gradient) > rate * gram.diagonal())[order]
            if not helps.any():
                advice = f"No step of {rate:g} lowers the loss; a smaller learning_rate gets closer."
                return descent.finish(landscape, history, advice, stopped_itself=True)
            first = order[helps.argmax()]
            line[first] += rate if gradient[first] < 0 else -rate
            history.record(line)
            advance(epoch)
    return descent.finish(landscape, history, "Allow more epochs, or take larger steps with learning_rate.")


SOLVER = Solver("step", "step search", solve, {"method": ("step",)}, descent.OPTIONS)
