"""A piecewise cubic, whose pieces are chosen by comparison and not by lookup, so that it runs in vectors."""

from slopewise.linalg.kernels.loops.declaring import Doubles, loop
from slopewise.linalg.kernels.loops.vectors import LANES, address_of, if_less, load, repeated, store


@loop
def piecewise_cubic(x: Doubles, count: int, pieces: Doubles, last: int, out: Doubles) -> None:
    """Each piece is its start and its four coefficients. It needs a vector's worth of rows."""
    for start in range(0, count, LANES):
        at, piece = 8 * min(start, count - LANES), 5 * last
        values, origin = load(address_of(x) + at), repeated(pieces[piece])
        a, b = repeated(pieces[piece + 1]), repeated(pieces[piece + 2])
        c, d = repeated(pieces[piece + 3]), repeated(pieces[piece + 4])
        for piece in range(5 * last - 5, -5, -5):
            end = repeated(pieces[piece + 5])
            origin = if_less(values, end, repeated(pieces[piece]), origin)
            a = if_less(values, end, repeated(pieces[piece + 1]), a)
            b = if_less(values, end, repeated(pieces[piece + 2]), b)
            c = if_less(values, end, repeated(pieces[piece + 3]), c)
            d = if_less(values, end, repeated(pieces[piece + 4]), d)
        t = values - origin
        store(address_of(out) + at, ((d * t + c) * t + b) * t + a)
