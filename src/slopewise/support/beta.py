"""The regularised incomplete beta function, by the continued fraction of DiDonato and Morris (1992).

It is written in y = 1 − x and the distance from the mean, so it keeps its digits however large a is.
"""

import math
from functools import lru_cache

from slopewise.support.stirling import stirling_rest


def incomplete_beta(a: float, b: float, odds: float) -> tuple[float, float]:
    """Iₓ(a, b), where `odds` is (1 − x)/x; and how fast it falls with the log of the odds."""
    if odds == 0 or odds == math.inf:
        return float(odds == 0), 0.0
    x, y = 1 / (1 + odds), odds / (1 + odds)
    gap = a * y - b * x
    exponent = _log_power(a, -gap, x * (a + b)) + _log_power(b, gap, y * (a + b))
    density = _peak(a, b) * math.exp(exponent)
    if y * (a + b + 2) > b + 1:
        return density and density / _fraction(a, b, x, y, gap), density
    return 1 - density / _fraction(b, a, y, x, -gap), density


@lru_cache(maxsize=16)  # all the terms of a fit share it
def _peak(a: float, b: float) -> float:
    rests = stirling_rest(a + b) - stirling_rest(a) - stirling_rest(b)
    return math.sqrt(a * b / (a + b) / math.tau) * math.exp(rests)


def _log_power(a: float, change: float, total: float) -> float:
    """a·log(total/a), where `total` is a + `change` and whichever is smaller has the digits."""
    return a * (math.log1p(change / a) if change > -a / 2 else math.log(total) - math.log(a))


def _fraction(a: float, b: float, x: float, y: float, gap: float) -> float:
    """By Lentz's method."""
    value = forward = a / (a + 1) * (gap + 1)
    backward, n, ratio = 0.0, 0.0, 0.0
    while abs(ratio - 1) > 4e-16:
        n += 1
        lower = a + (2 * n - 1)
        part = n * (b - n) * x / lower
        numerator = part * x * (a + (n - 1)) * (a + b + (n - 1)) / lower
        denominator = n + part + (a + n) / (lower + 2) * (gap + 1 + n * (1 + y))
        backward, forward = 1 / (denominator + numerator * backward), denominator + numerator / forward
        ratio = forward * backward
        value *= ratio
    return value
