"""Analysis of variance or of deviance: what dropping each term would cost."""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np
import polars as pl

from slopewise.design.design import Block, Design
from slopewise.families.protocol import Likelihood
from slopewise.formula.tree import term_label
from slopewise.linalg.extended import as_extended
from slopewise.model.distributions import f_tail
from slopewise.model.model import Model, TrainingData
from slopewise.questions.combinations import Restriction, as_formed, dropping, restriction_of
from slopewise.questions.hypotheses import require_errors
from slopewise.questions.likelihood import deviances, tests_terms_by_likelihood
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted

Key = TypeVar("Key")
Value = TypeVar("Value")
SCHEMA = {"term": pl.String, "df": pl.Int64, "sum_sq": pl.Float64, "f": pl.Float64, "p": pl.Float64}
OF_A_FAMILY = {"term": pl.String, "df": pl.Int64, "chi2": pl.Float64, "p": pl.Float64}


def anova(model: Model, kind: int, training: TrainingData | None, refits: bool = True) -> pl.DataFrame:
    """Type 1 adds the terms in order, type 2 each after all that do not contain it, and type 3 each last."""
    if kind not in (1, 2, 3):
        raise SlopewiseError(Advice("type"), f" must be 1, 2 or 3, not {quoted(kind)}.")
    if not model.is_least_squares:
        require_errors(model, "anova")
    names, chains = list(map(term_label, model.design.term_columns)), _restrictions(model, kind)
    tests = [chain[-1].test(model) for chain in chains]
    if isinstance(model.family, Likelihood):
        chi2 = [test.f and test.f * test.df for test in tests]
        if refits and tests_terms_by_likelihood(model):
            chi2 = _likelihood_ratios(model, training, chains)
        p = [
            None if each is None else f_tail(each / test.df, test.df, None)
            for each, test in zip(chi2, tests, strict=True)
        ]
        return pl.DataFrame([names, [test.df for test in tests], chi2, p], OF_A_FAMILY, orient="col")
    rows = [
        (name, test.df, test.squares if model.is_least_squares else None, test.f, test.p)
        for name, test in zip(names, tests, strict=True)
    ]
    rss = (model.statistics["mse"] or 0.0) * model.moments.count if model.is_least_squares else None
    return pl.DataFrame(
        [*rows, ("Residuals", model.statistics["df_resid"], rss, None, None)], SCHEMA, orient="row"
    )


def _restrictions(model: Model, kind: int) -> list[list[Restriction]]:
    """For each term: what is dropped before it, and then what dropping it says."""
    design = model.design
    terms = design.term_columns
    if kind == 1:
        in_turn = dropping(model, list(terms.values())[::-1])
        return [in_turn[:count] for count in range(len(terms), 0, -1)]
    if kind == 2:
        having = _grouped((factor, term) for term in terms for factor in term)
        containing = {
            term: [at for other in having[term[0]] if set(term) < set(other) for at in terms[other]]
            for term in terms
        }
        return [dropping(model, [containing[term], terms[term]]) for term in terms]
    alike = _grouped((frozenset(each.numbers), each) for each in design.blocks)
    written = _grouped(
        (each.term, _sum_to_zero(design, each, alike[frozenset(each.numbers)])) for each in design.blocks
    )
    return [
        [restriction_of(model, as_formed(model, as_extended(np.vstack(written[term]))))] for term in terms
    ]


def _grouped(pairs: Iterable[tuple[Key, Value]]) -> dict[Key, list[Value]]:
    groups: dict[Key, list[Value]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def _sum_to_zero(design: Design, block: Block, with_its_numbers: list[Block]) -> Array:
    """The block's own contrasts, averaged evenly over the levels of every other category."""
    own = {}
    for category, levels in zip(block.categories, block.levels, strict=True):
        each = np.eye(len(design.levels[category]))
        own[category] = each if len(levels) == len(each) else each[1:] - each[0]
    rows = np.zeros((block.width, design.width - 1))
    for other in with_its_numbers:
        weights = np.ones((block.width, other.width))
        for category in {*block.categories, *other.categories}:
            if category not in own:
                weights /= len(design.levels[category])
                continue
            contrasts = own[category][_codes(block, block.categories.index(category))]
            if category in other.categories:
                at = other.categories.index(category)
                weights *= contrasts[:, -len(other.levels[at]) :][:, _codes(other, at)]
            else:
                weights *= contrasts.sum(axis=1, keepdims=True)
        rows[:, other.columns] = weights
    return rows


def _codes(block: Block, at: int) -> Array:
    """For each of its columns, the place of its level among those that one category has there."""
    return np.unravel_index(np.arange(block.width), [len(each) for each in block.levels], "F")[at]


def _likelihood_ratios(
    model: Model, training: TrainingData | None, chains: list[list[Restriction]]
) -> list[float | None]:
    if training is None:
        raise SlopewiseError(
            "Likelihood ratios need the rows, which a loaded model lacks. Give them with ",
            Advice("data", "FILE", in_python="data="),
            ".",
        )
    wanted = list(dict.fromkeys(tuple(each) for chain in chains for each in (chain[:-1], chain) if each))
    together = [
        Restriction(
            np.hstack([one.directions for one in each]), np.concatenate([one.effects for one in each])
        )
        for each in wanted
    ]
    added = dict(zip(wanted, deviances(model, training, together).tolist(), strict=True))
    return [
        max(0.0, added[tuple(chain)] - added.get(tuple(chain[:-1]), 0.0)) if len(chain[-1].effects) else None
        for chain in chains
    ]
