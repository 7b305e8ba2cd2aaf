"""How a loop is declared. It takes numbers and pointers, and neither raises nor allocates."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, TypeAlias, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Python passes an array, and the loop gets a pointer to index, or to give to `numba.carray`.
Doubles: TypeAlias = Annotated[Any, "float64"]
Integers: TypeAlias = Annotated[Any, "int64"]
Integers32: TypeAlias = Annotated[Any, "int32"]

OPTIONS = {"error_model": "numpy"}
LOOPS: dict[str, Callable[..., Any]] = {}
_jit = partial(numba.njit, no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)


def loop(function: Function) -> Function:
    """Python may run this with `library.call`. Its annotations are its signature."""
    assert function.__name__ not in LOOPS, f"Two loops are named {function.__name__}."
    LOOPS[function.__name__] = function
    return helper(function)


def helper(function: Function) -> Function:
    """Loops may call this."""
    return cast(Function, _jit()(function))


def inlined(function: Function) -> Function:
    """A helper that leaves no call behind, which would keep its loop from running in vectors."""
    return cast(Function, _jit(forceinline=True)(function))


def borrowed(*functions: Callable[..., Any]) -> None:
    """Loops may call these plain functions, which Python goes on calling as they are."""
    for function in functions:
        numba.extending.register_jitable(**OPTIONS)(function)
