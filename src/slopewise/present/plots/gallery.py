"""The kinds of plot, and what each needs."""

from collections.abc import Callable
from dataclasses import dataclass

from slopewise.errors import SlopewiseError
from slopewise.phrases import did_you_mean, named, quoted
from slopewise.present.plots import coefficients, diagnostics, fitted, learning, roc
from slopewise.present.plots.canvas import Picture, Subject


@dataclass(frozen=True, slots=True)
class Need:
    what: str
    is_met: Callable[[Subject], bool]


@dataclass(frozen=True, slots=True)
class Kind:
    draw: Callable[[Subject], Picture]
    caption: str
    needs: tuple[Need, ...]


ROWS = Need(
    "rows, which a loaded or updated model lacks. Give them with data=", lambda it: it.origin is not None
)
HISTORY = Need("a fit made with method 'gd', 'sgd' or 'step'", lambda it: it.model.history is not None)
TWO_TERMS = Need("at least two coefficients", lambda it: len(it.model.line.kept) > 1)
SLOPE = Need("a predictor", lambda it: bool(it.model.line.kept.any()))
RESIDUALS = Need(
    "a least-squares fit that is not exact",
    lambda it: it.model.is_least_squares and bool(it.model.statistics.get("sigma")),
)
PATH = Need(
    "a penalty whose alpha was left out, to be chosen by cross-validation",
    lambda it: it.model.path is not None,
)
YES_OR_NO = Need("family='logistic'", lambda it: it.model.is_logistic)

KINDS = {
    "fit": Kind(fitted.fit, "The data and the fit.", (ROWS,)),
    "distances": Kind(fitted.distances, "Each row's distance from the fit.", (ROWS,)),
    "loss": Kind(learning.loss, "The loss as the line was learned.", (HISTORY,)),
    "path": Kind(learning.path, "The descent over the contours of the loss.", (HISTORY, TWO_TERMS)),
    "diagnostics": Kind(
        diagnostics.diagnostics, "Four views of what the fit leaves unexplained.", (RESIDUALS, ROWS)
    ),
    "coefficients": Kind(
        coefficients.coefficients, "The size of each coefficient, in its predictor's own units.", (SLOPE,)
    ),
    "penalty": Kind(coefficients.penalty, "How the penalty was chosen.", (PATH, SLOPE)),
    "roc": Kind(roc.roc, "How well the fit tells the two outcomes apart.", (YES_OR_NO, ROWS)),
}


def suitable(subject: Subject) -> list[str]:
    return [name for name, kind in KINDS.items() if all(need.is_met(subject) for need in kind.needs)]


def require(subject: Subject, what: str, *needs: Need) -> None:
    for need in needs:
        if not need.is_met(subject):
            raise SlopewiseError(f"{what} needs {need.what}.")


def plot(subject: Subject, kind: str) -> Picture:
    if kind not in KINDS:
        raise SlopewiseError(
            f"There is no plot {quoted(kind)}.{did_you_mean(str(kind), KINDS)} The kinds are {named(KINDS)}."
        )
    require(subject, f"The {kind} plot", *KINDS[kind].needs)
    return KINDS[kind].draw(subject)
