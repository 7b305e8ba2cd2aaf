"""Follow the lasso's path from knot to knot (Osborne, Presnell and Turlach, 2000).

Between knots the slopes move in a straight line. At each, one slope enters or leaves, and the Cholesky
factor U of the active ones' cross-products is mended rather than made again.
"""

import math

from slopewise.linalg.kernels.loops.declaring import Doubles, Integers, helper, loop
from slopewise.linalg.kernels.loops.vectors import onwards

BARRED = 2.0  # in place of a sign, for a column that the active ones already explain
LEAST_PIVOT = 1e-10


@helper
def _add(to: Doubles, values: Doubles, times: float, count: int) -> None:
    for i in range(count):
        to[i] += times * values[i]


@helper
def _dot(a: Doubles, b: Doubles, count: int) -> float:
    p = q = r = s = 0.0
    for i in range(0, count - 3, 4):
        p += a[i] * b[i]
        q += a[i + 1] * b[i + 1]
        r += a[i + 2] * b[i + 2]
        s += a[i + 3] * b[i + 3]
    for i in range(count - count % 4, count):
        p += a[i] * b[i]
    return p + q + r + s


@helper
def _forward(upper: Doubles, size: int, count: int, x: Doubles) -> None:
    """Replace x by U⁻ᵀx."""
    for i in range(count):
        x[i] /= upper[i * size + i]
        _add(onwards(x, i + 1), onwards(upper, i * size + i + 1), -x[i], count - i - 1)


@helper
def _entered(
    gram: Doubles, upper: Doubles, size: int, active: Integers, count: int, j: int, x: Doubles
) -> bool:
    for i in range(count):
        x[i] = gram[j * size + active[i]]
    _forward(upper, size, count, x)
    pivot = gram[j * size + j] - _dot(x, x, count)
    if not pivot > LEAST_PIVOT * gram[j * size + j]:
        return False
    x[count], active[count] = math.sqrt(pivot), j
    for i in range(count + 1):
        upper[i * size + count] = x[i]
    return True


@helper
def _leave(upper: Doubles, size: int, active: Integers, count: int, at: int) -> None:
    """Close the gap, and rotate away what that leaves under the diagonal."""
    for i in range(count):
        for k in range(i * size + max(at, i - 1), i * size + count - 1):
            upper[k] = upper[k + 1]
    for i in range(at, count - 1):
        active[i], above, below = (
            active[i + 1],
            onwards(upper, i * size + i),
            onwards(upper, (i + 1) * size + i),
        )
        length = math.sqrt(above[0] * above[0] + below[0] * below[0])
        cosine, sine = above[0] / length, below[0] / length
        for k in range(count - 1 - i):
            above[k], below[k] = cosine * above[k] + sine * below[k], cosine * below[k] - sine * above[k]


@loop
def lasso_path(
    gram: Doubles,
    size: int,
    b: Doubles,
    slope: Doubles,
    thresholds: Doubles,
    stops: int,
    active: Integers,
    scratch: Doubles,
    out: Doubles,
) -> int:
    """From a minimum `b`, where the bowl has that `slope`. Says how many of the `thresholds` it reached.

    `scratch` has size · (size + 3) zeros.
    """
    signs, move, rate = scratch, onwards(scratch, size), onwards(scratch, 2 * size)
    upper = onwards(scratch, 3 * size)
    count, done, level = 0, 0, thresholds[0]
    for j in range(size):
        level = max(level, abs(slope[j]))
        if b[j] != 0:
            if not _entered(gram, upper, size, active, count, j, move):
                return 0
            signs[j], count = math.copysign(1.0, b[j]), count + 1
    for _ in range(50 + 10 * size):
        for i in range(count):
            move[i] = signs[active[i]]
        _forward(upper, size, count, move)
        for j in range(size):
            rate[j] = 0.0
        for i in range(count - 1, -1, -1):
            row = onwards(upper, i * size + i)
            move[i] = (move[i] - _dot(onwards(row, 1), onwards(move, i + 1), count - i - 1)) / row[0]
            _add(rate, onwards(gram, active[i] * size), move[i], size)
        step, entering, leaving, side = math.inf, -1, -1, 0.0
        for j in range(size):
            for sign in range(-1, 2, 2):
                gap, closing = max(level - sign * slope[j], 0.0), 1 - sign * rate[j]
                if gap < step * closing and closing > 0 and signs[j] == 0:
                    step, entering, side = gap / closing, j, float(sign)
        for i in range(count):
            if move[i] * signs[active[i]] < 0 and -b[active[i]] / move[i] < step:
                step, leaving = max(-b[active[i]] / move[i], 0.0), i
        while level - thresholds[done] <= step:
            for i in range(count):
                out[done * size + active[i]] = b[active[i]] + (level - thresholds[done]) * move[i]
            done += 1
            if done == stops:
                return done
        if not step < math.inf:
            break
        level -= step
        _add(slope, rate, -step, size)
        for i in range(count):
            b[active[i]] += step * move[i]
        if leaving >= 0:
            b[active[leaving]] = signs[active[leaving]] = 0.0
            _leave(upper, size, active, count, leaving)
            count -= 1
        elif _entered(gram, upper, size, active, count, entering, move):
            signs[entering], count = side, count + 1
        else:
            signs[entering] = BARRED
    return done
