"""A model without the columns that a penalty left no effect, so that new rows need not have them."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from slopewise.formula.tree import columns_in
from slopewise.linalg.marginals import Marginals
from slopewise.model.model import Model

_KNOWN = WeakKeyDictionary[Model, Model | None]()


def pruned(model: Model) -> Model:
    """It serves to predict with, and for nothing else."""
    is_sparse = model.predictor.whitener is None and not model.predictor.coefficients.high[1:].all()
    if is_sparse and model not in _KNOWN:
        _KNOWN[model] = _pruned(model)
    return (is_sparse and _KNOWN[model]) or model


def _pruned(model: Model) -> Model | None:
    design, coefficients, moments = model.design, model.predictor.coefficients, model.moments
    flags, spans = design.filling.flags, design.term_columns
    is_used = coefficients.high != 0
    needed = {
        column.name
        for term, at in spans.items()
        if is_used[at.start : at.stop].any()
        for column in columns_in(*term)
    }
    needed |= {flags[name] for name in needed & flags.keys()}
    terms = tuple(
        term for term in spans if all(flags.get(each.name, each.name) in needed for each in columns_in(*term))
    )
    columns = np.array([0, *[at for term in terms for at in spans[term]]])
    fewer = replace(design, formula=replace(design.formula, terms=terms))
    fewer = replace(fewer, levels={each: design.levels[each] for each in fewer.categories})
    # A term that went may have served as another's margin, or been the only one to read a flag's column.
    if fewer.names != [design.names[at] for at in columns] or not needed - flags.keys() <= fewer.roles.keys():
        return None
    ends = np.append(columns, -1)
    marginals = Marginals(
        moments.count,
        moments.weight,
        moments.means()[ends],
        moments.variation()[ends],
        moments.low[ends],
        moments.high[ends],
    )
    predictor = replace(
        model.predictor,
        coefficients=coefficients[columns],
        kept=np.arange(not design.formula.intercept, len(columns)),
    )
    return replace(model, design=fewer, predictor=predictor, moments=marginals, path=None, training=None)
