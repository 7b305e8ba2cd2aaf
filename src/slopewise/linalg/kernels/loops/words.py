"""Products of small matrices in three words, which take less time than cutting them into slices."""

from slopewise.linalg.kernels.loops.declaring import Doubles, helper, loop


@helper
def two_sum(a: float, b: float) -> tuple[float, float]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@helper
def _halves(a: float) -> tuple[float, float]:
    scaled = a * (2.0**27 + 1)
    upper = scaled - (scaled - a)
    return upper, a - upper


@helper
def two_product(a: float, b: float) -> tuple[float, float]:
    product, (a1, a2), (b1, b2) = a * b, _halves(a), _halves(b)
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


@helper
def _words(values: Doubles, at: int, size: int, words: int) -> tuple[float, float, float]:
    return values[at], values[at + size] if words > 1 else 0.0, values[at + 2 * size] if words > 2 else 0.0


@helper
def _tidied(first: float, second: float, third: float) -> tuple[float, float, float]:
    first, second = two_sum(first, second)
    second, third = two_sum(second, third)
    return first, second, third


@loop
def multiply_words(
    a: Doubles, a_words: int, b: Doubles, b_words: int, rows: int, inner: int, columns: int, out: Doubles
) -> None:
    """Each array holds its words one after another, and `out` has three."""
    for i in range(rows):
        for j in range(columns):
            first = second = third = 0.0
            for k in range(inner):
                a0, a1, a2 = _words(a, i * inner + k, rows * inner, a_words)
                b0, b1, b2 = _words(b, k * columns + j, inner * columns, b_words)
                large, lost = two_product(a0, b0)
                (left, left_lost), (right, right_lost) = two_product(a0, b1), two_product(a1, b0)
                first, carried = two_sum(first, large)
                third += a0 * b2 + a1 * b1 + a2 * b0 + left_lost + right_lost
                (own, of_own), (cross, of_cross) = two_sum(carried, lost), two_sum(left, right)
                middling, of_both = two_sum(own, cross)
                second, of_second = two_sum(second, middling)
                third += of_own + of_cross + of_both + of_second
                first, second, third = _tidied(first, second, third)
            for _ in range(2):
                first, second, third = _tidied(first, second, third)
            at, size = i * columns + j, rows * columns
            out[at], out[at + size], out[at + 2 * size] = first, second, third
