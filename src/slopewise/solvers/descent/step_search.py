"""Step search: nudge one coefficient at a time, and keep the first nudge that lowers the loss."""

import numpy as np

from slopewise.solvers.descent.landscape import (
    MORE_EPOCHS,
    MOST_EPOCHS,
    OPTIONS,
    History,
    begin,
    finish,
)
from slopewise.solvers.protocol import Problem, Solution, Solver
from slopewise.support.advice import Advice, Message
from slopewise.support.progress import progress

DEFAULT_RATE = 0.01


def solve(problem: Problem) -> Solution:
    landscape, line = begin(problem)
    rate = problem.options.learning_rate or DEFAULT_RATE
    epochs = MOST_EPOCHS if problem.options.epochs is None else problem.options.epochs
    gram, target = landscape.normal_equations()
    order = np.roll(np.arange(len(line)), -1 if landscape.factor.intercept else 0)  # slopes first
    history = History(line)
    with progress("Step search", epochs) as advance:
        for epoch in range(epochs):
            gradient = 2 * (gram @ line - target)
            # A nudge of ±rate changes the loss by ±rate·gradient + rate²·(XᵀX/n).
            helps = (np.abs(gradient) > rate * gram.diagonal())[order]
            if not helps.any():
                advice = Message(
                    f"No step of {rate:g} lowers the loss; a smaller ",
                    Advice("learning_rate"),
                    " gets closer.",
                )
                return finish(landscape, history, advice, stopped_itself=True)
            first = order[helps.argmax()]
            line[first] += rate if gradient[first] < 0 else -rate
            history.record(line)
            advance(epoch)
    return finish(
        landscape, history, Message(MORE_EPOCHS, "take larger steps with ", Advice("learning_rate"), ".")
    )


SOLVER = Solver("step", "step search", solve, {"method": ("step",)}, OPTIONS)
