"""Whether the terms together explain anything."""

import numpy as np

from slopewise.families.protocol import Statistics
from slopewise.linalg.factorisation import Factorisation
from slopewise.model.covariance import Covariance
from slopewise.questions.combinations import wald
from slopewise.support.notes import Note


def overall_test(
    factor: Factorisation, covariance: Covariance, explained: float
) -> tuple[Statistics, list[Note]]:
    """Its combinations are all the whitened columns but a constant, so they are orthonormal already."""
    count = factor.rank - factor.spans_constant
    if covariance.middle is None:
        test = wald(np.array([explained**0.5]), None, covariance, count)
    elif factor.spans_constant and not factor.intercept:
        constant = factor.moments.means().high[:-1] @ factor.whitener.high
        directions = np.linalg.qr(constant[:, None], "complete")[0][:, 1:]
        test = wald(factor.effects @ directions, directions, covariance)
    else:
        slopes = slice(int(factor.spans_constant), None)
        test = wald(factor.effects[slopes], slopes, covariance)
    why = (
        "the robust covariance cannot test all the terms at once"
        if count
        else "there are no predictors to test"
    )
    notes = [Note("no_f_test", f"F is undefined: {why}.")] if test.f is None and covariance.scale else []
    return {"f": test.f, "f_p": test.p, "df_model": count}, notes
