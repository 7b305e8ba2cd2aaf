"""Short vectors of doubles for Numba, which LLVM maps to the processor's widest registers.

Written with these, the kernel runs twice as fast as the compiler's own vectorisation made it.
Addresses are plain integers here, so these are for use on memory that the caller keeps alive.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from slopewise.linalg.kernels import target

LANES = target.current().lanes
BYTES = 8 * LANES
DOUBLE, SINGLE, WORD = ir.DoubleType(), ir.FloatType(), ir.IntType(32)
DOUBLES = ir.VectorType(DOUBLE, LANES)


class _VectorType(numba.types.Type):  # type: ignore[misc]
    pass


VECTOR = _VectorType(f"slopewise.vector{LANES}")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, DOUBLES))
INTEGER, NUMBER = numba.int64, numba.float64
POINTER = numba.types.CPointer(NUMBER)


def operation(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Define an operation by the LLVM instructions that it emits."""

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


def read(builder: Any, address: Any, kind: Any, offset: int = 0) -> Any:
    return builder.load(_pointer(builder, address, kind, offset), align=1)


def write(builder: Any, address: Any, value: Any, offset: int = 0) -> None:
    builder.store(value, _pointer(builder, address, value.type, offset), align=1)


def _pointer(builder: Any, address: Any, kind: Any, offset: int) -> Any:
    return builder.inttoptr(builder.add(address, address.type(offset)), kind.as_pointer())


def shuffled(builder: Any, a: Any, b: Any, lanes: range | list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(WORD, len(lanes))(list(lanes)))


def _from_lanes(builder: Any, numbers: list[Any]) -> Any:
    vector = ir.VectorType(numbers[0].type, LANES)(ir.Undefined)
    for lane, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, WORD(lane))
    return vector


def emit_prefetch(builder: Any, address: Any) -> None:
    """Ask for a line to be brought to the second-level cache. No address is an error."""
    pointer = ir.IntType(8).as_pointer()
    kind = ir.FunctionType(ir.VoidType(), [pointer, WORD, WORD, WORD])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [builder.inttoptr(address, pointer), WORD(0), WORD(2), WORD(1)])


prefetch = operation(numba.void(INTEGER))(emit_prefetch)


@intrinsic  # type: ignore[untyped-decorator]
def address_of(context: Any, pointer: Any) -> Any:
    return INTEGER(pointer), lambda target, builder, _, values: builder.ptrtoint(values[0], ir.IntType(64))


def _pointer_to(kind: Any, lowered: Any) -> Any:
    signature = numba.types.CPointer(kind)(INTEGER)
    return operation(signature)(lambda builder, address: _pointer(builder, address, lowered, 0))


doubles_at, integers_at = _pointer_to(NUMBER, DOUBLE), _pointer_to(INTEGER, ir.IntType(64))


@operation(POINTER(POINTER, INTEGER))
def onwards(builder: Any, values: Any, at: Any) -> Any:
    """What `values[at:]` would be, for a pointer."""
    address = builder.add(builder.ptrtoint(values, at.type), builder.mul(at, at.type(8)))
    return _pointer(builder, address, DOUBLE, 0)


def _by_size(builder: Any, size: Any, choices: dict[int, Callable[[], Any]]) -> Any:
    """Branch on an item's size in bytes. The last choice serves for any size not listed."""
    (first, emit), *rest = choices.items()
    if not rest:
        return emit()
    emitters: list[Callable[[], Any]] = [emit, lambda: _by_size(builder, size, dict(rest))]
    outcomes = []
    with builder.if_else(builder.icmp_signed("==", size, size.type(first))) as branches:
        for branch, outcome in zip(branches, emitters, strict=True):
            with branch:
                outcomes.append((outcome(), builder.block))
    joined = builder.phi(outcomes[0][0].type)
    for value, block in outcomes:
        joined.add_incoming(value, block)
    return joined


def _as_doubles(builder: Any, size: Any, emit: Callable[[Any], Any], kind: Any = DOUBLES) -> Any:
    return _by_size(builder, size, {8: lambda: emit(DOUBLE), 4: lambda: builder.fpext(emit(SINGLE), kind)})


def _listed(builder: Any, address: Any, offsets: Any, kind: Any) -> list[Any]:
    places = [builder.add(address, read(builder, offsets, address.type, 8 * lane)) for lane in range(LANES)]
    return [read(builder, place, kind) for place in places]


@operation(INTEGER(INTEGER, INTEGER))
def unsigned_at(builder: Any, address: Any, size: Any) -> Any:
    def of(size: int) -> Callable[[], Any]:
        return lambda: builder.zext(read(builder, address, ir.IntType(8 * size)), address.type)

    return _by_size(builder, size, {each: of(each) for each in (4, 8, 1, 2)})


@operation(VECTOR(INTEGER))
def load(builder: Any, address: Any) -> Any:
    return read(builder, address, DOUBLES)


@operation(VECTOR(INTEGER, INTEGER))
def load_floats(builder: Any, address: Any, size: Any) -> Any:
    """Consecutive floats of `size` bytes."""
    return _as_doubles(builder, size, lambda kind: read(builder, address, ir.VectorType(kind, LANES)))


@operation(VECTOR(INTEGER, INTEGER, INTEGER))
def gather(builder: Any, address: Any, offsets: Any, size: Any) -> Any:
    """The floats of `size` bytes that lie at some `offsets` from an address."""
    return _as_doubles(
        builder, size, lambda kind: _from_lanes(builder, _listed(builder, address, offsets, kind))
    )


@operation(numba.types.UniTuple(VECTOR, 2)(INTEGER, INTEGER, INTEGER))
def gather_pairs(builder: Any, address: Any, offsets: Any, size: Any) -> Any:
    """As `gather`, with each float's neighbour: a transposition in which loads do most of the moving."""

    def emit(kind: Any) -> Any:
        pairs = _listed(builder, address, offsets, ir.VectorType(kind, 2))
        pairs = pairs[::2] + pairs[1::2]
        while len(pairs) > 1:
            lanes = range(2 * pairs[0].type.count)
            pairs = [shuffled(builder, a, b, lanes) for a, b in zip(pairs[::2], pairs[1::2], strict=True)]
        return pairs[0]

    rows = _as_doubles(builder, size, emit, ir.VectorType(DOUBLE, 2 * LANES))
    firsts = [lane // 2 * 2 + lane % 2 * LANES for lane in range(LANES)]
    columns = [shuffled(builder, rows, rows, [lane + column for lane in firsts]) for column in (0, 1)]
    return cgutils.pack_array(builder, columns)


@operation(VECTOR(INTEGER, INTEGER))
def load_strided(builder: Any, address: Any, stride: Any) -> Any:
    places = [builder.add(address, builder.mul(stride, stride.type(lane))) for lane in range(LANES)]
    return _from_lanes(builder, [read(builder, place, DOUBLE) for place in places])


@operation(numba.void(INTEGER, VECTOR))
def store(builder: Any, address: Any, vector: Any) -> None:
    write(builder, address, vector)


def _add_compensated(builder: Any, total: Any, lost: Any, value: Any) -> None:
    """Add to the sum at `total`, and keep at `lost` what that rounds away (Dekker's fast two-sum).

    It misses at most one rounding of `value`, so the error does not grow with the number of terms.
    """
    before = read(builder, total, value.type)
    after = builder.fadd(before, value)
    write(builder, total, after)
    error = builder.fsub(value, builder.fsub(after, before))
    write(builder, lost, builder.fadd(read(builder, lost, value.type), error))


add_number = operation(numba.void(INTEGER, INTEGER, NUMBER))(_add_compensated)
add_vector = operation(numba.void(INTEGER, INTEGER, VECTOR))(_add_compensated)


@operation(VECTOR(NUMBER))
def repeated(builder: Any, number: Any) -> Any:
    return _from_lanes(builder, [number] * LANES)


minus = operation(VECTOR(VECTOR, VECTOR))(lambda builder, a, b: builder.fsub(a, b))
plus = operation(VECTOR(VECTOR, VECTOR))(lambda builder, a, b: builder.fadd(a, b))
times = operation(VECTOR(VECTOR, VECTOR))(lambda builder, a, b: builder.fmul(a, b))


@operation(VECTOR(VECTOR, VECTOR))
def lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@operation(VECTOR(VECTOR, VECTOR))
def greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@operation(NUMBER(VECTOR, INTEGER))
def lane_of(builder: Any, vector: Any, lane: Any) -> Any:
    return builder.extract_element(vector, lane)


@intrinsic  # type: ignore[untyped-decorator]
def product_less(context: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b − c with one rounding, of numbers or of vectors."""

    def generate(target: Any, builder: Any, _: Any, values: Any) -> Any:
        kind, name = values[0].type, f"llvm.fma.v{LANES}f64" if a == VECTOR else "llvm.fma.f64"
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * 3), name)
        return builder.call(function, [values[0], values[1], builder.fneg(values[2])])

    return a(a, b, c), generate


def _as_operator(symbol: Any, work: Any) -> None:
    """So that one helper serves for numbers and for vectors."""

    def chosen(a: Any, b: Any) -> Any:
        if a == VECTOR:
            return (lambda a, b: work(a, b)) if b == VECTOR else lambda a, b: work(a, repeated(b))

    overload(symbol, strict=False)(chosen)


for pair in ((operator.add, plus), (operator.sub, minus), (operator.mul, times)):
    _as_operator(*pair)
