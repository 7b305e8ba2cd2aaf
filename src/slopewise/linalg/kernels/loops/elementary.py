"""exp and log to two units in the last place, without a branch, so that a loop of them runs in vectors."""

import math
from collections.abc import Callable
from typing import Any

import numba
from numba.extending import intrinsic, overload

from slopewise.linalg.kernels import elementary
from slopewise.linalg.kernels.loops.declaring import OPTIONS, inlined
from slopewise.linalg.kernels.loops.vectors import product_less
from slopewise.linalg.kernels.loops.words import CAN_FUSE

LOG_TWO = round(math.log(2) * 2**32) / 2**32  # few enough bits that its multiples are exact
LOG_TWO_REST = -4.2009150726810846e-11
WHOLE = 1.5 * 2**52  # adding it rounds to a whole number, which is then the last bits
ONE, ROOT_HALF = 1023 << 52, 0x3FE6A09E667F3BCD  # as bits
OF_EXP = tuple([1 / math.factorial(power) for power in range(13, 1, -1)])
OF_LOG = tuple([2 / power for power in range(21, 1, -2)])


def _reinterpreting(given: Any, wanted: Any) -> Any:
    def generate(target: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(values[0], target.get_value_type(wanted))

    return intrinsic(lambda context, value: (wanted(given), generate))


_bits, _number = _reinterpreting(numba.float64, numba.int64), _reinterpreting(numba.int64, numba.float64)


@inlined
def _polynomial(coefficients: Any, x: float) -> float:
    total: float = coefficients[0]
    for each in coefficients[1:]:
        total = product_less(total, x, -each) if CAN_FUSE else total * x + each
    return total


@inlined
def _exp_parts(x: float) -> tuple[float, float]:
    """A power of two, and what exp(x) exceeds it by, as a share."""
    shifted = x * (1 / math.log(2)) + WHOLE
    r = x - (shifted - WHOLE) * LOG_TWO - (shifted - WHOLE) * LOG_TWO_REST
    return _number((_bits(shifted) << 52) + ONE), r + r * r * _polynomial(OF_EXP, r)


@inlined
def _log(x: float, twos: float, more: float) -> float:
    """log(x · 2^twos) + `more`, by the series of 2·atanh(s) for the part of x between √½ and √2."""
    power = (_bits(x) - ROOT_HALF + ONE) & (2047 << 52)
    f: float = _number(_bits(x) - power + ONE) - 1
    twos += float(_number(_bits(WHOLE) + ((power >> 52) & 2047))) - (WHOLE + 1023)
    s: float = f / (2 + f)
    return twos * LOG_TWO + (
        f - (s * (f - s * s * _polynomial(OF_LOG, s * s)) - (more + twos * LOG_TWO_REST))
    )


def _for_loops(function: Any) -> Callable[[Any], Any]:
    return lambda form: overload(function, jit_options={**OPTIONS, "forceinline": True}, strict=False)(
        lambda x: form
    )


@_for_loops(elementary.exp)
def _exp(x: float) -> float:
    power, share = _exp_parts(x)
    return power * share + power


@_for_loops(elementary.expm1)
def _expm1(x: float) -> float:
    power, share = _exp_parts(x)
    return power * share + (power - 1)


@_for_loops(elementary.log)
def _any_log(x: float) -> float:
    is_tiny = x < 1e-300
    return _log(x * 2.0**64 if is_tiny else x, -64.0 if is_tiny else 0.0, x - x)  # NaN stays NaN


@_for_loops(elementary.log1p)
def _log1p(x: float) -> float:
    rounded = 1 + x
    return _log(rounded, 0.0, (x - (rounded - 1)) / rounded)
