"""Maximum likelihood for any family, by iteratively reweighted least squares.

At the linear predictor η, each row has a score u and an information w. Newton's step is the weighted
least-squares fit of u/w on X with weights w, after any projection (McCullagh and Nelder, 1989).
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from slopewise.families.links import LOG
from slopewise.families.protocol import Baseline, Likelihood
from slopewise.linalg.demeaning import Demeaning
from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.factorisation import Factorisation, precision_for
from slopewise.linalg.moments import centre_of, cross_products, merge
from slopewise.linalg.projection import Coefficients, Projection
from slopewise.linalg.reweighting import Reweighting, Working, from_rows
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import ChangedRows, RowsInMemory, RowSource
from slopewise.linalg.summary import Summary
from slopewise.linalg.whitening import Whitening
from slopewise.solvers.baseline import baseline_of
from slopewise.solvers.protocol import STANDARD_ERRORS, Inference, Problem, Solution, Solver
from slopewise.solvers.separation import refuse_if_separating
from slopewise.support.advice import Advice
from slopewise.support.arrays import EPSILON, Array
from slopewise.support.errors import SlopewiseError

MOST_STEPS, MOST_HALVINGS = 400, 200
STEPS_BEFORE_SUSPICION = 8
ROWS_WORTH_A_REHEARSAL = 100_000
WORST_CONDITION_ON_THE_WAY = 1e8


def working_rows(family: Likelihood, rows: Rows, linear: Array, expected: bool = False) -> tuple[Rows, float]:
    """The rows with weights w and response u/w, and half their deviance. `linear` lacks their offset."""
    u, w, losses = family.working_values(rows.y, linear if rows.offset is None else linear + rows.offset)
    w = family.expected(w) if expected else w
    if rows.weights is None:
        return rows.reweighted(w, u / w), float(losses.sum())
    return rows.reweighted(rows.weights * w, u / w), float(rows.weights @ losses)


@dataclass(frozen=True, slots=True, eq=False)
class _Point:
    b: Coefficients
    projection: Projection  # under its weights
    loss: float
    pearson: float  # the sum of u²/w
    information: Array  # whitened, as is the score
    score: Array


@dataclass(frozen=True, slots=True, eq=False)
class _Iteration:
    family: Likelihood
    problem: Problem
    source: RowSource
    factor: Factorisation
    whitening: Whitening
    reweighting: Reweighting | None  # for absorbed effects
    expected: bool = False  # which information

    def precision(self, b: Coefficients) -> int:
        """Absorbed effects may have taken out a large constant, which the linear predictor cancels again."""
        moments, own = self.problem.summary.moments, self.whitening.precision
        return max(own, precision_for(b.values.high, moments, moments.weight**0.5)) if b.effects else own

    def working(self, b: Coefficients) -> Working:
        family, precision, expected = self.family, self.precision(b), self.expected
        return lambda rows: working_rows(family, rows, b.linear(rows, precision), expected)

    def first_guess(self, zero: Coefficients, mean: float) -> Coefficients:
        """A step from near each row's own value. From a constant, a level far above it would overshoot."""
        family = self.family

        def working(rows: Rows) -> tuple[Rows, float]:
            linear = np.log(0.9 * rows.y + 0.1 * mean) - (0.0 if rows.offset is None else rows.offset)
            rows = working_rows(family, rows, linear, True)[0]
            return rows.reweighted(rows.weights, rows.y + linear), 0.0

        point = self.at(zero, working)
        whitened = np.linalg.lstsq(point.information, point.score)[0]
        return point.projection.restored(self.whitening.coefficients(whitened))

    def at(self, b: Coefficients, instead: Working | None = None, most_loss: float | None = None) -> _Point:
        working, whitening = instead or self.working(b), self.whitening
        if self.reweighting:
            return _Point(b, *self.reweighting.under(self.source, working, whitening, most_loss))
        return _Point(b, *from_rows(self.problem.projection, self.source, working, whitening))

    def whitened_at(self, point: _Point) -> "_Iteration":
        """Weights can leave the first coordinates ill-conditioned, as when one row is far out and certain."""
        given, working = self.problem.summary, self.working(point.b)
        source = ChangedRows(self.source, lambda rows: working(rows)[0])
        moments = source.fold(lambda rows: cross_products(rows, centre_of(given.moments, rows)), merge)
        factor = point.projection.summary(Summary.of(moments, given.columns, source)).factorise()
        if not np.array_equal(factor.kept, self.factor.kept):
            raise _not_converged(self.family)
        factor = replace(factor, row_precision=max(factor.row_precision, self.whitening.precision))
        return replace(self, factor=factor, whitening=Whitening.of(factor))


def solve(family: Likelihood, problem: Problem) -> Solution:
    factor, moments = problem.least_squares(as_a_start=True), problem.summary.moments
    reweighting = Reweighting(problem.projection) if isinstance(problem.projection, Demeaning) else None
    iteration = _Iteration(
        family, problem, problem.source.cached(), factor, Whitening.of(factor), reweighting
    )
    b = problem.projection.restored(iteration.whitening.coefficients(np.zeros(factor.rank)), 0.0)
    baseline = baseline_of(family, iteration.source, moments)
    b = replace(b, values=start(baseline, problem.summary.columns.intercept, b.values))
    if b.effects and family.link is LOG:
        b = iteration.first_guess(b, float(moments.means().high[-1]))
    if moments.count >= ROWS_WORTH_A_REHEARSAL and problem.sample is not None and not b.effects:
        b = _rehearsed(replace(iteration, source=RowsInMemory((problem.sample(),))), b)
    iteration, best, bread = _newton(iteration, b, problem.summary.allowed_error)
    if family.has_dispersion:
        iteration = replace(iteration, factor=factor, whitening=Whitening.of(factor), expected=True)
        best = iteration.at(best.b)
        bread = _inverted(best.information)[0]
    working, projection = iteration.working(best.b), best.projection
    parameters, dispersion = factor.rank + projection.rank, 1.0
    statistics = family.statistics(best.loss, baseline, parameters)
    if family.has_dispersion and moments.count > parameters:
        statistics["dispersion"] = dispersion = best.pearson / (moments.count - parameters)

    def scores(rows: Rows) -> Rows:
        rows = working(rows)[0]
        return projection.in_blocks(rows).reweighted(rows.weights, rows.w * rows.y)

    return Solution(
        best.b,
        factor.moments,
        iteration.factor,
        statistics,
        inference=Inference(dispersion * bread, scores, bread, normal=not family.has_dispersion),
        projection=projection,
    )


def start(baseline: Baseline, intercept: bool, zeros: ExtendedArray) -> ExtendedArray:
    """The fit with a constant alone, if the model has one."""
    zeros.high[0] = baseline.constant if intercept else 0.0
    return zeros


def _rehearsed(on_sample: _Iteration, b: Coefficients) -> Coefficients:
    """The fit to the sample, which saves the first few passes over all the rows."""
    try:
        return _newton(on_sample, b, 1e-2, STEPS_BEFORE_SUSPICION)[1].b
    except SlopewiseError:  # a sample can lack a level, or be separated, where the whole is not
        return b


def _newton(
    iteration: _Iteration, b: Coefficients, tolerance: float, most_steps: int = MOST_STEPS
) -> tuple[_Iteration, _Point, Array]:
    """Step until η moves by less than `tolerance`, or by its rounding. Also gives the inverse information."""
    point, last_move = iteration.at(b), math.inf
    for count in range(most_steps):
        inverse, condition = _inverted(point.information)
        if condition > WORST_CONDITION_ON_THE_WAY:
            iteration = iteration.whitened_at(point)
            point = iteration.at(point.b)
            inverse, condition = _inverted(point.information)
        whitened = inverse @ point.score
        step = point.projection.restored(iteration.whitening.coefficients(whitened))
        move = _move(iteration, step, whitened)
        is_settled = move <= tolerance or last_move / 2 < move < 1e-9
        if count >= STEPS_BEFORE_SUSPICION and (is_settled or move > last_move / 4):
            # Rows that are ever more certain weigh nothing in `move`, though they hold the others back.
            factor = replace(iteration.factor, row_precision=max(map(iteration.precision, (point.b, step))))
            is_settled &= not refuse_if_separating(
                iteration.family, iteration.source, factor, point.projection, point.b, step
            )
        if is_settled and 8 * EPSILON * condition > tolerance:
            iteration = iteration.whitened_at(point)
            point, last_move = iteration.at(point.b + step), math.inf
            continue
        if is_settled:
            return iteration, replace(point, b=point.b + step), inverse
        point, last_move = _downhill(iteration, point, step, move), move
    raise _not_converged(iteration.family)


def _downhill(iteration: _Iteration, point: _Point, step: Coefficients, move: float) -> _Point:
    """Halve the step until the loss falls. Near the minimum, its rounding would hide that it has."""
    for _ in range(MOST_HALVINGS):
        b = point.b + step
        allowed = point.loss + 1e-12 * abs(point.loss) if move > 1e-7 else math.inf
        with np.errstate(over="ignore", invalid="ignore"):
            if (trial := iteration.at(b, most_loss=allowed if move >= 0.1 else None)).loss <= allowed:
                return trial
        step, move = step.halved(), move / 2
    raise _not_converged(iteration.family)


def _move(iteration: _Iteration, step: Coefficients, whitened: Array) -> float:
    """About how far a step takes η, on the rows that carry information."""
    slopes = float(np.linalg.norm(whitened)) / math.sqrt(iteration.factor.moments.weight)
    return max([slopes, *[float(effect.std()) for effect in step.effects]])


def _inverted(information: Array) -> tuple[Array, float]:
    """The inverse, and roughly the condition number."""
    try:
        inverse = np.linalg.inv(information)
    except np.linalg.LinAlgError:
        return information, math.inf
    largest = [float(np.abs(each.diagonal()).max(initial=0.0)) for each in (inverse, information)]
    return inverse, math.prod(largest)


def _not_converged(family: Likelihood) -> SlopewiseError:
    return SlopewiseError(
        f"The {family.name} fit did not converge: the predictors come close to perfect separation of the "
        "outcomes, or an offset lacks its logarithm. Remove a predictor, or add ",
        Advice("penalty", "ridge"),
        ".",
    )


def solver(family: Likelihood) -> Solver:
    title, chosen_by = f"{family.name.replace('poisson', 'Poisson')} regression", {"family": (family.name,)}
    return Solver(
        family.name,
        title,
        partial(solve, family),
        chosen_by,
        STANDARD_ERRORS | family.options | {"absorb"},
        needs_rows=True,
        is_invariant=True,
    )
