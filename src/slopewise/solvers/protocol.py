"""What a solver is given, and what it gives back."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from slopewise.linalg.factorisation import Factorisation
from slopewise.linalg.marginals import Marginals
from slopewise.linalg.moments import Moments
from slopewise.linalg.projection import NO_PROJECTION, Coefficients, Projection
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import PLAIN
from slopewise.linalg.sources import RowSource
from slopewise.linalg.splits import Folds
from slopewise.linalg.summary import Summary
from slopewise.linalg.wide import WideRows
from slopewise.options import Options
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note

STANDARD_ERRORS = frozenset({"cov", "lags", "cluster", "level"})


@dataclass(frozen=True, slots=True, eq=False)
class Problem:
    summary: Summary
    options: Options
    projection: Projection = NO_PROJECTION
    parts: tuple[Moments, ...] = ()  # of the summary, if the solver asked for folds
    start: Array | None = None  # the user's own starting coefficients
    sample: Callable[[], Rows] | None = None

    @property
    def source(self) -> RowSource:
        assert self.summary.source is not None
        return self.summary.source

    def least_squares(self, as_a_start: bool = False) -> Factorisation:
        """Weighted least squares after the projection, to the promised digits."""
        return self.projection.summary(self.summary).factorise(as_a_start)

    @property
    def dealing(self) -> Folds:
        return Folds(len(self.parts), self.options.seed)

    def folds(self) -> Iterator[tuple[Summary, Summary]]:
        """The summary of each fold, and of the rest."""
        return self.summary.folds(self.parts, self.dealing)


@dataclass(frozen=True, slots=True, eq=False)
class WideProblem:
    rows: WideRows
    marginals: Marginals
    intercept: bool
    options: Options
    dealing: Folds | None = None  # the folds that choose alpha, unless they are random


@dataclass(frozen=True, slots=True, eq=False)
class Inference:
    """How the estimates would vary, in the whitened coordinates of the solution's factor.

    `scores` gives rows after the projection, with the derivative of the estimating equations by their
    linear predictor as their weights, and their score as their response. `bread` inverts that derivative.
    """

    classical: Array | None  # None for the identity times the variance of the errors
    scores: Callable[[Rows], Rows]
    bread: Array | None = None  # None for the identity
    normal: bool = False  # whether tests use the normal distribution, not Student's
    flat: Array | None = None  # directions along which other estimates are just as good


@dataclass(frozen=True, slots=True, eq=False)
class Path:
    """Coefficients and cross-validated loss for a falling series of penalties."""

    alphas: Array
    coefficients: Array  # standardised
    loss: Array
    loss_error: Array
    slopes: Array | None = None  # which of them `coefficients` has, where only the strongest are kept


@dataclass(frozen=True, slots=True, eq=False)
class Solution:
    coefficients: Coefficients  # 0 for a column that has none
    moments: Moments | Marginals  # of the rows after any projection, as far as they were refined
    factor: Factorisation | None = None  # None where the penalty, not the rank, decides
    measures: Mapping[str, float | None] = field(default_factory=dict)
    rss: float | None = None  # given where squared error is what the solver is about
    inference: Inference | None = None
    least_squares: bool = False  # whether these are the least-squares coefficients
    converged: bool = True
    history: Array | None = None  # rows of (epoch, loss, coefficients)
    path: Path | None = None
    notes: tuple[Note, ...] = ()
    precision: int = PLAIN  # what multiplying rows by the coefficients takes, where there is no factor
    projection: Projection | None = None  # under the solver's last weights, if it has its own


@dataclass(frozen=True, slots=True)
class Solver:
    kind: str
    title: str
    solve: Callable[[Problem], Solution]
    chosen_by: Mapping[str, tuple[str | bool, ...]]  # the options that ask for it, with their values
    accepts: frozenset[str] = frozenset()  # further options that it obeys
    needs_rows: bool = False  # whether the summary alone is not enough
    is_invariant: bool = False  # whether any other columns with the same span would give the same fit
    folds: Callable[[Options], int] = lambda options: 0
    check: Callable[[Options], None] = lambda options: None
    solve_wide: Callable[[WideProblem], Solution] | None = None  # if it can do with more columns than rows


class Diverged(SlopewiseError):
    """A refusal that holds the first steps of a descent."""

    steps: Solution


class PartsAtFault(SlopewiseError):
    """A refusal about some columns and rows, whose names the fit puts between `before` and the rest."""

    def __init__(
        self, columns: Array, rows: Callable[[Rows], Array], before: str, *after: str | Advice
    ) -> None:
        super().__init__(before, "some terms", *after)
        self.columns, self.rows = columns, rows
