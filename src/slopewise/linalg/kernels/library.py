"""Load the compiled loops with llvmlite alone, and call them with the GIL released."""

import ctypes
import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from slopewise.linalg.kernels import cache
from slopewise.support.arrays import Array

SCALARS = {"None": None, "int": ctypes.c_int64, "float": ctypes.c_double}  # other kinds are arrays' dtypes
# It costs a quarter as much as asking NumPy for the address.
_view_of: Callable[[Any], Any] = (ctypes.c_char * 0).from_buffer

_loops: dict[str, Callable[..., Any]] = {}
_engines: list[Any] = []  # they own the memory that the code is in
# Kept for good by a load that fails. A fork that inherits it held goes on with NumPy, and does not hang.
_loading = threading.Lock()


def is_allowed() -> bool:
    is_off = os.environ.get("SLOPEWISE_COMPILED", "").lower() in ("0", "false", "no", "off")
    return not is_off and os.environ.get("NUMBA_DISABLE_JIT", "0") in ("", "0")


def is_loaded() -> bool:
    return bool(_loops)


def load() -> bool:
    """Use the loops from now on, if they have been built. It never compiles, waits or raises."""
    if not _loops and is_allowed() and _loading.acquire(blocking=False):
        try:
            if compiled := cache.read():
                _loops.update(link(compiled))
        except Exception:  # no llvmlite, no home folder, or a system that forbids new code
            return False
        _loading.release()
    return bool(_loops)


def call(name: str, *arguments: Any) -> Any:
    """Run a loop. Arrays must be C-contiguous and of the type it declares; None is a null pointer."""
    return _loops[name](*arguments)


def address_of(array: Array) -> int:
    flags = array.flags
    return ctypes.addressof(_view_of(array)) if flags.c_contiguous and flags.writeable else array.ctypes.data


def described(array: Array | None, width: int) -> tuple[int, ...]:
    """What `loops.tiles.described` reads."""
    if array is None:
        return 0, 0, 0, 0, 0
    return address_of(array), array.itemsize, array.strides[0], array.strides[-1], width


def link(compiled: cache.Compiled) -> dict[str, Callable[..., Any]]:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    binding.check_jit_execution()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(compiled.code))
    engine.finalize_object()
    _engines.append(engine)
    return {
        name: _caller(name, engine.get_function_address(symbol(name)), *kinds)
        for name, kinds in compiled.signatures.items()
    }


def symbol(name: str) -> str:
    return f"slopewise_{name}"


def _caller(name: str, address: int, result: str, *kinds: str) -> Callable[..., Any]:
    types: list[Any] = [SCALARS.get(kind, ctypes.c_void_p) for kind in kinds]
    function = ctypes.CFUNCTYPE(SCALARS[result], *types)(address)
    arrays = [(at, np.dtype(kind)) for at, kind in enumerate(kinds) if kind not in SCALARS]

    def caller(*arguments: Any) -> Any:
        given = list(arguments)
        for at, dtype in arrays:
            if (array := given[at]) is not None:
                flags = array.flags
                if array.dtype != dtype or not flags.c_contiguous:
                    raise TypeError(f"Argument {at} of {name} must be a C-contiguous array of {dtype}.")
                given[at] = _view_of(array) if flags.writeable else array.ctypes.data
        return function(*given)

    return caller
