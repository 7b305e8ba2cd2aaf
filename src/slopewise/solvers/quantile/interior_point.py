"""The Frisch-Newton method of Portnoy and Koenker (1997), with Mehrotra's predictor-corrector steps.

It maximises eᵀa over 0 ≤ a ≤ weight, with Zᵀa = (1 − τ)·Zᵀweight − g. The multipliers of that constraint
are the coefficients β, and the residuals e − Z·β split into a part u above the line and a part v below.
"""

import numpy as np

from slopewise.solvers.kept_rows import KeptRows
from slopewise.support.arrays import EPSILON, Array

MOST_STEPS = 100
GAP = 1e-10  # between the loss and its lower bound, relative to what it was at first
DIVERGED = 1e6


def nearly_optimal(Z: KeptRows, e: Array, tau: float, g: Array) -> tuple[Array, Array]:
    """β and each row's score. They are only a start, so failing to converge is no error."""
    weights = Z.rows.w
    a = (0.5 if g.any() else 1 - tau) * weights  # a band has about half its rows on each side
    s, margin = weights - a, np.abs(e).mean() / 4 or 1.0
    u, v = np.maximum(e, 0.0) + margin, np.maximum(-e, 0.0) + margin
    infeasibility = g + Z.sums(a - (1 - tau) * weights)
    beta, first_gap = np.zeros(len(g)), float(a @ v + s @ u)
    for _ in range(MOST_STEPS):
        gap = float(a @ v + s @ u)
        if not GAP < gap / first_gap < DIVERGED:
            break
        v_by_a, u_by_s, r = v / a, u / s, u - v
        q = 1 / (v_by_a + u_by_s)
        gram = Z.gram(q)
        gram.flat[:: len(gram) + 1] += 4 * EPSILON * gram.trace()

        da = q * (r - Z.times(np.linalg.solve(gram, Z.sums(q * r) + infeasibility)))
        dv, du = -v - v_by_a * da, u_by_s * da - u
        dual, primal = _step_length((a, da), (s, -da)), _step_length((v, dv), (u, du))
        predicted = gap - dual * (da @ r) + primal * (a @ dv + s @ du) + dual * primal * (da @ (dv - du))
        mu = (max(predicted, 0.0) / gap) ** 3 * gap / (2 * len(a))

        aim_v, aim_u = (mu - da * dv) / a, (mu + da * du) / s
        r += aim_v - aim_u
        step = np.linalg.solve(gram, Z.sums(q * r) + infeasibility)
        da = q * (r - Z.times(step))
        dv, du = aim_v - v - v_by_a * da, aim_u + u_by_s * da - u
        dual, primal = _step_length((a, da), (s, -da)), _step_length((v, dv), (u, du))
        a, s, infeasibility = a + dual * da, s - dual * da, (1 - dual) * infeasibility
        u, v, beta = u + primal * du, v + primal * dv, beta + primal * step
    return beta, a - (1 - tau) * weights


def _step_length(*moves: tuple[Array, Array]) -> float:
    """How much of a step keeps every value above zero."""
    return 0.9995 / max(0.9995, *(-float((change / values).min()) for values, change in moves))
