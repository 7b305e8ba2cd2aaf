"""The value of a predictor that gives a response: reading a calibration curve backwards.

The estimate is where the curve meets the reading, and the interval where the band for a new reading
does (Fieller's method). Each is bracketed on a grid that reaches far beyond the data, and then refined.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from slopewise.design.evaluation import evaluate
from slopewise.families.links import IDENTITY
from slopewise.formula.tree import Column, Expression, columns_in
from slopewise.model.augmentation import error_variances
from slopewise.model.distributions import critical_value
from slopewise.model.matching import matched, roles_to_predict
from slopewise.model.model import Model
from slopewise.model.prediction import Status, extrapolates, predict_batch
from slopewise.questions.from_rows import slopes_in, with_columns
from slopewise.questions.roots import root_between
from slopewise.questions.variables import Variable, Variables
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import making_way, named
from slopewise.table.base import Table, rereading
from slopewise.table.batch import Batch, Role

STEPS_WITHIN, ROWS_AT_ONCE = 256, 1024


def unknown_in(variables: Variables, table: Table, name: str | None) -> Variable:
    """The one that is named; or else the one number that the rows lack, or the model's only one."""
    numbers = [each for each in variables.in_terms if each.is_number and each.category is None]
    absent = [each for each in numbers if each.column and table.find(each.column.name) is None]
    chosen = [variables.named(name)] if name is not None else absent or numbers
    if not numbers or chosen[0] not in numbers:
        raise SlopewiseError("invert solves for a predictor that is a number, not for a category.")
    if len(chosen) > 1:
        raise SlopewiseError(
            f"Which of {named(each.name for each in chosen)} is unknown? Name it with ",
            Advice("variable"),
            ", and give the others a value in each row.",
        )
    return chosen[0]


@rereading
def invert(model: Model, table: Table, name: str | None, replicates: int) -> pl.DataFrame:
    variables, design = Variables(model), model.design
    variable = unknown_in(variables, table, name)
    assert variable.column is not None
    if replicates > 1 and model.family.link is not IDENTITY:
        raise SlopewiseError(
            Advice("replicates"), f" does not apply to a {model.family.mean_noun or 'mean'}. Leave it out."
        )
    others = {name: role for name, role in roles_to_predict(model).items() if name != variable.column.name}
    weighing = design.roles_in(design.formula.weights)
    weighing.pop(variable.column.name, None)
    weights = design.formula.weights if all(map(table.find, weighing)) else None
    others |= weighing if weights else {}
    numbers: dict[str, Role] = {each.name: "number" for each in columns_in(design.formula.response)}
    curve = _Curve(model, variables, variable.column, replicates, weights, is_shared=not others)
    # The response of a family is asked for as a mean, though it was fitted as labels.
    as_numbers = replace(design, kinds={**design.kinds, **dict.fromkeys(numbers, "number")})
    frames = []
    for frame, batch in matched(replace(model, design=as_numbers), table, others | numbers).with_rows(
        others | numbers, False
    ):
        starts = range(0, batch.count or 1, ROWS_AT_ONCE)
        with np.errstate(all="ignore"):
            found = pl.concat(
                pl.DataFrame(
                    curve.solved(batch.take(np.arange(at, min(at + ROWS_AT_ONCE, batch.count)))),
                    nan_to_null=True,
                )
                for at in starts
            )
        frames.append(
            pl.DataFrame([*map(pl.Series.alias, frame, making_way(frame.columns, found.columns)), *found])
        )
    return pl.concat(frames)


@dataclass(frozen=True, eq=False)
class _Curve:
    model: Model
    variables: Variables
    column: Column
    replicates: int
    weights: Expression | None
    is_shared: bool  # whether every row has the same curve

    @cached_property
    def ends(self) -> tuple[float, float]:
        return self.variables.range_of(self.column) or (-np.inf, np.inf)

    @cached_property
    def grid(self) -> Array:
        """Even within the data, ever wider beyond them, and ever finer towards zero, where a log ends."""
        low, high = self.ends if np.isfinite(self.ends[0]) else (-1.0, 1.0)
        beyond = (high - low or 1.0) * np.append(2.0 ** np.arange(-7, 4, 0.5), 4.0 ** np.arange(2, 16))
        small = min(abs(low), abs(high)) * 8.0 ** -np.arange(1, 16) * np.sign(high)
        return np.unique(
            np.r_[np.linspace(low, high, STEPS_WITHIN + 1), low - beyond, high + beyond, small, 0.0]
        )

    def _with(self, batch: Batch, x: Array) -> Batch:
        return self.model.design.filling.filled(with_columns(batch, {self.column.name: x}))

    def at(self, batch: Batch, x: Array, with_band: bool = True) -> tuple[Array, Array]:
        """The linear predictor, and the standard deviation of a reading about it."""
        model, batch = self.model, self._with(batch, x)
        predicted = predict_batch(model, batch)
        linear = predicted.linear + 0 * x  # a blank x may have been filled
        if not with_band or model.covariance is None or model.whitening is None or model.effects:
            return linear, x * np.nan
        variances = model.covariance.of_rows(predicted.rows, model.whitening) ** 2 + 0 * x
        if model.family.link is IDENTITY:
            variances += error_variances(model, predicted.rows, self._weights_of(batch)) / self.replicates
        return linear, np.sqrt(variances)

    def _slopes(self, batch: Batch, x: Array) -> Array:
        blocks = self.variables.blocks_with[self.column]
        return slopes_in(self.model, self._with(batch, x), blocks, self.column)

    def _weights_of(self, batch: Batch) -> Array:
        if self.weights is None:
            return np.full(batch.count, np.nan if self.model.design.weights else 1.0)
        return evaluate(self.weights, batch, self.model.design, False).high

    def _on_grid(self, batch: Batch) -> list[Array]:
        rows, size = np.arange(min(1, batch.count) if self.is_shared else batch.count), len(self.grid)
        found = self.at(batch.take(np.repeat(rows, size)), np.tile(self.grid, len(rows)))
        return [each.reshape(len(rows), size) for each in found]

    def solved(self, batch: Batch) -> dict[str, Array | pl.Series]:
        model, grid, design = self.model, self.grid, self.model.design
        reading = model.family.link.linear(evaluate(design.formula.response, batch, design, False).high)
        critical = critical_value(model.options.level, model.covariance.df if model.covariance else None)

        def gap(x: Array) -> Array:
            return np.asarray(self.at(batch, x, False)[0] - reading)

        def excess(x: Array) -> Array:
            """Above zero where the band misses the reading."""
            linear, deviation = self.at(batch, x)
            return np.asarray(np.abs(linear - reading) - critical * deviation)

        linear, deviations = self._on_grid(batch)
        gaps = linear - reading[:, None]
        x, other = self._roots(gap, *self._through_the_turn(batch, gap, gaps))
        excesses = np.abs(gaps) - critical * deviations
        predicted = predict_batch(model, self._with(batch, x))
        se = self.at(batch, x)[1] / np.abs(self._slopes(batch, x))
        (lower, is_open_below), (upper, is_open_above) = (
            self._end(excess, excesses, x, side) for side in (-1, 1)
        )
        is_open = (is_open_below | is_open_above) & ~np.isnan(se)
        # The band of a slope that may be zero holds the reading again far out on the other side.
        lower[is_open & (excesses[:, 0] < 0)], upper[is_open & (excesses[:, -1] < 0)] = -np.inf, np.inf

        usual = predict_batch(model, self._with(batch, np.full(batch.count, np.median(grid)))).status
        faults = [
            *[
                (each.name, np.isnan(linear).all(axis=1) & (usual == each))
                for each in Status
                if each > 1 and usual is not None
            ],
            (
                "missing",
                np.any([batch.blanks(each.name) for each in columns_in(design.formula.response)], axis=0),
            ),
            ("no_solution", np.isnan(x)),
            ("two_answers", ~np.isnan(other)),
            ("unbounded", is_open),
            (
                "extrapolated",
                extrapolates(model, predicted.rows, self._with(batch, x)) & ~self._is_at_an_end(x)
                | (self._beyond(x) > 0),
            ),
            ("no_weight", ~(self._weights_of(self._with(batch, x)) > 0) & (model.family.link is IDENTITY)),
        ]
        status = np.select([rows for _, rows in faults], [name for name, _ in faults], "ok")
        return {
            "estimate": x,
            "se": se,
            "lower": np.where(np.isnan(se), np.nan, np.where(se == 0, x, lower)),
            "upper": np.where(np.isnan(se), np.nan, np.where(se == 0, x, upper)),
            "other": other,
            "status": pl.Series(status.tolist(), dtype=pl.String),
        }

    def _is_at_an_end(self, x: Array) -> Array:
        width = np.nan_to_num(self.ends[1] - self.ends[0], posinf=0.0)
        return np.asarray(np.isclose(x[:, None], self.ends, rtol=1e-15, atol=1e-12 * width).any(axis=1))

    def _beyond(self, x: Array) -> Array:
        """How far outside the data, unless only by rounding."""
        return np.where(
            self._is_at_an_end(x), 0.0, np.maximum(0.0, np.maximum(self.ends[0] - x, x - self.ends[1]))
        )

    def _through_the_turn(
        self, batch: Batch, gap: Callable[[Array], Array], gaps: Array
    ) -> tuple[Array, Array]:
        """Each row's grid and gaps, with a point moved to the peak or trough that comes nearest the reading.

        Otherwise the two roots beside a peak could share a cell, whose ends would show neither.
        """
        grids, gaps = np.tile(self.grid, (len(gaps), 1)), gaps.copy()
        inner, signs = np.abs(gaps[:, 1:-1]), np.where(gaps[:, 1:-1] > 0, 1, -1)
        turns = (signs * gaps[:, :-2] > inner) & (signs * gaps[:, 2:] >= inner)
        if not turns.any():
            return grids, gaps
        at = 1 + np.where(turns, inner, np.inf).argmin(axis=1)
        low, high = np.where(turns.any(axis=1), self.grid[at - 1], np.nan), self.grid[at + 1]
        turn = root_between(partial(self._slopes, batch), low, high)
        rows = np.flatnonzero((low < turn) & (turn < high))
        grids[rows, at[rows]], gaps[rows, at[rows]] = turn[rows], gap(turn)[rows]
        return grids, gaps

    def _roots(self, gap: Callable[[Array], Array], grids: Array, gaps: Array) -> tuple[Array, Array]:
        """The first root within the data, or else the nearest to them; and any second one within."""
        grid, rows = self.grid, np.arange(len(gaps))
        crosses = ((gaps[:, 1:] > 0) != (gaps[:, :-1] > 0)) & np.isfinite(gaps[:, 1:] + gaps[:, :-1])
        distances = np.where(crosses, self._beyond((grid[1:] + grid[:-1]) / 2), np.inf)
        roots = []
        for _ in range(2):
            cell = distances.argmin(axis=1)
            start = np.where(np.isfinite(distances[rows, cell]), grids[rows, cell], np.nan)
            root = root_between(gap, start, grids[rows, cell + 1])
            rise = np.abs(gaps[rows, cell + 1] - gaps[rows, cell])
            is_root = np.abs(gap(root)) <= rise  # the sign changes at a pole too
            roots.append(np.where(is_root, root, np.nan))
            distances[rows, cell] = np.inf
        first, second = roots
        is_nearer = self._beyond(second) < self._beyond(first)
        is_within = (self._beyond(second) == 0) & (self._beyond(first) == 0)
        return np.where(is_nearer, second, first), np.where(is_within, second, np.nan)

    def _end(
        self, excess: Callable[[Array], Array], excesses: Array, x: Array, side: int
    ) -> tuple[Array, Array]:
        """Where the band first leaves the reading on one side, and whether it never does."""
        grid, excesses = self.grid[::side], excesses[:, ::side]
        misses = (side * (grid - x[:, None]) > 0) & (excesses > 0)
        cell, is_open = misses.argmax(axis=1), ~misses.any(axis=1)
        inner = side * np.maximum(side * x, side * grid[cell - 1])
        end = root_between(excess, np.where(is_open, np.nan, inner), grid[cell])
        last = np.isfinite(excesses)[:, ::-1].argmax(axis=1)  # a curve may stop, as a logarithm does
        return np.where(is_open, np.where(last > 0, grid[-1 - last], side * np.inf), end), is_open
