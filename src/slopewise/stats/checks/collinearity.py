"""Do some predictors move together so closely that their own effects cannot be told apart?"""

import numpy as np

from slopewise.formula.tree import columns_in, typed
from slopewise.model.model import Check, Model
from slopewise.phrases import figure, listed
from slopewise.stats.inflation import inflation

INFLATION_THAT_MATTERS = 10.0


def check(model: Model) -> Check:
    # Powers, interactions and dummies are collinear by construction, and no harm comes of it.
    kept, blocks = set(model.line.kept.tolist()), {}
    for block in reversed(model.design.blocks):
        if len(block.term) == 1 and block.numbers and block.start in kept:
            blocks[tuple(columns_in(*block.term))] = block
    chosen = sorted(blocks.values(), key=lambda block: block.start)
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
        f"{subject} (variance inflation {figure(worst, 3)}), so the separate coefficients are unsure, "
        "though predictions are not harmed. "
        f"Fix: remove {typed(chosen[order[0]].term[0])}, or --penalty ridge."
    )
    return Check(False, worst, None, message)
