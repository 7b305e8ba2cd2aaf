"""The fits of several responses, as one value."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, overload

import numpy as np

from slopewise.result import Fit
from slopewise.support.arrays import Array
from slopewise.support.notes import Note


class Fits(Sequence[Fit]):
    """A `Fit` for each response. Where one factorisation served all, each is assembled on first use."""

    def __init__(self, makers: Sequence[Callable[[], Fit]], lines: Array | None = None) -> None:
        self._makers, self._lines = [cache(each) for each in makers], lines

    def __len__(self) -> int:
        return len(self._makers)

    @overload
    def __getitem__(self, index: int) -> Fit: ...

    @overload
    def __getitem__(self, index: slice) -> list[Fit]: ...

    def __getitem__(self, index: int | slice) -> Fit | list[Fit]:
        return [each() for each in self._makers[index]] if isinstance(index, slice) else self._makers[index]()

    @property
    def coefficients(self) -> Array:
        """A row for each response and a column for each term; where some are aliased, by `minimum_norm`."""
        if self._lines is None:
            return np.array([[*fit.minimum_norm().values()] for fit in self])
        return self._lines[:, -len(self[0].coef) :].copy()

    @property
    def notes(self) -> list[Note]:
        """Of them all, each once."""
        return list(
            dict.fromkeys(note for fit in self[: None if self._lines is None else 1] for note in fit.notes)
        )

    def __repr__(self) -> str:
        return f"Fits({', '.join(fit.response for fit in self)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Fits.of, (list(self),)

    @staticmethod
    def of(fits: Sequence[Fit]) -> "Fits":
        """From fits that are made already."""
        return Fits([partial(fits.__getitem__, at) for at in range(len(fits))])
