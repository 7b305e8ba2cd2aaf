"""The exact minimum over some kept rows: an interior point first, and then the vertex next to it."""

from dataclasses import dataclass

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.factorisation import EXTENDED_ROWS
from slopewise.linalg.rows import Rows
from slopewise.linalg.whitening import residuals
from slopewise.solvers.kept_rows import KeptRows
from slopewise.solvers.quantile.interior_point import nearly_optimal
from slopewise.solvers.quantile.simplex import nearest_basis, pivoted
from slopewise.solvers.rounding import NEGLIGIBLE, STORED, Rounding, magnitudes, order_statistic
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError

FAR = 1e4  # typical residuals; a row beyond that scores just as much if it is brought in to there
TIED = 1e3  # roundings, as a vertex can magnify those of its basis
MOST_STARTS, MOST_REFINEMENTS, MOST_ROUNDS = 12, 8, 200


@dataclass(frozen=True, slots=True, eq=False)
class Hyperplane:
    """Coefficients, with what it takes to say which side of them a row is on."""

    b: ExtendedArray
    typical: float  # the size of a residual that is not rounding
    tolerance: float  # within which a row is on it
    least: float  # the same, for a row whose own numbers are all far smaller than most
    precision: int

    @staticmethod
    def of(b: ExtendedArray, rows: Rows, rounding: Rounding) -> "Hyperplane":
        noise = rounding.of_inputs(b)
        sizes = np.abs(residuals(rows, b, rounding.precision(b, 16 * noise)))
        if (typical := order_statistic(sizes[sizes > noise], 0.5)) < FAR * noise:
            sizes = np.abs(residuals(rows, b, EXTENDED_ROWS))
            typical = order_statistic(sizes[sizes > noise], 0.5) or noise
        tolerance = min(rounding.allowed * typical, TIED * noise)
        return Hyperplane(b, typical or 1.0, tolerance, rounding.least, rounding.precision(b, tolerance))

    def residuals(self, rows: Rows) -> Array:
        e = residuals(rows, self.b, self.precision)
        if len(near := np.flatnonzero((np.abs(e) <= self.tolerance) & (e != 0))):
            own = TIED * STORED * magnitudes(rows.take(near), self.b.high) + self.least
            e[near[np.abs(e[near]) <= own]] = 0.0
        return e


@dataclass(frozen=True, slots=True, eq=False)
class Vertex:
    plane: Hyperplane
    basis: Array
    scores: Array


@dataclass(frozen=True, slots=True, eq=False)
class Programme:
    """Minimise the loss of the kept rows, less gᵀβ for the rows whose side is taken as known."""

    Z: KeptRows
    tau: float
    g: Array
    rounding: Rounding
    total_weight: float

    def solve(self, start: ExtendedArray) -> Vertex:
        Z, plane = self.Z, Hyperplane.of(start, self.Z.rows, self.rounding)
        # A start that a wild row has dragged away shows too little of the other rows, so start again.
        for _ in range(MOST_STARTS):
            typical = plane.typical
            e = np.clip(plane.residuals(Z.rows) / typical, -FAR, FAR)
            beta, scores = nearly_optimal(Z, e, self.tau, self.g)
            basis = nearest_basis(Z, e - Z.times(beta), 1e-8)
            plane = self._through(basis)
            if plane.typical > typical / FAR:
                break
        return self.finish(Vertex(plane, basis, scores))

    def finish(self, vertex: Vertex) -> Vertex:
        """Pivot until the scores prove the minimum, by residuals found afresh from the rows."""
        plane, basis, scores, is_optimal = vertex.plane, vertex.basis, vertex.scores, False
        for _ in range(MOST_ROUNDS):
            e = plane.residuals(self.Z.rows)
            e[basis] = 0.0
            by_side = np.where(e == 0, scores, self.Z.rows.w * (self.tau - (e < 0)))
            if is_optimal and np.array_equal(by_side, scores):
                return Vertex(plane, basis, scores)
            better, scores, is_optimal = pivoted(
                self.Z, e, self.tau, self.g, basis, by_side, self.total_weight
            )
            if not np.array_equal(better, basis):
                plane, basis = self._through(better), better
        raise not_converged()

    def _through(self, basis: Array) -> Hyperplane:
        """Solved from those rows alone, and refined far past float64, so that ties show as ties."""
        rows, inverse = self.Z.rows.take(basis), np.linalg.inv(self.Z.take(basis))
        b, e = as_extended(np.zeros(rows.width - 1)), rows.y
        for _ in range(MOST_REFINEMENTS if len(basis) else 0):
            b = b + self.Z.whitening.coefficients(inverse @ e)
            clean = self.rounding.without_noise(b, NEGLIGIBLE * float(np.abs(b.high) @ self.rounding.largest))
            e = residuals(rows, clean, EXTENDED_ROWS)
            if (np.abs(e) <= 1e-28 * magnitudes(rows, clean.high)).all():
                b = clean
                break
            if not np.array_equal(clean.high, b.high):
                e = residuals(rows, b, EXTENDED_ROWS)
        return Hyperplane.of(b, self.Z.rows, self.rounding)


def not_converged() -> SlopewiseError:
    return SlopewiseError(
        "The quantile fit did not converge. Remove nearly collinear predictors, or try ",
        Advice("loss", "huber"),
        ".",
    )
