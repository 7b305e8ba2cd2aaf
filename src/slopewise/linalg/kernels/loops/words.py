"""Arithmetic in two and three words, on numbers or on vectors, and the products of small matrices."""

from typing import Any

from slopewise.linalg.kernels import target
from slopewise.linalg.kernels.loops.declaring import Doubles, Integers, helper, loop
from slopewise.linalg.kernels.loops.vectors import doubles_at, onwards, product_less

CAN_FUSE = target.current() != target.GENERIC  # a product and a sum, with one rounding


@helper
def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@helper
def _halves(a: Any) -> tuple[Any, Any]:
    scaled = a * (2.0**27 + 1)
    upper = scaled - (scaled - a)
    return upper, a - upper


@helper
def two_product(a: Any, b: Any) -> tuple[Any, Any]:
    product = a * b
    if CAN_FUSE:
        return product, product_less(a, b, product)
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


@helper
def three_product(a0: Any, a1: Any, b0: Any, b1: Any) -> tuple[Any, Any, Any]:
    """(a0 + a1)·(b0 + b1)."""
    large, lost = two_product(a0, b0)
    (left, left_lost), (right, right_lost) = two_product(a0, b1), two_product(a1, b0)
    cross, of_cross = two_sum(left, right)
    middling, of_both = two_sum(lost, cross)
    return large, middling, a1 * b1 + left_lost + right_lost + of_cross + of_both


@helper
def three_sum(total: Any, large: Any, middling: Any, small: Any) -> tuple[Any, Any, Any]:
    first, carried = two_sum(total[0], large)
    own, of_own = two_sum(carried, middling)
    second, of_second = two_sum(total[1], own)
    return first, second, total[2] + (small + of_own + of_second)


@helper
def tidied(total: Any) -> tuple[Any, Any, Any]:
    first, second = two_sum(total[0], total[1])
    second, third = two_sum(second, total[2])
    return first, second, third


@helper
def put(total: Any, out: Doubles, at: int, size: int) -> None:
    """Into three arrays of `size` numbers that lie one after another."""
    out[at], out[at + size], out[at + 2 * size] = tidied(tidied(total))


@helper
def _words(values: Doubles, at: int, size: int, words: int) -> tuple[float, float, float]:
    return values[at], values[at + size] if words > 1 else 0.0, values[at + 2 * size] if words > 2 else 0.0


@loop
def multiply_words(
    a: Doubles, a_words: int, b: Doubles, b_words: int, rows: int, inner: int, columns: int, out: Doubles
) -> None:
    """Each array holds its words one after another, and `out` has three."""
    for i in range(rows):
        for j in range(columns):
            total = 0.0, 0.0, 0.0
            for k in range(inner):
                a0, a1, a2 = _words(a, i * inner + k, rows * inner, a_words)
                b0, b1, b2 = _words(b, k * columns + j, inner * columns, b_words)
                large, middling, small = three_product(a0, a1, b0, b1)
                total = tidied(three_sum(total, large, middling, small + a0 * b2 + a2 * b0))
            put(total, out, i * columns + j, rows * columns)


@helper
def _cascade(terms: Doubles, first: int, last: int, length: int) -> None:
    for term in range(first + 1, last):
        lost, total = onwards(terms, (term - 1) * length), onwards(terms, term * length)
        for i in range(length):
            total[i], lost[i] = two_sum(lost[i], total[i])


@loop
def distil_terms(
    addresses: Integers, count: int, size: int, words: int, piece: Doubles, room: int, out: Doubles
) -> None:
    """As `extended.distil`, for `count` arrays of `size`. `piece` has `room` for some of each."""
    least, start = count - words, 0
    while start < size:
        length = min(room, size - start)
        for term in range(count):
            given = doubles_at(addresses[term] + 8 * start)
            for i in range(length):
                piece[term * length + i] = given[i]
        for last in range(count, least + 1, -1):
            _cascade(piece, 0, last, length)
        for term in range(1, least + 1):
            for i in range(length):
                piece[term * length + i] += piece[(term - 1) * length + i]
        for _ in range(words - 1):
            _cascade(piece, least, count, length)
        for word in range(words):
            for i in range(length):
                out[word * size + start + i] = piece[(count - 1 - word) * length + i]
        start += room
