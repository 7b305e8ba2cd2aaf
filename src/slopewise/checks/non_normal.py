"""Are the errors skewed or heavy-tailed? D'Agostino and Pearson's K², from skewness and kurtosis."""

import math

import numpy as np

from slopewise.checks import fixes
from slopewise.checks.protocol import FALSE_ALARM, Finding, ResidualCheck, all_explained, not_checked
from slopewise.checks.residuals import Remainder, Residuals
from slopewise.model.verdict import Check
from slopewise.support.arrays import Array

SKEWNESS_THAT_MATTERS, KURTOSIS_THAT_MATTERS = 0.8, 2.0
FEWEST_ROWS = 12
A_FEW_OUTLIERS = 3
HEAVY_TAILS = "have heavy tails"


def check(residuals: Residuals, remainder: Remainder) -> Finding:
    usable = residuals.comparable
    if usable.sum() < FEWEST_ROWS:
        return Finding(not_checked("Too few rows keep enough of their error to judge its shape."))
    statistic, p, _, _ = _test(residuals.standardised(residuals.errors)[usable], int(usable.sum()))
    if remainder.is_exact:
        return all_explained(statistic, p)
    # A stray row or two is the outlier check's to report. Many of them are a shape.
    if np.count_nonzero(~remainder.ordinary) <= A_FEW_OUTLIERS <= usable.sum() - FEWEST_ROWS:
        usable = usable & remainder.ordinary
    # Residuals share their rows' errors, so together they say as much as their degrees of freedom.
    count = max(FEWEST_ROWS, round(residuals.free[usable].sum()))

    def fault(errors: Array) -> str:
        _, p, skewness, kurtosis = _test(residuals.standardised(errors)[usable], count)
        if p >= FALSE_ALARM:
            return ""
        if abs(skewness) > SKEWNESS_THAT_MATTERS:
            return f"are skewed to the {'right' if skewness > 0 else 'left'}"
        return HEAVY_TAILS if kurtosis > KURTOSIS_THAT_MATTERS else ""

    # Bell curves of unequal widths mix into heavy tails, and that is the spread check's to report.
    shape, sizes = fault(remainder.errors), np.abs(residuals.standardised(remainder.errors))
    if shape == HEAVY_TAILS and (local := residuals.local_spread(sizes * usable)) is not None:
        shape = fault(remainder.errors / local)
    if not shape:
        return Finding(Check(True, statistic, p, "The errors are near enough to a bell curve."))
    fix = fixes.fix(
        fixes.logged_response(residuals, lambda errors: not fault(errors)),
        fixes.option(residuals.model, "loss", "huber" if shape == HEAVY_TAILS else "quantile"),
    )
    message = f"The errors {shape}, so the intervals for new observations mislead."
    fix = fix or " Fix: rely on the coefficients, not on those intervals."
    return Finding(Check(False, statistic, p, message + fix))


def _test(errors: Array, n: int) -> tuple[float, float, float, float]:
    """K² and its p-value for errors worth `n` independent ones, the skewness and the excess kurtosis."""
    standard = (errors - errors.mean()) / (errors.std() or 1.0)
    squares = standard * standard
    skewness, kurtosis = float(squares @ standard) / len(errors), float(squares @ squares) / len(errors)
    # D'Agostino's (1970) transformation of the skewness to a normal variable.
    shape = 3 * (n * n + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    stretch = math.sqrt(2 * (shape - 1)) - 1
    scaled = skewness * math.sqrt((n + 1) * (n + 3) / (6 * (n - 2)) * (stretch - 1) / 2)
    of_skewness = math.asinh(scaled) / math.sqrt(math.log(stretch) / 2)
    # Anscombe and Glynn's (1983) transformation of the kurtosis.
    gap = (kurtosis - 3 * (n - 1) / (n + 1)) / math.sqrt(
        24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    )
    lean = (
        6
        * (n * n - 5 * n + 2)
        / ((n + 7) * (n + 9))
        * math.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    )
    freedom = 6 + 8 / lean * (2 / lean + math.sqrt(1 + 4 / lean**2))
    root = math.cbrt((1 - 2 / freedom) / ((1 + gap * math.sqrt(2 / (freedom - 4))) or 1e-300))
    of_kurtosis = (1 - 2 / (9 * freedom) - root) / math.sqrt(2 / (9 * freedom))
    statistic = of_skewness**2 + of_kurtosis**2
    return statistic, math.exp(-statistic / 2), skewness, kurtosis - 3


CHECK = ResidualCheck("non_normal", "Non-normal errors", check)
