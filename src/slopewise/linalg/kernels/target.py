"""The kind of processor that the loops are compiled for.

It is a level of the instruction set and not a model, so that machines can share a file.
"""

import os
from functools import cache
from typing import NamedTuple

from numpy._core import _multiarray_umath  # type: ignore[attr-defined]


class Target(NamedTuple):
    cpu: str  # LLVM's name
    lanes: int  # doubles in a vector


AVX512, AVX2, GENERIC = Target("x86-64-v4", 8), Target("x86-64-v3", 4), Target("generic", 4)


@cache
def current() -> Target:
    """The best that this processor runs. `NUMBA_CPU_NAME` can lower it, and never raises it."""
    has = _multiarray_umath.__cpu_features__.get
    asked = os.environ.get("NUMBA_CPU_NAME", "")
    if asked == GENERIC.cpu or not (has("AVX2") and has("FMA3")):
        return GENERIC
    return AVX512 if has("AVX512_SKX") and asked in ("", AVX512.cpu) else AVX2
