"""What the checks look at: the kept rows, and their residuals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slopewise.checks.span import Dummies, Span, about_their_means
from slopewise.design.evaluation import evaluate
from slopewise.formula.tree import Call, Column, Expression, Number
from slopewise.linalg.projection import Projection
from slopewise.linalg.rows import Rows
from slopewise.model.model import Model, TrainingData
from slopewise.model.spread import spread_of
from slopewise.questions.influence import Influence
from slopewise.support.arrays import Array
from slopewise.table.batch import Batch

FEWEST_DEGREES_OF_FREEDOM = 3
MOST_REGRESSORS, MOST_FILLED_IN = 100, 30
DOUBTFUL_VARIANCE = 0.25  # of a residual's own


@dataclass(frozen=True, slots=True, eq=False)
class Grouping:
    """The levels of an absorbed column, or of a block of the design."""

    name: str
    column: str | None  # of the data, if the levels are just its values
    codes: Array  # of the levels that these rows have
    values: Array | None = None  # what the dummies are multiplied by

    def dummies(self, roots: Array) -> Dummies:
        return Dummies.of(self.codes, roots if self.values is None else roots * self.values)


@dataclass(eq=False)
class LeastLeverage(Projection):
    """What a row surely owes to absorbed effects: its share of its smallest level.

    That is exact for one absorbed column. With several, an estimate that erred upwards would magnify an
    ordinary residual into an outlier.
    """

    level_weights: tuple[Array, ...]

    def shares(self, rows: Rows) -> Array:
        levels = zip(self.level_weights, rows.groups, strict=False)
        return np.array([np.zeros(rows.count), *[rows.w / weights[codes] for weights, codes in levels]])[1:]

    def leverage(self, rows: Rows) -> Array | float:
        return self.shares(rows).max(axis=0) if self.level_weights else 0.0


@dataclass(frozen=True, eq=False)
class Residuals:
    model: Model
    training: TrainingData

    @cached_property
    def batch(self) -> Batch:
        return self.training.sample.batch()

    @property
    def is_whole(self) -> bool:
        return self.training.sample.depth == 0

    @cached_property
    def given(self) -> Rows:
        """Before any effects are absorbed."""
        return self.training.observations.reader.encoded(self.batch, True)

    @cached_property
    def rows(self) -> Rows:
        return self.training.projection.rows(self.given)

    @cached_property
    def influence(self) -> Influence:
        return Influence.of(self.model, LeastLeverage(self.training.projection.level_weights))

    @cached_property
    def measures(self) -> dict[str, Array]:
        return self.influence.measure(self.rows)

    @cached_property
    def roots(self) -> Array:
        return np.sqrt(self.rows.w)

    @cached_property
    def errors(self) -> Array:
        """Residuals on the scale where all rows should have the same spread."""
        errors: Array = self.roots * self.measures["residual"]
        return errors

    @cached_property
    def fitted(self) -> Array:
        fitted: Array = self.given.y - self.measures["residual"]
        return fitted

    @cached_property
    def shares(self) -> Array:
        """Each row's share of the weight of its level, for each absorbed column."""
        return LeastLeverage(self.training.projection.level_weights).shares(self.rows)

    @cached_property
    def free(self) -> Array:
        """Each residual's variance as a share of its error's; with several absorbed columns, a bound."""
        free: Array = np.maximum(1 - self.measures["leverage"], 1e-6)
        return free

    @cached_property
    def comparable(self) -> Array:
        """The rows that keep a known part of their error, so that their residuals have one scale."""
        comparable: Array = self.free > 1e-4
        if len(self.shares) > 1:
            doubt = self.shares.sum(axis=0) - self.shares.max(axis=0)
            doubt -= (len(self.shares) - 1) * self.rows.w / self.model.moments.weight
            comparable &= doubt <= DOUBTFUL_VARIANCE * self.free
            comparable &= np.abs(self.errors) > 1e-7 * self.errors.std()  # a row that alone links two levels
        return comparable

    def standardised(self, errors: Array) -> Array:
        standardised: Array = errors / np.sqrt(self.free)
        return standardised

    def local_spread(self, sizes: Array) -> Array | None:
        """Each row's standard deviation, where the standardised `sizes` clearly follow the predictors."""
        spread = spread_of(
            self.given.take(np.flatnonzero(self.comparable)),
            sizes[self.comparable],
            self.model.predictor.coefficients.high,
        )
        return None if spread is None else np.maximum(spread.of(self.given), 1e-6 * sizes.mean())

    @cached_property
    def powers(self) -> dict[Expression, set[int]]:
        """Each number that the terms are made of, with those of its powers that are terms."""
        powers: dict[Expression, set[int]] = {}
        for block in self.model.design.blocks:
            for number in block.numbers:
                match number:
                    case Call(_, (base, *_), column=str()):  # one of several columns made from it
                        power = 0
                    case Call("^", (base, Number(exponent))) if exponent.is_integer():
                        power = int(exponent)
                    case base:
                        power = 1
                powers.setdefault(base, set()).update([power] if power > 0 and len(block.term) == 1 else [])
        return powers

    @cached_property
    def numbers(self) -> Array:
        """The values of each of `powers`."""
        values = [evaluate(each, self.batch, self.model.design, False).high for each in self.powers]
        return np.reshape(values, (-1, self.rows.count))

    @cached_property
    def absorbed(self) -> list[Grouping]:
        named = zip(self.model.options.absorb, self.rows.groups, strict=False)
        return [
            Grouping(name, None if name in self.model.design.formula.crossed else name, _renumbered(codes))
            for name, codes in named
        ]

    @cached_property
    def clusters(self) -> list[Array]:
        return list(map(_renumbered, self.rows.groups[len(self.absorbed) :]))

    @cached_property
    def categories(self) -> list[Grouping]:
        blocks, found = [block for block in self.model.design.blocks if block.categories], []
        for block, coded in zip(blocks, self.given.coded, strict=True):
            labels = block.categories[0].values
            column = labels.name if len(block.term) == 1 and isinstance(labels, Column) else None
            values = None if coded.values is None else coded.values.high
            found.append(Grouping(block.name, column, _renumbered(coded.codes), values))
        return found

    @cached_property
    def unfilled(self) -> list[Grouping]:
        """The categories, where they have too many levels for each to be given a column."""
        return self.categories if sum(each.width for each in self.given.coded) > MOST_FILLED_IN else []

    @property
    def has_constant(self) -> bool:
        columns = self.model.design.columns
        return bool(columns.intercept or columns.has_full_category or self.absorbed)

    def regressors(self, rows: Rows) -> Array:
        """The predictors but `unfilled`. On a sample of a very wide design, a few stand in for all."""
        is_short = self.is_whole or self.given.dense_width <= MOST_REGRESSORS
        if is_short and not self.unfilled:
            return self.influence.whitening.rows(rows).T
        numbers = self.given.panel(with_response=False).high[1:]
        return numbers if is_short else np.vstack([self.fitted, numbers[:MOST_REGRESSORS]])

    @cached_property
    def columns(self) -> Array:
        columns = self.regressors(self.given)
        return with_constant(columns) if self.has_constant else columns

    def span_of(self, kept: Array | float) -> Span:
        """Of the predictors and effects. A sample has too few rows for the levels of some groupings."""
        roots, dummies, room = self.roots * kept, [], np.inf if self.is_whole else self.rows.count / 2
        for each in (grouping.dummies(roots) for grouping in (*self.absorbed, *self.unfilled)):
            if each.count <= room:
                dummies.append(each)
                room -= each.count
        return Span.of(self.columns * roots, dummies)

    @cached_property
    def span(self) -> Span:
        return self.span_of(1.0)

    @property
    def df(self) -> int:
        return self.influence.df_resid if self.is_whole else self.rows.count - self.span.rank


def with_constant(columns: Array) -> Array:
    return np.vstack([np.ones(columns.shape[1]), about_their_means(columns)])


def _renumbered(codes: Array) -> Array:
    return np.unique(codes, return_inverse=True)[1]


@dataclass(frozen=True, slots=True, eq=False)
class Remainder:
    """The residuals once faults already reported are set aside, so that one fault raises one alarm."""

    errors: Array
    ordinary: Array  # which rows are not outliers
    is_exact: bool = False  # next to nothing is left
    correlation: float = 0.0  # of neighbouring errors, where that was reported

    @staticmethod
    def of(residuals: Residuals, errors: Array | None = None, ordinary: Array | None = None) -> "Remainder":
        errors = residuals.errors if errors is None else errors
        ordinary = np.ones(len(errors), bool) if ordinary is None else ordinary
        is_exact = np.linalg.norm(errors[ordinary]) <= 0.01 * np.linalg.norm(residuals.errors[ordinary])
        return Remainder(errors, ordinary, bool(is_exact))
