"""Do the errors grow or shrink across the data? Koenker's (1981) form of the Breusch-Pagan test."""

import numpy as np
from scipy.special import chdtrc

from slopewise.checks import fixes
from slopewise.checks.residuals import FALSE_ALARM, Remainder, Residuals, orthonormal
from slopewise.model.verdict import Check
from slopewise.support.arrays import Array
from slopewise.support.phrases import figure

RATIO_THAT_MATTERS = 1.4  # of the spread in the widest quarter of the rows to that in the narrowest


def check(residuals: Residuals, remainder: Remainder) -> Check:
    statistic, p, _ = _test(residuals.errors, residuals.whitened)
    options = residuals.model.options
    if options.cov != "classical" or options.cluster:
        return Check(True, statistic, p, "The robust standard errors allow for unequal spread.")
    errors, kept = remainder.errors[remainder.ordinary], remainder.ordinary
    # The fitted values alone are the stronger test where there are many predictors.
    _, least_p, ratio = min(
        (_test(errors, columns[kept]) for columns in (residuals.whitened, residuals.fitted[:, None])),
        key=lambda test: 1.0 if test[1] is None else test[1],
    )
    if remainder.is_exact or least_p is None or least_p >= FALSE_ALARM or ratio < RATIO_THAT_MATTERS:
        return Check(True, statistic, p, "The errors have much the same spread throughout.")
    model = residuals.model
    fix = fixes.fix("--cov hc3" if len(model.effects) < 2 else "--cov hc1", fixes.logged_response(model))
    message = (
        f"The errors are {figure(ratio, 2)} times as wide in some rows as in others"
        f"{_where(residuals, remainder)}, so the intervals and p-values mislead."
    )
    return Check(False, statistic, p, message + fix)


def _test(errors: Array, columns: Array) -> tuple[float | None, float | None, float]:
    """n·R² of the squared errors on the columns, its p-value, and the ratio of spreads that it found."""
    centred = columns - columns.mean(axis=0)
    basis = orthonormal(centred[:, np.ptp(columns, axis=0) > 1e-11 * np.abs(columns).max(axis=0)])
    squares = (errors / (np.abs(errors).max() or 1.0)) ** 2
    excess = squares - squares.mean()
    if not basis.shape[1] or not excess.any():
        return None, None, 1.0
    along = basis.T @ excess
    statistic = len(errors) * float(along @ along / (excess @ excess))
    ordered = squares[np.argsort(basis @ along, kind="stable")]
    quarter = max(1, len(errors) // 4)
    ratio = float(np.sqrt(ordered[-quarter:].mean() / max(ordered[:quarter].mean(), 1e-12)))
    return statistic, float(chdtrc(basis.shape[1], statistic)), ratio


def _where(residuals: Residuals, remainder: Remainder) -> str:
    """The term that the spread follows most closely."""
    columns = residuals.rows.matrix()[remainder.ordinary]
    sizes = np.abs(remainder.errors[remainder.ordinary])
    centred = columns - columns.mean(axis=0)
    closest = int(np.argmax(np.abs(sizes @ centred) / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)))
    return "".join(
        f", depending on {block.name}" for block in residuals.model.design.blocks if closest in block.columns
    )
