"""The kinds of plot, and what each needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from slopewise.families.registry import FAMILIES
from slopewise.options import PlotKind
from slopewise.present.plots import (
    answers,
    calibration,
    coefficients,
    diagnostics,
    fitted,
    learning,
    periods,
    roc,
)
from slopewise.present.plots.canvas import Picture
from slopewise.present.plots.subject import Subject
from slopewise.support.advice import Advice, Message, between
from slopewise.support.errors import SlopewiseError
from slopewise.support.output import PathLike
from slopewise.support.phrases import did_you_mean, named, quoted


@dataclass(frozen=True, slots=True)
class Need:
    what: str
    is_met: Callable[[Subject], bool]


@dataclass(frozen=True, slots=True)
class Plot:
    draw: Callable[[Subject], Picture]
    caption: str
    needs: tuple[Need, ...]


ROWS = Need(
    "rows, which a loaded or updated model lacks. Give them with data=", lambda it: it.training is not None
)
HISTORY = Need(
    Message("a fit made with ", between(" or ", [Advice("method", each) for each in ("gd", "sgd", "step")])),
    lambda it: it.model.history is not None,
)
TWO_TERMS = Need("at least two coefficients", lambda it: len(it.model.predictor.kept) > 1)
SLOPE = Need("a predictor", lambda it: bool(it.model.predictor.kept.any()))
RESIDUALS = Need(
    "a least-squares fit that is not exact",
    lambda it: it.model.is_least_squares and bool(it.model.statistics.get("sigma")),
)
PATH = Need(
    Message("a penalty whose ", Advice("alpha"), " was left out, to be chosen by cross-validation"),
    lambda it: it.model.path is not None,
)
PERIODS = Need(
    "a category of periods with a named base, as in treated:C(year, base=2019)",
    lambda it: bool(periods.blocks_by_period(it.model)),
)


def _family_with(plot: str) -> Need:
    families = [Advice("family", name) for name, family in FAMILIES.items() if plot in family.plots]
    return Need(between(" or ", families), lambda it: plot in it.model.family.plots)


PLOTS = {
    "fit": Plot(fitted.fit, "The data and the fit.", (ROWS,)),
    "distances": Plot(fitted.distances, "Each row's distance from the fit.", (ROWS,)),
    "loss": Plot(learning.loss, "The loss as the line was learned.", (HISTORY,)),
    "path": Plot(learning.path, "The descent over the contours of the loss.", (HISTORY, TWO_TERMS)),
    "diagnostics": Plot(
        diagnostics.diagnostics, "Four views of what the fit leaves unexplained.", (RESIDUALS, ROWS)
    ),
    "coefficients": Plot(
        coefficients.coefficients, "The size of each coefficient, for a usual step in its term.", (SLOPE,)
    ),
    "periods": Plot(periods.periods, "The effect in each period, against the base period.", (PERIODS,)),
    "penalty": Plot(coefficients.penalty, "How the penalty was chosen.", (PATH, SLOPE)),
    "roc": Plot(roc.roc, "How well the fit tells the two outcomes apart.", (_family_with("roc"), ROWS)),
    "calibration": Plot(
        calibration.calibration,
        "Whether events came as often as the fit predicts.",
        (_family_with("calibration"), ROWS),
    ),
    "effects": Plot(answers.effects, "How much each variable moves the prediction.", (SLOPE,)),
    "importance": Plot(answers.importance, "Each variable's share of R².", (SLOPE,)),
    "means": Plot(answers.means, "The mean prediction along each variable.", (SLOPE,)),
}


def suitable(subject: Subject) -> list[str]:
    return [name for name, kind in PLOTS.items() if all(need.is_met(subject) for need in kind.needs)]


def require(subject: Subject, what: str, *needs: Need) -> None:
    for need in needs:
        if not need.is_met(subject):
            raise SlopewiseError(f"{what} needs ", need.what, ".")


def plot(subject: Subject, kind: str) -> Picture:
    if kind not in PLOTS:
        kinds = get_args(PlotKind)
        raise SlopewiseError(
            f"There is no plot {quoted(kind)}.{did_you_mean(str(kind), kinds)} "
            f"The kinds are {named(kinds, 20)}."
        )
    require(subject, f"The {kind} plot", *PLOTS[kind].needs)
    return PLOTS[kind].draw(subject)


def animate(subject: Subject, path: PathLike, inputs: Iterable[Path]) -> None:
    require(subject, "An animation", HISTORY, ROWS)
    learning.animate(subject, path, inputs)
