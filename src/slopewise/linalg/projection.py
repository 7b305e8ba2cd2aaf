"""What is taken out of every column before least squares. By default, nothing."""

from dataclasses import dataclass

import numpy as np

from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.kernels import by_code
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowSource
from slopewise.linalg.summary import Summary
from slopewise.linalg.totals import Deferred
from slopewise.linalg.whitening import residuals
from slopewise.support.arrays import Array


@dataclass(frozen=True, slots=True, eq=False)
class Coefficients:
    """Of the columns (1, X), and of each level of any groups that were projected out."""

    values: ExtendedArray
    effects: tuple[Array, ...] = ()

    def linear(self, rows: Rows, precision: int) -> Array:
        """The linear predictor."""
        linear = rows.times(self.values, precision).high
        if not self.effects:
            return linear
        tables, groups = [-effect[None] for effect in self.effects], rows.groups[: len(self.effects)]
        return by_code.demeaned([linear], np.zeros(1, np.intp), np.zeros(1), tables, groups).ravel()

    def __add__(self, step: "Coefficients") -> "Coefficients":
        return Coefficients(self.values + step.values, tuple(map(np.add, self.effects, step.effects)))

    def halved(self) -> "Coefficients":
        return Coefficients(self.values.each(lambda word: word / 2), tuple(each / 2 for each in self.effects))


class Projection:
    """Its methods hold no rows, so it can be sent to a worker."""

    rank = 0  # the degrees of freedom that it uses up
    rank_is_exact = True
    # For each column of groups that it takes out: each level's weight, and which levels can be compared.
    level_weights: tuple[Array, ...] = ()
    components: tuple[Array, ...] = ()
    deferred: Deferred | None = None

    @property
    def sizes(self) -> tuple[int, ...]:
        """How many levels each of those has."""
        return tuple(map(len, self.level_weights))

    def rows(self, rows: Rows) -> Rows:
        return rows

    def in_blocks(self, rows: Rows) -> Rows:
        """As `rows`, but scattered blocks may stay as they are, and still owe their `deferred` effects."""
        return rows

    def finished(self, in_blocks: Rows) -> Rows:
        """With any `deferred` effects taken out, which fills in every column."""
        return in_blocks

    def residuals(self, in_blocks: Rows, coefficients: ExtendedArray, precision: int) -> Array:
        return residuals(in_blocks, coefficients, precision)

    def source(self, source: RowSource) -> RowSource:
        return source

    def summary(self, given: Summary) -> Summary:
        """Of the projected rows."""
        return given

    def under(self, source: RowSource) -> "Projection":
        """The projection for the same predictors with other weights and another response."""
        return self

    def narrowed(self, columns: Array) -> "Projection":
        """The projection of some of the columns (1, X, y), the ones first."""
        return self

    def leverage(self, rows: Rows) -> Array | float:
        """Its own share of each row's leverage."""
        return 0.0

    def restored(self, combinations: ExtendedArray, of_response: float = 1.0) -> Coefficients:
        """A fit to the projected rows as a fit to the rows as given; a null direction has no response."""
        return Coefficients(combinations)

    def clustered_rank(self, source: RowSource, clusters: int) -> int:
        """What it counts for in the small-sample correction of clustered errors."""
        return 0


NO_PROJECTION = Projection()
