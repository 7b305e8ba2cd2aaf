"""Names for arrays and for the rounding of float64."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

EPSILON = 2.0**-52
