"""A family's fit with a constant alone, from which the others start and against which they are measured."""

from functools import partial
from operator import add

import numpy as np

from slopewise.families.protocol import Baseline, Likelihood
from slopewise.linalg.marginals import Marginals
from slopewise.linalg.moments import Moments
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowSource
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError

MOST_PASSES = 200


def baseline_of(family: Likelihood, source: RowSource, moments: Moments | Marginals) -> Baseline:
    """It takes one pass, or a few if there is an offset."""
    constant, weight = float(family.link.linear(moments.means().high[-1])), moments.weight
    score, information, loss, offsets, size, *constants = source.fold(
        partial(_sums, family, constant, True), add
    )
    low, high, step = -np.inf, np.inf, -offsets / weight
    for _ in range(MOST_PASSES):
        if not size:
            break
        constant += step
        score, information, loss = source.fold(partial(_sums, family, constant, False), add)
        low, high = (constant, high) if score > 0 else (low, constant)
        step = family.constant_step(score, information, weight)
        if abs(step) <= 1e-9 * (1 + abs(constant)):
            break
        step = step if low < constant + step < high else (low + high) / 2 - constant
    else:
        raise SlopewiseError(
            "The offset is too large for any fit. It is added to the linear predictor, so an exposure "
            "needs its logarithm, as in offset(log(n))."
        )
    return Baseline(float(constant), float(loss), tuple(map(float, constants)), weight, moments.count)


def _sums(family: Likelihood, constant: float, is_first: bool, rows: Rows) -> Array:
    offset = np.zeros(rows.count) if rows.offset is None else rows.offset
    columns = [*family.working_values(rows.y, offset + constant)]
    columns += [offset, np.abs(offset), *family.constants(rows.y, rows.trials)] if is_first else []
    return np.array([each.sum() if rows.weights is None else rows.weights @ each for each in columns])
