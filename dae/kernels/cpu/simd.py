"""What Numba lacks for a fast matrix product: vectors that stay in registers, and prefetching.

These are LLVM's portable operations, which become AVX-512, AVX2 or NEON as the machine allows.
Arrays are contiguous float32, `at` counts elements from the start, and nothing checks bounds.
"""

from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core.cgutils import get_or_insert_function
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, register_model

from retrieval.compiled import jit

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_WIDE = "+avx512f" in _FEATURES.split(",")

# Six vectors of sums and one operand must fit in the registers. That is 28 of AVX-512's 32,
# 14 of AVX2's 16, and 28 of NEON's 32.
LANES = 64 if _WIDE else 16
SQUARE = 16 if _WIDE else 8  # the side of what `transpose` turns in registers
LINE = 16  # floats in a cache line

# Kernels allocate nothing, so they go without Numba's reference counts (`_nrt`), which threads
# would contend for. The "numpy" error model drops the test for zero that stops a division from
# being vectorised. Of the fast-math licences only fusing a·b + c is given, so NaN survives.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}
kernel = jit.kernel(**OPTIONS)
inline = jit.inner(forceinline=True, **OPTIONS)

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class Vector(types.Type):
    """Numba's type for LANES floats in registers."""

    def __init__(self) -> None:
        super().__init__("Vector")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, args: Any, which: int = 0) -> Any:
    """The address of array[at], where these are arguments number `which` and `which` + 1."""
    array = context.make_array(signature.args[which])(context, builder, args[which])
    return builder.gep(array.data, [args[which + 1]])


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(order))(order))


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    """array[at : at + LANES]."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return Vector()(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    """array[at : at + LANES] = vector."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        builder.store(args[2], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return types.void(array, types.intp, vector), generate


@intrinsic
def multiply_add(typing: Any, array: Any, at: Any, vector: Any, total: Any) -> Any:
    """array[at]·vector + total."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        number = builder.load(_address(context, builder, signature, args))
        first = builder.insert_element(_VECTOR(ir.Undefined), number, _INT(0))
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        function = get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(function, [_shuffle(builder, first, first, [0] * LANES), *args[2:]])

    return Vector()(array, types.intp, vector, total), generate


@intrinsic
def transpose(typing: Any, source: Any, at: Any, target: Any, to: Any, stride: Any) -> Any:
    """Copy a SQUARE × SQUARE block, transposed. Rows are `stride` apart in both arrays."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def row(which: int, number: int) -> Any:
            corner = _address(context, builder, signature, args, which)
            start = builder.gep(corner, [builder.mul(args[4], args[4].type(number))])
            return builder.bitcast(start, ir.VectorType(ir.FloatType(), SQUARE).as_pointer())

        # A perfect shuffle of all the elements rotates the bits of each one's position by one.
        # After log₂ SQUARE of them, the row's bits and the column's have changed places.
        half = SQUARE // 2
        riffle = [i + side for i in range(SQUARE) for side in (0, SQUARE)]
        rows = [builder.load(row(0, i), align=4) for i in range(SQUARE)]
        for _ in range(half.bit_length()):
            rows = [
                _shuffle(builder, rows[i], rows[i + half], order)
                for i in range(half)
                for order in (riffle[:SQUARE], riffle[SQUARE:])
            ]
        for i, values in enumerate(rows):
            builder.store(values, row(2, i), align=4)

    return types.void(source, types.intp, target, types.intp, types.intp), generate


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Start fetching the line of array[at] into the cache. Any address is harmless."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = ir.IntType(8).as_pointer()
        address = builder.bitcast(_address(context, builder, signature, args), pointer)
        kind = ir.FunctionType(ir.VoidType(), [pointer, _INT, _INT, _INT])
        function = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, second_level, data = _INT(0), _INT(2), _INT(1)
        builder.call(function, [address, read, second_level, data])

    return types.void(array, types.intp), generate


@intrinsic
def claim(typing: Any, counter: Any) -> Any:
    """Add 1 to the int64 counter[0] atomically and return what it was: a thread's next task."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(counter)(context, builder, args[0])
        return builder.atomic_rmw("add", array.data, ir.IntType(64)(1), "monotonic")

    return types.int64(counter), generate
