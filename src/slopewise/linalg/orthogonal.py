"""Find each column's residual on those before it, and which columns are aliased."""

from typing import NamedTuple

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.moments import Moments
from slopewise.linalg.slices import balanced_product, congruence
from slopewise.linalg.squares import summed_squares
from slopewise.linalg.sweep import sweep
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError

# A column that keeps less of its sum of squares than this is too blurred to regress others on.
WEAK = 1e-10


class Orthogonalised(NamedTuple):
    combinations: ExtendedArray  # unit upper triangular: column j leaves column j's residual
    left: Array  # each residual's sum of squares
    strong: Array  # which are well clear of the rounding
    aliased: Array


def in_float64(moments: Moments, tolerance: Array, passive: Array) -> Orthogonalised:
    """One sweep. A column is called aliased only if it is so whatever the rounding did.

    `tolerance` is the rounding of each column as given, and nothing is regressed on `passive` columns.
    """
    gram = moments.gram.high
    squares, inherited = gram.diagonal(), tolerance
    lengths = np.sqrt(squares)
    if moments.residualiser is not None:  # a residual that is only rounding
        inherited = tolerance @ np.abs(moments.residualiser)
        passive = passive | (lengths <= inherited)
    shares = (inherited + tolerance[0] * np.abs(moments.shift)) / np.where(lengths > 0, lengths, np.inf)
    while True:
        combinations, left, regressors = sweep(gram, np.where(passive, np.inf, WEAK * squares))
        added_up = summed_squares(lengths, combinations)
        most = np.sqrt(np.abs(left) + moments.rounding * added_up)
        # No term exceeds the root of `added_up`, which clears most columns without rewriting them.
        aliased = ~(most > shares.sum() * np.sqrt(added_up))
        if aliased.any():
            given = moments.as_given(combinations[:, aliased])
            aliased[aliased] = most[aliased] <= tolerance @ np.abs(given, out=given)
        if not (aliased & regressors).any():
            return Orthogonalised(as_extended(combinations), left, left > WEAK * squares, aliased)
        # Later columns were regressed on the first of these, so even their aliasing means nothing yet.
        passive = passive | (np.arange(len(gram)) == (aliased & regressors).argmax())


def in_extended_precision(moments: Moments, tolerance: Array, passive: Array) -> Orthogonalised:
    """Sweep in float64, recompute the new columns' cross-products accurately, and repeat.

    Each round gains about ten digits (after Ogita and Oishi's inverse Cholesky factorisation, 2012).
    """
    size, precision = len(tolerance), moments.precision
    identity = np.eye(size)
    combinations, gram = as_extended(identity), moments.gram.high
    lengths = np.sqrt(gram.diagonal())
    aliased = lengths == 0
    for _ in range(size + 20):
        step, _, _ = sweep(gram, np.where(aliased | passive, np.inf, WEAK * np.abs(gram.diagonal())))
        combinations = advance(combinations, step, lengths, precision)
        gram = congruence(moments.gram, combinations, precision).high
        left = np.abs(gram.diagonal())
        found = ~aliased & (np.sqrt(left) <= tolerance @ np.abs(combinations.high))
        # A column regressed on one that proves aliased starts again.
        tainted = ((combinations.high - identity)[found & ~passive] != 0).any(axis=0)
        aliased = (aliased | found) & ~tainted
        if tainted.any():
            high, *lows = (np.where(tainted, 0.0, word) for word in combinations.words)
            combinations = ExtendedArray((high + identity * tainted, *lows))
            gram = congruence(moments.gram, combinations, precision).high
            continue
        noise = moments.rounding * (lengths @ np.abs(combinations.high)) ** 2
        regressors = ~aliased & ~passive
        roots = np.sqrt(np.maximum(left, noise))[regressors, None]
        overlap = np.abs(np.triu(gram, 1)[regressors]) / roots
        slack = np.sqrt(noise)[regressors, None] / roots
        is_settled = (overlap <= 1e-24 * np.sqrt(left) + slack * np.sqrt(noise)).all()
        if is_settled or (left <= noise)[regressors].any():  # the latter takes more precision to decide
            return Orthogonalised(combinations, np.where(left <= noise, 0.0, left), left > noise, aliased)
    raise SlopewiseError(
        "The columns are too nearly collinear to tell apart. Remove or combine some of them."
    )


def advance(combinations: ExtendedArray, step: Array, lengths: Array, precision: int) -> ExtendedArray:
    """combinations @ step, with each new column measured by the largest thing that it sums."""
    return balanced_product(combinations, as_extended(step), lengths @ np.abs(combinations.high), precision)
