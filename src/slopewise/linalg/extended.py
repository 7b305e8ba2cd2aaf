"""Arrays in extended precision, each value an unevaluated sum of a few float64 words.

Everything rests on two error-free steps, Knuth's sum and Dekker's product, which give a rounded
result together with exactly what the rounding lost.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from slopewise.linalg.kernels import library
from slopewise.support.arrays import CACHED_CELLS, Array

PIECE = 256  # numbers of each term, that the compiled sum keeps in the first-level cache


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    part_of_b = total - a
    return total, (a - (total - part_of_b)) + (b - part_of_b)


def _halves(a: Array) -> tuple[Array, Array]:
    scaled = a * (2.0**27 + 1)
    upper = scaled - (scaled - a)
    return upper, a - upper


def two_product(a: Array, b: Array) -> tuple[Array, Array]:
    product = a * b
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


@dataclass(frozen=True, slots=True, eq=False)
class ExtendedArray:
    """Words from the largest down. With one word it is a plain array, and so is its arithmetic."""

    words: tuple[Array, ...]

    @property
    def high(self) -> Array:
        """The value rounded to float64."""
        return self.words[0]

    @property
    def T(self) -> "ExtendedArray":
        return self.each(np.transpose)

    def each(self, change: Callable[[Array], Array]) -> "ExtendedArray":
        """Apply to every word a change that rounds nothing: indexing, a sign, a power of two."""
        return ExtendedArray(tuple([change(word) for word in self.words]))

    def __getitem__(self, index: Any) -> "ExtendedArray":
        return ExtendedArray(tuple([word[index] for word in self.words]))

    def padded(self, words: int) -> "ExtendedArray":
        if words <= len(self.words):
            return self
        high = self.high
        zeros = np.zeros(high.shape, high.dtype) if high.flags.c_contiguous else np.zeros_like(high)
        return ExtendedArray(self.words + (zeros,) * (words - len(self.words)))

    def __neg__(self) -> "ExtendedArray":
        return self.each(np.negative)

    def __add__(self, other: "ExtendedArray") -> "ExtendedArray":
        return distil(self.words + other.words, max(len(self.words), len(other.words)))

    def __sub__(self, other: "ExtendedArray") -> "ExtendedArray":
        return self + -other

    def __mul__(self, other: "ExtendedArray") -> "ExtendedArray":
        """Elementwise, to two words if either side has them."""
        if len(self.words) == len(other.words) == 1:
            return as_extended(self.high * other.high)
        product, lost = two_product(self.high, other.high)
        for a, b in ((self, other), (other, self)):
            if len(b.words) > 1:
                lost = lost + a.high * b.words[1]
        return ExtendedArray(two_sum(product, lost))

    def __truediv__(self, other: "ExtendedArray") -> "ExtendedArray":
        quotient = as_extended(self.high / other.high)
        if len(self.words) == len(other.words) == 1:
            return quotient
        left = self - other * quotient.padded(2)
        return ExtendedArray(two_sum(quotient.high, left.high / other.high))

    def __pow__(self, exponent: int) -> "ExtendedArray":
        if exponent == 1:
            return self
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def root(self) -> "ExtendedArray":
        """The square root of positive values, to two words."""
        rough = np.sqrt(self.high)
        left = self - ExtendedArray(two_product(rough, rough))
        return ExtendedArray(two_sum(rough, left.high / (2 * rough)))


def as_extended(array: Array) -> ExtendedArray:
    return ExtendedArray((array,))


def joined(parts: Sequence[ExtendedArray], join: Callable[[Sequence[Array]], Array]) -> ExtendedArray:
    """Stack or concatenate word by word."""
    words = max([len(part.words) for part in parts])
    return ExtendedArray(tuple(map(join, zip(*[part.padded(words).words for part in parts], strict=True))))


def distil(terms: Sequence[Array], words: int) -> ExtendedArray:
    """The sum of `terms`, as if computed with `words` times the digits of float64."""
    if words > 1 and library.is_loaded() and len({each.shape for each in terms}) == 1:
        return _distilled_by_loop(terms, min(words, len(terms)))
    if words > 1 and terms[0].size > 2 * CACHED_CELLS:
        return _distilled_in_cache(np.broadcast_arrays(*terms), words)
    return _distilled(terms, words)


def _distilled_by_loop(terms: Sequence[Array], words: int) -> ExtendedArray:
    if terms[0].ndim == 2 and terms[0].strides[0] < terms[0].strides[1]:
        return _distilled_by_loop([each.T for each in terms], words).T
    given = [np.ascontiguousarray(each, np.float64) for each in terms]
    addresses, out = np.array([*map(library.address_of, given)]), np.empty((words, *terms[0].shape))
    piece = np.empty(len(given) * PIECE)
    library.call("distil_terms", addresses, len(given), given[0].size, words, piece, PIECE, out)
    return ExtendedArray(tuple(out))


def _distilled(terms: Sequence[Array], words: int) -> ExtendedArray:
    rest, kept = list(terms), list[Array]()
    while len(kept) < words - 1 and len(rest) > 1:
        *rest, total = _cascade(rest)
        kept.append(total)
    kept.append(sum(rest[1:], rest[0]))
    # After cancellation the first word may not be the largest. Sweeping upwards mends that.
    for _ in range(len(kept) - 1):
        kept = _cascade(kept[::-1])[::-1]
    return ExtendedArray(tuple(kept))


def _distilled_in_cache(terms: Sequence[Array], words: int) -> ExtendedArray:
    """Piece by piece, since each of the many steps would otherwise go to memory and back."""
    first = terms[0]
    axis = max(
        range(first.ndim),
        key=lambda at: (first.size // first.shape[at] <= CACHED_CELLS, abs(first.strides[at])),
    )
    out = ExtendedArray(tuple([np.empty_like(first, np.float64) for _ in range(min(words, len(terms)))]))
    step = max(1, CACHED_CELLS * first.shape[axis] // first.size)
    for start in range(0, first.shape[axis], step):
        piece = (slice(None),) * axis + (slice(start, start + step),)
        for word, part in zip(
            out.words, _distilled([each[piece] for each in terms], words).words, strict=True
        ):
            word[piece] = part
    return out


def _cascade(terms: list[Array]) -> list[Array]:
    """The same exact sum: what each addition lost, and last the rounded total."""
    total, lost = terms[0], []
    for term in terms[1:]:
        total, error = two_sum(total, term)
        lost.append(error)
    return [*lost, total]
