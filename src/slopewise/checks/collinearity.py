"""Do some predictors move together so closely that their own effects cannot be told apart?"""

from itertools import compress

import numpy as np

from slopewise.checks import fixes
from slopewise.checks.protocol import FALSE_ALARM, ModelCheck, not_checked
from slopewise.formula.tree import Category, Column, Factor, columns_in, label, typed
from slopewise.model.distributions import f_tail
from slopewise.model.model import Model
from slopewise.model.verdict import Check
from slopewise.questions.inflation import inflation
from slopewise.support.arrays import Array
from slopewise.support.phrases import figure, listed

INFLATION_THAT_MATTERS = 10.0
MOST_REMOVED, MOST_REFACTORISED = 8, 100


def check(model: Model) -> Check:
    terms = _distinct_terms(model)
    values = _inflation_by_term(model, list(terms.values()))
    worst = float(values.max(initial=1.0))
    if worst <= INFLATION_THAT_MATTERS:
        return Check(
            True, worst, None, "The numeric predictors are distinct enough to tell their effects apart."
        )
    # With nearly as many predictors as rows, unrelated ones explain one another too.
    others = sum(map(len, terms.values())) - 1
    df = (model.statistics.get("df_resid") or 0) + len(model.predictor.kept) - model.has_intercept - others
    if df < 2 or len(terms) * f_tail((worst - 1) * df / others, others, df) >= FALSE_ALARM:
        return not_checked("There are too few rows to tell related predictors from chance.", worst)
    inflated = [list(terms)[at] for at in np.argsort(-values) if values[at] > INFLATION_THAT_MATTERS]
    names = list(map(label, inflated))
    subject = (
        f"{listed(names, 4)} move together" if names[1:] else f"{names[0]} moves with the other predictors"
    )
    message = (
        f"{subject} (variance inflation {figure(worst, 3)}), "
        "so the separate coefficients are unsure, though predictions are not harmed."
    )
    removed = listed(list(map(typed, _to_remove(model, terms, values))), MOST_REMOVED)
    return Check(
        False, worst, None, message + fixes.fix(f"remove {removed}", fixes.option(model, "penalty", "ridge"))
    )


def _distinct_terms(model: Model) -> dict[Factor, list[int]]:
    """The first term of each number, with its columns.

    Powers, interactions and dummies are collinear by construction, and no harm comes of it.
    """
    kept, first = set(model.predictor.kept.tolist()), dict[tuple[Column, ...], tuple[Factor, list[int]]]()
    for term, span in model.design.term_columns.items():
        if (
            len(term) == 1
            and not isinstance(term[0], Category)
            and (own := [at for at in span if at in kept])
        ):
            first.setdefault(tuple(columns_in(*term)), (term[0], own))
    columns = [at for _, own in first.values() for at in own]
    squares = set(compress(columns, _are_squares(model, columns)))
    return {factor: own for factor, own in first.values() if not squares.issuperset(own)}


def _inflation_by_term(model: Model, terms: list[list[int]]) -> Array:
    """The most that the other terms inflate any of a term's columns, beyond what its own do."""

    def of(columns: list[int]) -> Array:
        return np.nan_to_num(inflation(model, np.array(columns, dtype=np.intp)), nan=1.0)

    if len(terms) < 2:
        return np.ones(len(terms))
    columns = [at for own in terms for at in own]
    values = dict(zip(columns, of(columns).tolist(), strict=True))
    return np.array(
        [max([values[at] for at in own] / of(own)) if own[1:] else values[own[0]] for own in terms]
    )


def _to_remove(model: Model, terms: dict[Factor, list[int]], values: Array) -> list[Factor]:
    """The worst term, again and again, until the rest are distinct."""
    left, removed = dict(terms), list[Factor]()
    most = MOST_REMOVED if len(terms) <= MOST_REFACTORISED else 1
    while values.max() > INFLATION_THAT_MATTERS:
        removed.append(list(left)[int(values.argmax())])
        if len(removed) == most:
            break
        del left[removed[-1]]
        values = _inflation_by_term(model, list(left.values()))
    return removed


def _are_squares(model: Model, columns: list[int]) -> Array:
    """Squares that were made beforehand, known by their means: E[x²] of another column."""
    moments = model.moments
    means = moments.means().high[columns]
    mean_squares = moments.sizes()[columns] ** 2 / moments.weight
    matches = np.isclose(means[:, None], mean_squares, rtol=1e-7, atol=0)
    np.fill_diagonal(matches, False)
    return np.asarray(matches.any(axis=1) & (moments.high[columns] != 1))


CHECK = ModelCheck("collinearity", "Collinearity", check)
