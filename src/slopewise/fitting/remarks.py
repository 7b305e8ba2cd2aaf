"""Notes on a finished fit: what its reader should know of the options, the response and the terms."""

import numpy as np

from slopewise.design.design import Design
from slopewise.linalg.moments import Moments
from slopewise.model.estimates import standard_errors
from slopewise.model.model import Covariance, LinearPredictor
from slopewise.options import Options
from slopewise.support.level import level_label
from slopewise.support.notes import Note
from slopewise.support.phrases import figure, named, quoted


def notes_on_options(options: Options) -> list[Note]:
    if "seed" in options.given and options.method in ("gd", "step") and options.start != "random":
        return [
            Note("seed_unused", "seed changed nothing: this method is random only with start='random'.", True)
        ]
    return []


def notes_on_response(design: Design, moments: Moments) -> list[Note]:
    name = quoted(design.response_name)
    if design.outcomes is not None:
        other, event = (quoted(level_label(each)) for each in design.outcomes)
        return [Note("event", f"The model gives the probability that {name} is {event}, as against {other}.")]
    if moments.count < 5 or moments.residualiser is not None:
        return []
    # The mean of (y − least)·(greatest − y) is zero only if y takes no value between them.
    gram, shift = moments.gram.high, float(moments.shift[-1])
    low, high = float(moments.low[-1]) - shift, float(moments.high[-1]) - shift
    between = ((low + high) * gram[0, -1] - gram[-1, -1]) / gram[0, 0] - low * high
    if (
        low == high
        or abs(between) > 1e-12 * (high - low) ** 2
        or max(abs(low), abs(high)) > 1e3 * (high - low)
    ):
        return []
    message = (
        f"{name} takes only the values {figure(low + shift)} and {figure(high + shift)}. "
        "For a yes/no outcome, family='logistic' keeps predictions between them."
    )
    return [Note("two_valued_response", message)]


def notes_on_terms(
    design: Design, line: LinearPredictor, covariance: Covariance | None, has_effects: bool
) -> list[Note]:
    notes, names = [], design.names
    if line.null is not None:
        aliased = [names[at] for at in np.setdiff1d(np.arange(1, len(names)), line.kept)]
        by = "the absorbed effects or earlier terms" if has_effects else "earlier terms"
        message = (
            f"There is no coefficient for {named(aliased)}: "
            f"{by} already explain {'it' if len(aliased) == 1 else 'them'} (aliased)."
        )
        notes.append(Note("aliased", message, True))
    if covariance is None or covariance.middle is None:
        return notes
    if unknown := [names[at] for at in line.kept[np.isnan(standard_errors(line, covariance)[line.kept])]]:
        why = "the robust variance came out negative"
        if covariance.blind is not None:
            why = "a row of leverage 1 decides the estimate, so its variance is unknown. Try cov='hc1'"
        notes.append(
            Note("undefined_standard_error", f"There is no standard error for {named(unknown)}: {why}.", True)
        )
    return notes
