"""Absorbed levels whose own effect would be infinite, such as one whose counts are all zero.

That effect fits their rows exactly whatever the slopes are, so the rows say nothing of the slopes.
"""

from collections.abc import Sequence
from functools import partial
from operator import add

import numpy as np

from slopewise.design.first_pass import FirstPass
from slopewise.design.screening import Omission
from slopewise.families.protocol import Likelihood
from slopewise.linalg.kernels import by_code
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import gathered
from slopewise.support.arrays import Array
from slopewise.support.phrases import counted, listed, quoted


def uninformative(found: FirstPass, absorbed: Sequence[str]) -> Omission | None:
    """It keeps the place of each row that it leaves out."""
    family, observations = found.design.family, found.observations
    if not isinstance(family, Likelihood) or family.has_dispersion:
        return None
    idle = [np.zeros(len(observations.reader.vocabularies[name]), bool) for name in absorbed]
    counts = np.zeros(len(absorbed), int)
    while True:  # to drop the levels of one column can leave those of another with one outcome
        sums = observations.fold(partial(_tallies, family, idle), lambda a, b: list(map(add, a, b)))
        more = [(rows > 0) & (np.abs(signs) == rows) for rows, signs in sums]
        if not any(each.any() for each in more):
            break
        idle, counts = list(map(np.logical_or, idle, more)), counts + list(map(np.count_nonzero, more))
    if not counts.any():
        return None
    places = np.sort(gathered(observations, lambda rows: rows.numbers[_in_any(idle, rows)]))
    levels = [
        f"{counted(int(n), 'level')} of {quoted(name)}" for name, n in zip(absorbed, counts, strict=True) if n
    ]
    why = "the outcome never varies" if family.takes_labels else "the response is always 0"
    reason = f"in {listed(levels)} where {why}, which cannot inform the fit"
    return Omission("uninformative", reason, partial(_among, places))


def _in_any(levels: Sequence[Array], rows: Rows) -> Array:
    return np.asarray(
        np.any([each.take(codes) for each, codes in zip(levels, rows.groups, strict=False)], axis=0)
    )


def _tallies(family: Likelihood, idle: Sequence[Array], rows: Rows) -> list[Array]:
    """For each level, its rows that are left, and the sum of the directions that would fit them."""
    used = 1.0 - _in_any(idle, rows) if any(map(np.any, idle)) else np.ones(rows.count)
    signs, sizes = np.asarray(family.free_directions(rows.y), float), list(map(len, idle))
    return by_code.sums([signs], np.zeros(2), used, rows.groups[: len(idle)], sizes)


def _among(places: Array, numbers: Array) -> Array:
    return np.asarray(places.take(places.searchsorted(numbers), mode="clip") == numbers)
