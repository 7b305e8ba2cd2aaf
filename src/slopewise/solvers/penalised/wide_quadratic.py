"""The same bowl for more columns than rows. It works on the rows, and forms no p × p matrix."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from slopewise.linalg import shifted
from slopewise.linalg.extended import ExtendedArray, as_extended, joined
from slopewise.linalg.wide import WideRows
from slopewise.solvers.penalised import active_set, homotopy
from slopewise.solvers.penalised.active_set import EXACT, damped_solution
from slopewise.solvers.penalised.quadratic import Bowl, spreads
from slopewise.support.arrays import Array

ALPHAS_AT_ONCE = 10
STEPS_FOR_EACH_FALL = 10  # by a factor of e, on the way to an alpha that is given


@dataclass(frozen=True, slots=True, eq=False)
class _WorkingSet:
    """The curvature among a few columns, held as the rows of `z`."""

    z: Array

    @property
    def largest(self) -> float:
        return float(np.vecdot(self.z, self.z).max(initial=0.0))

    def times(self, b: Array) -> Array:
        product: Array = self.z @ (b @ self.z)
        return product

    def solved(self, active: Array, ridge: float, values: Array) -> Array:
        z = self.z.take(active, axis=0)
        if len(z) <= z.shape[1] or not ridge:
            return damped_solution(z @ z.T, ridge, values)
        by_woodbury: Array = (values - z @ damped_solution(z.T @ z, ridge, values @ z)) / ridge
        return by_woodbury


@dataclass(frozen=True, eq=False)
class WideQuadratic(Bowl):
    """Its standardised, weighted columns are Z = roots·(matrix − offsets)/scales, on the rows `used`."""

    centres: ExtendedArray
    scales: Array
    rows: WideRows
    intercept: bool
    used: Array
    roots: Array
    offsets: Array
    errors: Array  # every row's response, about its centre
    varies: Array  # which columns of Z are not zero
    first: "WideQuadratic | None" = None  # with the same scales, whose products of rows serve this one too

    @staticmethod
    def of(rows: WideRows, weights: Array, intercept: bool) -> "WideQuadratic":
        """Rows of weight zero are left out."""
        means, variances = rows.moments(weights)
        return WideQuadratic(
            scales=spreads(variances, 1.0),
            rows=rows,
            intercept=intercept,
            varies=(variances > 0) | (not intercept),
            **_centred(rows, weights / weights.sum(), means, rows.y, intercept),
        )

    def reweighted(self, shares: Array, y: Array) -> "WideQuadratic":
        """For other weights and another response, with the same scales."""
        means = shares / shares.sum() @ self.rows.matrix
        return replace(
            self, first=self.first or self, **_centred(self.rows, shares, means, y, self.intercept)
        )

    @cached_property
    def response(self) -> Array:
        return np.asarray(self.roots * self.errors[self.used])

    @cached_property
    def target(self) -> Array:  # type: ignore[override]
        return self.slope(self.response)

    def standardised(self, which: slice | Array) -> Array:
        """Some columns, unweighted and on every row."""
        columns = self.rows.columns(which) - self.offsets[which]
        columns *= self.varies[which] / self.scales[which]
        return columns

    def z(self, which: slice | Array) -> Array:
        weighted: Array = self.standardised(which)[self.used] * self.roots[:, None]
        return weighted

    def slope(self, residuals: Array) -> Array:
        """Zᵀ·residuals, or that for each of their rows."""
        spread = np.zeros((*residuals.shape[:-1], len(self.rows.y)))
        spread[..., self.used] = self.roots * residuals
        slope: Array = spread @ self.rows.matrix - spread.sum(axis=-1, keepdims=True) * self.offsets
        slope *= self.varies / self.scales
        return slope

    def fitted(self, slopes: Array) -> Array:
        """On every row, less the response's centre."""
        active = slopes.nonzero()[0]
        b = slopes * self.varies / self.scales
        is_few = 8 * len(active) < len(slopes)
        fitted: Array = (
            self.rows.columns(active) @ b[active] if is_few else self.rows.matrix @ b
        ) - self.offsets @ b
        return fitted

    @cached_property
    def kernel(self) -> Array:
        """The products of every pair of standardised rows."""
        if self.first is None:
            return reduce(add, (each @ each.T for each in map(self.standardised, self.rows.stretches())))
        if not self.intercept:
            return self.first.kernel
        shares = np.square(self.roots) / (self.roots @ self.roots)
        means = shares @ self.first.kernel[self.used]
        return np.asarray(self.first.kernel - means - (means - means[self.used] @ shares)[:, None])

    def moved_to(self, slopes: Array) -> "WideQuadratic":
        return replace(self, errors=self.errors + self.fitted(slopes), first=self.first or self)

    def ridge_duals(self, alphas: Array) -> Array:
        """For each alpha a column a, such that the slopes are Zᵀa."""
        return shifted.solutions(self._weighted_kernel(), self.response, alphas)

    def _weighted_kernel(self) -> Array:
        return np.asarray(self.kernel[self.used][:, self.used] * self.roots * self.roots[:, None])

    def _ridge(self, alpha: float, accuracy: float) -> Array:
        system = self._weighted_kernel() + alpha * np.eye(len(self.used))
        dual = np.linalg.solve(system, self.response)
        if accuracy <= EXACT:  # refined, since the kernel squares the condition
            left = self.response - self.roots * self.fitted(self.slope(dual))[self.used] - alpha * dual
            dual += np.linalg.solve(system, left)
        return self.slope(dual)

    def minimise(self, alpha: float, l1_ratio: float, start: Array, accuracy: float = EXACT) -> Array:
        if l1_ratio == 0:
            return self._ridge(alpha, accuracy)
        if not start.any() and 0 < 2 * alpha * l1_ratio < (largest := np.abs(self.target).max()):
            steps = int(np.log(largest / l1_ratio / alpha) * STEPS_FOR_EACH_FALL)
            *_, (start, _) = self.path(np.geomspace(largest / l1_ratio, alpha, min(steps, 100))[1:], l1_ratio)
        slope = self.slope(self.response - self.roots * self.fitted(start)[self.used])
        return self._sparse_minimum(alpha, l1_ratio, start, slope, accuracy)[0]

    def path(self, alphas: Array, l1_ratio: float) -> Iterator[tuple[Array, Array]]:
        """The slopes and what they fit for each alpha, each search starting from the last."""
        slopes, slope = np.zeros(len(self.target)), self.target
        while len(alphas):
            found = self._followed(alphas[:ALPHAS_AT_ONCE], slopes, slope) if homotopy.suits(l1_ratio) else []
            if not found:
                slopes, slope = self._sparse_minimum(
                    alphas[0], l1_ratio, slopes, slope, active_set.ALONG_A_PATH
                )
                found = [(slopes, self.fitted(slopes), slope)]
            (slopes, _, slope), alphas = found[-1], alphas[len(found) :]
            yield from (each[:2] for each in found)

    def _followed(self, alphas: Array, b: Array, slope: Array) -> list[tuple[Array, Array, Array]]:
        """The lasso's path among the likeliest columns, for as long as no other would enter."""
        room = min(len(b), 100 + 5 * int(np.count_nonzero(b)) // 2)
        chosen = np.sort(np.argpartition(np.where(b != 0, -np.inf, -np.abs(slope)), room - 1)[:room])
        columns = self.standardised(chosen)
        z = columns[self.used] * self.roots[:, None]
        found = homotopy.minima(z.T @ z, self.response @ z, alphas, b[chosen])
        fitted, whole = found @ columns.T, np.zeros((len(found), len(b)))
        slopes = self.slope(self.response - self.roots * fitted[:, self.used])
        whole[:, chosen], others = found, np.abs(slopes)
        others[:, chosen] = 0.0
        count = np.logical_and.accumulate(others.max(axis=1) <= alphas[: len(found)]).sum()
        return list(zip(whole[:count], fitted, slopes, strict=False))

    def _sparse_minimum(
        self, alpha: float, l1_ratio: float, b: Array, slope: Array, accuracy: float
    ) -> tuple[Array, Array]:
        """Solve among the likeliest columns, until no other has a slope above the threshold."""
        threshold, ridge, working = alpha * l1_ratio, alpha * (1 - l1_ratio), b != 0
        while True:
            near = ((np.abs(slope) > 0.9 * threshold) & ~working).nonzero()[0]
            if len(near) > (room := 30 + np.count_nonzero(working)):
                near = near[np.argpartition(-np.abs(slope[near]), room)[:room]]
            working[near] = True
            chosen = working.nonzero()[0]
            z = np.ascontiguousarray(self.z(chosen).T)
            found = active_set.minimise(
                _WorkingSet(z), z @ self.response, threshold, b[chosen], ridge, accuracy=accuracy
            )
            b, slope = np.zeros(len(b)), self.slope(self.response - found @ z)
            b[chosen] = found
            if not ((np.abs(slope) > threshold) & ~working).any():
                return b, slope


def _centred(rows: WideRows, shares: Array, means: Array, y: Array, intercept: bool) -> dict[str, Any]:
    """What depends on the weights and the response."""
    used, (centre, errors) = shares.nonzero()[0], rows.response_about_mean(shares, y)
    centres = joined([as_extended(rows.shift).padded(2) + as_extended(means), centre], np.concatenate)
    if not intercept:
        centres, means, errors = centres.each(np.zeros_like), -rows.shift, y
    return {
        "centres": centres,
        "used": used,
        "roots": np.sqrt(shares[used]),
        "offsets": means,
        "errors": errors,
    }
