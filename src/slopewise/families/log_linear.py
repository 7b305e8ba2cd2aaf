"""What the families with a log link share."""

from collections.abc import Callable
from dataclasses import dataclass

from slopewise.families.gaussian import FAMILY as GAUSSIAN
from slopewise.families.gaussian import Errors
from slopewise.families.links import LOG
from slopewise.families.protocol import Likelihood, Response, Statistics
from slopewise.support.arrays import Array
from slopewise.support.notes import Note

FARTHEST = 300.0  # of a logarithm, beyond which products of the information would overflow


@dataclass(frozen=True, slots=True)
class Deviance:
    errors: Errors
    total: float

    @property
    def count(self) -> int:
        return self.errors.count

    def __add__(self, other: "Deviance") -> "Deviance":
        return Deviance(self.errors + other.errors, self.total + other.total)

    def measures(self) -> tuple[Statistics, list[Note]]:
        measures, notes = self.errors.measures()
        return measures | {"deviance": self.total / self.count}, notes


class LogLinear(Likelihood):
    link, loss_name, mean_noun = LOG, "half the mean deviance", "mean"

    def tally(
        self, y: Array, linear: Array, residuals: Callable[[], Array], trials: Array | None
    ) -> Deviance:
        total = 2 * float(self.working_values(y, linear)[2].sum())
        return Deviance(GAUSSIAN.tally(y, linear, residuals, None), total)

    def linear_name(self, response: Response) -> str:
        return f"log {self.ratio_name(response)}"

    def ratio_name(self, response: Response) -> str:
        return f"mean of {response.name}"
