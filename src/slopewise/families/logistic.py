"""A yes/no response, whose log odds are linear in the terms."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from slopewise.families.links import LOGIT
from slopewise.families.protocol import Likelihood, Response, Statistics
from slopewise.linalg.marginals import Marginals
from slopewise.linalg.moments import Moments
from slopewise.support.arrays import Array
from slopewise.support.notes import Note
from slopewise.support.phrases import named, quoted

FARTHEST = 400.0  # log odds, beyond which the information would round to nothing


@dataclass(frozen=True, slots=True, eq=False)
class Ranking:
    """Each row's log odds, which AUC needs: of the rows without the event, and of those with it."""

    pieces: tuple[tuple[Array, Array], ...]

    @property
    def count(self) -> int:
        return sum(len(side) for piece in self.pieces for side in piece)

    def __add__(self, other: "Ranking") -> "Ranking":
        return Ranking(self.pieces + other.pieces)

    def measures(self) -> tuple[Statistics, list[Note]]:
        without, with_event = (np.sort(np.concatenate(side)) for side in zip(*self.pieces, strict=True))
        measures: Statistics = {
            "accuracy": int((without <= 0).sum() + (with_event > 0).sum()) / self.count,
            "log_loss": float(np.logaddexp(0, without).sum() + np.logaddexp(0, -with_event).sum())
            / self.count,
        }
        if not (pairs := len(without) * len(with_event)):
            return measures, [
                Note("one_outcome", "These rows have only one of the outcomes, so AUC is undefined.")
            ]
        in_order = (
            without.searchsorted(with_event, "left").sum() + without.searchsorted(with_event, "right").sum()
        )
        return measures | {"auc": float(in_order / 2 / pairs)}, []


class Logistic(Likelihood):
    name, link, loss_name = "logistic", LOGIT, "log loss"
    mean_noun, takes_labels, plots = "probability", True, ("roc",)

    def impossible(self, y: Array) -> Array:
        neither: Array = (y != 0) & (y != 1)
        return neither

    def needs(self, response: Response) -> str:
        if response.outcomes in ((), ("0", "1")):
            return "a response with two values (0 and 1, true and false, or two words)"
        return f"a response of {named(response.outcomes, last='or')}"

    def lack_in(self, response: Response, moments: Moments | Marginals) -> str:
        if moments.low[-1] < moments.high[-1]:
            return ""
        return (
            f"A logistic fit needs both outcomes, but {quoted(response.name)} is the same in every row used."
        )

    def working_values(self, y: Array, linear: Array) -> tuple[Array, Array, Array]:
        signs = self.free_directions(y)
        margin = signs * linear
        small = np.exp(-np.minimum(np.abs(margin), FARTHEST))
        large = 1 / (1 + small)
        scores = signs * large * np.where(margin > 0, small, 1.0)
        return scores, small * large * large, np.log1p(small) - np.minimum(margin, 0.0)

    def free_directions(self, y: Array) -> Array:
        return np.asarray(2 * y - 1)

    def statistics(self, loss: float, moments: Moments | Marginals, parameters: int | None) -> Statistics:
        share = float(moments.means().high[-1])
        null_loss = -moments.weight * (share * math.log(share) + (1 - share) * math.log1p(-share))
        statistics: Statistics = {"pseudo_r2": 1 - loss / null_loss, "log_loss": loss / moments.weight}
        if parameters is None:
            return statistics
        aic, bic = (2 * loss + cost * parameters for cost in (2, math.log(moments.count)))
        return statistics | {"loglik": -loss, "aic": aic, "bic": bic}

    def tally(self, y: Array, linear: Array, residuals: Callable[[], Array]) -> Ranking:
        return Ranking(((linear[y == 0], linear[y == 1]),))

    def notes(self, response: Response, moments: Moments | Marginals) -> list[Note]:
        other, event = map(quoted, response.outcomes)
        message = (
            f"The model gives the probability that {quoted(response.name)} is {event}, as against {other}."
        )
        return [Note("event", message)]

    def linear_name(self, response: Response) -> str:
        return f"log {self.ratio_name(response)}"

    def mean_name(self, response: Response) -> str:
        return f"probability that {response.name} is {response.outcomes[-1]}"

    def ratio_name(self, response: Response) -> str:
        return f"odds of {response.name} being {response.outcomes[-1]}"


FAMILY = Logistic()
