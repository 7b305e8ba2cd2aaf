"""Find a code for blanks, such as -999, among a file's numbers: a repeated value far from the rest."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from threading import Lock

import numpy as np

from slopewise.support.advice import Advice, Message
from slopewise.support.arrays import Array
from slopewise.support.level import level_label
from slopewise.support.notes import Note
from slopewise.support.phrases import named

FAR_VALUE = "far_value"
MOST_CODES = 3  # at one end of a column, as in 997, 998 and 999
OUTER, INNER = 8, 256  # how many distinct values are kept at each end, and between
FEWEST_CONTINUOUS = 12
# Nines and their neighbours, one digit repeated, and the limits of the integer types.
_USUAL_CODE = re.compile(r"-9|-?(?:9+[6-9]|([1-8])\1{2,}|3276[78]|65535|214748364[78])")


@dataclass(frozen=True, slots=True, eq=False)
class Extremes:
    """Some of a column's distinct values in order, the outermost among them. Counts are lower bounds."""

    values: Array = field(default_factory=lambda: np.empty(0))
    counts: Array = field(default_factory=lambda: np.empty(0))

    @staticmethod
    def of(values: Array, counts: Array | None = None) -> "Extremes":
        order = None if counts is None else values.argsort()
        values = np.sort(values) if order is None else values[order]
        is_edge = np.ones(len(values) + 1, bool)
        np.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
        edges = is_edge.nonzero()[0]
        distinct = values[edges[:-1]]
        times = edges[1:] - edges[:-1] if counts is None else np.add.reduceat(counts[order], edges[:-1])
        kept = np.isfinite(distinct).nonzero()[0]
        if len(kept) > 2 * (INNER + OUTER):
            step = len(kept) // INNER
            kept = np.concatenate([kept[:OUTER], kept[OUTER + -OUTER % step : -OUTER : step], kept[-OUTER:]])
        distinct = distinct[kept]
        if distinct.dtype == np.float32:  # its -99.99 is then the -99.99 that was meant
            distinct = distinct.astype(str)
        return Extremes(distinct.astype(np.float64, copy=False), times[kept])

    def __add__(self, other: "Extremes") -> "Extremes":
        if not (len(self.values) and len(other.values)):
            return self if len(self.values) else other
        return Extremes.of(
            np.concatenate([self.values, other.values]), np.concatenate([self.counts, other.counts])
        )

    def ordinary(self) -> tuple[float, float]:
        """A range in which no further value could be far."""
        values = self.values
        if len(values) < FEWEST_CONTINUOUS:
            is_even = len(values) > 2 and 2 * np.diff(values).max() <= np.ptp(values)
            return (values[0], values[-1]) if is_even else (-8 if len(values) else 0, 8)
        low, high = values[MOST_CODES], values[-1 - MOST_CODES]
        return max(low - (high - low) * 0.7, 0 if low >= 0 else -np.inf), high + (high - low) * 0.7

    def codes(self) -> list[float]:
        found: list[float] = []
        for outward in (-1, 1):
            values, counts = self.values[::-outward], self.counts[::-outward]
            outer = counts[:MOST_CODES].tolist()
            for size in range(min(MOST_CODES, len(values) - 2), 0, -1):
                if max(outer[:size]) > 1 and all(_is_far(code, values[size:]) for code in values[:size]):
                    found += values[:size].tolist()
                    break
        return sorted(found)


_NONE = Extremes()


def _is_far(code: float, rest: Array) -> bool:
    """`rest` runs away from `code`. The less a value looks like a code, the farther it must be."""
    digits = level_label(float(code)).replace(".", "")
    is_usual = _USUAL_CODE.fullmatch(digits) is not None and abs(code) >= 9
    is_round = len(digits.strip("-0")) <= 2
    gap, middle = abs(code - rest[0]), rest[len(rest) // 2]
    distance = abs(code - middle) / abs(rest[0] - middle)
    if len(rest) < FEWEST_CONTINUOUS:  # doses and prices may rise by large steps
        if code < 0:
            return bool(distance >= 5 if is_usual else code <= -99 and distance >= 15)
        return bool(is_usual and distance >= 8 and not level_label(float(rest[0])).endswith("9"))
    if gap < 2 * abs(rest[3] - rest[0]):
        return False
    if code <= -9 and code < 0 <= rest[0] and (is_usual or (is_round and code <= -100)):
        return True  # the one negative value of a measure that has none
    if gap < 8 * abs(rest[3] - rest[0]):  # a heavy tail thins out by steps of this size
        return False
    if code < 0:
        return bool(distance >= (2.5 if is_usual else 4 if is_round else 20))
    return bool(distance >= 3 if is_usual else code >= 1000 and distance >= 30)


class Watch:
    """Follows one column's extremes. A batch within the ordinary range costs a minimum and a maximum."""

    def __init__(self) -> None:
        self._extremes, self._ordinary = _NONE, _NONE.ordinary()
        self._passed = list[float]()  # the ends of the batches that were ordinary
        self._seen_to, self._seen_ahead = 0, dict[int, int]()
        self._lock = Lock()

    @property
    def extremes(self) -> Extremes:
        return self._extremes + Extremes.of(np.array(self._passed)) if self._passed else self._extremes

    def see(self, values: Array, places: range) -> None:
        values = values[self._seen_of(places) :]
        if not len(values):
            return
        low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        is_ordinary = self._ordinary[0] <= low and high <= self._ordinary[1]
        found = None if is_ordinary else _extremes_of(values)
        with self._lock:
            self._passed += {low, high} if found is None else ()
            if found is not None or len(self._passed) > INNER:
                self._extremes, self._passed = self.extremes + (found or _NONE), []
                self._ordinary = self._extremes.ordinary()

    def _seen_of(self, places: range) -> int:
        """How many of these rows came before. Seen again in a later pass, a row would seem repeated."""
        with self._lock:
            if places.start <= self._seen_to and not self._seen_ahead:  # as when batches come in order
                seen, self._seen_to = self._seen_to - places.start, max(self._seen_to, places.stop)
                return seen
            seen = max(self._seen_to, self._seen_ahead.get(places.start, 0), places.start) - places.start
            self._seen_ahead[places.start] = max(places.stop, self._seen_ahead.get(places.start, 0))
            while reached := [start for start in self._seen_ahead if start <= self._seen_to]:
                self._seen_to = max(self._seen_to, *map(self._seen_ahead.pop, reached))
        return seen


def _extremes_of(values: Array) -> Extremes:
    """A thin sample, and every value beyond the sample's outer few."""
    step = len(values) // (4 * INNER)
    if step < 8:
        return Extremes.of(values)
    sample = np.sort(values[::step])
    sample = sample[np.isfinite(sample)]
    distinct = np.unique(sample)
    sample = distinct if len(distinct) > 4 * OUTER else sample
    if len(sample) <= 2 * OUTER:
        return Extremes.of(values)
    chosen = (values < sample[OUTER]) | (values > sample[-1 - OUTER])
    chosen[::step] = True
    return Extremes.of(values[chosen])


def notes_on_far_values(columns: Mapping[str, Extremes]) -> list[Note]:
    names: dict[str, list[str]] = {}
    for name, extremes in columns.items():
        for code in extremes.codes():
            names.setdefault(level_label(code), []).append(name)
    return [
        Note(
            FAR_VALUE,
            Message(
                f"In {named(alike)}, {code} is repeated and lies far from the other values. ",
                "It was read as a number; if it means a blank, use ",
                Advice("blanks", (code,)),
                ".",
            ),
            serious=True,
        )
        for code, alike in names.items()
    ]
