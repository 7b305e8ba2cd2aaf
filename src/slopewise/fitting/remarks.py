"""Notes on a finished fit: what its reader should know of the options and the terms."""

from collections.abc import Iterator

import numpy as np

from slopewise.model.estimates import standard_errors
from slopewise.model.model import Model
from slopewise.options import Options
from slopewise.solvers.huber.solver import NOT_UNIQUE
from slopewise.support.advice import Advice, Message
from slopewise.support.notes import Note
from slopewise.support.phrases import named, quoted

FEW_PER_LEVEL = 10


def notes_on_options(options: Options) -> list[Note]:
    if "seed" in options.given and options.method in ("gd", "step") and options.start != "random":
        message = Message(
            Advice("seed"),
            " changed nothing: this method is random only with ",
            Advice("start", "random"),
            ".",
        )
        return [Note("seed_unused", message, True)]
    return []


def notes_on_terms(model: Model) -> list[Note]:
    return [*_on_aliasing(model), *_on_small_levels(model), *_on_missing_errors(model)]


def _on_aliasing(model: Model) -> Iterator[Note]:
    if model.predictor.null is None:
        return
    if bases := [model.design.names[at] for at in model.bases]:
        yield Note("base_level", f"The other levels are measured from {named(bases)}.")
    if aliased := [each for each in model.aliased if each not in bases]:
        terms = "other terms" if model.design.columns.giving_way else "earlier terms"
        by = f"the absorbed effects or {terms}" if model.effects else terms
        message = (
            f"There is no coefficient for {named(aliased)}: "
            f"{by} already explain {'it' if len(aliased) == 1 else 'them'} (aliased)."
        )
        yield Note("aliased", message, True)


def _on_small_levels(model: Model) -> Iterator[Note]:
    if not (model.effects and model.family.takes_labels):
        return
    most = max(model.effects, key=lambda effect: len(effect.levels))
    tried = model.moments.weight if model.options.trials else model.moments.count
    if tried < FEW_PER_LEVEL * len(most.levels):
        message = (
            f"The mean level of {quoted(most.name)} has {tried / len(most.levels):.2g} outcomes. "
            "With so few, a logistic fit's slopes come out too large: twice as large with two."
        )
        yield Note("few_per_level", message, True)


def _on_missing_errors(model: Model) -> Iterator[Note]:
    covariance, kept = model.covariance, model.predictor.kept
    if covariance is None or (covariance.blind is None and not covariance.rounding):
        return
    if unknown := [model.design.names[at] for at in kept[np.isnan(standard_errors(model)[kept])]]:
        why = "the residuals that bear on it cancel by construction, as when a term is a cluster's own level"
        if any(note.code == NOT_UNIQUE.code for note in model.notes):
            why = "the estimate is not unique"
        elif covariance.blind is not None:
            why = Message(
                "a row of leverage 1 decides the estimate, so its variance is unknown. Try ",
                Advice("cov", "hc1"),
            )
        message = Message(f"There is no standard error for {named(unknown)}: ", why, ".")
        yield Note("undefined_standard_error", message, True)
