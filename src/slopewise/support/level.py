"""One value of a category, and how it is written."""

import math
from collections.abc import Sequence
from typing import TypeAlias

Level: TypeAlias = str | int | float


def level_label(level: Level) -> str:
    return (
        str(int(level))
        if isinstance(level, float) and level.is_integer() and abs(level) < 1e16
        else str(level)
    )


def saved_levels(levels: Sequence[Level]) -> tuple[Level, ...]:
    """JSON has no infinity, so it is written as text."""
    return tuple(str(level) if isinstance(level, float) and math.isinf(level) else level for level in levels)


def loaded_levels(levels: Sequence[Level]) -> tuple[Level, ...]:
    are_text = all(isinstance(level, str) for level in levels)
    return tuple(level if are_text or level not in ("inf", "-inf") else float(level) for level in levels)
