"""What demeaning leaves of the effects, which robust errors must not see.

Effects are rounded, and so each demeaned column keeps a little of them. That is orthogonal to the fit and
costs it nothing, but it enters each row's score in full. Where much cancels, the whitened columns and the
residuals, in which nothing more will, are demeaned a second time.
"""

from dataclasses import replace

import numpy as np

from slopewise.fitting.sandwich import Ingredients
from slopewise.linalg.blocks import Dense
from slopewise.linalg.demeaning import Demeaning, demeaning_of
from slopewise.linalg.extended import as_extended
from slopewise.linalg.factorisation import EXTENDED_ROWS, Factorisation
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import PLAIN
from slopewise.linalg.sources import ChangedRows
from slopewise.linalg.summary import Summary
from slopewise.linalg.whitening import Whitening, residuals
from slopewise.solvers.protocol import Inference
from slopewise.support.arrays import Array

LEFT_BY_ONE, LEFT_BY_SEVERAL = 1e-15, 1e-14  # factors, as a share of a column's spread


def without_remnants(parts: Ingredients, given: Summary, factor: Factorisation) -> Ingredients:
    """For least squares. `given` is the summary before the effects were taken out."""
    first = parts.projection
    if not isinstance(first, Demeaning) or given.source is None:
        return parts
    used = np.append(factor.kept, -1)
    cancellation = (
        np.abs(given.moments.variation()) @ np.square(factor.residuals.high[:, used]) / factor.left[used]
    )
    left = LEFT_BY_ONE if len(first.effects) == 1 else LEFT_BY_SEVERAL
    if left * cancellation.max() ** 0.5 <= given.allowed_error:
        return parts
    exactly, whitener, b = replace(first, in_two_words=True), factor.whitener, factor.coefficients

    def whitened(rows: Rows) -> Rows:
        def of(some: Rows) -> Array:
            some = exactly.rows(some)
            return np.column_stack(
                [some.times(whitener, EXTENDED_ROWS).high, residuals(some, b, EXTENDED_ROWS)]
            )

        columns = as_extended(np.concatenate([of(each) for each in rows.chunks()]))
        return Rows(rows.places, (Dense(columns[:, :-1]),), columns[:, -1], rows.weights, rows.groups)

    sizes, zeros = first.sizes, np.zeros(len(used))
    second = demeaning_of(ChangedRows(given.source, whitened), sizes, zeros)

    def scores(rows: Rows) -> Rows:
        rows = second.rows(whitened(rows))
        return rows.reweighted(rows.weights, rows.w * rows.y)

    same = np.eye(len(used))[:, 1:]
    whitening = Whitening(as_extended(same), PLAIN, zeros, same)
    return replace(parts, whitening=whitening, inference=Inference(None, scores), projection=second)
