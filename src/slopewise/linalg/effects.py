"""Solve for the effects of several factors, given each column's sums by level.

The largest factor is eliminated exactly. The rest are found by conjugate gradients, which are
preconditioned by each factor's own equations if they stall.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from slopewise.linalg import links
from slopewise.linalg.links import Crossing, Crosstab, Preconditioner
from slopewise.support.arrays import EPSILON, Array, as_dense
from slopewise.support.errors import SlopewiseError

# What may be left unsolved, as a share of a column's spread. The diagonal understates it most.
TOLERANCE, BEFORE_REFINING, AFTER_REFINING = 1e-14, 1e-9, 1e-13
FEWEST_STEPS_TO_JUDGE, MOST_PLAIN_STEPS = 10, 150
MOST_STEPS, STEPS_PER_LEVEL = 20_000, 10
MOST_LEVELS_FOR_EXACT_RANK, MOST_LEVELS_TO_FORM = 3_000, 200
MOST_CANCELLATION = 1_000  # the weight of a level, over that of its rows that link it to others


class NormalEquations:
    """Of a dummy for every level. Without the largest factor they are among − acrossᵀ·across / eliminated.

    A level of the largest that stays within one level of another factor adds the same to both sides
    of that difference, and is left out of both.
    """

    def __init__(self, codes: Sequence[Array], weights: Array | None, level_weights: Sequence[Array]) -> None:
        sizes = list(map(len, level_weights))
        self.largest = int(np.argmax(sizes))
        self.rest = [at for at in range(len(sizes)) if at != self.largest]
        self.ends = np.cumsum([sizes[at] for at in self.rest])[:-1]
        first, others = codes[self.largest], [codes[at] for at in self.rest]
        self.crossings = [Crossing(first, codes[at], (sizes[self.largest], sizes[at])) for at in self.rest]
        tables = [each.table(weights) for each in self.crossings]
        self.moves = list(map(links.movers, tables))
        self.pairs: dict[tuple[int, int], tuple[Array, Crossing]] = {}
        for a, b in combinations(range(len(others)), 2):
            used = (self.moves[a] & self.moves[b]).take(first)
            shape = sizes[self.rest[a]], sizes[self.rest[b]]
            self.pairs[a, b] = used, Crossing(others[a][used], others[b][used], shape)
        self._fill(tables, weights, level_weights)
        self.components = self._by_factor(links.components_by_factor(tables))
        self.rank_is_exact = len(others) == 1 or len(self.diagonal) <= MOST_LEVELS_FOR_EXACT_RANK
        self.rank = sizes[self.largest] + self._reduced_rank(others)

    def reweigh(self, weights: Array, level_weights: Sequence[Array]) -> None:
        """For the same rows with other weights, none of them zero: the links and the rank stay."""
        self._fill([each.table(weights) for each in self.crossings], weights, level_weights)

    def _fill(self, tables: list[Crosstab], weights: Array | None, level_weights: Sequence[Array]) -> None:
        self.tables, self.eliminated = tables, level_weights[self.largest][:, None]
        across = links.side_by_side(
            [
                table if own.all() or len(tables) == 1 else links.with_rows_scaled(table, own)
                for table, own in zip(tables, self.moves, strict=True)
            ]
        )
        moving = np.logical_or.reduce(self.moves)
        self.across, self.moving_weights = across if moving.all() else across[moving], self.eliminated[moving]
        self.diagonal = np.ones(self.across.shape[0]) @ self.across
        spans = list(map(slice, [0, *self.ends], [*self.ends, None]))
        self.between = [
            (spans[a], spans[b], crossing.table(None if weights is None else weights[used]))
            for (a, b), (used, crossing) in self.pairs.items()
        ]
        whole = np.concatenate([level_weights[at] for at in self.rest])
        # Whether a solution has fewer digits than the sums, and should be refined from the rows.
        self.loses_digits = bool(((whole > MOST_CANCELLATION * self.diagonal) & (self.diagonal > 0)).any())
        self.preconditioners: list[Preconditioner] = []
        self.formed: Array | None = None  # the equations as one matrix, where a few products repay it
        if isinstance(self.across, np.ndarray) and len(self.diagonal) <= MOST_LEVELS_TO_FORM:
            self.formed = self._as_one_matrix()

    def _as_one_matrix(self) -> Array:
        among = np.diag(self.diagonal)
        for first, second, table in self.between:
            among[first, second] = as_dense(table)
            among[second, first] = among[first, second].T
        scaled = links.with_rows_scaled(self.across, self.moving_weights[:, 0] ** -0.5)
        return np.asarray(among - as_dense(scaled.T @ scaled))

    def _by_factor(self, values: list[Array]) -> tuple[Array, ...]:
        """From the largest and then the rest, to the order in which the factors were given."""
        return *values[1 : self.largest + 1], values[0], *values[self.largest + 1 :]

    def _reduced_rank(self, others: Sequence[Array]) -> int:
        if len(others) == 1:
            return len(self.diagonal) - int(self.components[0].max()) - 1
        if not self.rank_is_exact:
            return links.rank_by_pairs(self.tables, others)
        reduced = self._as_one_matrix() if self.formed is None else self.formed
        return links.exact_rank(reduced, self.diagonal)

    def solve(
        self, sums: Sequence[Array], spread: Array, is_refining: bool = False, looseness: float = 0.0
    ) -> tuple[tuple[Array, ...], Array]:
        """Each factor's effects, laid out as its `sums` are: (columns, levels).

        Also the cross-products of what they explain, which are wrong only by the square of what is unsolved.
        """
        means = np.ascontiguousarray(sums[self.largest].T) / self.eliminated
        left = np.concatenate(
            [sums[at].T - table.T @ means for at, table in zip(self.rest, self.tables, strict=True)]
        )
        left = np.ascontiguousarray(left)
        found = None
        if not self.preconditioners:
            plain = links.by_diagonal(self.diagonal)
            goal = max(TOLERANCE, looseness) * spread
            found = self._conjugate_gradients(left, plain, goal, MOST_PLAIN_STEPS, True)
        if found is None:
            from slopewise.linalg.laplacian import preconditioner  # it imports much of SciPy

            self.preconditioners = self.preconditioners or list(map(preconditioner, self.tables))
            self.loses_digits = True
            goal = (AFTER_REFINING if is_refining else BEFORE_REFINING) * spread
            found = self._conjugate_gradients(
                left, self._preconditioned, goal, MOST_STEPS + STEPS_PER_LEVEL * len(left), False
            )
        if found is None:
            raise SlopewiseError(
                "The absorbed effects did not converge: their levels are too thinly linked. "
                "Absorb fewer columns."
            )
        effects = np.split(found, self.ends)
        explained = sums[self.largest] @ means + found.T @ (2 * left - self.times(found))
        for table, own in zip(self.tables, effects, strict=True):
            means -= (table @ own) / self.eliminated
        return self._by_factor([each.T for each in (means, *effects)]), (explained + explained.T) / 2

    def _preconditioned(self, left: Array) -> Array:
        parts = zip(self.preconditioners, np.split(left, self.ends), strict=True)
        return np.concatenate([solve(part) for solve, part in parts])

    def times(self, effects: Array) -> Array:
        if self.formed is not None:
            return np.asarray(self.formed @ effects)
        among = self.diagonal[:, None] * effects
        for first, second, table in self.between:
            among[first] += table @ effects[second]
            among[second] += table.T @ effects[first]
        return np.asarray(among - self.across.T @ (self.across @ effects / self.moving_weights))

    def _conjugate_gradients(
        self, target: Array, precondition: Preconditioner, goal: Array, steps: int, is_impatient: bool
    ) -> Array | None:
        """For all columns at once. None once the steps are spent or, if impatient, look sure to be."""
        solution, best, left = np.zeros_like(target), np.zeros_like(target), target.copy()
        direction = precondition(left)
        size = least = initial = _dots(left, direction)
        active = (size > goal**2) & (goal > 0)
        for done in range(steps):
            if not active.any():
                return best
            if is_impatient and done >= FEWEST_STEPS_TO_JUDGE:
                share = done / steps
                if (least > np.abs(initial) ** (1 - share) * goal ** (2 * share))[active].any():
                    return None
            pushed = self.times(direction)
            curvature = _dots(direction, pushed)
            # The system is singular. Once only rounding is left, the steps stray until one has no
            # curvature, so the answer is the best of them and not the last.
            active &= curvature > 8 * EPSILON * _dots(direction, direction * self.diagonal[:, None])
            step = np.divide(size, curvature, out=np.zeros_like(size), where=active)
            solution += step * direction
            left -= step * pushed
            steepest = precondition(left)
            size, before = _dots(left, steepest), size
            np.copyto(best, solution, where=size < least)
            least = np.minimum(least, size)
            active &= size > goal**2
            direction = steepest + np.divide(size, before, out=np.zeros_like(size), where=active) * direction
        return None


def _dots(a: Array, b: Array) -> Array:
    dots: Array = np.einsum("ij,ij->j", a, b)
    return dots
