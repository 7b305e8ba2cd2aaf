"""Do the residuals follow a predictor or the fitted values, where they should be level?"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from slopewise.checks import fixes, shapes
from slopewise.checks.leftover import Leftover, Pattern
from slopewise.checks.protocol import FALSE_ALARM, Finding, ResidualCheck, not_checked
from slopewise.checks.residuals import Remainder, Residuals
from slopewise.checks.shapes import Predictor
from slopewise.checks.span import about_their_means
from slopewise.formula.tree import Factor, columns_in, label, typed
from slopewise.linalg.extended import as_extended
from slopewise.model.verdict import Check
from slopewise.support.arrays import Array

MOST_EXAMINED, BANDS = 8, 12
MOST_REPAIRS = 5
MOST_CROSSED, WIDEST_CROSSED = 6, 8


def check(residuals: Residuals, remainder: Remainder) -> Finding:
    start = Leftover.of(residuals, remainder.errors)
    found = _search(start)
    if not found:
        return Finding(not_checked("No predictor has enough values to show a bend."))
    p, strongest, _ = min(found, key=lambda each: (each[0], -each[1].f))
    statistic = strongest.f**0.5
    repairs, left = _repaired(start, found)
    if not repairs:
        return Finding(Check(True, statistic, p, "The residuals show no bend, step or wave that matters."))

    def is_cured(errors: Array) -> bool:
        logged = Leftover.of(residuals, errors)
        return not _alarming(logged, _search(logged))

    terms = " + ".join(dict.fromkeys(term for each in repairs for term in each.terms))
    needless = " and ".join(each.replaces for each in repairs if each.replaces)
    fix = fixes.fix(
        terms and f"add {terms}" + (needless and f", which takes the place of {needless}"),
        fixes.logged_response(residuals, is_cured),
    )
    message = f"The residuals {repairs[0].words}, so the fit is too high in places and too low in others."
    return Finding(
        Check(False, statistic, p, message + (fix or " Fix: add interactions of the predictors.")),
        Remainder.of(residuals, remainder.errors - start.errors + left.errors),
    )


Found = list[tuple[float, Pattern, Predictor | None]]  # each with its p after Bonferroni's correction


def _search(left: Leftover) -> Found:
    residuals = left.residuals
    if not left.rss:
        return []
    found: list[tuple[Pattern, Predictor | None]] = [
        (pattern, x) for x in _suspects(left) for pattern in shapes.searched(left, x)
    ]
    subjects = len(residuals.powers)
    if len(residuals.model.design.variables) > 1 and not residuals.absorbed:
        square = left.directions(about_their_means(residuals.fitted) ** 2)
        found += [(pattern, None) for pattern in left.tested("bend with the fitted values", (), square)]
        subjects += 1
    return [(min(1.0, subjects * pattern.tries * pattern.p), pattern, x) for pattern, x in found]


def _suspects(left: Leftover) -> list[Predictor]:
    """Of many predictors, those along which the residuals' means differ most from band to band."""
    residuals = left.residuals
    numbers, powers = residuals.numbers, list(residuals.powers.items())
    chosen = np.arange(len(numbers))
    if len(numbers) > MOST_EXAMINED:
        bands = np.clip(about_their_means(numbers) * (BANDS / 4) + BANDS / 2, 0, BANDS - 1).astype(np.intp)
        scores, weights = residuals.roots * left.errors, residuals.rows.weights
        gains = [
            (np.bincount(each, scores) ** 2 / np.maximum(np.bincount(each, weights), 1e-300)).sum()
            for each in bands
        ]
        chosen = np.argsort(gains)[-MOST_EXAMINED:]
    return [Predictor(powers[at][0], numbers[at], powers[at][1]) for at in chosen]


def _alarming(left: Leftover, found: Found) -> list[tuple[Pattern, Predictor | None]]:
    """The best explanation first."""
    alarming = [(pattern, x) for p, pattern, x in found if p < FALSE_ALARM and left.matters(pattern)]
    return sorted(alarming, key=lambda each: left.cost(each[0]))


def _repaired(left: Leftover, found: Found) -> tuple[list[Pattern], Leftover]:
    """Add the terms that explain most for their number, until the alarm would be silent."""
    repairs, negligible = list[Pattern](), 1e-8 * left.rss
    while len(repairs) < MOST_REPAIRS and (alarming := _alarming(left, found)):
        suspect = next((x for _, x in alarming if x), None)
        choices = list(shapes.fitting(left, suspect)) if suspect else []
        if any(x is None for _, x in alarming):
            choices += _interactions(left)
        clear = [each for each in choices if each.p < FALSE_ALARM]
        repairs.append(min(clear, key=left.cost, default=alarming[0][0]))
        left = left.without(repairs[-1])
        found = _search(left) if left.rss > negligible else []
    return repairs, left


def _interactions(left: Leftover) -> Iterator[Pattern]:
    """Of each two of the plain terms that move the fit most."""
    model, given = left.residuals.model, left.residuals.given
    sizes = np.abs(model.predictor.coefficients.high) * np.sqrt(np.abs(model.moments.variation()[:-1]))
    spans = {term[0]: span for term, span in model.design.term_columns.items() if len(term) == 1}
    narrow = [factor for factor, span in spans.items() if len(span) <= WIDEST_CROSSED]
    columns: dict[Factor, Array] = {}
    for factor in sorted(narrow, key=lambda factor: -sizes[spans[factor]].sum())[:MOST_CROSSED]:
        picker = np.zeros((len(sizes), len(spans[factor])))
        picker[spans[factor]] = np.eye(len(spans[factor]))
        columns[factor] = about_their_means(given.times(as_extended(picker)).high.T)
    for a, b in combinations(filter(columns.__contains__, spans), 2):
        if columns_in(a) != columns_in(b):
            products = (columns[a][:, None] * columns[b]).reshape(-1, given.count)
            words = f"follow {label(a)} and {label(b)} together"
            if not left.rests_on_lone_rows(directions := left.directions(products)):
                yield from left.tested(words, (f"{typed(a)}:{typed(b)}",), directions, intricacy=0.5)


CHECK = ResidualCheck("curvature", "Curvature", check, explains_others=True)
