"""Are the errors skewed or heavy-tailed? D'Agostino and Pearson's K², from skewness and kurtosis."""

import math

import numpy as np

from slopewise.checks import fixes
from slopewise.checks.residuals import FALSE_ALARM, Remainder, Residuals
from slopewise.model.verdict import Check
from slopewise.support.arrays import Array

SKEWNESS_THAT_MATTERS, KURTOSIS_THAT_MATTERS = 0.8, 2.0
FEWEST_ROWS = 12
A_FEW_OUTLIERS = 3


def check(residuals: Residuals, remainder: Remainder) -> Check:
    free = 1 - residuals.measures["leverage"]
    usable = free > 1e-6
    if usable.sum() < FEWEST_ROWS or remainder.is_exact:
        return Check(True, None, None, "There are too few errors to judge their shape.")
    statistic, p, _, _ = _test((residuals.errors / np.sqrt(np.maximum(free, 1e-6)))[usable])
    # A stray row or two is the outlier check's to report. Many of them are a shape.
    if (
        np.count_nonzero(~remainder.ordinary) <= A_FEW_OUTLIERS
        and usable.sum() >= FEWEST_ROWS + A_FEW_OUTLIERS
    ):
        usable &= remainder.ordinary
    _, remaining_p, skewness, kurtosis = _test((remainder.errors / np.sqrt(np.maximum(free, 1e-6)))[usable])
    is_skewed = abs(skewness) > SKEWNESS_THAT_MATTERS
    if remaining_p >= FALSE_ALARM or not (is_skewed or kurtosis > KURTOSIS_THAT_MATTERS):
        return Check(True, statistic, p, "The errors are near enough to a bell curve.")
    model = residuals.model
    fix = fixes.fix(
        fixes.logged_response(model) if skewness > SKEWNESS_THAT_MATTERS else "",
        fixes.option(model, "loss", "quantile" if is_skewed else "huber"),
    )
    shape = f"are skewed to the {'right' if skewness > 0 else 'left'}" if is_skewed else "have heavy tails"
    message = f"The errors {shape}, so the intervals for new observations mislead."
    return Check(
        False, statistic, p, message + (fix or " Fix: rely on the coefficients, not on those intervals.")
    )


def _test(errors: Array) -> tuple[float, float, float, float]:
    """K², its p-value, the skewness and the excess kurtosis."""
    n, standard = len(errors), (errors - errors.mean()) / (errors.std() or 1.0)
    skewness, kurtosis = float(np.mean(standard**3)), float(np.mean(standard**4))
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
