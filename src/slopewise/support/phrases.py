"""Small pieces of English that messages share."""

import difflib
import math
import re
import textwrap
from collections.abc import Container, Iterable, Mapping, Sequence

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_UNBREAKABLE = re.compile(r"(?<=\badd) | (?=×)|(?<=×) |(?<= [-+]) |(--[a-z-]+) ")


def printable(text: str) -> str:
    """Users' text with control characters spelled out, so that it cannot drive a terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def wrapped(text: str, first: str = "", rest: str = "", width: int = 80, lines: int | None = None) -> str:
    """Printable, and broken into lines. What is to be typed, and each product, stays on one."""
    joined = _UNBREAKABLE.sub(lambda gap: (gap[1] or "") + "\0", printable(text))
    wrapper = textwrap.TextWrapper(
        width, first, rest, break_long_words=False, break_on_hyphens=False, max_lines=lines, placeholder=" …"
    )
    return wrapper.fill(joined).replace("\0", " ")


def quoted(value: object, most: int = 60) -> str:
    text = printable(str(value))
    return f"'{text if len(text) <= most else text[: most - 1] + '…'}'"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], most: int = 8, last: str = "and") -> str:
    if len(items) > most:
        return f"{', '.join(items[:most])} and {len(items) - most:,} more"
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items)


def named(items: Iterable[object], most: int = 8, last: str = "and") -> str:
    return listed([quoted(item) for item in items], most, last)


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(typed.casefold()[:200], by_folded, n=1, cutoff=0.6)
    return f" Did you mean {quoted(by_folded[nearest[0]])}?" if nearest else ""


def unused_name(name: str, taken: Container[str], suffix: str = "_") -> str:
    while name in taken:
        name += suffix
    return name


def making_way(names: Sequence[str], results: Iterable[str]) -> list[str]:
    """Users' names, changed where they would clash with the names of `results`."""
    reserved = set(results)
    taken = reserved.union(names)
    return [unused_name(name, taken, "_input") if name in reserved else name for name in names]


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def as_flags(options: Mapping[str, object]) -> list[str]:
    """Options as the command line spells them."""
    flags = []
    for name, value in options.items():
        if isinstance(value, Mapping):
            value = [f"{key}={each}" for key, each in value.items()]
        values = value if isinstance(value, list | tuple) else [value]
        flags += [flag(name) if each is True else f"{flag(name)}={each}" for each in values]
    return flags


def figure(value: float | None, digits: int = 4) -> str:
    """A number for people to read: a few significant digits, and whole thousands in full."""
    if value is None or math.isnan(value):
        return "–"
    if 10 ** (digits - 1) <= abs(value) < 10.0 ** max(9, digits):
        return f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"
