"""What all packages say of arrays: their type, their rounding and the places of their rows."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

EPSILON = 2.0**-52


def spelled_out(places: range | Array) -> Array:
    """The places of consecutive rows are kept as a range until each one is needed."""
    return np.arange(places.start, places.stop) if isinstance(places, range) else places
