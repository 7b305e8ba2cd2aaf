"""The regularised incomplete beta function, by the continued fraction of DiDonato and Morris (1992).

It is written in y = 1 − x and the distance from the mean, so it keeps its digits however large a is. It is
compiled too, so it keeps to arithmetic and `math`.
"""

import math

from slopewise.families.stirling import stirling_rest


def f_tail(f: float, df: float, df_resid: float) -> float:
    if not (f >= 0 and df > 0 and df_resid > 0):
        return math.nan
    return incomplete_beta(df_resid / 2, df / 2, f * (df / df_resid))[0]


def incomplete_beta(a: float, b: float, odds: float) -> tuple[float, float]:
    """Iₓ(a, b), where `odds` is (1 − x)/x; and how fast it falls with the log of the odds."""
    if odds == 0 or odds == math.inf:
        return 1.0 if odds == 0 else 0.0, 0.0
    x, y = 1 / (1 + odds), odds / (1 + odds)
    gap = a * y - b * x
    exponent = log_power(a, -gap, x * (a + b)) + log_power(b, gap, y * (a + b))
    rests = stirling_rest(a + b) - stirling_rest(a) - stirling_rest(b)
    density = math.sqrt(a * b / (a + b) / math.tau) * math.exp(exponent + rests)
    if y * (a + b + 2) > b + 1:
        return density / fraction(a, b, x, y, gap), density
    return 1 - density / fraction(b, a, y, x, -gap), density


def log_power(a: float, change: float, total: float) -> float:
    """a·log(total/a), where `total` is a + `change` and whichever is smaller has the digits."""
    return a * (math.log1p(change / a) if change > -a / 2 else math.log(total) - math.log(a))


def fraction(a: float, b: float, x: float, y: float, gap: float) -> float:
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
