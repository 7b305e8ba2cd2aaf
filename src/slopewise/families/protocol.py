"""What every family knows. The rest of the code asks nothing else of one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Protocol, Self

from slopewise.families.links import Link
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

    def impossible(self, y: Array) -> Array | None:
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
    def tally(self, y: Array, linear: Array, residuals: Callable[[], Array]) -> Tally:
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

    @abstractmethod
    def working_values(self, y: Array, linear: Array) -> tuple[Array, Array, Array]:
        """For a weight of 1: the score and information by the linear predictor, and half the deviance."""

    @abstractmethod
    def free_directions(self, y: Array) -> Array:
        """The sign of an infinite linear predictor that would fit each row perfectly, or 0 if none would."""

    @abstractmethod
    def statistics(self, loss: float, moments: Moments | Marginals, parameters: int | None) -> Statistics:
        """`loss` is half the deviance of all the rows. A penalised fit has no count of `parameters`."""
