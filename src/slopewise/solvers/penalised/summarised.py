"""Penalised least squares from the summary alone: it minimises RSS/(2n) plus the penalty."""

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.factorisation import precision_for
from slopewise.linalg.projection import Coefficients
from slopewise.linalg.slices import TRIPLE, balanced_product
from slopewise.linalg.summary import Summary
from slopewise.solvers.penalised import penalty, wide
from slopewise.solvers.penalised.quadratic import Quadratic, residual_combinations, squared_errors
from slopewise.solvers.protocol import Path, Problem, Solution, Solver
from slopewise.support import threads
from slopewise.support.arrays import Array

MOST_REFINEMENTS = 60


def solve(problem: Problem) -> Solution:
    summary, l1_ratio = problem.summary.with_spreads(), penalty.l1_ratio_of(problem.options)
    whole = Quadratic.of(summary.moments, summary.columns.intercept)
    alpha, path, start = penalty.given_alpha(problem.options), None, np.zeros(len(whole.target))
    if alpha is None:
        path = _cross_validated_path(problem, whole, l1_ratio)
        best = penalty.chosen(path, problem.options)
        alpha, start = float(path.alphas[best]), path.coefficients[best]
    slopes = whole.minimise(alpha, l1_ratio, start)
    coefficients = whole.in_units(slopes)
    rss = float(squared_errors(summary.moments, coefficients[:, None])[0])
    if _error(summary, whole, slopes, alpha, l1_ratio, rss) > summary.allowed_error:
        summary = summary.refined()
        coefficients = _refined(summary, slopes, alpha, l1_ratio)
        rss = float(squared_errors(summary.moments, coefficients[:, None])[0])
    precision = precision_for(coefficients.high, summary.moments, rss**0.5)
    found = Solution(Coefficients(coefficients), summary.moments, rss=rss, precision=precision)
    return penalty.penalised(found, alpha, l1_ratio, path)


def _error(
    summary: Summary, bowl: Quadratic, slopes: Array, alpha: float, l1_ratio: float, rss: float
) -> float:
    """Of the slopes and of `rss`, relative to their sizes, from the summary's rounding."""
    active, ridge = np.flatnonzero(slopes), alpha * (1 - l1_ratio)
    if not len(active):
        return 0.0
    lengths = np.sqrt(bowl.gram.diagonal()[active])
    squares = float(np.square(lengths * slopes[active]).sum()) + rss / summary.moments.weight
    try:
        inverse = np.linalg.inv(bowl.gram[np.ix_(active, active)] + ridge * np.eye(len(active)))
    except np.linalg.LinAlgError:
        return np.inf
    spread = np.linalg.norm(inverse * lengths, axis=1) * squares**0.5
    # As for least squares, a slope of large data is measured against its standard error too.
    moments = summary.moments
    least = (
        0.0
        if moments.is_small
        else np.sqrt(np.abs(inverse.diagonal()) * rss / moments.weight / moments.count)
    )
    of_slopes = float((spread / np.maximum(np.abs(slopes[active]), least)).max())
    return summary.scatter_error() / 4 * max(of_slopes, squares * summary.moments.weight / (rss or 1e-300))


def _refined(summary: Summary, slopes: Array, alpha: float, l1_ratio: float) -> ExtendedArray:
    """Newton's steps on the slopes that are not zero, with the gradient from a precise summary."""
    moments = summary.moments
    bowl = Quadratic.of(moments, summary.columns.intercept)
    slopes, ridge = bowl.minimise(alpha, l1_ratio, slopes), alpha * (1 - l1_ratio)
    active, lengths = np.flatnonzero(slopes), np.sqrt(moments.gram.high.diagonal())
    curvature = bowl.gram[np.ix_(active, active)] + ridge * np.eye(len(active))
    curvature.flat[:: len(active) + 1] *= 1 + 4e-16 * len(active)  # so that a singular one takes short steps
    b, scales, sizes = as_extended(slopes / bowl.scales + 0.0).padded(2), bowl.scales[active], [np.inf]
    for _ in range(MOST_REFINEMENTS):
        residual = residual_combinations(moments, bowl.with_intercept(b)[:, None])
        products = balanced_product(moments.gram[1 + active], residual, lengths, TRIPLE).high[:, 0]
        gradient = products / moments.weight / scales - ridge * b.high[active] * scales
        step = np.zeros(len(slopes))
        step[active] = (
            np.linalg.solve(curvature, gradient - alpha * l1_ratio * np.sign(slopes[active])) / scales
        )
        sizes.append(float(np.abs(step * bowl.scales).max(initial=0.0)))
        if sizes[-1] >= sizes[-2]:
            break
        b = b + as_extended(step)
        if (np.abs(step) <= 1e-15 * np.abs(b.high)).all():
            break
    return bowl.with_intercept(b)


def _cross_validated_path(problem: Problem, whole: Quadratic, l1_ratio: float) -> Path:
    alphas = penalty.alphas_to_try(whole.target, l1_ratio, problem.summary.moments.count, penalty.ALPHAS)
    folds = [
        (held.moments, Quadratic.of(rest.moments, rest.columns.intercept))
        for _, held, rest in penalty.usable_folds(problem)
    ]
    bowls, is_heavy = [whole, *[bowl for _, bowl in folds]], len(whole.target) > 100
    slopes, *paths = threads.each(lambda bowl: np.array([*bowl.path(alphas, l1_ratio)]), bowls, is_heavy)
    totals = [
        squared_errors(held, bowl.in_units(path)) for (held, bowl), path in zip(folds, paths, strict=True)
    ]
    return penalty.path_of(alphas, slopes, np.array(totals), np.array([held.weight for held, _ in folds]))


SOLVER = Solver(
    "penalised",
    "penalised least squares",
    solve,
    {"penalty": penalty.PENALTIES},
    penalty.OPTIONS,
    folds=penalty.folds_needed,
    check=penalty.check,
    solve_wide=wide.least_squares,
)
