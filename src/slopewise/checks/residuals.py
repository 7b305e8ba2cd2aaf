"""What the checks look at: the kept rows, and their residuals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slopewise.linalg.rows import Rows
from slopewise.model.model import Model, TrainingData
from slopewise.questions.influence import Influence
from slopewise.support.arrays import Array
from slopewise.table.batch import Batch

# Five tests each raise a false alarm at most this often, which leaves clean data in peace.
FALSE_ALARM = 0.01
MOST_REGRESSORS = 100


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
    def rows(self) -> Rows:
        return self.training.rows_of(self.batch)

    @cached_property
    def influence(self) -> Influence:
        return Influence.of(self.model, self.training.projection)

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
        fitted: Array = self.rows.y - self.measures["residual"]
        return fitted

    @cached_property
    def whitened(self) -> Array:
        """The predictors to regress on. On a sample of a very wide design, a few stand in for all."""
        if self.is_whole or len(self.model.predictor.kept) <= MOST_REGRESSORS:
            return self.influence.whitened(self.rows)
        numbers = self.rows.panel(with_response=False).high[1:MOST_REGRESSORS]
        centred = np.column_stack([self.fitted, numbers.T])
        centred -= centred.mean(axis=0)
        return np.column_stack([np.ones(self.rows.count), centred / np.maximum(centred.std(axis=0), 1e-300)])

    @cached_property
    def basis(self) -> Array:
        """Orthonormal columns that span the weighted predictors of these rows."""
        return orthonormal(self.whitened * self.roots[:, None])

    @property
    def df(self) -> int:
        return self.influence.df_resid if self.is_whole else int(self.rows.count - self.basis.shape[1])

    def beyond_predictors(self, values: Array) -> Array:
        left: Array = values - self.basis @ (self.basis.T @ values)
        return left


def orthonormal(columns: Array) -> Array:
    """A basis for columns that are each well scaled, leaving out what is only rounding."""
    values, vectors = np.linalg.eigh(columns.T @ columns)
    real = values > 1e-11 * values.max(initial=0.0)
    basis: Array = columns @ (vectors[:, real] / np.sqrt(values[real]))
    return basis


@dataclass(frozen=True, slots=True, eq=False)
class Remainder:
    """The residuals once faults already reported are set aside, so that one fault raises one alarm."""

    errors: Array
    ordinary: Array  # which rows are not outliers
    is_exact: bool = False  # nothing but rounding is left
