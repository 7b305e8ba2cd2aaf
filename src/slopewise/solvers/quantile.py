"""Quantile regression: minimise Σ weight·r·(τ − [r < 0]) over the residuals r.

A primal-dual interior-point method (Portnoy and Koenker, 1997) comes within rounding of the least
loss. The line is then slid, never uphill, until it passes through as many rows as it has
coefficients, and solved from those rows alone. It keeps about 20 numbers for each row.
"""

import math
from operator import add

import numpy as np
from scipy.special import ndtri

from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.factorisation import Factorisation
from slopewise.linalg.projection import Coefficients
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowSource, gathered
from slopewise.linalg.whitening import Whitening, residuals
from slopewise.options import Options
from slopewise.solvers.protocol import STANDARD_ERRORS, Inference, Problem, Solution, Solver
from slopewise.support.arrays import EPSILON, Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note

MOST_STEPS = 500
GAP = 1e-12  # between the loss and its proven lower bound, relative to the loss
CANDIDATES = 2_000  # the rows nearest the line, among which the vertex is sought


class _Whitened:
    """The whitened design as a matrix to multiply by, whatever batches it lies in."""

    def __init__(self, source: RowSource, factor: Factorisation) -> None:
        self.source, self.factor, self.whitening = source, factor, Whitening.of(factor)
        batches = source.fold(lambda rows: [(rows.places[0], rows.count)] if rows.count else [], add, True)
        starts = np.cumsum([0] + [count for _, count in batches])
        self.starts = {first: start for (first, _), start in zip(batches, starts, strict=False)}

    def part(self, values: Array, rows: Rows) -> Array:
        start = self.starts[rows.places[0]] if rows.count else 0
        return values[start : start + rows.count]

    def errors(self, line: ExtendedArray) -> Array:
        return gathered(self.source, lambda rows: residuals(rows, line, self.factor.residual_precision), True)

    def times(self, whitened: Array) -> Array:
        line = self.whitening.coefficients(whitened)
        return gathered(self.source, lambda rows: rows.times(line, self.whitening.precision).high, True)

    def project(self, values: Array) -> Array:
        total: Array = self.source.fold(
            lambda rows: self.whitening.sums(rows, self.part(values, rows)), add, True
        )
        return total

    def products(self, weights: Array, values: Array) -> tuple[Array, Array]:
        def work(rows: Rows) -> Array:
            return self.whitening.products(rows.reweighted(self.part(weights, rows), self.part(values, rows)))

        total = self.source.fold(work, add, True)
        return total[:, :-1], total[:, -1]

    def rows(self, chosen: Array) -> Array:
        return gathered(
            self.source, lambda rows: self.whitening.rows(rows.take(self.part(chosen, rows))), True
        )


def solve(problem: Problem) -> Solution:
    factor, level = problem.least_squares(), problem.options.quantile or 0.5
    design = _Whitened(problem.source.cached(), factor)
    weights = gathered(design.source, lambda rows: rows.w)
    line = factor.coefficients
    # A wild row inflates the loss, and so loosens the tolerance; clipped, it scores just as hard.
    for _ in range(20):
        errors = design.errors(line)
        reach = 1e4 * (np.median(np.abs(errors)) or np.abs(errors).mean())
        if reach > 0 and factor.rank:
            step = _interior_point(design, np.clip(errors, -reach, reach), weights, level)
            line = line + design.whitening.coefficients(step)
        clipped, after = np.abs(errors) > reach, design.errors(line)
        typical = np.median(np.abs(after))
        settled = typical >= 1e-7 * reach or typical <= EPSILON * _size(line, factor)
        if settled and (np.abs(after - errors)[clipped] < reach).all():
            break
    else:
        raise _not_converged()
    line = _vertex(design, line, weights, level)
    errors = design.errors(line)
    errors[np.abs(errors) <= 8 * EPSILON * _size(line, factor)] = 0.0
    measures = {"quantile": level, "quantile_loss": _loss(errors, weights, level) / weights.sum()}
    inference = _inference(design, line, errors, weights, level)
    note = Note("no_standard_errors", "Too few rows lie off the line to estimate standard errors.", True)
    return Solution(
        Coefficients(line),
        factor.moments,
        factor,
        measures,
        inference=inference,
        notes=() if inference else (note,),
    )


def _size(line: ExtendedArray, factor: Factorisation) -> float:
    """The typical size of what is summed to make a fitted value."""
    return float(np.abs(line.high) @ factor.moments.sizes()[:-1]) / math.sqrt(factor.moments.weight)


def _loss(errors: Array, weights: Array, level: float) -> float:
    return float(weights @ (errors * (level - (errors < 0))))


def _not_converged() -> SlopewiseError:
    return SlopewiseError(
        "The quantile fit did not converge. Remove nearly collinear predictors, or try loss='huber'."
    )


def _interior_point(design: _Whitened, errors: Array, weights: Array, level: float) -> Array:
    """Mehrotra's predictor-corrector steps on the dual: 0 ≤ a ≤ weight, with Zᵀa = (1 − τ)·Zᵀweight."""
    dual, room = (1 - level) * weights, level * weights
    margin = np.abs(errors).mean() / 4
    above, below = np.maximum(errors, 0.0) + margin, np.maximum(-errors, 0.0) + margin
    total, first_gap = np.zeros(design.factor.rank), float(dual @ below + room @ above)
    for _ in range(MOST_STEPS):
        gap = float(dual @ below + room @ above)
        if gap <= GAP * max(level * weights @ above + (1 - level) * weights @ below, 1e-3 * first_gap):
            return total
        lower, upper = below / dual, above / room
        ease, errors = 1 / (lower + upper), above - below
        gram, pull = design.products(ease, errors)
        gram.flat[:: len(gram) + 1] += EPSILON * gram.trace()
        d_dual = ease * (errors - design.times(np.linalg.solve(gram, pull)))
        d_below, d_above = -below - lower * d_dual, upper * d_dual - above
        along = _reach((dual, d_dual), (room, -d_dual))
        across = _reach((below, d_below), (above, d_above))
        hoped = (dual + along * d_dual) @ (below + across * d_below) + (room - along * d_dual) @ (
            above + across * d_above
        )
        centre = (hoped / gap) ** 3 * gap / (2 * len(dual))
        aim_below = (centre - d_dual * d_below) / dual
        aim_above = (centre + d_dual * d_above) / room
        errors += aim_below - aim_above
        step = np.linalg.solve(gram, design.project(ease * errors))
        d_dual = ease * (errors - design.times(step))
        d_below = aim_below - below - lower * d_dual
        d_above = aim_above + upper * d_dual - above
        along = _reach((dual, d_dual), (room, -d_dual))
        across = _reach((below, d_below), (above, d_above))
        dual, room = dual + along * d_dual, room - along * d_dual
        below = below + across * d_below
        above = above + across * d_above
        total = total + across * step
    raise _not_converged()


def _reach(*moves: tuple[Array, Array]) -> float:
    """How much of a step keeps every value above zero."""
    return 0.9995 / max(0.9995, *(-float((change / values).min()) for values, change in moves))


def _vertex(design: _Whitened, line: ExtendedArray, weights: Array, level: float) -> ExtendedArray:
    """A line through as many rows as it has coefficients, with no greater loss."""
    errors, rank = design.errors(line), design.factor.rank
    nearest = min(len(errors), CANDIDATES + 20 * rank)
    chosen = np.abs(errors) <= np.partition(np.abs(errors), nearest - 1)[nearest - 1]
    rows, left = design.rows(chosen), errors[chosen]
    free, through = rows.copy(), []  # what is left of each row, beside those that the line passes through
    for _ in range(rank):
        lengths = np.linalg.norm(free, axis=1)
        movable = np.flatnonzero(lengths > 1e-7 * np.linalg.norm(rows, axis=1))
        if not len(movable):
            return line
        # The loss is flat among optimal lines, so the shortest slide onto another row is free.
        row = movable[np.argmin(np.abs(left[movable]) / lengths[movable])]
        direction = free[row] / lengths[row]
        along = free @ direction
        left = left - left[row] / lengths[row] * along
        free = free - np.outer(along, direction)
        through.append(row)
    vertex = line
    for _ in range(2):
        step = np.linalg.solve(rows[through], design.errors(vertex)[chosen][through])
        vertex = vertex + design.whitening.coefficients(step)
    slack = 8 * EPSILON * _size(line, design.factor) * weights.sum()
    is_optimal = (
        _loss(design.errors(vertex), weights, level) <= _loss(errors, weights, level) * (1 + GAP) + slack
    )
    return vertex if is_optimal else line


def _inference(
    design: _Whitened, line: ExtendedArray, errors: Array, weights: Array, level: float
) -> Inference | None:
    """Powell's sandwich, with a normal kernel and Hall and Sheather's bandwidth."""
    centre = float(ndtri(level))
    density = math.exp(-(centre**2) / 2) / math.sqrt(2 * math.pi)
    half = (1.5 * density**2 / (2 * centre**2 + 1) * float(ndtri(0.975)) ** 2 / len(errors)) ** (1 / 3)
    while half >= min(level, 1 - level):
        half /= 2
    first, third = np.quantile(errors, [0.25, 0.75])
    spread = (
        min(float(errors.std(ddof=1)), (third - first) / 1.34) if len(errors) > design.factor.rank else 0.0
    )
    width = float(ndtri(level + half) - ndtri(level - half)) * spread
    if not width > 0:
        return None
    kernel = weights * np.exp(-((errors / width) ** 2) / 2) / (width * math.sqrt(2 * math.pi))
    bread = np.linalg.inv(design.products(kernel, errors)[0])
    classical = level * (1 - level) * bread @ design.products(weights**2, errors)[0] @ bread
    rounding = 8 * EPSILON * _size(line, design.factor)

    def scores(rows: Rows) -> Rows:
        return rows.reweighted(
            rows.weights,
            rows.w * (level - (residuals(rows, line, design.factor.residual_precision) < -rounding)),
        )

    return Inference(classical, scores, bread)


def check(options: Options) -> None:
    if options.cov in ("hc2", "hc3"):
        raise SlopewiseError(
            f"cov={options.cov!r} needs leverages, which a quantile fit lacks. Use 'hc1', or the default."
        )


SOLVER = Solver(
    "quantile",
    "quantile regression",
    solve,
    {"loss": ("quantile",)},
    STANDARD_ERRORS | {"quantile"},
    needs_rows=True,
    is_invariant=True,
    check=check,
)
