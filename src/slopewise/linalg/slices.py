"""Matrix products in extended precision, at the speed of BLAS.

Cut into slices of about 20 bits on a common grid, two matrices multiply without any rounding,
slice by slice (Ozaki, Ogita, Oishi and Rump, 2012). Only the last and smallest product rounds.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from slopewise.linalg.extended import ExtendedArray, as_extended, distil, two_sum
from slopewise.linalg.kernels import library
from slopewise.support.arrays import Array

PLAIN, DOUBLE, TRIPLE = 53, 88, 156  # bits of precision
FEW_PRODUCTS = 5_000  # of two numbers; for no more, slices take longer than a loop
Operand = TypeVar("Operand")


@dataclass(frozen=True, slots=True)
class Slicing:
    """How many exact slices, of how many bits, give a sum of `length` products its precision."""

    count: int
    bits: int
    words: int

    @staticmethod
    def of(length: int, precision: int) -> "Slicing":
        bits = int(51 - math.log2(max(length, 1))) // 2
        return Slicing(math.ceil((precision - PLAIN) / bits), bits, math.ceil(precision / PLAIN))

    def cut(self, values: ExtendedArray, axis: int) -> list[Array]:
        """Each slice, then what is left after none, one, two... of them."""
        largest = np.abs(values.high).max(axis=axis, keepdims=True, initial=0.0)
        exponent = np.frexp(largest)[1]
        rest = list(values.words)
        slices, tails = [], [values.high]
        for index in range(1, self.count + 1):
            # Adding and removing a large constant rounds to the grid of its last bit.
            constant = np.ldexp(1.5, exponent + (52 - index * self.bits))
            piece = rest[0] + constant
            piece -= constant
            rest[0] = rest[0] - piece
            for word in range(len(rest) - 1):
                rest[word], rest[word + 1] = two_sum(rest[word], rest[word + 1])
            slices.append(piece)
            tails.append(rest[0])
        return slices + tails

    def product(
        self, a: Sequence[Operand], b: Sequence[Operand], times: Callable[[Operand, Operand], Array]
    ) -> ExtendedArray:
        """Multiply two operands that were `cut`. Products of the same size add exactly."""
        count = self.count
        exact = [[times(a[i], b[level - i]) for i in range(level + 1)] for level in range(count)]
        rounded = [times(a[i], b[2 * count - i]) for i in range(count)] + [times(a[2 * count], b[count])]
        return distil([sum(level[1:], level[0]) for level in (*exact, rounded)], self.words)


def product(a: ExtendedArray, b: ExtendedArray, precision: int) -> ExtendedArray:
    """a @ b, with an error near 2^-precision of each row's and column's largest entries."""
    if precision <= PLAIN:
        return as_extended(a.high @ b.high)
    if _is_small(a, b):
        return _by_loop(a, b, precision)
    slicing = Slicing.of(len(b.high), precision)
    return slicing.product(slicing.cut(a, -1), slicing.cut(b, 0), np.matmul)


def _is_small(a: ExtendedArray, b: ExtendedArray) -> bool:
    return 0 < a.high.size * b.high.size <= FEW_PRODUCTS * len(b.high) and library.is_loaded()


def _by_loop(a: ExtendedArray, b: ExtendedArray, precision: int) -> ExtendedArray:
    left, right = (np.array(each.words, np.float64, order="C") for each in (a, b))
    inner = len(b.high)
    assert left.shape[-1] == inner
    out = np.empty((3, *left.shape[1:-1], *right.shape[2:]))
    sizes = a.high.size // inner, inner, b.high.size // inner
    library.call("multiply_words", left, len(left), right, len(right), *sizes, out)
    return ExtendedArray(tuple(out[: math.ceil(precision / PLAIN)]))


def powers_of_two(sizes: Array) -> Array:
    """A power of two near each size (1 for a size of 0): scaling by it rounds nothing."""
    scales: Array = np.ldexp(1.0, np.frexp(sizes)[1])
    return scales


def balanced_product(a: ExtendedArray, b: ExtendedArray, sizes: Array, precision: int) -> ExtendedArray:
    """a @ b where the columns of `a` have very different `sizes`, which `b` makes up for."""
    if precision <= PLAIN or _is_small(a, b):
        return product(a, b, precision)
    scale = powers_of_two(sizes)
    return product(a.each(lambda word: word / scale), b.each(lambda word: (word.T * scale).T), precision)


def congruence(gram: ExtendedArray, change: ExtendedArray, precision: int) -> ExtendedArray:
    """changeᵀ · gram · change: the cross-products of new columns made from the old."""
    sizes = np.sqrt(np.abs(gram.high.diagonal()))
    half = balanced_product(gram, change, sizes, precision)
    return balanced_product(half.T, change, sizes, precision)
