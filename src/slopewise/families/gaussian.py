"""A response with a constant spread about its line: plain linear regression."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from slopewise.families import logistic
from slopewise.families.links import IDENTITY
from slopewise.families.protocol import Family, Response, Statistics
from slopewise.linalg.marginals import Marginals
from slopewise.linalg.moments import Moments
from slopewise.support.advice import Advice, Message
from slopewise.support.arrays import Array
from slopewise.support.notes import Note
from slopewise.support.phrases import figure, quoted


@dataclass(frozen=True, slots=True)
class Errors:
    count: int
    mean: float  # of the response
    total_squares: float
    squares: float
    absolutes: float

    def __add__(self, other: "Errors") -> "Errors":
        count, gap = self.count + other.count, other.mean - self.mean
        share = other.count / (count or 1)
        return Errors(
            count,
            self.mean + gap * share,
            self.total_squares + other.total_squares + gap**2 * self.count * share,
            self.squares + other.squares,
            self.absolutes + other.absolutes,
        )

    def measures(self) -> tuple[Statistics, list[Note]]:
        mse = self.squares / self.count
        sizes: Statistics = {"mse": mse, "rmse": math.sqrt(mse), "mae": self.absolutes / self.count}
        if self.total_squares > 0:
            return sizes | {"r2": 1 - self.squares / self.total_squares}, []
        return sizes, [
            Note("constant_response", "The response never varies in these rows, so R² is undefined.")
        ]


class Gaussian(Family):
    name, link, loss_name = "gaussian", IDENTITY, "mean squared error"

    def tally(self, y: Array, linear: Array, residuals: Callable[[], Array], trials: Array | None) -> Errors:
        if not len(y):
            return Errors(0, 0.0, 0.0, 0.0, 0.0)
        errors, centred = residuals(), y - y[0]
        mean = centred.mean()
        centred -= mean
        return Errors(
            len(y),
            float(y[0] + mean),
            float(centred @ centred),
            float(errors @ errors),
            float(abs(errors).sum()),
        )

    def notes(self, response: Response, moments: Moments | Marginals) -> list[Note]:
        if moments.count < 5 or isinstance(moments, Marginals) or moments.residualiser is not None:
            return []
        # The mean of (y − least)·(greatest − y) is zero only if y takes no value between them.
        gram, shift = moments.gram.high, float(moments.shift[-1])
        low, high = float(moments.low[-1]) - shift, float(moments.high[-1]) - shift
        between = ((low + high) * gram[0, -1] - gram[-1, -1]) / gram[0, 0] - low * high
        if low == high or abs(between) > 1e-12 * (high - low) ** 2 or max(-low, high) > 1e3 * (high - low):
            return []
        message = Message(
            f"{quoted(response.name)} takes only the values {figure(low + shift)} and "
            f"{figure(high + shift)}. For a yes/no outcome, ",
            Advice("family", logistic.FAMILY.name),
            " keeps predictions between them.",
        )
        return [Note("two_valued_response", message)]


FAMILY = Gaussian()
