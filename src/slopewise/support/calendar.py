"""The names of months and weekdays, and their order."""

from collections.abc import Collection

from slopewise.support.level import Level

MONTHS = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def place_among(names: tuple[str, ...], word: Level) -> int | None:
    """Of a name that is written in full, or cut to three letters or more."""
    start = str(word).removesuffix(".").capitalize()
    return next((at for at, name in enumerate(names) if name.startswith(start)), None) if start[2:] else None


def calendar_order(words: Collection[str]) -> list[str]:
    """These words in order, if all are months or all are weekdays. Otherwise none."""
    for names in (MONTHS, WEEKDAYS):
        if all(place_among(names, word) is not None for word in words):
            return sorted(words, key=lambda word: (place_among(names, word), word))
    return []
