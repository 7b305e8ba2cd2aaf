"""Do some predictors move together so closely that their own effects cannot be told apart?"""

from itertools import compress

import numpy as np

from slopewise.checks import fixes
from slopewise.formula.tree import columns_in, typed
from slopewise.model.model import Model
from slopewise.model.verdict import Check
from slopewise.questions.inflation import inflation
from slopewise.support.arrays import Array
from slopewise.support.phrases import figure, listed

INFLATION_THAT_MATTERS = 10.0


def check(model: Model) -> Check:
    # Powers, interactions and dummies are collinear by construction, and no harm comes of it.
    kept, blocks = set(model.predictor.kept.tolist()), {}
    for block in reversed(model.design.blocks):
        if len(block.term) == 1 and block.numbers and block.start in kept:
            blocks[tuple(columns_in(*block.term))] = block
    chosen = sorted(blocks.values(), key=lambda block: block.start)
    chosen = list(compress(chosen, ~_are_squares(model, [block.start for block in chosen])))
    values = np.nan_to_num(
        inflation(model, np.array([block.start for block in chosen], dtype=np.intp)), nan=1.0
    )
    worst = float(values.max(initial=1.0))
    if worst <= INFLATION_THAT_MATTERS or model.moments.count <= len(kept) + 1:
        return Check(True, worst, None, "The predictors are distinct enough to tell their effects apart.")
    order = np.argsort(-values)
    names = [chosen[at].name for at in order if values[at] > INFLATION_THAT_MATTERS]
    subject = (
        f"{listed(names, 4)} move together"
        if len(names) > 1
        else f"{names[0]} moves with the other predictors"
    )
    message = (
        f"{subject} (variance inflation {figure(worst, 3)}), "
        "so the separate coefficients are unsure, though predictions are not harmed."
    )
    fix = fixes.fix(f"remove {typed(chosen[order[0]].term[0])}", fixes.option(model, "penalty", "ridge"))
    return Check(False, worst, None, message + fix)


def _are_squares(model: Model, columns: list[int]) -> Array:
    """Squares that were made beforehand, known by their means: E[x²] of another column."""
    moments = model.moments
    means = moments.means().high[columns]
    mean_squares = moments.sizes()[columns] ** 2 / moments.weight
    matches = np.isclose(means[:, None], mean_squares, rtol=1e-7, atol=0)
    np.fill_diagonal(matches, False)
    return np.asarray(matches.any(axis=1) & (moments.high[columns] != 1))
