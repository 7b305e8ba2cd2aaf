"""When two labels are one level, and when they are not."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise

import numpy as np

from slopewise.support.level import Level, level_label
from slopewise.table.values.numbers import FLAGS

_NUMERAL = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?)", re.IGNORECASE | re.ASCII)
_WHOLE = re.compile(r"([-+]?\d+)(?:\.0?)?", re.ASCII)  # among codes, 250.00 is not 250.0
# No program writes a quantity as 007 or 12E3, and past 39 digits there is no integer type.
_CODE = re.compile(r"[-+]?(?:0\d|\d+[eE]\d|\d{40})")
_IDENTIFIER = re.compile(r"[_@\\]|[^\W\d][-/.:#]?\d|\d[-/.:#]?[^\W\d]")
_THREE_LETTERS = re.compile(r"[^\W\d]{3}")
_SHORT_WORDS = {"no", "ja", "si", "sí", "da", "ne", "ok", "on", "up"}
_GENOTYPE = re.compile(r"(?:(.)\1)+\1?")
_SPACING = re.compile(r"(?<!\d) | (?!\d)")
_WORD_SHAPE = re.compile(r"A+|a*(?:Aa{2,})*|AaAa{2,}|AAa{3,}|aA{4,}")  # NASA, iPhone, McDonald, and slips


def numeral_of(label: str) -> str:
    """1.0 is written 1, and anything else as it is."""
    return whole[1] if (whole := _WHOLE.fullmatch(label)) else label


def number_of(label: str) -> int | float | None:
    """The value of a numeral, with every digit if it is whole."""
    if len(label) > 400 or not _NUMERAL.fullmatch(label):
        return None
    value = float(label)
    if value.is_integer() and 0 < abs(value) <= 1e39 and (exact := Decimal(label)) == int(exact):
        return int(exact)
    return value if label.lower().partition("e")[0].strip("-+.0") else 0


def quantity_of(label: str) -> int | float | None:
    """The value of a numeral that is not a code."""
    return None if _CODE.match(label) else number_of(label)


def in_numeric_order(labels: Collection[str]) -> list[str]:
    """By value where all are numerals, and otherwise by code point."""
    if all(number_of(label) is not None for label in labels):
        return sorted(labels, key=lambda label: (number_of(label), label))
    return sorted(labels)


def merged_order(orders: Sequence[Sequence[str]]) -> list[str]:
    """Each file or partition may list only its own levels. pandas sorts those, unless told an order."""
    levels = list(dict.fromkeys(chain(*orders)))
    for key in (float, str):
        with suppress(ValueError):
            if all(sorted(order, key=key) == order for order in orders):
                return sorted(levels, key=key)
    graph: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(levels, ()))
    for earlier, later in chain(*map(pairwise, orders)):
        graph.add(later, earlier)
    try:
        return list(graph.static_order())
    except CycleError:
        return levels


def word_of(label: str) -> str | None:
    """What a word is however it was typed. Short codes and identifiers are not words."""
    if _IDENTIFIER.search(label):
        return None
    typed = unicodedata.normalize("NFKC", label)
    word = _SPACING.sub("", " ".join(typed.casefold().split())).removesuffix(".").removesuffix("。")
    if typed.upper() == typed.lower():  # a script without case has no short codes that differ by it
        return word if any(map(str.isalpha, word)) else None
    is_short = not _THREE_LETTERS.search(word) or (len(word) == 3 and _is_erratic(typed.replace(" ", "")))
    return word if word in _SHORT_WORDS or not (is_short or _GENOTYPE.fullmatch(word)) else None


def _is_erratic(label: str) -> bool:
    """Whether its capitals fall as they do in a generated key, and not as in a word."""
    if label.islower() or label.isupper() or label.istitle():
        return False
    shape = "".join("A" if letter.isupper() else "a" if letter.islower() else " " for letter in label)
    return not all(map(_WORD_SHAPE.fullmatch, shape.split()))


def key_of(label: str, words: bool) -> str | None:
    """Labels with one key are one level. Without `words`, only 1 and 1.0 are."""
    if whole := _WHOLE.fullmatch(label):
        return whole[1]
    return word_of(label) if words else None


def spellings_by_key(labels: Iterable[str], words: bool) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for label in labels:
        if (key := key_of(label, words)) is not None:
            groups.setdefault(key, []).append(label)
    erratic = [sum(map(_is_erratic, group)) for group in groups.values()]
    ordinary = sum(count < len(group) for count, group in zip(erratic, groups.values(), strict=True))
    if sum(erratic) >= max(ordinary, 2):  # a column of generated keys, some of which look like words
        return {key: group for key, group in groups.items() if _WHOLE.fullmatch(key)}
    return groups


def respellings(counts: Mapping[str, int], words: bool) -> dict[str, str]:
    """From each rarer spelling to the commonest, or among equals to the tidiest."""

    def rank(label: str) -> tuple[int, bool, bool, int, str]:
        is_untidy = not unicodedata.is_normalized("NFKC", label) or "." in label[-2:] or "  " in label
        return -counts[label], is_untidy, label.isupper(), -len(label.split()), label

    groups = [sorted(group, key=rank) for group in spellings_by_key(counts, words).values() if group[1:]]
    return {label: commonest for commonest, *others in sorted(groups) for label in others}


class KnownLevels:
    """A fit's levels of one column, and which of them a value in new data means."""

    def __init__(self, levels: Collection[Level], words: bool) -> None:
        self.levels, self._words = levels, words
        self.are_text = isinstance(next(iter(levels), ""), str)

    def meant_by(self, value: Level) -> Level | None:
        """The exact spelling first. Any other match counts only if there is no second one."""
        if value in self.levels:
            return value
        if not isinstance(value, str):
            if self.are_text and (label := level_label(value)) in self.levels:
                return label
            return _only(self._by_value.get(_short(value), []))
        if value.lower() in FLAGS:
            return self._by_key(value) or _only(self._by_value.get(FLAGS[value.lower()], []))
        if self.are_text:
            return numeral if (numeral := numeral_of(value)) in self.levels else self._by_key(value)
        number = quantity_of(value)
        return None if number is None else number if number in self.levels else self.meant_by(number)

    @property
    def has_twins(self) -> bool:
        """Whether the fit kept apart what a file would now make one level."""
        return any(group[1:] for group in self._spellings.values())

    def _by_key(self, label: str) -> Level | None:
        key = key_of(label, self._words)
        return None if key is None else _only(self._spellings.get(key, []))

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        return spellings_by_key([level for level in self.levels if isinstance(level, str)], self._words)

    @cached_property
    def _by_value(self) -> dict[float, list[Level]]:
        groups: dict[float, list[Level]] = {}
        for level in self.levels:
            value = FLAGS.get(level.lower(), number_of(level)) if isinstance(level, str) else level
            if value is not None:
                groups.setdefault(_short(value), []).append(level)
        return groups


def _only(levels: Collection[Level]) -> Level | None:
    return next(iter(levels)) if len(levels) == 1 else None


def _short(number: float) -> float:
    """A float32 that was widened, such as 0.10000000149011612, as the decimal that it stood for."""
    if abs(number) < 2**24 and number != int(number) and float(single := np.float32(number)) == number:
        return float(str(single))
    return number
