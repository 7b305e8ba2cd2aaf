"""Whether counts vary more than their family allows, by Farrington's (1996) form of Pearson's statistic."""

import numpy as np

from slopewise.checks import fixes
from slopewise.checks.protocol import FALSE_ALARM, SpecialCheck, not_checked
from slopewise.families.protocol import Likelihood
from slopewise.model.distributions import chi_squared_tail
from slopewise.model.model import Model
from slopewise.model.prediction import predict_batch
from slopewise.model.verdict import Check
from slopewise.support.advice import Message
from slopewise.support.phrases import figure

HARMLESS = 1.15  # a variance this many times too large leaves errors 7% too small


def run(model: Model) -> Check | None:
    family, options, training = model.family, model.options, model.training
    if not isinstance(family, Likelihood) or family.has_dispersion or training is None:
        return None
    if family.takes_labels and not options.trials:  # one trial's variance follows from its mean
        return None
    batch = training.sample.batch()
    rows, linear = training.observations.reader.encoded(batch, False), predict_batch(model, batch).linear
    share = (model.statistics["df_resid"] or 0) / model.moments.count
    varying = rows.count if rows.trials is None else float(np.maximum(1 - 1 / rows.trials, 0).sum())
    if share * varying < 3:
        return not_checked("There are too few rows to check this.")
    scores, information, _ = family.working_values(rows.y, linear)
    squares = rows.w * scores * scores / information
    skews = family.link.curvature(linear) / np.maximum(family.link.slope(linear), 1e-300)
    dispersion = float(squares.mean()) / share
    terms = (squares - skews * scores / information) / share
    corrected = float(terms.mean())
    # Among small means one large count can make the whole sum, and then it is as sure as one row.
    df = share * min(
        rows.count**2 / varying, 2 * rows.count * max(corrected, 1.0) ** 2 / (float(terms.var()) or 1e-300)
    )
    p = chi_squared_tail(max(corrected, 0.0) * df, df)
    found = f"The response's variance is {figure(dispersion, 3)} times what a {family.name} fit assumes"
    if not (p < FALSE_ALARM and dispersion > HARMLESS):
        return Check(True, dispersion, p, f"{found}, which is no clear excess.")
    if options.cov != "classical" or options.cluster:
        return Check(True, dispersion, p, f"{found}. The robust errors allow for that.", "allowed for")
    message = Message(
        f"{found}, so the standard errors are about {figure(dispersion**0.5, 2)} times too small.",
        fixes.fix(fixes.option(model, "cov", "hc1")),
    )
    return Check(False, dispersion, p, message)


CHECK = SpecialCheck("overdispersion", "Overdispersion", run)
