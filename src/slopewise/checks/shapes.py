"""The shapes that residuals may take along one predictor, each with the terms that would fit it.

A few are searched for in every fit. The rest, and the tuning of a period or a corner, only choose the fix.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from slopewise.checks.leftover import Leftover, Pattern
from slopewise.checks.span import Dummies
from slopewise.formula.transforms.spline import Spline
from slopewise.formula.tree import (
    Call,
    Category,
    Expression,
    Number,
    Setting,
    backticked,
    label,
    raised,
    typed,
)
from slopewise.linalg.extended import as_extended
from slopewise.model.distributions import f_tail
from slopewise.support.arrays import Array

# Each search's part of the chance of a false alarm. Powers are by how many are added.
PART_FOR_POWERS = {1: 0.55, 2: 0.12, 4: 0.08}
PART_FOR_STEP, PART_FOR_WAVE, PART_FOR_LEVELS = 0.08, 0.07, 0.1
MOST_POWERS, MOST_PAIRS, MOST_LEVELS, MOST_CELLS = 10, 6, 500, 2**14
SPLINE_SIZES, SPLINE_INTRICACY = (4, 5, 6, 8, 12), -0.9
FEWEST_TURNS = 1.7  # with fewer, nothing shows that a wave repeats
DISTINCT_CUTS = 100  # neighbouring cuts test nearly the same thing


@dataclass(frozen=True, eq=False)
class Predictor:
    expression: Expression
    values: Array
    powers: set[int]  # that are terms already

    @cached_property
    def distinct(self) -> tuple[Array, Array]:
        """The values in order, and each row's place among them."""
        return np.unique(self.values, return_inverse=True)

    @cached_property
    def unit(self) -> Array:
        """The values, from 0 to 1."""
        unit: Array = (self.values - self.values.min()) / (np.ptp(self.values) or 1.0)
        return unit

    @property
    def name(self) -> str:
        return label(self.expression)

    def less(self, value: float) -> Call:
        return Call("-" if value >= 0 else "+", (self.expression, Number(abs(value))))


def searched(left: Leftover, x: Predictor) -> Iterator[Pattern]:
    yield from _powers(left, x, PART_FOR_POWERS)
    if len(x.distinct[0]) > 2:
        yield from _step(left, x)
        yield from _levels(left, x)
        if peak := _peak(left, x):
            period, frequencies = peak
            yield from _wave(left, x, period, 1, frequencies / PART_FOR_WAVE)


def fitting(left: Leftover, x: Predictor) -> Iterator[Pattern]:
    yield from _powers(left, x, dict.fromkeys(range(1, MOST_POWERS + 1), 1.0))
    if not left.residuals.has_constant:
        yield from left.tested("are off centre", ("the intercept",), left.directions(np.ones_like(x.values)))
    if len(x.distinct[0]) > 2:
        for shape in (_step, _levels, _logarithm, _splines, _corner, _tuned_waves):
            yield from shape(left, x)


def _powers(left: Leftover, x: Predictor, parts: dict[int, float]) -> Iterator[Pattern]:
    """The next few powers. Chebyshev's polynomials span the same columns, and are far better conditioned."""
    missing = [power for power in range(1, len(x.powers) + max(parts) + 1) if power not in x.powers]
    columns = np.polynomial.chebyshev.chebvander(2 * x.unit - 1, min(missing[-1], len(x.distinct[0]))).T
    columns = (columns[1:] if left.residuals.has_constant else columns[:-1] * x.values) * left.residuals.roots
    beyond, found = left.span.beyond(columns), list[int]()
    for at, (column, whole) in enumerate(zip(beyond, np.vecdot(columns, columns), strict=True)):
        column -= (beyond[:at] @ column) @ beyond[:at]
        is_new = column @ column > 1e-11 * whole
        column *= 1 / np.linalg.norm(column) if is_new else 0.0
        if is_new and at + 1 in missing:
            found.append(at + 1)
    for count, part in parts.items():
        if count <= len(found):
            terms = [typed(raised(x.expression, Number(float(power)))) for power in found[:count]]
            terms = (
                terms if count < 4 else [f"poly({label(x.expression, 0, backticked)}, {found[count - 1]})"]
            )
            directions = beyond[np.subtract(found[:count], 1)]
            yield from left.tested(f"bend with {x.name}", tuple(terms), directions, 1 / part)


def _splines(left: Leftover, x: Predictor) -> Iterator[Pattern]:
    """Preferred to as many powers, since they stay straight beyond the data."""
    for size in [each for each in SPLINE_SIZES if 2 * each < len(x.distinct[0])]:
        call = Call("spline", (x.expression,), (Setting("df", float(size)),))
        spline, knots = Spline(), tuple(np.unique(np.quantile(x.values, np.arange(size + 1) / size)).tolist())
        columns = [
            spline.compute(replace(call, column=name), knots, lambda *_: as_extended(x.values), False).high
            for name in spline.columns(call, knots)
        ]
        for found in left.tested(
            f"bend with {x.name}",
            (typed(call),),
            left.directions(np.array(columns)),
            intricacy=SPLINE_INTRICACY,
        ):
            yield replace(found, replaces=typed(x.expression) if 1 in x.powers else "")


def _step(left: Leftover, x: Predictor) -> Iterator[Pattern]:
    """At the cut where the cumulative sum of the residuals is largest, given that a line was fitted."""
    (values, codes), roots = x.distinct, left.residuals.roots
    weights = roots * roots
    line = x.unit - weights @ x.unit / weights.sum()
    counts, weight, moment, total = (
        np.bincount(codes, each).cumsum()[:-1]
        for each in (None, weights, weights * line, roots * left.errors)
    )
    variances = weight * (1 - weight / weights.sum()) - moment**2 / (weights @ line**2)
    is_cut = (np.minimum(counts, len(codes) - counts) >= max(4, 0.01 * len(codes))) & (
        variances > 1e-9 * weight
    )
    gains = total**2 / np.where(is_cut, variances, np.inf)
    at = int(gains.argmax())
    if left.could_matter(gains[at]):
        cut = _between(float(values[at]), float(values[at + 1]), left.residuals.is_whole)
        above = Call(">", (x.expression, Number(cut)))
        words = f"step where {x.name} passes {label(Number(cut))}"
        tries = min(int(is_cut.sum()), DISTINCT_CUTS) / PART_FOR_STEP
        yield from left.tested(words, (typed(above),), left.directions(1.0 * (x.values > cut)), tries, 1.5)


def _between(low: float, high: float, is_whole: bool) -> float:
    """A short number that no row has. Rows outside a sample may have any round one."""
    digits = -math.floor(math.log10(high - low)) + (0 if is_whole else 4)
    cut = round((math.floor((low + high) / 2 * 10.0**digits) + 0.5) / 10.0**digits, digits + 1)
    return cut if low < cut < high else (low + high) / 2


def _levels(left: Leftover, x: Predictor) -> Iterator[Pattern]:
    """The lack-of-fit test: the means of replicates against their pure error."""
    values, codes = x.distinct
    counts, residuals = np.bincount(codes), left.residuals
    # Replicates may share their errors, and then they differ less than their means do.
    if len(values) > MOST_LEVELS or (counts > 1).sum() < 3 or residuals.clusters:
        return
    dummies = Dummies.of(codes, residuals.roots * (counts > 1)[codes])
    means = dummies.fitted(left.errors)
    gain = float(means @ means)
    if not left.could_matter(gain):
        return
    size = (counts > 1).sum() - sum(np.square(dummies.sums(each)).sum() for each in left.span.basis)
    size -= bool(left.span.dummies)
    if size < 0.5 or left.df - size < 3:
        return
    within = np.bincount(codes, (left.errors - means) ** 2)[counts > 1] / (counts[counts > 1] - 1)
    f = gain / size / max((left.rss - gain) / (left.df - size), within.mean(), 1e-30 * left.rss)
    yield Pattern(
        f"differ between the values of {x.name} more than among their replicates",
        (typed(Category(x.expression)),),
        means[None] / gain**0.5,
        size,
        f,
        f_tail(f, size, min(left.df - size, (counts - 1).sum())),
        gain,
        1 / PART_FOR_LEVELS,
        0.3 - 0.2 * size,  # plainer than as many powers, unless one is enough
        typed(x.expression) if 1 in x.powers else "",
    )


def _peak(left: Leftover, x: Predictor) -> tuple[float, float] | None:
    """The period at the top of the periodogram, and how many independent ones were searched."""
    distinct, roots = len(x.distinct[0]), left.residuals.roots
    cells = min(MOST_CELLS, 4 << distinct.bit_length())
    sums = np.bincount(np.rint(x.unit * cells).astype(np.intp), roots * left.errors)
    most_turns, padding = min(distinct // 2, cells // 4), 4
    power = np.abs(np.fft.rfft(sums, padding * cells)[padding : padding * most_turns + 1]) ** 2
    if most_turns < 4 or not left.could_matter(2 * power.max() / (roots @ roots)):
        return None
    return float(np.ptp(x.values)) / (1 + int(power.argmax()) / padding), 3.0 * most_turns


def _sines(x: Predictor, period: float, pairs: int) -> Array:
    angles = np.outer(np.arange(1, pairs + 1), x.unit * (math.tau * np.ptp(x.values) / period))
    return np.vstack([np.sin(angles), np.cos(angles)])


def _wave(left: Leftover, x: Predictor, period: float, pairs: int, tries: float = 1.0) -> list[Pattern]:
    settings = (Setting("period", period), Setting("pairs", float(pairs)))[: 1 + (pairs > 1)]
    words = f"rise and fall with {x.name}, every {label(Number(period))}"
    term = typed(Call("cycle", (x.expression,), settings))
    return left.tested(words, (term,), left.directions(_sines(x, period, pairs)), tries, 1.5)


def _tuned_waves(left: Leftover, x: Predictor) -> Iterator[Pattern]:
    peak, extent = _peak(left, x), float(np.ptp(x.values))
    if peak and np.ptp(np.quantile(x.values, [0.025, 0.975])) >= FEWEST_TURNS * peak[0]:
        reach = peak[0] ** 2 / extent / 4
        period = _tuned(left, lambda period: _sines(x, period, 1), peak[0], reach)
        for pairs in range(1, MOST_PAIRS + 1):
            yield from _wave(left, x, period, pairs)


def _corner(left: Leftover, x: Predictor) -> list[Pattern]:
    low, high = np.quantile(x.values, [0.05, 0.95]).tolist()
    at = _tuned(left, lambda at: np.abs(x.values - at), (low + high) / 2, (high - low) / 2)
    term = typed(Call("abs", (x.less(at) if at else x.expression,)))
    words = f"turn a corner where {x.name} is {label(Number(at))}"
    return left.tested(words, (term,), left.directions(np.abs(x.values - at)), intricacy=2.0)


def _logarithm(left: Leftover, x: Predictor) -> list[Pattern]:
    model = left.residuals.model
    columns = model.design.term_columns.get((x.expression,))
    is_known = left.residuals.is_whole or (columns is not None and model.moments.low[columns].min() > 0)
    if not is_known or x.values.min() <= 0:
        return []
    term = typed(Call("log", (x.expression,)))
    return left.tested(f"bend with {x.name}", (term,), left.directions(np.log(x.values)), intricacy=0.9)


def _tuned(left: Leftover, columns: Callable[[float], Array], best: float, reach: float) -> float:
    """The shortest number near `best` whose columns explain about as much as any within `reach` of it."""

    def gain(value: float) -> float:
        return left.gain(left.directions(columns(value)))

    most = gain(best)
    for _ in range(30):
        reach /= 2
        near = [(gain(value), value) for value in (best - reach, best + reach)]
        most, best = max((most, best), *near)
        if most - min(near)[0] <= (left.rss - most) / left.df:
            break
    enough = most - 4 * max(left.rss - most, 1e-12 * left.rss) / min(left.df, 1_000)
    rounded = (float(f"{best:.{digits}g}") for digits in range(1, 16))
    return next((value for value in rounded if gain(value) >= enough), best)
