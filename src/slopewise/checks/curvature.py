"""Do the residuals bend? Each predictor's next power is tried, and then the fitted values' square."""

from collections.abc import Iterator

import numpy as np

from slopewise.checks.residuals import FALSE_ALARM, Residuals
from slopewise.design.evaluation import evaluate
from slopewise.formula.tree import Call, Expression, Number, columns_in, label, raised, typed
from slopewise.model.distributions import two_sided
from slopewise.model.verdict import Check
from slopewise.support.arrays import Array

SHARE_THAT_MATTERS = 0.02  # of the residual variance
MOST_CANDIDATES = 200


def check(residuals: Residuals) -> tuple[Check, Array]:
    """Also gives the residuals without the bend."""
    errors, df = residuals.beyond_predictors(residuals.errors), residuals.df - 1
    tests = []
    for values, subject, fix in _candidates(residuals):
        candidate = values * residuals.roots
        bend = residuals.beyond_predictors(candidate)
        if bend @ bend <= 1e-10 * (candidate @ candidate):
            continue
        bend /= np.linalg.norm(bend)
        along = float(bend @ errors)
        left = errors - along * bend
        # The larger of the plain and the HC3 error, so that one far row or a fan is not taken for a bend.
        free = np.maximum(1 - residuals.measures["leverage"] - bend**2, 1e-3)
        error = max(
            np.linalg.norm(left) / df**0.5, np.linalg.norm(bend * left / free), 1e-15 * abs(along), 1e-300
        )
        tests.append((float(abs(along) / error), along**2 / float(errors @ errors), subject, fix, left))
    if not tests:
        return Check(True, None, None, "No predictor can bend."), residuals.errors

    def p_of(t: float) -> float:
        return min(1.0, len(tests) * float(two_sided(np.array(t), df)))

    # A single predictor is the better explanation wherever it does nearly as well as the fitted values.
    t, share, subject, fix, left = max(tests, key=lambda test: test[0] * (0.8 if test[2] is None else 1))
    if p_of(t) >= FALSE_ALARM or share < SHARE_THAT_MATTERS:
        return Check(True, t, p_of(t), "The residuals show no bend that matters."), residuals.errors
    where = f"with {subject}" if subject else "with the fitted values"
    return Check(
        False,
        t,
        p_of(t),
        f"The residuals bend {where}, so the fit is too high in places and too low in others. Fix: {fix}.",
    ), left


def _candidates(residuals: Residuals) -> Iterator[tuple[Array, str | None, str]]:
    design = residuals.model.design
    powers: dict[Expression, set[float]] = {}
    for block in design.blocks:
        if len(block.term) == 1 and block.numbers:
            match block.numbers[0]:
                case Call("^", (base, Number(power))) if power.is_integer():
                    powers.setdefault(base, set()).add(power)
                case base:
                    powers.setdefault(base, set()).add(1.0)
    for base, present in list(powers.items())[:MOST_CANDIDATES]:
        power = next(power for power in range(1, len(present) + 2) if power not in present)
        values = _standardised(evaluate(base, residuals.batch, design, False).high, design.formula.intercept)
        term = raised(base, Number(float(power)))
        yield values**power, label(base), f"add {typed(term)}"
    alone = [block.term[0] for block in design.blocks if len(block.term) == 1]
    if len(columns_in(*alone)) > 1 and not residuals.model.effects:
        other = next((each for each in alone if columns_in(each) != columns_in(alone[0])), alone[0])
        crossed = f"{typed(alone[0])}:{typed(other)}"
        yield (
            _standardised(residuals.fitted, True) ** 2,
            None,
            f"add an interaction such as {crossed}, or fit the log of the response",
        )


def _standardised(values: Array, centred: bool) -> Array:
    values = values - values.mean() if centred else values
    scaled: Array = values / (np.abs(values).max() or 1.0)
    return scaled
