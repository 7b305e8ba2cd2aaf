"""How well a model predicts some rows."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from slopewise.design.screening import refuse_impossible_response, refuse_incomputable, screen
from slopewise.families.protocol import Tally
from slopewise.model.matching import matched
from slopewise.model.model import Model
from slopewise.model.prediction import predict_batch, residuals_of, roles_to_judge
from slopewise.model.pruning import pruned
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, figure
from slopewise.table.base import Table, rereading
from slopewise.table.batch import Batch

NAMES = {
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "mse": "MSE",
    "accuracy": "accuracy",
    "auc": "AUC",
    "log_loss": "log loss",
    "deviance": "mean deviance",
}


@dataclass(frozen=True, slots=True)
class Score:
    """Every row, or every trial, counts equally. Measures that do not suit the model are None."""

    n: int
    r2: float | None = None
    mse: float | None = None
    rmse: float | None = None
    mae: float | None = None
    accuracy: float | None = None
    auc: float | None = None
    log_loss: float | None = None
    left_out: int = 0  # rows that had a blank or could not be predicted
    folds: tuple["Score", ...] = ()
    notes: tuple[Note, ...] = ()
    deviance: float | None = None  # the mean over the rows

    def to_dict(self) -> dict[str, Any]:
        """The score as plain data."""
        notes = [asdict(note) | {"message": str(note.message)} for note in self.notes]
        return asdict(self) | {"folds": [fold.to_dict() for fold in self.folds], "notes": notes}

    def __str__(self) -> str:
        measures = [
            f"{title} {figure(getattr(self, name))}"
            for name, title in NAMES.items()
            if getattr(self, name) is not None
        ]
        return f"{', '.join(measures)} on {counted(self.n, 'row')}" + (
            f" ({self.left_out:,} left out)" if self.left_out else ""
        )


@dataclass(frozen=True, slots=True, eq=False)
class Tallied:
    """The family's own sums over the rows that could be scored, and a count of the others."""

    tally: Tally
    left_out: int

    def __add__(self, other: "Tallied") -> "Tallied":
        return Tallied(self.tally + other.tally, self.left_out + other.left_out)


def tally_usable(model: Model, batch: Batch) -> Tallied:
    """For rows with no blanks."""
    design, predicted = model.design, predict_batch(model, batch, with_response=True)
    y, linear = predicted.rows.y, predicted.linear
    if predicted.status is not None and not np.isfinite(y).all():
        refuse_incomputable(
            batch, replace(design, formula=replace(design.formula, terms=(), offset=None, weights=None))
        )
    refuse_impossible_response(batch, y, design)
    known = slice(None) if predicted.status is None else predicted.status == 0
    trials = None if predicted.rows.trials is None else predicted.rows.trials[known]
    tally = model.family.tally(y[known], linear[known], lambda: residuals_of(model, predicted)[known], trials)
    return Tallied(tally, batch.count - tally.count)


def score_of(tallied: Tallied) -> Score:
    count, left_out = tallied.tally.count, tallied.left_out
    measures, notes = tallied.tally.measures() if count else ({}, [])
    if left_out:
        message = (
            f"Left out of the score: {counted(left_out, 'row')} with a blank, or that the fit cannot predict."
        )
        notes = [Note("not_scored", message), *notes]
    return Score(count, **measures, left_out=left_out, folds=(), notes=tuple(notes))


def scored(tallied: Tallied, table: Table) -> Score:
    if tallied.tally.count == 0:
        raise SlopewiseError(
            f"No row of {table.title} can be scored. "
            "Either there are none, or each has a blank or an unseen level, "
            "or the fit had too few rows to estimate all its terms."
        )
    return score_of(tallied)


@rereading
def score(model: Model, table: Table) -> Score:
    model = pruned(model)
    roles, portable = roles_to_judge(model), model.without_training
    unweighted = replace(model.design, formula=replace(model.design.formula, weights=None, where=None))

    def work(batch: Batch) -> Tallied:
        tally = tally_usable(portable, screen(batch, unweighted, (), False)[0]).tally
        return Tallied(tally, batch.count - tally.count)

    return scored(matched(model, table, roles).fold(roles, work, Tallied.__add__), table)
