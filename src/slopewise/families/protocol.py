"""What every family knows. The rest of the code asks nothing else of one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Protocol, Self

import numpy as np

from slopewise.families.links import Link
from slopewise.linalg.kernels import library
from slopewise.linalg.marginals import Marginals
from slopewise.linalg.moments import Moments
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import quoted

Statistics = dict[str, float | None]


class Response(NamedTuple):
    name: str
    outcomes: tuple[str, ...] = ()  # of a response of labels, the event last
    has_trials: bool = False  # whether it is a count out of some trials, and comes as their share


class Baseline(NamedTuple):
    """The fit with a constant alone, beside any offset."""

    constant: float
    loss: float  # half its deviance
    constants: tuple[float, ...]  # the weighted sums of the family's `constants`
    weight: float
    rows: int


class Tally(Protocol):
    """Sums over some predicted rows that merge, and make a score."""

    @property
    def count(self) -> int: ...

    def __add__(self, other: Self) -> Self: ...

    def measures(self) -> tuple[Statistics, list[Note]]:
        """By the names of `Score`, with the reason for any that is undefined."""


class Family(ABC):
    name: str
    link: Link
    loss_name: str  # what cross-validation compares
    mean_noun = ""  # what a prediction is, unless it is in the response's own units
    takes_labels = False  # whether the response may be two words
    plots: tuple[str, ...] = ()  # those that suit this family alone

    def __reduce__(self) -> tuple[Callable[[], "Family"], tuple[()]]:
        return type(self), ()

    def impossible(self, y: Array, trials: Array | None) -> Array | None:
        """Which values the family cannot model, if there can be any."""
        return None

    def refusal(self, response: Response, found: str) -> SlopewiseError:
        return SlopewiseError(
            f"A {self.name} fit needs {self.needs(response)}, but {quoted(response.name)} {found}. "
            "Recode it, or leave ",
            Advice("family"),
            " out.",
        )

    def needs(self, response: Response) -> str:
        return "a response of numbers"

    def lack_in(self, response: Response, moments: Moments | Marginals) -> str:
        """Why no fit can be made to a response with this summary, if none can."""
        return ""

    def notes(self, response: Response, moments: Moments | Marginals) -> list[Note]:
        return []

    @abstractmethod
    def tally(self, y: Array, linear: Array, residuals: Callable[[], Array], trials: Array | None) -> Tally:
        """Of rows that could all be predicted. `residuals` keeps digits that y less the mean would not."""

    def linear_name(self, response: Response) -> str:
        """What the terms add up to."""
        return response.name

    def mean_name(self, response: Response) -> str:
        """What a prediction is of."""
        return response.name

    def ratio_name(self, response: Response) -> str:
        """What `link.ratio` is of."""
        return response.name


class Likelihood(Family):
    """A family that is fitted by reweighting, rather than by least squares at one go."""

    has_dispersion = False  # whether the variance has a factor to estimate
    options: frozenset[str] = frozenset()  # those that suit this family alone
    certainty = "can tell the outcome with certainty for some or all rows"  # what separating terms do

    @staticmethod
    @abstractmethod
    def formulas(y: Array, linear: Array) -> tuple[Array, Array, Array]:
        """Of `working_values`. They are compiled too, so they must also work on single numbers."""

    @property
    def loop_name(self) -> str:
        return f"{self.name}_working_values"

    def working_values(self, y: Array, linear: Array) -> tuple[Array, Array, Array]:
        """For a weight of 1: the score and information by the linear predictor, and half the deviance."""
        if not library.is_loaded():
            return self.formulas(y, linear)
        given = [np.ascontiguousarray(each, np.float64) for each in (y, linear)]
        assert given[0].shape == given[1].shape == (len(y),)
        found = np.empty(len(y)), np.empty(len(y)), np.empty(len(y))
        library.call(self.loop_name, *given, len(y), *found)
        return found

    @abstractmethod
    def free_directions(self, y: Array) -> Array:
        """The sign of an infinite linear predictor that would fit each row perfectly, or 0 if none would."""

    def expected(self, information: Array) -> Array:
        """The mean of the information, which standard errors use. A canonical link's has no chance in it."""
        return information

    def constant_step(self, score: float, information: float, weight: float) -> float:
        """How far to move a lone constant, given the sums over the rows."""
        return max(-8.0, min(8.0, score / information))

    @abstractmethod
    def constants(self, y: Array, trials: Array | None) -> list[Array]:
        """For a weight of 1: the parts of each row's log-likelihood that no fit changes."""

    @abstractmethod
    def log_likelihood(self, loss: float, baseline: Baseline) -> float | None: ...

    def statistics(self, loss: float, baseline: Baseline, parameters: int | None) -> Statistics:
        """`loss` is half the deviance of all the rows. A penalised fit has no count of `parameters`."""
        statistics: Statistics = {
            "deviance": max(2 * loss, 0.0),
            "null_deviance": max(2 * baseline.loss, 0.0),
        }
        if baseline.loss > 1e-24 * baseline.weight:
            statistics["pseudo_r2"] = 1 - loss / baseline.loss
        if parameters is None or (loglik := self.log_likelihood(loss, baseline)) is None:
            return statistics
        parameters += self.has_dispersion
        aic, bic = (cost * parameters - 2 * loglik for cost in (2, math.log(baseline.rows)))
        return statistics | {"loglik": loglik, "aic": aic, "bic": bic}
