"""Each column by itself: all that is kept of rows too wide for their cross-products."""

from dataclasses import dataclass

import numpy as np

from slopewise.linalg.extended import ExtendedArray
from slopewise.support.arrays import Array


@dataclass(frozen=True, slots=True, eq=False)
class Marginals:
    """It answers as `Moments` does, for whatever concerns one column at a time."""

    count: int
    weight: float
    centres: ExtendedArray
    squares: Array  # about the centres
    low: Array
    high: Array

    def means(self) -> ExtendedArray:
        return self.centres

    def variation(self) -> Array:
        return self.squares

    def sizes(self) -> Array:
        sizes: Array = np.sqrt(self.squares + self.weight * self.centres.high**2)
        return sizes
