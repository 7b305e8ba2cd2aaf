"""Whether two models can be compared, and the F test where one lies within the other."""

import numpy as np

from slopewise.model.model import Model
from slopewise.model.quality import total_squares
from slopewise.questions.combinations import tests_of_dropping, wald


def same_response(a: Model, b: Model) -> bool:
    return a.design.formula.response == b.design.formula.response and a.family.name == b.family.name


def same_rows(a: Model, b: Model) -> bool:
    """Judged by the count, the weights, and the mean and spread of the response where it is shared."""

    def fingerprint(model: Model) -> list[float]:
        moments = model.moments
        spread = total_squares(moments, True)
        return (
            [moments.weight, spread, spread**0.5 + abs(float(moments.means().high[-1]))]
            if same_response(a, b)
            else [moments.weight]
        )

    return a.moments.count == b.moments.count and bool(
        np.allclose(fingerprint(a), fingerprint(b), rtol=1e-10, atol=0)
    )


def nested_test(a: Model, b: Model) -> tuple[float | None, float | None]:
    """F and its p-value, by the larger model's covariance; None unless one model contains the other."""
    if not (a.is_least_squares and b.is_least_squares and same_response(a, b) and same_rows(a, b)):
        return None, None
    large, small = sorted((a, b), key=lambda model: model.statistics["df_resid"] or 0)
    if large.covariance is None or not _contains(large, small):
        return None, None
    if large.covariance.middle is None:
        gained = ((small.statistics["mse"] or 0.0) - (large.statistics["mse"] or 0.0)) * large.moments.count
        df = int((small.statistics["df_resid"] or 0) - (large.statistics["df_resid"] or 0))
        test = wald(np.sqrt([max(gained, 0.0)]), None, large.covariance, df)
    elif small.options.absorb == large.options.absorb and small.terms.keys() <= large.terms.keys():
        test = tests_of_dropping(
            large, [[at for name, at in large.terms.items() if name not in small.terms]]
        )[0]
    else:
        return None, None
    return test.f, test.p


def _contains(large: Model, small: Model) -> bool:
    terms = [{frozenset(term) for term in model.design.formula.terms} for model in (small, large)]
    has_constant = large.design.formula.intercept or not small.design.formula.intercept
    return terms[0] <= terms[1] and has_constant and set(small.options.absorb) <= set(large.options.absorb)
