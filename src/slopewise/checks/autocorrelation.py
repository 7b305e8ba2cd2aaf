"""Do neighbouring rows share their errors? The Durbin-Watson statistic, with a normal approximation."""

import numpy as np

from slopewise.checks.residuals import FALSE_ALARM, Remainder, Residuals
from slopewise.model.distributions import two_sided
from slopewise.model.verdict import Check
from slopewise.support.arrays import Array
from slopewise.support.phrases import figure
from slopewise.table.sample import RUN

CORRELATION_THAT_MATTERS = 0.2


def check(residuals: Residuals, remainder: Remainder) -> Check:
    statistic, p, _ = _test(residuals, residuals.errors)
    options = residuals.model.options
    if options.cov == "hac" or options.cluster:
        return Check(True, statistic, p, "The standard errors allow for rows that share their errors.")
    _, remaining_p, correlation = _test(residuals, np.where(remainder.ordinary, remainder.errors, 0.0))
    if remainder.is_exact or remaining_p >= FALSE_ALARM or abs(correlation) < CORRELATION_THAT_MATTERS:
        return Check(True, statistic, p, "Neighbouring rows have unrelated errors.")
    message = (
        f"Neighbouring rows have related errors (correlation {figure(correlation, 2)}), so the intervals "
        "and p-values mislead. "
        "Fix: --cov hac if the rows are in time order, or --cluster COLUMN if they come in groups."
    )
    return Check(False, statistic, p, message)


def _test(residuals: Residuals, errors: Array) -> tuple[float, float, float]:
    """The statistic, its p-value, and the correlation that it implies."""
    count = len(errors)
    adjacent = np.ones(count - 1, bool) if residuals.is_whole else np.diff(residuals.rows.numbers // RUN) == 0
    pairs = max(1, int(adjacent.sum()))
    statistic = (
        float(np.square(np.diff(errors)[adjacent]).sum() / ((errors @ errors) or 1.0)) * (count - 1) / pairs
    )
    fitted_share = float(np.square(np.diff(residuals.basis, axis=0)[adjacent]).sum()) * (count - 1) / pairs
    expected = (2 * (count - 1) - fitted_share) / residuals.df
    z = (statistic - expected) / 2 * min(pairs, residuals.df + 2) ** 0.5
    return statistic, float(two_sided(np.array(z), None)), (expected - statistic) / 2
