"""Are the errors wider in some rows than in others?

The statistic is Koenker's (1981) form of the Breusch-Pagan test. The alarm regresses the sizes of the
residuals, not their squares, which keeps its level on few rows, and also tries bowls and levels.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from slopewise.checks import fixes
from slopewise.checks.protocol import FALSE_ALARM, Finding, ResidualCheck, all_explained, not_checked
from slopewise.checks.residuals import Remainder, Residuals, with_constant
from slopewise.checks.span import Span, about_their_means
from slopewise.formula.tree import label
from slopewise.model.distributions import chi_squared_tail, f_tail
from slopewise.model.verdict import Check
from slopewise.support.advice import Advice, Message
from slopewise.support.arrays import Array
from slopewise.support.phrases import figure

RATIO_THAT_MATTERS = 1.4  # of the spread in the widest quarter of the rows to that in the narrowest
VARIATION_THAT_MATTERS = 0.1  # of the spread, beyond chance, relative to its mean
FEWEST_ROWS = 8
WEIGHTS = "the weights"


class Trend(NamedTuple):
    """Something that the sizes of the errors may follow."""

    where: str
    fitted: Array  # the sizes that it gives, about their mean
    df: int
    tries: int = 1  # how many it was the best of
    plainness: float = 1.0  # a single term is the better explanation wherever it does nearly as well


def check(residuals: Residuals, remainder: Remainder) -> Finding:
    statistic, p = _breusch_pagan(residuals)
    model = residuals.model
    if model.options.cov != "classical" or model.options.cluster:
        return Finding(_under_robust_errors(residuals, remainder, statistic, p))
    if remainder.is_exact:
        return all_explained(statistic, p)
    kept = remainder.ordinary & residuals.comparable
    if kept.sum() < FEWEST_ROWS:
        return Finding(not_checked("Too few rows keep enough of their error to compare.", statistic, p))
    if statistic is None and not residuals.absorbed:
        return Finding(not_checked("There is no predictor for the spread to follow."))
    if not (fault := _fault(residuals, remainder.errors, kept, remainder.correlation)):
        return Finding(Check(True, statistic, p, "The errors have much the same spread throughout."))
    fix = fixes.fix(
        fixes.option(model, "cov", "hc3" if len(model.effects) < 2 else "hc1"),
        _logged_response(residuals, remainder, kept),
    )
    return Finding(Check(False, statistic, p, f"{fault}, so the intervals and p-values mislead." + fix))


def _under_robust_errors(
    residuals: Residuals, remainder: Remainder, statistic: float | None, p: float | None
) -> Check:
    """They mend the coefficients' intervals. A new row's is mended only where the model has its spread."""
    model, kept = residuals.model, remainder.ordinary & residuals.comparable
    message = "The robust standard errors allow for unequal spread."
    if model.spread is None and not model.effects and not remainder.is_exact and kept.sum() >= FEWEST_ROWS:
        fault = _fault(residuals, remainder.errors, kept, remainder.correlation)
        if fault.endswith(WEIGHTS):  # as with a survey's weights, for which robust errors are the whole fix
            message += " The interval for a new row still takes its weight for its precision."
        elif fault:
            fix = fixes.fix(
                Message("give ", Advice("weights"), " in proportion to 1 / variance"),
                _logged_response(residuals, remainder, kept),
            )
            limit = "Robust errors mend the p-values, but the intervals for new observations still mislead."
            return Check(False, statistic, p, f"{fault}. {limit}" + fix)
    return Check(True, statistic, p, message, "allowed for")


def _logged_response(residuals: Residuals, remainder: Remainder, kept: Array) -> str:
    return fixes.logged_response(
        residuals, lambda errors: not _fault(residuals, errors, kept, remainder.correlation)
    )


def _breusch_pagan(residuals: Residuals) -> tuple[float | None, float | None]:
    """n·R² of the squared residuals on the predictors, and its p-value."""
    errors = residuals.errors
    columns = with_constant(residuals.regressors(residuals.rows)) if residuals.absorbed else residuals.columns
    if residuals.rows.weights is None and residuals.has_constant and not residuals.absorbed:
        span = residuals.span
    else:
        dummies = [each.dummies(np.ones(len(errors))) for each in residuals.unfilled]
        span = Span.of(columns if residuals.has_constant else with_constant(columns), dummies)
    excess = about_their_means((errors / (np.abs(errors).max() or 1.0)) ** 2)
    if span.rank < 2:
        return None, None
    statistic = max(0.0, float(excess @ (excess - span.beyond(excess))))
    return statistic, chi_squared_tail(statistic, span.rank - 1)


def _fault(residuals: Residuals, errors: Array, kept: Array, correlation: float) -> str:
    sizes = np.abs(residuals.standardised(errors)[kept])
    sizes /= sizes.mean() or 1.0
    clipped = np.minimum(sizes, 4.0)
    excess = clipped - clipped.mean()
    # Residuals share their rows' errors, so together they say as much as their degrees of freedom.
    # Related errors say less still, since their sizes are related too.
    count = float(residuals.free[kept].sum()) * (1 - correlation**2) / (1 + correlation**2)
    total = float(excess @ excess)
    trends = [each for each in _trends(residuals, excess, kept) if each.df and total > 1e-12]
    alarms = []
    for trend in trends:
        share = min(float(trend.fitted @ trend.fitted) / total, 1 - 1e-12)
        # The F test gives power on few rows, but is too bold for many small levels.
        df_left = count - trend.df
        p = (
            f_tail(share / trend.df / (1 - share) * df_left, trend.df, df_left)
            if trend.df < min(3, count - 2)
            else chi_squared_tail(count * share, trend.df)
        ) * (trend.tries * len(trends))
        beyond_chance = (share - trend.df / count) * total / len(sizes)
        if p < FALSE_ALARM and beyond_chance >= VARIATION_THAT_MATTERS**2:
            alarms.append((beyond_chance * trend.plainness, trend))
    for _, trend in sorted(alarms, key=lambda alarm: -alarm[0]):
        if (ratio := _ratio(sizes, trend.fitted)) >= RATIO_THAT_MATTERS:
            return f"The errors are {figure(ratio, 2)} times as wide in some rows as in others{trend.where}"
    return ""


def _trends(residuals: Residuals, excess: Array, kept: Array) -> Iterator[Trend]:
    names, numbers = [label(each) for each in residuals.powers], [residuals.numbers]
    if residuals.rows.weights is not None:
        names, numbers = [*names, WEIGHTS], [*numbers, np.log(residuals.roots)[None]]
    if names:
        yield from _along(names, np.vstack(numbers).compress(kept, axis=1), excess)
    if len(residuals.model.design.variables) + len(residuals.absorbed) > 1:
        for trend in _along(["the fitted values"], residuals.fitted[None, kept], excess):
            yield trend._replace(plainness=0.7)
    if len(names) > 2:
        basis, by_row = residuals.span.basis, np.zeros(len(kept))
        by_row[kept] = excess
        yield Trend("", ((basis @ by_row) @ basis)[kept], len(basis), plainness=0.5)
    groupings = [each for each in (*residuals.categories, *residuals.absorbed) if each.values is None]
    by_level = []
    for each in groupings:
        codes = each.codes[kept]
        counts = np.bincount(codes)
        means = np.bincount(codes, excess) / np.maximum(counts, 1)
        df = int(np.count_nonzero(counts)) - 1
        by_level.append(Trend(f", depending on {each.name}", means[codes], df, len(groupings)))
    noise = float(excess @ excess) / len(excess) or 1.0
    if by_level:
        yield min(
            by_level, key=lambda each: chi_squared_tail(each.fitted @ each.fitted / noise, each.df or 1)
        )


def _along(names: list[str], numbers: Array, excess: Array) -> Iterator[Trend]:
    """The best line and the best bowl. Far values are drawn in, so that no row decides alone."""
    lines = about_their_means(np.clip(about_their_means(numbers), -2, 2))
    bowls = np.abs(lines)
    bowls -= lines * (np.vecdot(bowls, lines) / len(excess))[:, None]
    bowls = about_their_means(bowls + 1)
    for shapes, words in ((lines, "depending on"), (bowls, "differing between the middle and the ends of")):
        slopes = shapes @ excess / len(excess)
        at = int(np.abs(slopes).argmax())
        yield Trend(f", {words} {names[at]}", slopes[at] * shapes[at], int(shapes[at].any()), len(names))


def _ratio(sizes: Array, fitted: Array) -> float:
    low, high = np.quantile(fitted, [0.25, 0.75])
    wide, narrow = sizes[(fitted >= high) & (fitted > 0)], sizes[(fitted <= low) & (fitted < 0)]
    if not len(wide) or not len(narrow):
        return 1.0
    return float(np.sqrt(np.mean(wide**2) / max(np.mean(narrow**2), 1e-12)))


CHECK = ResidualCheck("unequal_spread", "Unequal spread", check)
