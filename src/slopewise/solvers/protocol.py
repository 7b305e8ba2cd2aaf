"""What a solver is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from slopewise.linalg.accuracy import Columns, settle
from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.factorisation import Factorisation
from slopewise.linalg.moments import Moments
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowSource
from slopewise.options import Options
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note

STANDARD_ERRORS = frozenset({"cov", "lags", "cluster"})


@dataclass(frozen=True, slots=True, eq=False)
class Problem:
    moments: Moments
    source: RowSource
    columns: Columns
    options: Options
    folds: tuple[Moments, ...] = ()  # parts of `moments`, if the solver asked for them
    start: Array | None = None  # the user's own starting coefficients
    sample: Callable[[], Rows] | None = None
    settled: Factorisation | None = None  # the factorisation, where it is known already

    def factorise(self) -> Factorisation:
        return self.settled or settle(self.moments, self.source, self.columns)


@dataclass(frozen=True, slots=True, eq=False)
class Inference:
    """How the estimates would vary, in the whitened coordinates of the solution's factor.

    `scores` gives each row's share of the estimating equations, as a multiple of its whitened row,
    and its weight in their derivative. `bread` is the inverse of that derivative.
    """

    classical: Array | None  # None for the identity times the variance of the errors
    scores: Callable[[Rows], tuple[Array, Array]]
    bread: Array | None = None  # None for the identity
    normal: bool = False  # whether tests use the normal distribution, not Student's


@dataclass(frozen=True, slots=True, eq=False)
class Path:
    """Coefficients and cross-validated loss for a falling series of penalties."""

    alphas: Array
    coefficients: Array  # standardised
    loss: Array
    loss_error: Array


@dataclass(frozen=True, slots=True, eq=False)
class Solution:
    coefficients: ExtendedArray  # one for the ones and each predictor; 0 where there is none
    factor: Factorisation | None = None  # None where the penalty, not the rank, decides
    measures: Mapping[str, float | None] = field(default_factory=dict)
    rss: float | None = None  # given where squared error is what the solver is about
    inference: Inference | None = None
    least_squares: bool = False  # whether these are the least-squares coefficients
    converged: bool = True
    history: Array | None = None  # rows of (epoch, loss, coefficients)
    path: Path | None = None
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True, slots=True)
class Solver:
    kind: str
    title: str
    solve: Callable[[Problem], Solution]
    chosen_by: Mapping[str, tuple[object, ...]]  # the options that ask for it, with their values
    accepts: frozenset[str] = frozenset()  # further options that it obeys
    needs_rows: bool = False  # whether the summary alone is not enough
    folds: Callable[[Options], int] = lambda options: 0
    check: Callable[[Options], None] = lambda options: None


class ColumnsAtFault(SlopewiseError):
    """A refusal whose message has a `{columns}` for whoever knows their names."""

    def __init__(self, message: str, columns: Array) -> None:
        super().__init__(message)
        self.columns = columns
