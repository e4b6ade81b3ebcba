"""Vectors of float32 numbers that stay in registers, for Numba functions.

Numba vectorises innermost loops only, so it cannot keep many running sums in registers while it
walks along a matrix. These few operations let a kernel say so itself. They are LLVM's portable
ones, which split a vector of any length into AVX-512's, AVX2's or NEON's registers.

Arrays are contiguous, `at` counts elements from the start, and nothing checks bounds. `lanes`, a
vector's length, must be a constant. Vectors have + - * / < > != and `abs`, lane by lane, and a
plain number beside a vector stands in every lane.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core.cgutils import get_or_insert_function
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
AVX512 = "+avx512f" in _FEATURES.split(",")

SQUARE = 16 if AVX512 else 8  # the side of what `transpose` turns in registers
LINE_BYTES = 64  # of a cache line

_INT = ir.IntType(32)


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """Like `np.zeros`, starting on a cache line. A vector that straddles two costs two loads."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % LINE_BYTES
    return memory[start : start + size].view(dtype).reshape(shape)


class Vector(types.Type):
    """Numba's type for `lanes` floats in registers, or for as many results of a comparison."""

    def __init__(self, lanes: int, truths: bool = False) -> None:
        super().__init__(f"{'Truths' if truths else 'Vector'}{lanes}")
        self.lanes, self.truths = lanes, truths


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = ir.IntType(1) if vector.truths else ir.FloatType()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _address(context: Any, builder: Any, signature: Any, args: Any, which: int = 0) -> Any:
    """The address of array[at], where these are arguments number `which` and `which` + 1."""
    array = context.make_array(signature.args[which])(context, builder, args[which])
    return builder.gep(array.data, [args[which + 1]])


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(order))(order))


def _splat(builder: Any, number: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, lanes)(None), number, _INT(0))
    return _shuffle(builder, first, first, [0] * lanes)


def _fold(builder: Any, vector: Any, lanes: int) -> Any:
    while (count := vector.type.count) > lanes:
        halves = range(count // 2), range(count // 2, count)
        vector = builder.fadd(*(_shuffle(builder, vector, vector, list(half)) for half in halves))
    return vector


def _turn(builder: Any, rows: list[Any], unit: int) -> list[Any]:
    """Transpose each square of n × n pieces that n `rows` hold. A piece is `unit` lanes.

    A perfect shuffle of a square's pieces rotates the bits of each one's position by one. After
    log₂ n of them, the row's bits and the column's have changed places.
    """
    half = len(rows) // 2
    both = np.arange(2 * SQUARE).reshape(2, -1, 2, half, unit)  # row, square, half, piece, lane
    orders = both.transpose(2, 1, 3, 0, 4).reshape(2, SQUARE).tolist()
    for _ in range(half.bit_length()):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [_shuffle(builder, *pair, order) for pair in pairs for order in orders]
    return rows


def _call(name: str, builder: Any, *vectors: Any) -> Any:
    """One of LLVM's functions from vectors to a vector."""
    vector = vectors[0].type
    kind, name = ir.FunctionType(vector, [vector] * len(vectors)), f"llvm.{name}.v{vector.count}f32"
    return builder.call(get_or_insert_function(builder.module, kind, name), vectors)


def _result(*operands: Any, truths: bool = False) -> Vector | None:
    """The type of a lane-by-lane operation, or None if no operand is a vector."""
    lengths = {operand.lanes for operand in operands if isinstance(operand, Vector)}
    return Vector(lengths.pop(), truths) if len(lengths) == 1 else None


def _lanewise(emit: Callable, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """`emit(builder, *args)`, with each plain number made a vector."""

    def vector(value: Any, kind: Any) -> Any:
        if isinstance(kind, Vector):
            return value
        number = context.cast(builder, value, kind, types.float32)
        return _splat(builder, number, signature.return_type.lanes)

    return emit(builder, *map(vector, args, signature.args))


def _define(symbol: Callable, emit: Callable, truths: bool = False) -> None:
    """Give vectors one of Python's binary operators."""
    type_callable(symbol)(lambda context: lambda a, b: _result(a, b, truths=truths))
    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(symbol, *kinds)(partial(_lanewise, emit))


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), truths=True)
_define(operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b), truths=True)
_define(operator.ne, lambda builder, a, b: builder.fcmp_unordered("!=", a, b), truths=True)
type_callable(abs)(lambda context: lambda a: _result(a))
lower_builtin(abs, Vector)(partial(_lanewise, partial(_call, "fabs")))


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    """array[at : at + lanes], of float32 or int8."""
    result = Vector(lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), result.lanes)
        address = builder.bitcast(_address(context, builder, signature, args), stored.as_pointer())
        vector = builder.load(address, align=array.dtype.bitwidth // 8)
        if array.dtype == types.int8:
            return builder.sitofp(vector, context.get_value_type(result))
        return vector

    return result(array, types.intp, lanes), generate


@intrinsic
def store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    """array[at : at + lanes] = vector."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=4)

    return types.void(array, types.intp, vector), generate


@intrinsic
def element(typing: Any, array: Any, at: Any) -> Any:
    """array.flat[at], without the test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args))

    return array.dtype(array, types.intp), generate


@intrinsic(prefer_literal=True)
def splat(typing: Any, number: Any, lanes: Any) -> Any:
    """`number` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _splat(builder, args[0], lanes.literal_value)

    return Vector(lanes.literal_value)(types.float32, lanes), generate


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c for a vector c, with one rounding if the processor can."""
    return c(a, b, c), partial(_lanewise, partial(_call, "fmuladd"))


@intrinsic
def sqrt(typing: Any, vector: Any) -> Any:
    """The square root of each lane."""
    return vector(vector), partial(_lanewise, partial(_call, "sqrt"))


@intrinsic
def shift_bits(typing: Any, vector: Any, places: Any) -> Any:
    """The floats whose bits are those of `vector`, shifted to the left."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.VectorType(_INT, vector.lanes))
        shifted = builder.shl(bits, _splat(builder, args[1], vector.lanes))
        return builder.bitcast(shifted, args[0].type)

    return vector(vector, types.int32), generate


@intrinsic
def where(typing: Any, truths: Any, a: Any, b: Any) -> Any:
    """Like `np.where`."""
    return Vector(truths.lanes)(truths, a, b), partial(_lanewise, ir.IRBuilder.select)


@intrinsic
def mask_of(typing: Any, truths: Any) -> Any:
    """A mask: the int64 whose bit j is lane j's truth."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(truths.lanes)), ir.IntType(64))

    return types.int64(truths), generate


@intrinsic(prefer_literal=True)
def fold(typing: Any, vector: Any, lanes: Any) -> Any:
    """Add a vector's halves, again and again, until `lanes` are left."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _fold(builder, args[0], lanes.literal_value)

    return Vector(lanes.literal_value)(vector, lanes), generate


@intrinsic
def sum_lanes(typing: Any, vector: Any) -> Any:
    """The sum of a vector whose length is a power of two."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(_fold(builder, args[0], 1), _INT(0))

    return types.float32(vector), generate


@intrinsic
def first_lane(typing: Any, mask: Any) -> Any:
    """The number of the lowest bit in a mask that is not empty."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(True))

    return types.int64(types.int64), generate


@intrinsic
def count_lanes(typing: Any, mask: Any) -> Any:
    """How many bits a mask has set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), generate


@intrinsic
def transpose(typing: Any, source: Any, at: Any, target: Any, to: Any, stride: Any) -> Any:
    """Copy a SQUARE × SQUARE block, transposed. Rows are `stride` apart in both arrays."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def row(which: int, number: int) -> Any:
            corner = _address(context, builder, signature, args, which)
            start = builder.gep(corner, [builder.mul(args[4], args[4].type(number))])
            return builder.bitcast(start, ir.VectorType(ir.FloatType(), SQUARE).as_pointer())

        # Shuffles within 128 bits are the cheap ones, so first turn each 4 × 4, then move those.
        rows = [builder.load(row(0, i), align=4) for i in range(SQUARE)]
        for i in range(0, SQUARE, 4):
            rows[i : i + 4] = _turn(builder, rows[i : i + 4], 1)
        for i in range(4):
            rows[i::4] = _turn(builder, rows[i::4], 4)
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
def keep_order(typing: Any) -> Any:
    """No instruction, but the compiler may move none across it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

    return types.void(), generate
