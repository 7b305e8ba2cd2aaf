"""How far each row lies from a least-squares fit, and how hard it pulls on it."""

from dataclasses import dataclass, replace
from operator import add

import numpy as np
import polars as pl

from slopewise.linalg.projection import Projection
from slopewise.linalg.rows import Rows
from slopewise.linalg.whitening import Whitening, residuals
from slopewise.model.model import Model, TrainingData
from slopewise.model.predictor import LinearPredictor
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError

FULL_LEVERAGE = 1 - 1e-10


@dataclass(frozen=True, slots=True, eq=False)
class Influence:
    """What measuring a row takes. It holds no data, so it can be sent to a worker."""

    predictor: LinearPredictor
    whitening: Whitening
    rss: float
    df_resid: int
    parameters: int
    projection: Projection
    rounding: float  # the length of residuals that are no more than the inputs' rounding

    @staticmethod
    def of(model: Model, projection: Projection) -> "Influence":
        predictor, count = model.predictor, model.moments.count
        df_resid = int(model.statistics["df_resid"] or 0)
        rounding = 1e-14 * float(np.abs(np.append(predictor.coefficients.high, 1.0)) @ model.moments.sizes())
        if not model.has_intercept:  # projected rows have no constant left in them
            predictor = replace(
                predictor, coefficients=predictor.coefficients.each(lambda word: np.append(0.0, word[1:]))
            )
        assert model.whitening is not None
        rss = (model.statistics["mse"] or 0.0) * count
        return Influence(predictor, model.whitening, rss, df_resid, count - df_resid, projection, rounding)

    def measure(self, rows: Rows) -> dict[str, Array]:
        errors = residuals(rows, self.predictor.coefficients, self.predictor.residual_precision)
        leverage = rows.w * self.whitening.quadratic_form(None)(rows) + self.projection.leverage(rows)
        free = np.where(leverage > FULL_LEVERAGE, np.nan, 1 - leverage)
        with np.errstate(all="ignore"):
            # Of the residual sum of squares, the share that would go with the row.
            share = rows.w * errors**2 / free / self.rss
            studentized = np.sign(errors) * np.sqrt(
                (self.df_resid - 1 or np.nan) * share / np.maximum(1 - share, 0.0)
            )
            cooks = share * self.df_resid * leverage / free / self.parameters
        return {
            "row": rows.numbers,
            "residual": errors,
            "leverage": np.minimum(leverage, 1.0),
            "cooks": cooks,
            "studentized": studentized,
        }

    def agrees(self, count: int, rss: float) -> bool:
        """Whether rows with these totals can be the ones that were fitted."""
        return count == self.parameters + self.df_resid and bool(
            abs(rss - self.rss) <= 1e-6 * self.rss + self.rounding**2
        )


def influence(model: Model, training: TrainingData | None) -> pl.DataFrame:
    if training is None:
        raise SlopewiseError(
            "A loaded or updated model has no rows. Give influence the rows that it was fitted on."
        )
    if not model.is_least_squares:
        raise SlopewiseError(
            "Leverage and Cook's distance are defined for a least-squares fit, and this fit is not one."
        )
    if len(model.effects) > 1:
        raise SlopewiseError(
            "Exact leverages need a dummy for every level. "
            "Absorb one column, and put the others in the formula with C()."
        )
    diagnostics = Influence.of(model, training.projection)

    def work(rows: Rows) -> list[tuple[dict[str, Array], float]]:
        measures = diagnostics.measure(rows)
        return [(measures, float(rows.w @ measures["residual"] ** 2))]

    parts = training.projected.fold(work, add, True)
    frame = pl.concat([pl.DataFrame(measures, nan_to_null=True) for measures, _ in parts])
    if not diagnostics.agrees(frame.height, sum(rss for _, rss in parts)):
        raise SlopewiseError(
            "influence needs the very rows that the model was fitted on, and these are other rows. "
            "For those, use residuals."
        )
    return frame
