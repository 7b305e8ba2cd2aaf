"""One value of a category, and how it is written."""

from typing import TypeAlias

Level: TypeAlias = str | int | float


def level_label(level: Level) -> str:
    return (
        str(int(level))
        if isinstance(level, float) and level.is_integer() and abs(level) < 1e16
        else str(level)
    )
