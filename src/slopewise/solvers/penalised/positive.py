"""Least squares with no slope below zero."""

import numpy as np

from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.factorisation import Columns
from slopewise.linalg.projection import Coefficients
from slopewise.linalg.summary import Summary
from slopewise.solvers.penalised import active_set
from slopewise.solvers.penalised.quadratic import Quadratic
from slopewise.solvers.protocol import Problem, Solution, Solver
from slopewise.support.notes import Note


def solve(problem: Problem) -> Solution:
    summary = problem.summary.with_spreads()
    bowl = Quadratic.of(summary.moments, summary.columns.intercept)
    slopes = active_set.minimise(
        active_set.Gram(bowl.gram), bowl.target, 0.0, np.zeros(len(bowl.target)), positive=True
    )
    # The slopes that are free are the plain least-squares ones on their own columns.
    free = np.concatenate([[0], 1 + np.flatnonzero(slopes)])
    taken, rounded = np.append(free, len(slopes) + 1), summary.columns.rounded
    columns = Columns(summary.columns.intercept, None if rounded is None else rounded[taken])
    factor = Summary(
        summary.moments.take(taken), columns, lambda bits: summary.precisely(bits).take(taken)
    ).factorise()
    words = np.zeros((len(factor.coefficients.words), len(slopes) + 1))
    words[:, free] = factor.coefficients.words
    words[:, 1:] *= words[0, 1:] > 0
    note = Note(
        "constrained", "Slopes were held at zero or above, so they have no standard errors or p-values."
    )
    coefficients = Coefficients(ExtendedArray(tuple(words + 0.0)))
    return Solution(
        coefficients, summary.moments, rss=factor.rss, notes=(note,), precision=factor.residual_precision
    )


SOLVER = Solver("positive", "non-negative least squares", solve, {"positive": (True,)})
