"""A fitted model, as a plain frozen value."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

from slopewise.design.design import Design
from slopewise.design.levels import columns_in_place
from slopewise.design.observations import Observations
from slopewise.families.protocol import Family
from slopewise.linalg.marginals import Marginals
from slopewise.linalg.moments import Moments
from slopewise.linalg.projection import NO_PROJECTION, Projection
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowSource
from slopewise.linalg.whitening import Whitening
from slopewise.model.covariance import Covariance
from slopewise.model.predictor import LinearPredictor
from slopewise.model.spread import Spread
from slopewise.model.verdict import Check
from slopewise.options import Options
from slopewise.solvers.protocol import Path
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level
from slopewise.support.notes import Note
from slopewise.table.batch import Batch
from slopewise.table.sample import Sample

if TYPE_CHECKING:
    from slopewise.model.timeline import Timeline

# For each zoned column whose clock a term reads: some times, each with how far it was ahead of UTC, in days.
Zones: TypeAlias = dict[str, tuple[tuple[float, float], ...]]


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


@dataclass(frozen=True, slots=True, eq=False)
class TrainingData:
    """The rows that a model was fitted on. They are never saved."""

    observations: Observations
    sample: Sample
    projection: Projection = NO_PROJECTION

    @property
    def projected(self) -> RowSource:
        return self.projection.source(self.observations)

    def rows_of(self, batch: Batch) -> Rows:
        """Some of the sample's rows, after the projection."""
        return self.projection.rows(self.observations.reader.encoded(batch, True))


@dataclass(frozen=True, eq=False)
class Model:
    kind: str
    formula: str
    options: Options
    design: Design
    predictor: LinearPredictor
    covariance: Covariance | None
    moments: Moments | Marginals  # of the columns before any projection
    statistics: Mapping[str, float | None]
    notes: tuple[Note, ...]
    converged: bool = True
    is_least_squares: bool = False
    history: Array | None = None
    path: Path | None = None
    effects: tuple[Effect, ...] = ()
    within: Moments | None = None  # and after it
    spread: Spread | None = None  # where the errors are wider in some rows than in others
    checks: Mapping[str, Check] | None = None  # the verdicts, where they were saved
    first_stage_f: Mapping[str, float | None] = field(default_factory=dict)  # by instrumented term
    timeline: "Timeline | None" = None  # these two are filled in when the rows are let go
    zones: Zones = field(default_factory=dict)
    training: TrainingData | None = field(default=None, repr=False)

    @property
    def has_intercept(self) -> bool:
        return self.design.formula.intercept and not self.effects

    @cached_property
    def terms(self) -> dict[str, int]:
        """The column of each term that is reported. A base that gave way is in its place among the levels."""
        names = self.design.names
        columns = list(range(len(names)))
        for block in self.design.blocks if self.bases else ():
            if any(at in block.columns for at in self.bases):
                columns[block.columns.start : block.columns.stop] = columns_in_place(self.design, block)
        return {names[at]: at for at in columns[not self.has_intercept :]}

    @cached_property
    def aliased(self) -> list[str]:
        if len(self.predictor.kept) == len(self.terms):
            return []
        kept = set(self.predictor.kept.tolist())
        return [self.design.names[at] for at in sorted(self.terms.values()) if at not in kept]

    @cached_property
    def bases(self) -> list[int]:
        """The columns of named base levels that are aliased: zero by the user's own choice."""
        named = self.design.columns.giving_way if self.predictor.null is not None else ()
        return [at for at in named if at not in self.predictor.kept]

    @property
    def family(self) -> Family:
        return self.design.family

    @cached_property
    def whitening(self) -> Whitening | None:
        whitener = self.predictor.whitener
        return Whitening.about(self.solved_moments, whitener, self.predictor.precision) if whitener else None

    @cached_property
    def reported(self) -> LinearPredictor:
        """The predictor for the terms as they are written, none of them about a centre."""
        centring = self.design.centring
        return self.predictor if centring is None else self.predictor.converted(centring.conversion)

    @property
    def solved_moments(self) -> Moments:
        """The cross-products, after any projection."""
        if isinstance(self.moments, Marginals):
            raise SlopewiseError(
                "That takes the products of every pair of columns, which a fit with more columns than rows "
                "does not keep. Fit fewer columns."
            )
        return self.within or self.moments

    @cached_property
    def without_training(self) -> "Model":
        """The model alone, to send to a worker or to keep after its data are gone."""
        return replace(self, training=None)
