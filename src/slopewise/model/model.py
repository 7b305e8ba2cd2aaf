"""A fitted model, as a plain frozen value."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from slopewise.design.design import Design
from slopewise.design.observations import Observations
from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.moments import Moments
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import PLAIN
from slopewise.linalg.sources import RowSource
from slopewise.options import Options
from slopewise.solvers.protocol import Path
from slopewise.support.arrays import Array
from slopewise.support.level import Level
from slopewise.support.notes import Note
from slopewise.table.sample import Sample


@dataclass(frozen=True, slots=True, eq=False)
class LinearPredictor:
    """The coefficients, laid out for the columns (1, X), with 0 where a column has none."""

    coefficients: ExtendedArray
    kept: Array  # the columns that have one
    null: ExtendedArray | None = None  # for each aliased column, a combination that was zero on every row
    whitener: ExtendedArray | None = None  # makes the kept columns orthonormal
    precision: int = PLAIN  # what multiplying rows by these takes
    residual_precision: int = PLAIN


@dataclass(frozen=True, slots=True, eq=False)
class Covariance:
    """Of the whitened coefficients: `scale`² times `middle`, or times the identity.

    Rounded to float64 for the columns as given, it would lose all its digits on a hard design.
    """

    scale: float
    df: int | None  # of tests and intervals; None for the normal distribution
    middle: Array | None = None
    blind: Array | None = None  # directions along which the variance is unknown

    def deviations(self, whitened: Array) -> Array:
        """The standard deviation of each row's combination of coefficients; NaN where undefined."""
        squares = np.einsum("ij,ij->i", whitened, whitened)
        if self.middle is not None:
            variances = np.einsum("ji,ij->i", self.middle @ whitened.T, whitened)
            variances[variances < 0] = np.nan
            if self.blind is not None:
                variances[np.square(whitened @ self.blind).sum(axis=1) > 1e-16 * squares] = np.nan
            squares = variances
        deviations: Array = self.scale * np.sqrt(squares)
        return deviations


@dataclass(frozen=True, eq=False)
class Effect:
    """One absorbed column. `values` has each level's effect, then its part in each null direction."""

    name: str
    levels: tuple[Level, ...]
    values: Array
    components: Array
    mean: float  # over the rows of the fit

    @cached_property
    def codes(self) -> dict[Level, int]:
        return {level: code for code, level in enumerate(self.levels)}


@dataclass(frozen=True, slots=True)
class Check:
    """One verdict on whether to trust a fit."""

    ok: bool
    statistic: float | None
    p: float | None
    message: str


@dataclass(frozen=True, slots=True, eq=False)
class TrainingData:
    """The rows that a model was fitted on. It is never saved."""

    observations: Observations
    sample: Sample
    solved_on: RowSource  # the observations, with any absorbed effects swept out
    sweep: Callable[[Rows], Rows] = lambda rows: rows
    effect_leverage: Callable[[Rows], Array] | None = None


@dataclass(frozen=True, eq=False)
class Model:
    kind: str
    formula: str
    options: Options
    design: Design
    predictor: LinearPredictor
    covariance: Covariance | None
    moments: Moments  # of the columns as given
    statistics: Mapping[str, float | None]
    notes: tuple[Note, ...]
    converged: bool = True
    is_least_squares: bool = False
    history: Array | None = None
    path: Path | None = None
    effects: tuple[Effect, ...] = ()
    within: Moments | None = None  # of the columns with the effects swept out
    checks: Mapping[str, Check] | None = None  # the verdicts, where they were saved
    training: TrainingData | None = field(default=None, repr=False)

    @property
    def has_intercept(self) -> bool:
        return self.design.formula.intercept and not self.effects

    @cached_property
    def terms(self) -> dict[str, int]:
        """The column of each term that is reported."""
        return {name: at for at, name in enumerate(self.design.names) if at or self.has_intercept}

    @cached_property
    def aliased(self) -> list[str]:
        if len(self.predictor.kept) == len(self.terms):
            return []
        kept = set(self.predictor.kept.tolist())
        return [name for name, at in self.terms.items() if at not in kept]

    @property
    def is_logistic(self) -> bool:
        return self.design.outcomes is not None

    @property
    def solved_moments(self) -> Moments:
        return self.within or self.moments

    @cached_property
    def without_training(self) -> "Model":
        """The model alone, to send to a worker or to keep after its data are gone."""
        return replace(self, training=None)
