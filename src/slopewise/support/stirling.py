"""What Stirling's formula leaves of log Γ(z), which would cancel if it were found by subtraction."""

import math
from typing import Any

LARGE = 10  # from here the series has every digit
_TERMS = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


def stirling_series(z: Any) -> Any:
    """Of a large number, or an array of them."""
    total, step = 0.0, 1 / z / z
    for term in _TERMS:
        total = total * step + term
    return total / z


def stirling_rest(z: float) -> float:
    if z < LARGE:
        return math.lgamma(z) - (z - 0.5) * math.log(z) + z - math.log(math.tau) / 2
    return float(stirling_series(z))
