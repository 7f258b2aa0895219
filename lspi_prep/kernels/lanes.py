"""Fixed-width vectors and a few machine operations for Numba kernels.

Numba's loop vectoriser cannot keep several accumulators in registers across a loop over sparse indices, which is
what the kernels need. These are plain LLVM vectors, so they compile for any processor. Arithmetic takes a vector
on the left, and a vector or a scalar on the right.

An intrinsic receives the types of its arguments, after Numba's `typing` context, which callers leave out. It returns
its signature and a function that generates its code.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 32
"""Floats in a vector."""
HALF = LANES // 2
"""Floats in a half vector."""
WORDS = 8
"""64-bit words in a vector."""
COLUMNS = 4
"""Float64 table columns in a short vector."""

_ALIGNMENT = 128
_I32 = ir.IntType(32)


def aligned_zeros(size: int, dtype: type) -> np.ndarray:
    """Zeros of shape (size,) and type `dtype` that start on a pair of cache lines, so that vectors load whole."""
    return _aligned_part(np.zeros(size + _ALIGNMENT, dtype), size)


def aligned_empty(size: int, dtype: type) -> np.ndarray:
    """As `aligned_zeros`, but with undefined values."""
    return _aligned_part(np.empty(size + _ALIGNMENT, dtype), size)


def _aligned_part(padded: np.ndarray, size: int) -> np.ndarray:
    skipped_bytes = -padded.ctypes.data % _ALIGNMENT
    start = skipped_bytes // padded.itemsize
    return padded[start : start + size]


class Vector(types.Type):
    """The Numba type of `width` elements of the Numba type `dtype`: by default, `LANES` floats or `WORDS` integers."""

    def __init__(self, dtype: Any, width: int | None = None) -> None:
        self.dtype = dtype
        self.floating = isinstance(dtype, types.Float)
        self.width = width or (LANES if self.floating else WORDS)
        super().__init__(f"Vector({dtype}, {self.width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """The address of element `args[1]` of the flat array `args[0]`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    at = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [at]), pointee.as_pointer())


def _as(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    """`value` as the type `wanted`, repeated in every lane if that is a vector."""
    if isinstance(given, Vector):
        return value
    if not isinstance(wanted, Vector):
        return context.cast(builder, value, given, wanted)
    empty = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, given, wanted.dtype), _I32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_I32, wanted.width), None))


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Call the LLVM intrinsic `name` on `args`. It returns the LLVM type `result`."""
    shape = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), args)


def _lanes_of(builder: Any, mask: Any, width: int) -> Any:
    """The low `width` bits of the integer `mask`, as a truth value for each lane."""
    return builder.bitcast(builder.trunc(mask, ir.IntType(width)), ir.VectorType(ir.IntType(1), width))


def _in_each_quad(lanes: tuple[int, ...]) -> list[int]:
    """The shuffle of two half vectors that does in every four lanes what `lanes` says for the first four."""
    return [start + lane for start in range(0, HALF, 4) for lane in lanes]


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector = context.get_value_type(signature.return_type)
    return builder.load(_address(context, builder, signature, args, vector), align=4)


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """The vector that starts at `array[start]`."""
    return Vector(array.dtype)(array, start), _load


@intrinsic
def load_columns(typing: Any, array: Any, start: Any) -> Any:
    """The short vector that starts at `array[start]`."""
    return Vector(array.dtype, COLUMNS)(array, start), _load


@intrinsic
def load_beside_words(typing: Any, array: Any, start: Any) -> Any:
    """The `WORDS` values that start at `array[start]`: one for each lane of a vector of words."""
    return Vector(array.dtype, WORDS)(array, start), _load


@intrinsic
def compress(typing: Any, vector: Any, mask: Any) -> Any:
    """A vector that starts with the lanes whose bits are set in the integer `mask`. Its other lanes are zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = _lanes_of(builder, args[1], vector.width)
        # Without the instruction, LLVM aborts on floats whose other lanes are given, so they go in as integers.
        integers = ir.VectorType(ir.IntType(vector.dtype.bitwidth), vector.width)
        name = f"llvm.experimental.vector.compress.v{vector.width}i{vector.dtype.bitwidth}"
        packed = _call(builder, name, integers, builder.bitcast(args[0], integers), chosen, integers(None))
        return builder.bitcast(packed, args[0].type)

    return vector(vector, mask), generate


@intrinsic
def compress_is_fast(typing: Any) -> Any:
    """Whether the processor that is compiled for has an instruction for `compress`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _, _, features = context.codegen().magic_tuple()
        return ir.IntType(1)("+avx512vl" in features)

    return types.boolean(), generate


@intrinsic
def repeat_columns(typing: Any, value: Any) -> Any:
    """A short vector with `value` in every lane."""
    vector = Vector(types.float64, COLUMNS)
    return vector(value), lambda context, builder, signature, args: _as(context, builder, args[0], value, vector)


@intrinsic
def load_transposed(typing: Any, array: Any, rows: Any, width: Any, column: Any) -> Any:
    """Four vectors of `HALF` lanes, from a flat float32 matrix of this `width`.

    Lane `i` of vector `k` is the value in row `rows[i]` and column `column + k`.
    """
    result = types.UniTuple(Vector(types.float32, HALF), 4)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def shuffle(left: Any, right: Any, lanes: list[int]) -> Any:
            return builder.shuffle_vector(left, right, ir.VectorType(_I32, len(lanes))(lanes))

        def in_each_quad(left: Any, right: Any, lanes: tuple[int, ...]) -> Any:
            return shuffle(left, right, _in_each_quad(lanes))

        numbers = context.make_array(rows)(context, builder, args[1]).data
        operand, quads = types.none(array, types.intp), []
        for i in range(HALF):
            row = context.cast(builder, builder.load(builder.gep(numbers, [_I32(i)])), rows.dtype, types.intp)
            at = builder.add(builder.mul(row, args[2]), args[3])
            address = _address(context, builder, operand, [args[0], at], ir.VectorType(ir.FloatType(), 4))
            quads.append(builder.load(address, align=4))
        # Every fourth row is joined into one vector. Four-by-four transposes, which any processor has, do the rest.
        halves = [shuffle(quads[i], quads[i + 4], list(range(8))) for i in (0, 1, 2, 3, 8, 9, 10, 11)]
        a, b, c, d = (shuffle(halves[i], halves[i + 4], list(range(HALF))) for i in range(4))
        vectors = []
        for low in (0, 2):
            pairs = [in_each_quad(*two, (low, HALF + low, low + 1, HALF + low + 1)) for two in ((a, b), (c, d))]
            vectors += [in_each_quad(pairs[0], pairs[1], (k, k + 1, HALF + k, HALF + k + 1)) for k in (0, 2)]
        return context.make_tuple(builder, result, vectors)

    return result(array, rows, types.intp, types.intp), generate


@intrinsic
def half_zeros(typing: Any) -> Any:
    """A float32 vector of `HALF` zeros."""
    vector = Vector(types.float32, HALF)
    return vector(), lambda context, builder, signature, args: ir.Constant(context.get_value_type(vector), None)


@intrinsic
def multiply_bytes(typing: Any, left: Any, left_start: Any, right: Any, right_start: Any) -> Any:
    """The products of `LANES` int8 values of `left` and as many int16 values of `right`, added in pairs, as int32."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        factors = []
        for first, bits in ((0, 8), (2, 16)):
            operand = types.none(*signature.args[first : first + 2])
            address = _address(context, builder, operand, args[first:], ir.VectorType(ir.IntType(bits), LANES))
            factors.append(builder.sext(builder.load(address, align=1), ir.VectorType(_I32, LANES)))
        products = builder.mul(*factors)
        # Most processors have one instruction for this whole pattern, and LLVM recognises it.
        even, odd = (ir.VectorType(_I32, HALF)(list(range(first, LANES, 2))) for first in range(2))
        return builder.add(*(builder.shuffle_vector(products, products, lanes) for lanes in (even, odd)))

    return Vector(types.int32, HALF)(left, left_start, right, right_start), generate


@intrinsic
def add_ints(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The sum of the lanes of each of four int32 vectors, as one short float64 vector."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def add_picks(left: Any, right: Any, lanes: list[int], distance: int) -> Any:
            picks = (ir.VectorType(_I32, len(lanes))([lane + shift for lane in lanes]) for shift in (0, distance))
            return builder.add(*(builder.shuffle_vector(left, right, pick) for pick in picks))

        # After two rounds, lane k of every quad has a part of the sum of vector k. Then the quads are added.
        pairs = [add_picks(args[i], args[i + 1], _in_each_quad((0, HALF, 1, HALF + 1)), 2) for i in (0, 2)]
        total = add_picks(pairs[0], pairs[1], _in_each_quad((0, 1, HALF, HALF + 1)), 2)
        for width in (8, 4):
            total = add_picks(total, total, list(range(width)), width)
        return builder.sitofp(total, ir.VectorType(ir.DoubleType(), COLUMNS))

    return Vector(types.float64, COLUMNS)(a, b, c, d), generate


@intrinsic
def add_floats(typing: Any, vector: Any) -> Any:
    """The sum of a float vector's lanes, added half to half, which is the same order on any processor."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total, width = args[0], vector.width
        while width > 1:
            width //= 2
            halves = (ir.VectorType(_I32, width)(list(range(start, start + width))) for start in (0, width))
            total = builder.fadd(*[builder.shuffle_vector(total, total, half) for half in halves])
        return builder.extract_element(total, _I32(0))

    return vector.dtype(vector), generate


@intrinsic
def where_set(typing: Any, mask: Any, value: Any) -> Any:
    """`WORDS` float64 lanes, with `value` in those whose bits are set in the integer `mask`, and else 0."""
    vector = Vector(types.float64, WORDS)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        repeated = _as(context, builder, args[1], value, vector)
        return builder.select(_lanes_of(builder, args[0], WORDS), repeated, repeated.type(None))

    return vector(mask, value), generate


@intrinsic
def store(typing: Any, array: Any, start: Any, value: Any) -> Any:
    """Write a vector, or a scalar to every lane, from `array[start]` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = _as(context, builder, args[2], value, Vector(array.dtype))
        builder.store(vector, _address(context, builder, signature, args, vector.type), align=4)

    return types.none(array, start, value), generate


@intrinsic
def zeros(typing: Any, array: Any) -> Any:
    """A zero vector of the array's element type."""
    vector = Vector(array.dtype)
    return vector(array), lambda context, builder, signature, args: ir.Constant(context.get_value_type(vector), None)


@intrinsic
def convert(typing: Any, vector: Any) -> Any:
    """Float32 lanes as float64, or float64 lanes as float32."""
    widen = vector.dtype == types.float32
    result = Vector(types.float64 if widen else types.float32)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return (builder.fpext if widen else builder.fptrunc)(args[0], context.get_value_type(result))

    return result(vector), generate


@intrinsic
def fma(typing: Any, left: Any, right: Any, total: Any) -> Any:
    """`left * right + total`, rounded in the same way for scalars and vectors."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = [_as(context, builder, *pair, total) for pair in zip(args, signature.args, strict=True)]
        suffix = f"v{total.width}f{total.dtype.bitwidth}" if isinstance(total, Vector) else f"f{total.bitwidth}"
        return _call(builder, f"llvm.fmuladd.{suffix}", values[0].type, *values)

    return total(left, right, total), generate


def _greater(builder: Any, vector: Vector, left: Any, right: Any) -> Any:
    """One bit for each lane, set where `left` is greater than `right`."""
    if vector.floating:
        return builder.fcmp_ordered(">", left, right)
    return builder.icmp_unsigned(">", left, right)


def _binary(emit: Callable[..., Any], result: Any = None) -> Any:
    """An intrinsic of two operands, whose code `emit` generates. Its type is `result`, or else the left operand's."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(builder, left, args[0], _as(context, builder, args[1], right, left))

        return (result or left)(left, right), generate

    return apply


larger = _binary(lambda builder, vector, a, b: builder.select(_greater(builder, vector, a, b), a, b))
"""The larger of two values in each lane."""
smaller = _binary(lambda builder, vector, a, b: builder.select(_greater(builder, vector, a, b), b, a))
"""The smaller of two values in each lane."""
where_known = _binary(lambda builder, vector, a, b: builder.select(builder.fcmp_ordered("==", a, a), b, a.type(None)))
"""The right side in each lane where the left side is not NaN, and else 0."""
above = _binary(
    lambda builder, vector, a, b: builder.zext(
        builder.bitcast(_greater(builder, vector, a, b), ir.IntType(vector.width)), ir.IntType(64)
    ),
    types.int64,
)
"""An integer with bit `i` set where lane `i` of the left side is greater."""


def _partners(builder: Any, vector: Any, flipped: int) -> Any:
    """The LLVM `vector` of words, with lane `i` taken from lane `i ^ flipped`."""
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, WORDS)([i ^ flipped for i in range(WORDS)]))


@intrinsic
def mirror(typing: Any, vector: Any) -> Any:
    """A vector of words with its lanes in reverse order."""
    return vector(vector), lambda context, builder, signature, args: _partners(builder, args[0], WORDS - 1)


@intrinsic(prefer_literal=True)
def order_lanes(typing: Any, vector: Any, flipped: Any) -> Any:
    """A vector of words with the larger of lanes `i` and `i ^ flipped` in the lower one. `flipped` is a literal."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        own, other = args[0], _partners(builder, args[0], flipped.literal_value)
        is_greater = _greater(builder, vector, own, other)
        high, low = builder.select(is_greater, own, other), builder.select(is_greater, other, own)
        lanes = [i if i < i ^ flipped.literal_value else WORDS + i for i in range(WORDS)]
        return builder.shuffle_vector(high, low, ir.VectorType(_I32, WORDS)(lanes))

    return vector(vector, flipped), generate


def _operator(symbol: Any, instruction: str) -> None:
    """Make the Python operator `symbol` apply the LLVM `instruction`, or its floating-point form, to vectors."""

    def emit(builder: Any, vector: Vector, left: Any, right: Any) -> Any:
        name = f"f{instruction}" if vector.floating else instruction
        return getattr(builder, name)(left, right)

    apply = _binary(emit)

    @overload(symbol)
    def _(left, right):  # type: ignore[no-untyped-def]  # Numba wants the lambda's exact signature
        if isinstance(left, Vector):
            return lambda left, right: apply(left, right)
        return None


_operator(operator.add, "add")
_operator(operator.sub, "sub")
_operator(operator.mul, "mul")
_operator(operator.truediv, "div")
_operator(operator.or_, "or_")
_operator(operator.and_, "and_")
_operator(operator.xor, "xor")
_operator(operator.rshift, "lshr")


@intrinsic
def count_bits(typing: Any, value: Any) -> Any:
    """The number of set bits in the integer `value`."""
    return value(value), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(typing: Any, value: Any) -> Any:
    """The position of the lowest set bit in the integer `value`, which must not be zero."""
    return value(value), lambda context, builder, signature, args: builder.cttz(args[0], ir.IntType(1)(1))


@intrinsic
def float_bits(typing: Any, value: Any) -> Any:
    """A float32's bits as a uint32, or the reverse."""
    result = types.uint32 if value == types.float32 else types.float32
    return result(value), lambda context, builder, _, args: builder.bitcast(args[0], context.get_value_type(result))


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Start fetching `array[at]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        # The constants ask for a read, into every cache level, of data rather than instructions.
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.none(array, at), generate
