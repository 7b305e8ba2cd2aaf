"""Least squares with no slope below zero."""

import numpy as np

from slopewise.linalg.extended import as_extended
from slopewise.linalg.factorisation import factorise
from slopewise.solvers import active_set
from slopewise.solvers.penalised import Quadratic
from slopewise.solvers.protocol import Problem, Solution, Solver
from slopewise.support.notes import Note


def solve(problem: Problem) -> Solution:
    moments, intercept = problem.factorise().moments, problem.columns.intercept
    bowl = Quadratic.of(moments, intercept)
    slopes = active_set.minimise(bowl.gram, bowl.target, 0.0, np.zeros(len(bowl.target)), positive=True)
    # The slopes that are free are the plain least-squares ones on their own columns.
    free = np.concatenate([[0], 1 + np.flatnonzero(slopes)])
    factor = factorise(moments.take(np.append(free, len(slopes) + 1)), intercept)
    coefficients = np.zeros(len(slopes) + 1)
    coefficients[free] = factor.coefficients.high
    coefficients[1:] = np.maximum(coefficients[1:], 0.0)
    note = Note(
        "constrained", "Slopes were held at zero or above, so they have no standard errors or p-values."
    )
    return Solution(as_extended(coefficients), rss=factor.rss, notes=(note,))


SOLVER = Solver("positive", "non-negative least squares", solve, {"positive": (True,)})
