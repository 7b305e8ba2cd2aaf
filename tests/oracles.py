"""Independent answers, and ways to compare with them."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest

import slopewise as sw

mpmath.mp.dps = 120


def exact_column(values):
    """Whole numbers over one power of two, so that sums of products are exact and quick."""
    ratios = [Fraction(value) for value in values]
    scale = max(ratio.denominator for ratio in ratios)
    return np.array([int(ratio * scale) for ratio in ratios], dtype=object), scale


class Exact:
    """Weighted least squares in exact sums and 120 digits. Columns hold floats or fractions."""

    def __init__(self, columns, y, weights=None):
        whole = [exact_column(list(column)) for column in (*columns, y)]
        w, w_scale = exact_column([1] * len(y) if weights is None else list(weights))
        k = len(columns)
        gram = mpmath.matrix(
            [[mpmath.mpf((a * w) @ b) / (sa * sb * w_scale) for b, sb in whole] for a, sa in whole]
        )
        scales = mpmath.diag([1 / mpmath.sqrt(gram[j, j]) for j in range(k)])
        self.inverse = scales * (scales * gram[:k, :k] * scales) ** -1 * scales
        self.line = self.inverse * gram[:k, k]
        self.variance = (gram[k, k] - (self.line.T * gram[:k, k])[0]) / (len(y) - k)
        self.coef = np.array([float(each) for each in self.line])
        self.se = np.array([float(mpmath.sqrt(self.variance * self.inverse[j, j])) for j in range(k)])
        self.sigma = float(mpmath.sqrt(self.variance))

    def at(self, row):
        """The prediction and the leverage of a row."""
        row = mpmath.matrix(
            [mpmath.mpf(Fraction(each).numerator) / Fraction(each).denominator for each in row]
        )
        return (row.T * self.line)[0], (row.T * self.inverse * row)[0]


def powers(x, degree):
    return [[Fraction(float(value)) ** power for value in x] for power in range(degree + 1)]


def values(mapping):
    return np.array([np.nan if value is None else value for value in mapping.values()])


def close(got, want, digits=10):
    got = values(got) if isinstance(got, dict) else np.asarray(got, dtype=float)
    want = values(want) if isinstance(want, dict) else np.asarray(want, dtype=float)
    np.testing.assert_allclose(got, want, rtol=10.0**-digits, atol=0)


def same_fit(a, b, digits=12):
    assert list(a.coef) == list(b.coef) and a.n == b.n
    close(a.coef, b.coef, digits)
    close(a.se, b.se, digits)
    close([a.r2 or 0], [b.r2 or 0], digits)


def codes(result):
    return [note.code for note in result.notes]


def refuses(*words):
    """A refusal whose message has all these words."""
    return pytest.raises(sw.SlopewiseError, check=lambda error: all(word in str(error) for word in words))
