"""The deviance of a family's fit under restrictions. All of them take each Newton step in the same pass."""

from collections.abc import Sequence
from operator import add

import numpy as np

from slopewise.families.protocol import Likelihood
from slopewise.linalg.projection import Coefficients
from slopewise.linalg.rows import Rows
from slopewise.model.model import Model, TrainingData
from slopewise.questions.combinations import Restriction
from slopewise.solvers.reweighted import working_rows
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError

MOST_PASSES = 200


def has_likelihood_ratios(model: Model) -> bool:
    """Robust errors are asked for where the likelihood is in doubt, and then Wald's test follows them."""
    options = model.options
    return isinstance(model.family, Likelihood) and options.cov == "classical" and not options.cluster


def tests_terms_by_likelihood(model: Model) -> bool:
    """The refits without each term do not carry absorbed effects."""
    return has_likelihood_ratios(model) and not model.effects


def deviances(model: Model, training: TrainingData, restrictions: Sequence[Restriction]) -> Array:
    """How much each restriction adds to the deviance, over any dispersion."""
    family, whitening, fitted = model.family, model.whitening, model.predictor.coefficients
    assert isinstance(family, Likelihood) and whitening is not None
    source, rank = training.observations.cached(), whitening.rank

    def at(moves: list[Array]) -> Array:
        """For each move from the estimates: the information, the score and the loss."""
        trials = [Coefficients(fitted + whitening.coefficients(each)) for each in moves]

        def work(rows: Rows) -> Array:
            found = (working_rows(family, rows, b.linear(rows, whitening.precision)) for b in trials)
            return np.array([np.append(whitening.products(working), loss) for working, loss in found])

        return source.fold(work, add, True)

    own = at([np.zeros(rank)])[0]
    score = np.abs(own[:-1].reshape(rank, -1)[:, -1]).max(initial=0.0)
    size = model.moments.weight**0.5 * max(1.0, own[:-1].reshape(rank, -1).diagonal().max(initial=0.0))
    if training.observations.count != model.moments.count or score > 1e-7 * size:
        raise SlopewiseError(
            "Likelihood ratios need the very rows that the model was fitted on, and these are others."
        )
    free = [np.linalg.qr(each.directions, "complete")[0][:, len(each.effects) :] for each in restrictions]
    moves = [-each.directions @ each.effects for each in restrictions]
    steps, losses = [np.zeros(rank) for _ in moves], np.full(len(moves), np.inf)
    active = [each for each, restriction in enumerate(restrictions) if len(restriction.effects)]
    for _ in range(MOST_PASSES):
        if not active:
            return np.where(
                np.isinf(losses), 0.0, 2 * (losses - own[-1]) / (model.statistics.get("dispersion") or 1.0)
            )
        for each, found in zip(
            active.copy(), at([moves[each] + steps[each] for each in active]), strict=True
        ):
            if not found[-1] <= losses[each] * (1 + 1e-12):
                steps[each] /= 2
                continue
            products = free[each].T @ found[:-1].reshape(rank, -1)
            step = np.linalg.lstsq(products[:, :-1] @ free[each], products[:, -1])[0]
            gain = step @ products[:, -1] / 2
            moves[each], steps[each], losses[each] = moves[each] + steps[each], free[each] @ step, found[-1]
            if gain <= 1e-9 * (found[-1] - own[-1]) + 1e-15 * found[-1]:  # what is left is far less again
                losses[each] -= gain
                active.remove(each)
    raise SlopewiseError(
        "A fit without one of the terms did not converge. Use test, which gives Wald's test."
    )
