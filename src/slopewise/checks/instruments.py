"""Whether instruments are strong enough, agree with one another, and were needed."""

from slopewise.checks.protocol import FALSE_ALARM, SpecialCheck, not_checked
from slopewise.model.model import Model
from slopewise.model.verdict import Check
from slopewise.support.phrases import figure, named, quoted

WEAK = 10.0  # Staiger and Stock's (1997) rule for a first stage's F
DOUBT = 0.05


def weak(model: Model) -> Check | None:
    if not model.first_stage_f:
        return None
    known = {term: f for term, f in model.first_stage_f.items() if f is not None}
    term = min(known, key=known.__getitem__, default=None)
    if term is not None and known[term] < WEAK:
        message = (
            f"The instruments say little about {quoted(term)} (first-stage F {figure(known[term], 3)}, where "
            f"{WEAK:g} is the least to trust), so its estimate leans towards plain least squares and its "
            "interval is too narrow. Fix: find a stronger instrument, or drop the weakest."
        )
        return Check(False, known[term], None, message)
    if term is None or len(known) < len(model.first_stage_f):
        return not_checked("A first stage has no F: it is exact, or there are too few rows or clusters.")
    if len(known) > 1 and (apart := model.statistics.get("cragg_donald")) is not None and apart < WEAK / 2:
        message = (
            f"The instruments move {named(known)} almost alike, and so can hardly tell their effects apart "
            f"(Cragg-Donald F {figure(apart, 3)}). Fix: find an instrument that moves one of them alone."
        )
        return Check(False, apart, None, message)
    return Check(True, known[term], None, f"The instruments are strong: no first-stage F is under {WEAK:g}.")


def over_identification(model: Model) -> Check | None:
    if not model.first_stage_f:
        return None
    statistic, p = map(model.statistics.get, ("overidentification", "overidentification_p"))
    if p is None:
        if model.statistics["instruments"] == len(model.first_stage_f):
            return not_checked("With no instrument to spare, the data cannot test whether they are valid.")
        return not_checked("The fit is exact, or has too few rows or clusters to compare the instruments.")
    if p >= FALSE_ALARM:
        return Check(True, statistic, p, "The instruments do not clearly disagree about the estimates.")
    message = (
        f"The instruments give different answers, so at least one may affect {model.design.response_name} "
        "by another way. Fix: drop the doubtful instrument, or make it a term."
    )
    return Check(False, statistic, p, message)


def endogeneity(model: Model) -> Check | None:
    """Wu and Hausman's test. Neither answer is a fault of this fit."""
    if not model.first_stage_f:
        return None
    statistic, p = map(model.statistics.get, ("endogeneity_f", "endogeneity_p"))
    if p is None:
        return not_checked("The fit cannot be compared with plain least squares.")
    if p < DOUBT:
        message = f"The instruments are needed: without them, {named(model.first_stage_f)} would be biased."
        return Check(True, statistic, p, message, "allowed for")
    return Check(
        True, statistic, p, "Plain least squares gives no clearly different answer, and is more precise."
    )


CHECKS = (
    SpecialCheck("weak_instruments", "Weak instruments", weak),
    SpecialCheck("overidentification", "Over-identification", over_identification),
    SpecialCheck("endogeneity", "Endogeneity", endogeneity),
)
