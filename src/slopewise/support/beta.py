"""The regularised incomplete beta function, by the continued fraction of DiDonato and Morris (1992).

It is written in y = 1 − x and the distance from the mean, so it keeps its digits however large a is.
"""

import math

_STIRLING = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


def incomplete_beta(a: float, b: float, odds: float) -> tuple[float, float]:
    """Iₓ(a, b), where `odds` is (1 − x)/x; and how fast it falls with the log of the odds."""
    if odds == 0 or odds == math.inf:
        return float(odds == 0), 0.0
    x, y = 1 / (1 + odds), odds / (1 + odds)
    gap = a * y - b * x
    exponent = _log_power(a, -gap, x * (a + b)) + _log_power(b, gap, y * (a + b))
    density = math.sqrt(a * b / (a + b) / math.tau) * math.exp(
        exponent + _stirling_rest(a + b) - _stirling_rest(a) - _stirling_rest(b)
    )
    if y * (a + b + 2) > b + 1:
        return density / _fraction(a, b, x, y, gap), density
    return 1 - density / _fraction(b, a, y, x, -gap), density


def _log_power(a: float, change: float, total: float) -> float:
    """a·log(total/a), where `total` is a + `change` and whichever is smaller has the digits."""
    return a * (math.log1p(change / a) if change > -a / 2 else math.log(total) - math.log(a))


def _stirling_rest(z: float) -> float:
    if z < 10:
        return math.lgamma(z) - (z - 0.5) * math.log(z) + z - math.log(math.tau) / 2
    total = 0.0
    for term in _STIRLING:
        total = total / (z * z) + term
    return total / z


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
