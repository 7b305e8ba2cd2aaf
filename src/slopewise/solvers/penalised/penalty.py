"""What every penalised fit shares: its options, the alphas to try, and the choice among them.

On predictors standardised by their population standard deviation, the penalty is
alpha·(l1_ratio·|b|₁ + (1 − l1_ratio)/2·|b|²). Weights are scaled to sum to n.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from slopewise.linalg.summary import Summary
from slopewise.options import Options
from slopewise.solvers.protocol import Path, Problem, Solution
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import figure

PENALTIES = ("ridge", "lasso", "elastic_net")
OPTIONS = frozenset({"alpha", "l1_ratio", "seed"})
FOLDS, ALPHAS, ALPHAS_OF_A_FAMILY = 5, 100, 30


def l1_ratio_of(options: Options) -> float:
    mixed = 0.5 if options.l1_ratio is None else options.l1_ratio
    return {"ridge": 0.0, "lasso": 1.0}.get(str(options.penalty), mixed)


def given_alpha(options: Options) -> float | None:
    return options.alpha if isinstance(options.alpha, float) else None


def chosen(path: Path, options: Options) -> int:
    """Which of its alphas: the best, or the largest that cannot be told from it."""
    best = path.loss.argmin()
    return int(
        (path.loss <= path.loss[best] + path.loss_error[best]).argmax() if options.alpha == "1se" else best
    )


def alphas_to_try(target: Array, l1_ratio: float, rows: int, count: int) -> Array:
    """From the penalty that leaves (nearly) no slope down to one that (nearly) does nothing."""
    if l1_ratio == 0:
        return np.geomspace(1e3, 1e-6, count)
    largest = (np.abs(target).max(initial=0.0) or 1.0) / l1_ratio
    return np.geomspace(largest, largest * l1_ratio * (1e-4 if rows > len(target) else 1e-3), count)


def require_folds(counts: Sequence[int], least: int = 3) -> None:
    if np.count_nonzero(counts) < least:
        raise SlopewiseError(
            "There are too few rows to choose alpha by cross-validation. Give ", Advice("alpha"), "."
        )


def usable_folds(problem: Problem) -> Iterator[tuple[int, Summary, Summary]]:
    """Each fold that has rows: its number, its summary and that of the rest."""
    require_folds([part.count for part in problem.parts])
    for fold, (held, rest) in enumerate(problem.folds()):
        if held.moments.count:
            yield fold, held.with_spreads(), rest.with_spreads()


def path_of(alphas: Array, slopes: Array, totals: Array, weights: Array) -> Path:
    """`totals` has each fold's summed loss for each alpha, and `weights` each fold's weight."""
    errors = (totals / weights[:, None]).std(axis=0, ddof=1) / np.sqrt(len(weights))
    return Path(alphas, slopes, totals.sum(axis=0) / weights.sum(), errors)


def penalised(solution: Solution, alpha: float, l1_ratio: float, path: Path | None) -> Solution:
    """With what it reports of its penalty."""
    measures = {**solution.measures, "alpha": alpha, "l1_ratio": l1_ratio}
    return replace(solution, measures=measures, path=path, notes=_notes_on(alpha, path))


def _notes_on(alpha: float, path: Path | None) -> tuple[Note, ...]:
    biased = Note(
        "penalised",
        "A penalty shrinks the coefficients on purpose, so they have no standard errors or p-values.",
    )
    if path is None:
        return (biased,)
    is_best = alpha == path.alphas[path.loss.argmin()]
    rule = "" if is_best else ": the largest within a standard error of the best"
    message = f"alpha = {figure(alpha)} was chosen by {FOLDS}-fold cross-validation{rule}."
    return Note("alpha_chosen", message), biased


def folds_needed(options: Options) -> int:
    return FOLDS if given_alpha(options) is None else 0


def check(options: Options) -> None:
    if options.l1_ratio is not None and options.penalty != "elastic_net":
        raise SlopewiseError(
            Advice("l1_ratio"),
            " applies only with ",
            Advice("penalty", "elastic_net"),
            ". Use that, or leave it out.",
        )
    if given_alpha(options) is not None and "seed" in options.given:
        raise SlopewiseError(
            Advice("seed"),
            " does not apply once ",
            Advice("alpha"),
            " is given: nothing is random. Leave one of them out.",
        )
