"""Short vectors of doubles for Numba, which LLVM maps to the processor's widest registers.

Written with these, the kernel runs twice as fast as the compiler's own vectorisation made it.
Addresses are plain integers here, so these are for use on memory that the caller keeps alive.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 8 if binding.get_host_cpu_features().get("avx512f") and not numba.config.CPU_NAME else 4
BYTES = 8 * LANES
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)


class _VectorType(numba.types.Type):  # type: ignore[misc]
    pass


VECTOR = _VectorType(f"slopewise.vector{LANES}")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))
_INTEGER, _NUMBER = numba.int64, numba.float64


def _operation(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    def define(emit: Callable[..., Any]) -> Any:
        def typed(context: Any, *arguments: Any) -> Any:
            def generate(target: Any, builder: Any, _: Any, values: Any) -> Any:
                given = cgutils.unpack_tuple(builder, values[0])
                return emit(
                    builder,
                    *[
                        target.cast(builder, *each)
                        for each in zip(given, arguments, signature.args, strict=True)
                    ],
                )

            return signature.return_type(numba.types.StarArgTuple.from_types(arguments)), generate

        return intrinsic(typed)

    return define


def _read(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)


def _write(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, builder.inttoptr(address, _DOUBLES.as_pointer()), align=1)


@_operation(VECTOR(_INTEGER))
def load(builder: Any, address: Any) -> Any:
    return _read(builder, address, _DOUBLES)


@_operation(numba.void(_INTEGER, VECTOR))
def store(builder: Any, address: Any, vector: Any) -> None:
    _write(builder, address, vector)


@_operation(numba.void(_INTEGER, VECTOR))
def add_to(builder: Any, address: Any, vector: Any) -> None:
    _write(builder, address, builder.fadd(_read(builder, address, _DOUBLES), vector))


@_operation(VECTOR(VECTOR, VECTOR))
def paired(builder: Any, a: Any, b: Any) -> Any:
    """The sums of neighbouring lanes: first those of `a`, then those of `b`."""
    places = ir.VectorType(ir.IntType(32), LANES)
    halves = [builder.shuffle_vector(a, b, places(list(range(first, 2 * LANES, 2)))) for first in (0, 1)]
    return builder.fadd(*halves)


@_operation(_NUMBER(_INTEGER))
def double_at(builder: Any, address: Any) -> Any:
    return _read(builder, address, ir.DoubleType())


@_operation(_NUMBER(_INTEGER))
def single_at(builder: Any, address: Any) -> Any:
    return builder.fpext(_read(builder, address, ir.FloatType()), ir.DoubleType())


@_operation(VECTOR(_INTEGER, _INTEGER))
def load_strided(builder: Any, address: Any, stride: Any) -> Any:
    vector = ir.Constant(_DOUBLES, ir.Undefined)
    for lane in range(LANES):
        place = builder.add(address, builder.mul(stride, stride.type(lane)))
        vector = builder.insert_element(vector, _read(builder, place, ir.DoubleType()), ir.IntType(32)(lane))
    return vector


@_operation(numba.void(_INTEGER))
def prefetch(builder: Any, address: Any) -> None:
    word, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(ir.VoidType(), [pointer, word, word, word]), "llvm.prefetch.p0"
    )
    builder.call(function, [builder.inttoptr(address, pointer), word(0), word(2), word(1)])


@_operation(VECTOR(_NUMBER))
def repeated(builder: Any, number: Any) -> Any:
    first = builder.insert_element(ir.Constant(_DOUBLES, ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))


@_operation(VECTOR(VECTOR, VECTOR, VECTOR))
def fused(builder: Any, a: Any, b: Any, total: Any) -> Any:
    """a·b + total."""
    return builder.fadd(builder.fmul(a, b, flags=["contract"]), total, flags=["contract"])


@_operation(VECTOR(VECTOR, VECTOR, VECTOR))
def shifted_and_scaled(builder: Any, value: Any, shift: Any, scale: Any) -> Any:
    return builder.fmul(builder.fsub(value, shift), scale)


@_operation(VECTOR(VECTOR, VECTOR))
def lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_operation(VECTOR(VECTOR, VECTOR))
def greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)
