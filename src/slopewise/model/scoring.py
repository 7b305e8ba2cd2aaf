"""How well a model predicts some rows."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from slopewise.design.screening import refuse_incomputable, screen
from slopewise.model.matching import matched
from slopewise.model.model import Model
from slopewise.model.prediction import predict_batch, roles_to_judge
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, figure, named, quoted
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
}


@dataclass(frozen=True, slots=True)
class Score:
    """Every row counts equally. Measures that do not suit the model are None."""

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

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {
            "folds": [fold.to_dict() for fold in self.folds],
            "notes": [asdict(note) for note in self.notes],
        }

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
class Tally:
    """Sums that make a score, and that merge. For AUC it keeps each row's log odds."""

    count: int = 0
    left_out: int = 0
    mean: float = 0.0
    total_squares: float = 0.0
    squares: float = 0.0
    absolutes: float = 0.0
    log_odds: tuple[tuple[Array, Array], ...] = ()  # of the rows without the event, and with it

    def __add__(self, other: "Tally") -> "Tally":
        count, gap = self.count + other.count, other.mean - self.mean
        share = other.count / (count or 1)
        return Tally(
            count,
            self.left_out + other.left_out,
            self.mean + gap * share,
            self.total_squares + other.total_squares + gap**2 * self.count * share,
            self.squares + other.squares,
            self.absolutes + other.absolutes,
            self.log_odds + other.log_odds,
        )


def tally_errors(actual: Array, errors: Array) -> Tally:
    """Rows whose error is NaN are counted as left out."""
    rows = len(errors)
    if np.isnan(squares := errors @ errors):
        actual, errors = actual[~np.isnan(errors)], errors[~np.isnan(errors)]
        squares = errors @ errors
    if not len(errors):
        return Tally(0, rows)
    centred = actual - actual[0]
    mean = centred.mean()
    centred -= mean
    return Tally(
        len(errors),
        rows - len(errors),
        float(actual[0] + mean),
        float(centred @ centred),
        float(squares),
        float(np.abs(errors).sum()),
    )


def tally_batch(model: Model, batch: Batch) -> Tally:
    design = replace(model.design, weights=None) if model.design.weights else model.design
    usable = screen(batch, design, (), False)[0]
    predicted = predict_batch(model, usable, not model.is_logistic, with_response=True)
    actual, values = predicted.rows.y, predicted.values
    if not np.isfinite(actual).all():
        refuse_incomputable(usable, replace(design, formula=replace(design.formula, terms=())))
    if not model.is_logistic:
        tally = tally_errors(actual, values)
        return replace(tally, left_out=batch.count - tally.count)
    if (neither := (actual != 0) & (actual != 1)).any():
        raise SlopewiseError(
            f"{quoted(design.response_name)} must be {named(design.outcomes or (), last='or')}, as in the "
            "fit, "
            f"but is something else at {usable.locate(int(usable.places[int(neither.argmax())]))}."
        )
    known = ~np.isnan(values)
    count = int(known.sum())
    return Tally(
        count, batch.count - count, log_odds=((values[known & (actual == 0)], values[known & (actual == 1)]),)
    )


def sides_of(tally: Tally) -> tuple[Array, Array]:
    """The sorted log odds of the rows without the event, and of those with it."""
    without, with_event = (np.sort(np.concatenate(side)) for side in zip(*tally.log_odds, strict=True))
    return without, with_event


def score_of(tally: Tally) -> Score:
    n, notes = tally.count, []
    if tally.left_out:
        notes.append(
            Note(
                "not_scored",
                "Left out of the score: "
                f"{counted(tally.left_out, 'row')} with a blank, or that the fit cannot predict.",
            )
        )
    if n == 0:
        return Score(0, left_out=tally.left_out, notes=tuple(notes))
    if not tally.log_odds:
        r2 = 1 - tally.squares / tally.total_squares if tally.total_squares > 0 else None
        if r2 is None:
            notes.append(
                Note("constant_response", "The response never varies in these rows, so R² is undefined.")
            )
        return Score(
            n,
            r2,
            tally.squares / n,
            math.sqrt(tally.squares / n),
            tally.absolutes / n,
            left_out=tally.left_out,
            notes=tuple(notes),
        )
    without, with_event = sides_of(tally)
    pairs = len(without) * len(with_event)
    if not pairs:
        notes.append(Note("one_outcome", "These rows have only one of the outcomes, so AUC is undefined."))
    in_order = (
        without.searchsorted(with_event, "left").sum() + without.searchsorted(with_event, "right").sum()
    ) / 2
    return Score(
        n,
        accuracy=int((without <= 0).sum() + (with_event > 0).sum()) / n,
        auc=float(in_order / pairs) if pairs else None,
        log_loss=float(np.logaddexp(0, without).sum() + np.logaddexp(0, -with_event).sum()) / n,
        left_out=tally.left_out,
        notes=tuple(notes),
    )


@rereading
def tally_table(model: Model, table: Table, only: Callable[[Array], Array] | None = None) -> Tally:
    """`only` picks rows by their places."""
    roles, portable = roles_to_judge(model), model.without_training

    def work(batch: Batch) -> Tally:
        return tally_batch(
            portable, batch if only is None else batch.take(np.flatnonzero(only(batch.numbering)))
        )

    return matched(model, table, roles).fold(roles, work, Tally.__add__)


def scored(tally: Tally, table: Table) -> Score:
    if tally.count == 0:
        raise SlopewiseError(
            f"No row of {table.title} can be scored. "
            "Either there are none, or each has a blank or an unseen level, "
            "or the fit had too few rows to estimate all its terms."
        )
    return score_of(tally)


def score(model: Model, table: Table) -> Score:
    return scored(tally_table(model, table), table)
