"""Do neighbouring rows share their errors? Rows are paired with the next, and with the next of their unit.

Fitting makes residuals lean against one another even where the errors do not: by 1/(T − 1) within a unit
of T rows (Nickell, 1981). Each pair's product is judged against that.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from slopewise.checks import fixes
from slopewise.checks.protocol import FALSE_ALARM, Finding, ResidualCheck, all_explained, not_checked
from slopewise.checks.residuals import Grouping, Remainder, Residuals
from slopewise.model.distributions import two_sided
from slopewise.model.verdict import Check
from slopewise.support.advice import Advice, Message
from slopewise.support.arrays import Array
from slopewise.support.phrases import figure
from slopewise.table.sample import RUN

CORRELATION_THAT_MATTERS = 0.2
FEWEST_PAIRS, FEWEST_SAMPLED_PAIRS = 5, 100
FEWEST_CLUSTERS = 10


class Pairing(NamedTuple):
    unit: Grouping | None  # None pairs each row with the next of all
    first: Array
    second: Array
    shares: Array  # each row's, of its unit's weight


class LagOne(NamedTuple):
    """The correlation of each row's error with that of its neighbour."""

    pairing: Pairing
    correlation: float
    z: float

    @property
    def p(self) -> float:
        return float(two_sided(np.array(self.z), None))


def check(residuals: Residuals, remainder: Remainder) -> Finding:
    options, pairings = residuals.model.options, list(_pairings(residuals))
    statistic, p = _statistic(residuals, pairings)
    if remainder.is_exact:
        return all_explained(statistic, p)
    errors = np.where(remainder.ordinary, remainder.errors, 0.0)
    lags = [_lag_one(residuals, errors, each) for each in pairings]
    alarms = [
        each
        for each in lags
        if each and each.p * len(lags) < FALSE_ALARM and abs(each.correlation) >= CORRELATION_THAT_MATTERS
    ]
    # These errors allow for a series, but not for units whose rows lie far apart.
    if options.cov == "hac" and any(map(_is_series, alarms)):
        alarms = []
    if alarms:
        strongest = max(alarms, key=lambda each: abs(each.z) * (1.0 if each.pairing.unit else 0.5))
        verdict = Check(False, statistic, p, _message(residuals, strongest))
        return Finding(verdict, replace(remainder, correlation=strongest.correlation))
    if options.cov == "hac" or options.cluster:
        message = "The standard errors allow for rows that share their errors."
        return Finding(Check(True, statistic, p, message, "allowed for"))
    unit = pairings[0].unit
    if not lags[0]:
        where = f" within {unit.name}" if unit else ""
        seen = "There are" if residuals.is_whole else "The sample has"
        return Finding(not_checked(f"{seen} too few neighbouring rows{where} to compare.", statistic, p))
    where = f", within {unit.name} too" if unit else ""
    return Finding(Check(True, statistic, p, f"Neighbouring rows have unrelated errors{where}."))


def _pairings(residuals: Residuals) -> Iterator[Pairing]:
    """The finest units first. A sample tells a unit's neighbours only if they are a row or a period apart."""
    places, count = residuals.rows.numbers, residuals.rows.count
    sizes = [len(effect.levels) for effect in residuals.model.effects]
    units = list(zip(residuals.absorbed, residuals.shares, sizes, strict=True))
    if residuals.is_whole:
        plain = [(each, each.dummies(residuals.roots)) for each in residuals.unfilled if each.column]
        units += [(each, dummies.entries**2, dummies.count) for each, dummies in plain]
    units.sort(key=lambda each: -each[2])
    rows = np.flatnonzero(residuals.is_whole | (np.diff(places // RUN) == 0))
    neighbours = Pairing(None, rows, rows + 1, np.zeros(count))
    if not residuals.absorbed:
        yield neighbours
    for at, (unit, shares, levels) in enumerate(units):
        if not any(_is_nested(finer.codes, unit.codes) for finer, _, _ in units[:at]):
            order = np.argsort(unit.codes, kind="stable")
            follows = np.diff(unit.codes[order]) == 0
            follows &= residuals.is_whole | (np.diff(places[order]) < 1.5 * levels)
            yield Pairing(unit, order[:-1][follows], order[1:][follows], shares)
    if residuals.absorbed:
        yield neighbours


def _is_nested(finer: Array, coarser: Array) -> bool:
    """Whether the rows of a fine level mostly lie in one coarse level."""
    home = np.zeros(finer.max() + 1, np.intp)
    home[finer] = coarser
    others = len(finer) - len(home)
    return bool(np.count_nonzero(home[finer] != coarser) < 0.3 * others)


def _lag_one(residuals: Residuals, errors: Array, pairing: Pairing) -> LagOne | None:
    """Of the pairs that no cluster holds; None if they say too little."""
    unit, first, second, shares = pairing
    for codes in residuals.clusters:
        apart = codes[first] != codes[second]
        first, second = first[apart], second[apart]
    basis = residuals.span.basis if residuals.is_whole else residuals.span.basis[:0]
    free = np.maximum(1 - shares - np.square(basis).sum(axis=0), 1e-6)
    variances = (errors[first] ** 2 / free[first] + errors[second] ** 2 / free[second]) / 2
    lean = np.sqrt(shares[first] * shares[second])
    # What a pair can show: nothing in a unit of two rows, whose residuals mirror each other.
    worth = np.maximum(1 - lean / np.sqrt(np.maximum((1 - shares[first]) * (1 - shares[second]), 1e-12)), 0.0)
    worth *= np.minimum(free[first], free[second]) > 1e-4
    full = float((variances * worth) @ np.sqrt(free[first] * free[second]))
    if worth.sum() < (FEWEST_PAIRS if residuals.is_whole else FEWEST_SAMPLED_PAIRS) or not full:
        return None
    products = errors[first] * errors[second]
    products += variances * (lean + np.einsum("ij,ij->j", basis[:, first], basis[:, second]))
    products *= worth > 1e-9
    total = float(products.sum())
    if total < 0:  # other effects add a lean of their own, of which only a bound is known
        total = min(0.0, total + float((variances * worth) @ _other_lean(residuals, unit, first, second)))
    noise = float(products**2 @ worth) if unit else full**2 / min(len(first), residuals.df + 2)
    for other, own in zip(residuals.absorbed, residuals.shares, strict=True):
        if other is not unit:  # its levels repeat a pair's product, wholly so if they have two rows
            noise /= 1 - min(0.5, float(own[first].mean()))
    for codes in residuals.clusters:
        noise = max(noise, float(np.square(np.bincount(codes[first], products - products.mean())).sum()))
    return LagOne(pairing, float(np.clip(total / full, -0.99, 0.99)), total / (noise**0.5 or np.inf))


def _other_lean(residuals: Residuals, unit: Grouping | None, first: Array, second: Array) -> Array:
    lean = np.zeros(len(first))
    for each in (*residuals.absorbed, *residuals.unfilled):
        if each is not unit:
            entries = each.dummies(residuals.roots).entries
            own = np.abs(entries[first] * entries[second])
            lean += (each.codes[first] == each.codes[second]) * own / np.maximum(1 - own, 0.5)
    return lean


def _statistic(residuals: Residuals, pairings: list[Pairing]) -> tuple[float | None, float | None]:
    """Durbin and Watson's, with a normal approximation. With absorbed effects, its like within units."""
    errors, (unit, first, second, _) = residuals.errors, pairings[0]
    if unit or not len(first):
        lag = _lag_one(residuals, errors, pairings[0])
        return (2 - 2 * lag.correlation, lag.p) if lag else (None, None)
    count, basis = len(errors), residuals.span.basis
    scale = (count - 1) / len(first)
    statistic = float(np.square(errors[first] - errors[second]).sum() / (errors @ errors or 1.0)) * scale
    fitted = float(np.square(np.diff(basis)).sum(axis=0)[first].sum())
    for dummies in residuals.span.dummies:
        a, b = dummies.entries[first], dummies.entries[second]
        fitted += float(a @ a + b @ b - 2 * (a * b) @ (dummies.codes[first] == dummies.codes[second]))
    expected = (2 * (count - 1) - fitted * scale) / residuals.df
    z = (statistic - expected) / 2 * min(len(first), residuals.df + 2) ** 0.5
    return statistic, float(two_sided(np.array(z), None))


def _is_series(lag: LagOne) -> bool:
    return bool(np.mean(lag.pairing.second - lag.pairing.first == 1) > 0.5)


def _message(residuals: Residuals, lag: LagOne) -> str:
    options, unit = residuals.model.options, lag.pairing.unit
    hac = Message(
        Advice("cov", "hac"), Message(" in place of ", Advice("cluster")) if options.cluster else ""
    )
    if unit is None or unit.column is None:
        by_group = "" if options.cluster else Message(Advice("cluster"), " with the column of their groups")
        fix = fixes.fix(hac + " if the rows are in time order", by_group)
    elif _is_series(lag) and unit.codes.max() + 1 < FEWEST_CLUSTERS:
        fix = fixes.fix(hac)
    else:
        columns = (unit.column, *options.cluster[:1]) if options.cluster else unit.column
        replaced = Message(" in place of ", Advice("cov", options.cov)) if "cov" in options.given else ""
        fix = fixes.fix(Message(Advice("cluster", columns), replaced))
    return (
        f"Neighbouring rows{f' of the same {unit.name}' if unit else ''} have related errors "
        f"(correlation {figure(lag.correlation, 2)}), so the intervals and p-values mislead."
    ) + fix


CHECK = ResidualCheck("autocorrelation", "Autocorrelation", check, explains_others=True)
