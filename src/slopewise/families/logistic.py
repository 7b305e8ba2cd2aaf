"""A yes/no response, whose log odds are linear in the terms."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from slopewise.families.links import LOGIT
from slopewise.families.protocol import Baseline, Likelihood, Response, Statistics
from slopewise.families.stirling import remainders
from slopewise.linalg.kernels.elementary import exp, log1p
from slopewise.linalg.marginals import Marginals
from slopewise.linalg.moments import Moments
from slopewise.support.arrays import Array
from slopewise.support.notes import Note
from slopewise.support.phrases import named, quoted

FARTHEST = 400.0  # log odds, beyond which the information would round to nothing
CLOSE = 1e-3  # of the entropy; a smaller loss has cancelled too much, and is worked out again


@dataclass(frozen=True, slots=True, eq=False)
class Ranking:
    """The log odds that AUC needs: of the rows without the event, and of those with it.

    With trials, a row can be on both sides, and `times` says how often.
    """

    count: int
    pieces: tuple[tuple[Array, Array], ...]
    times: tuple[tuple[Array, Array], ...] = ()

    def __add__(self, other: "Ranking") -> "Ranking":
        return Ranking(self.count + other.count, self.pieces + other.pieces, self.times + other.times)

    def side(self, at: int) -> tuple[Array, Array]:
        """In order, with how often each came."""
        linear = np.concatenate([piece[at] for piece in self.pieces])
        if not self.times:
            return np.sort(linear), np.ones(len(linear))
        order = linear.argsort()
        return linear[order], np.concatenate([piece[at] for piece in self.times])[order]

    def measures(self) -> tuple[Statistics, list[Note]]:
        (without, misses), (with_event, hits) = self.side(0), self.side(1)
        total = misses.sum() + hits.sum()
        measures: Statistics = {
            "accuracy": float((misses @ (without <= 0) + hits @ (with_event > 0)) / total),
            "log_loss": float(
                (misses @ np.logaddexp(0, without) + hits @ np.logaddexp(0, -with_event)) / total
            ),
        }
        if not (pairs := misses.sum() * hits.sum()):
            return measures, [
                Note("one_outcome", "These rows have only one of the outcomes, so AUC is undefined.")
            ]
        below = np.append(0.0, misses.cumsum())
        in_order = (
            below[without.searchsorted(with_event, "left")] + below[without.searchsorted(with_event, "right")]
        )
        return measures | {"auc": float(hits @ in_order / 2 / pairs)}, []


def _entropy(shares: Array) -> Array:
    entropy, inside = np.zeros(len(shares)), np.flatnonzero((shares > 0) & (shares < 1))
    some = shares[inside]
    entropy[inside] = -some * np.log(some) - (1 - some) * np.log1p(-some)
    return entropy


def _divergence(shares: Array, linear: Array, gaps: Array) -> Array:
    """Half the deviance of shares that lie only `gaps` above their probabilities."""
    of_events, of_others = np.log1p(gaps / LOGIT.mean(linear)), np.log1p(-gaps / LOGIT.mean(-linear))
    return np.asarray(shares * of_events + (1 - shares) * of_others)


class Logistic(Likelihood):
    name, link, loss_name = "logistic", LOGIT, "log loss"
    mean_noun, takes_labels, plots = "probability", True, ("roc", "calibration")
    options = frozenset({"trials", "event"})

    def impossible(self, y: Array, trials: Array | None) -> Array:
        if trials is None:
            return np.asarray((y != 0) & (y != 1))
        events = y * trials  # a share given in place of the count must not pass for one
        return np.asarray(~((y >= 0) & (y <= 1)) | (np.abs(events - events.round()) > 1e-9 * (1 + events)))

    def needs(self, response: Response) -> str:
        if response.has_trials:
            return "a whole number of events, from 0 to the trials"
        if response.outcomes in ((), ("0", "1")):
            return "a response with two values (0 and 1, true and false, or two words)"
        return f"a response of {named(response.outcomes, last='or')}"

    def lack_in(self, response: Response, moments: Moments | Marginals) -> str:
        if moments.low[-1] < moments.high[-1] or 0 < moments.low[-1] < 1:
            return ""
        return (
            f"A logistic fit needs both outcomes, but {quoted(response.name)} is the same in every row used."
        )

    @staticmethod
    def formulas(y: Array, linear: Array) -> tuple[Array, Array, Array]:
        small = exp(-np.minimum(np.abs(linear), FARTHEST))
        large, gap = 1 / (1 + small), y - (0.5 + np.copysign(0.5, linear))  # from the likelier outcome
        less_likely = small * large
        return gap + np.copysign(less_likely, linear), less_likely * large, log1p(small) - gap * linear

    def working_values(self, y: Array, linear: Array) -> tuple[Array, Array, Array]:
        scores, information, losses = super().working_values(y, linear)
        if ((y > 0) & (y < 1)).any():
            losses -= (entropy := _entropy(y))
            close = np.flatnonzero((losses < CLOSE * entropy) & (entropy > 0))
            losses[close] = _divergence(y[close], linear[close], scores[close])
        return scores, information, losses

    def free_directions(self, y: Array) -> Array:
        return np.asarray(np.trunc(2 * y - 1))

    def constants(self, y: Array, trials: Array | None) -> list[Array]:
        if trials is None:
            return []
        events = (y * trials).round()
        saturated = remainders(events) + remainders(np.maximum(trials - events, 0.0)) - remainders(trials)
        return [_entropy(y), saturated / trials]

    def log_likelihood(self, loss: float, baseline: Baseline) -> float:
        return sum(baseline.constants[1:]) - loss

    def statistics(self, loss: float, baseline: Baseline, parameters: int | None) -> Statistics:
        """McFadden's R² and the log loss are by trials, as if each had a row of its own."""
        entropy = sum(baseline.constants[:1])
        return super().statistics(loss, baseline, parameters) | {
            "pseudo_r2": 1 - (loss + entropy) / (baseline.loss + entropy),
            "log_loss": (loss + entropy) / baseline.weight,
        }

    def tally(self, y: Array, linear: Array, residuals: Callable[[], Array], trials: Array | None) -> Ranking:
        without, with_event = y < 1, y > 0
        times = () if trials is None else ((((1 - y) * trials)[without], (y * trials)[with_event]),)
        return Ranking(len(y), ((linear[without], linear[with_event]),), times)

    def notes(self, response: Response, moments: Moments | Marginals) -> list[Note]:
        if response.has_trials:
            return [
                Note(
                    "event",
                    f"The model gives the probability that one trial counts in {quoted(response.name)}.",
                )
            ]
        other, event = map(quoted, response.outcomes)
        message = (
            f"The model gives the probability that {quoted(response.name)} is {event}, as against {other}."
        )
        return [Note("event", message)]

    def linear_name(self, response: Response) -> str:
        return f"log {self.ratio_name(response)}"

    def mean_name(self, response: Response) -> str:
        if response.has_trials:
            return f"probability of {response.name} in one trial"
        return f"probability that {response.name} is {response.outcomes[-1]}"

    def ratio_name(self, response: Response) -> str:
        if response.has_trials:
            return f"odds of {response.name} in one trial"
        return f"odds of {response.name} being {response.outcomes[-1]}"


FAMILY = Logistic()
