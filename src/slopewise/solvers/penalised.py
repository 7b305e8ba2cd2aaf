"""Ridge, lasso and elastic net, from the summary alone.

On predictors standardised by their population standard deviation, they minimise
RSS/(2n) + alpha·(l1_ratio·|b|₁ + (1 − l1_ratio)/2·|b|²). Weights are scaled to sum to n.
"""

from collections.abc import Iterator

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.factorisation import precision_for
from slopewise.linalg.projection import Coefficients
from slopewise.linalg.slices import TRIPLE, balanced_product
from slopewise.linalg.summary import Summary
from slopewise.options import Options
from slopewise.solvers.protocol import Path, Problem, Solution, Solver
from slopewise.solvers.quadratic import Quadratic, residual_combinations, squared_errors
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import figure

PENALTIES = ("ridge", "lasso", "elastic_net")
OPTIONS = frozenset({"alpha", "l1_ratio", "seed"})
FOLDS, ALPHAS = 5, 100
MOST_REFINEMENTS = 60


def l1_ratio_of(options: Options) -> float:
    mixed = 0.5 if options.l1_ratio is None else options.l1_ratio
    return {"ridge": 0.0, "lasso": 1.0}.get(str(options.penalty), mixed)


def alphas_to_try(target: Array, l1_ratio: float, rows: int, count: int) -> Array:
    """From the penalty that leaves (nearly) no slope down to one that (nearly) does nothing."""
    if l1_ratio == 0:
        return np.geomspace(1e3, 1e-6, count)
    largest = (np.abs(target).max(initial=0.0) or 1.0) / l1_ratio
    return np.geomspace(largest, largest * l1_ratio * (1e-4 if rows > len(target) else 1e-3), count)


def usable_folds(problem: Problem) -> Iterator[tuple[int, Summary, Summary]]:
    """Each fold that has rows: its number, its summary and that of the rest."""
    if sum(part.count > 0 for part in problem.parts) < 3:
        raise SlopewiseError(
            "There are too few rows to choose alpha by cross-validation. Give ", Advice("alpha"), "."
        )
    for fold, (held, rest) in enumerate(problem.folds()):
        if held.moments.count:
            yield fold, held.with_spreads(), rest.with_spreads()


def path_of(alphas: Array, slopes: Array, totals: Array, weights: Array) -> Path:
    """`totals` has each fold's summed loss for each alpha, and `weights` each fold's weight."""
    errors = (totals / weights[:, None]).std(axis=0, ddof=1) / np.sqrt(len(weights))
    return Path(alphas, slopes, totals.sum(axis=0) / weights.sum(), errors)


def notes_on(alpha: float, path: Path | None) -> tuple[Note, ...]:
    biased = Note(
        "penalised",
        "A penalty shrinks the coefficients on purpose, so they have no standard errors or p-values.",
    )
    if path is None:
        return (biased,)
    return Note(
        "alpha_chosen", f"alpha = {figure(alpha)} was chosen by {FOLDS}-fold cross-validation."
    ), biased


def solve(problem: Problem) -> Solution:
    summary, l1_ratio = problem.summary.with_spreads(), l1_ratio_of(problem.options)
    whole = Quadratic.of(summary.moments, summary.columns.intercept)
    alpha, path, start = problem.options.alpha, None, np.zeros(len(whole.target))
    if alpha is None:
        path = _cross_validated_path(problem, whole, l1_ratio)
        alpha = float(path.alphas[path.loss.argmin()])
        start = path.coefficients[path.loss.argmin()]
    slopes = whole.minimise(alpha, l1_ratio, start)
    coefficients = whole.in_units(slopes)
    rss = float(squared_errors(summary.moments, coefficients[:, None])[0])
    if _error(summary, whole, slopes, alpha, l1_ratio, rss) > summary.allowed_error:
        summary = summary.refined()
        coefficients = _refined(summary, slopes, alpha, l1_ratio)
        rss = float(squared_errors(summary.moments, coefficients[:, None])[0])
    return Solution(
        Coefficients(coefficients),
        summary.moments,
        measures={"alpha": alpha, "l1_ratio": l1_ratio},
        rss=rss,
        path=path,
        notes=notes_on(alpha, path),
        precision=precision_for(coefficients.high, summary.moments, rss**0.5),
    )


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
    least = (
        0.0
        if summary.moments.is_small
        else np.sqrt(np.abs(inverse.diagonal()) * rss / summary.moments.weight / summary.moments.count)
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
    alphas = alphas_to_try(whole.target, l1_ratio, problem.summary.moments.count, ALPHAS)
    totals, weights = [], []
    for _, held, rest in usable_folds(problem):
        bowl = Quadratic.of(rest.moments, rest.columns.intercept)
        totals.append(squared_errors(held.moments, bowl.in_units(bowl.path(alphas, l1_ratio))))
        weights.append(held.moments.weight)
    return path_of(alphas, whole.path(alphas, l1_ratio), np.array(totals), np.array(weights))


def folds_needed(options: Options) -> int:
    return FOLDS if options.alpha is None else 0


def check(options: Options) -> None:
    if options.l1_ratio is not None and options.penalty != "elastic_net":
        raise SlopewiseError(
            Advice("l1_ratio"),
            " applies only with ",
            Advice("penalty", "elastic_net"),
            ". Use that, or leave it out.",
        )
    if options.alpha is not None and "seed" in options.given:
        raise SlopewiseError(
            Advice("seed"),
            " does not apply once ",
            Advice("alpha"),
            " is given: nothing is random. Leave one of them out.",
        )


SOLVER = Solver(
    "penalised",
    "penalised least squares",
    solve,
    {"penalty": PENALTIES},
    OPTIONS,
    folds=folds_needed,
    check=check,
)
