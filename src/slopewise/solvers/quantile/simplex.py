"""The simplex method of Barrodale and Roberts (1973), which proves a vertex to be the minimum.

A vertex is a line through a basis of as many rows as it has coefficients. A row's score is τ·weight above
the line, (τ − 1)·weight below it, and anything between on it. The line is optimal when scores exist
with Zᵀ·scores + g = 0, where g is that sum over any rows that were not kept.
"""

import math

import numpy as np

from slopewise.solvers.kept_rows import KeptRows, Unbounded
from slopewise.support.arrays import Array

PARALLEL = 1e-9  # a row that a move shifts by this share of the move is not shifted at all
FEW_COLUMNS = 24  # up to which sliding onto every row in turn costs little
INDEPENDENT = 1e-3  # the share of a row that those before it must leave unexplained
NEAREST = 256  # most steps end within this many rows
# Both are shares of the largest that a sum of scores can be. Where many lines are optimal, a tilt of
# the loss just above its rounding picks a low one, and the same one in whatever order the rows come.
SCORE_ROUNDING, TILT = 4e-15, 2e-13


def nearest_basis(Z: KeptRows, e: Array, slack: float) -> Array:
    """Slide the line onto one row after another. Those within `slack` of it are all as near."""
    (basis, free), roots = _already_on(Z, e, 100 * slack), np.sqrt(Z.rows.w)
    while len(free):
        shift = Z.times(free[0])
        size = np.abs(shift)
        weighted = size * roots
        if not (largest := weighted.max(initial=0.0)) > PARALLEL:
            raise Unbounded
        row = int(np.argmax(np.where(weighted > 1e-7 * largest, size, 0.0) / (np.abs(e) + slack)))
        e = e - e[row] / shift[row] * shift
        basis.append(row)
        # Householder's reflection leaves all but the first direction parallel to that row.
        normal = free @ Z.take(np.array([row]))[0]
        normal[0] += math.copysign(np.linalg.norm(normal), normal[0])
        free = (free - np.outer(normal, 2 / (normal @ normal) * (normal @ free)))[1:]
    return np.array(basis, dtype=np.intp)


def _already_on(Z: KeptRows, e: Array, slack: float) -> tuple[list[int], Array]:
    """Independent rows within `slack` of the line, all at once; and the directions that leave them on it."""
    rank, on = Z.whitening.rank, np.flatnonzero(np.abs(e) <= slack)
    if rank <= FEW_COLUMNS or not len(on):
        return [], np.eye(rank)
    on = on[np.argsort(np.abs(e[on]), kind="stable")[:rank]]
    rows = Z.take(on).T
    axes, triangle = np.linalg.qr(rows, "complete")
    if not (is_new := np.abs(triangle.diagonal()) > INDEPENDENT * np.linalg.norm(rows, axis=0)).all():
        on, axes = on[is_new], np.linalg.qr(rows[:, is_new], "complete")[0]
    return on.tolist(), np.ascontiguousarray(axes[:, len(on) :].T)


def pivoted(
    Z: KeptRows, e: Array, tau: float, g: Array, basis: Array, scores: Array, total_weight: float
) -> tuple[Array, Array, bool]:
    """A better basis, its scores, and whether it is optimal. It stops before rounding can build up."""
    rank, weights, basis, scores = len(basis), Z.rows.w, basis.copy(), scores.copy()
    low, high, size = (tau - 1) * weights, tau * weights, math.sqrt(total_weight)
    scores[basis] = 0.0
    total = g + Z.sums(scores) - TILT * size / np.sqrt(1 + math.pi * np.arange(rank))
    inverse, random = np.linalg.inv(Z.take(basis)), np.random.default_rng(basis)
    for _ in range(50 + rank):
        needed, lengths = -total @ inverse, np.linalg.norm(inverse, axis=0)
        excess = needed - (allowed := np.clip(needed, low[basis], high[basis]))
        steepness = np.abs(excess) / lengths
        if not steepness.max(initial=0.0) > SCORE_ROUNDING * size:
            scores[basis] = allowed
            return basis, scores, True
        at = int(np.argmax(steepness))
        shift = Z.times(-np.sign(excess[at]) * inverse[:, at])
        bound = np.where(shift > 0, low, high)
        braking = np.where(np.abs(shift) > PARALLEL, (scores - bound) * shift, 0.0)
        braking[basis] = 0.0
        slope = abs(excess[at]) - SCORE_ROUNDING * size * lengths[at] / 2
        crossed = _crossed(e, shift, braking, slope, random)
        entering, leaving = crossed[-1], basis[at]
        before = scores.copy()
        scores[crossed], scores[entering], scores[leaving] = bound[crossed], 0.0, allowed[at]
        total += Z.sums(scores - before)
        e = e - max(e[entering] / shift[entering], 0.0) * shift
        coordinates = Z.take(crossed[-1:])[0] @ inverse
        column = inverse[:, at] / coordinates[at]
        inverse -= np.outer(column, coordinates)
        inverse[:, at], basis[at] = column, entering
    scores[basis] = np.clip(-total @ inverse, low[basis], high[basis])
    return basis, scores, False


def _crossed(e: Array, shift: Array, braking: Array, slope: float, random: "np.random.Generator") -> Array:
    """The rows that the line meets in turn, until their `braking` has used up the loss's `slope`."""
    ahead = np.flatnonzero(braking > 0)
    distances = np.maximum(e[ahead] / shift[ahead], 0.0)
    for count in (NEAREST, len(ahead)):
        reach = np.partition(distances, count)[count] if count < len(ahead) else np.inf
        near = np.flatnonzero(distances <= reach)
        # Chance among tied rows keeps the method from cycling, and large shifts keep it stable.
        rank_in_tie = -np.abs(shift[ahead[near]]) * random.random(len(near))
        order = ahead[near[np.lexsort((rank_in_tie, distances[near]))]]
        last = int(np.searchsorted(np.cumsum(braking[order]), slope))
        if last < len(order):
            return order[: last + 1]
    raise Unbounded
