"""Notes on a finished fit: what its reader should know of the options and the terms."""

import numpy as np

from slopewise.model.estimates import standard_errors
from slopewise.model.model import Model
from slopewise.options import Options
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
    notes, names, covariance, kept = [], model.design.names, model.covariance, model.predictor.kept
    bases = [names[at] for at in model.bases]
    if bases:
        notes.append(Note("base_level", f"The other levels are measured from {named(bases)}."))
    if model.predictor.null is not None and (
        aliased := [each for each in model.aliased if each not in bases]
    ):
        by = "the absorbed effects or earlier terms" if model.effects else "earlier terms"
        by = by.replace("earlier", "other") if model.design.columns.giving_way else by
        message = (
            f"There is no coefficient for {named(aliased)}: "
            f"{by} already explain {'it' if len(aliased) == 1 else 'them'} (aliased)."
        )
        notes.append(Note("aliased", message, True))
    if model.effects and model.family.takes_labels:
        most = max(model.effects, key=lambda effect: len(effect.levels))
        tried = model.moments.weight if model.options.trials else model.moments.count
        if tried < FEW_PER_LEVEL * len(most.levels):
            message = (
                f"The mean level of {quoted(most.name)} has {tried / len(most.levels):.2g} outcomes. "
                "With so few, a logistic fit's slopes come out too large: twice as large with two."
            )
            notes.append(Note("few_per_level", message, True))
    if covariance is None or (covariance.blind is None and not covariance.rounding):
        return notes
    if unknown := [names[at] for at in kept[np.isnan(standard_errors(model)[kept])]]:
        why = "the residuals that bear on it cancel by construction, as when a term is a cluster's own level"
        if covariance.blind is not None:
            why = Message(
                "a row of leverage 1 decides the estimate, so its variance is unknown. Try ",
                Advice("cov", "hc1"),
            )
        message = Message(f"There is no standard error for {named(unknown)}: ", why, ".")
        notes.append(Note("undefined_standard_error", message, True))
    return notes
