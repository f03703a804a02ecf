"""Fixed-width vectors for numba kernels, lowered by LLVM to whatever the processor has.

numba widens small integers to 64 bits and keeps sums in memory, which costs the hot loops a factor
of several. A `Vector` keeps its lane type, wraps on overflow and lives in registers. Integer lanes
are unsigned. Where an operation takes two values, the second may be a scalar.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

intrinsic: Any = extending.intrinsic  # Callers do not pass the typing context that it declares.


class Vector(types.Type):
    def __init__(self, lane: Any, lanes: int) -> None:
        self.lane, self.lanes = lane, lanes
        super().__init__(f"Vector({lane} x {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.lane).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    blank = ir.Constant(context.get_value_type(vector), ir.Undefined)
    lane = context.cast(builder, value, kind, vector.lane)
    first = builder.insert_element(blank, lane, ir.IntType(32)(0))
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), vector.lanes), None)
    return builder.shuffle_vector(first, blank, zeros)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, vector: Vector) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(vector).as_pointer())


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    vector = values[0].type
    suffix = f"v{vector.count}{vector.element.intrinsic_name}"
    signature = ir.FunctionType(result, [vector] * len(values))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def _is_float(value: Any) -> bool:
    return isinstance(value.type.element, ir.DoubleType | ir.FloatType)


def _resized(builder: Any, value: Any, bits: int) -> Any:
    target = ir.VectorType(ir.IntType(bits), value.type.count)
    return (builder.zext if bits > value.type.element.width else builder.trunc)(value, target)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`lanes` values from a flat index of a contiguous array. The caller keeps them in bounds."""
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(
            _address(context, builder, array, values[0], values[1], vector), align=1
        )

    return vector(array, types.intp, lanes), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(
            values[2], _address(context, builder, array, values[0], values[1], vector), align=1
        )

    return (types.void(array, types.intp, vector), emit) if array.dtype == vector.lane else None


@intrinsic(prefer_literal=True)
def filled(_: Any, value: Any, lanes: Any) -> Any:
    """`value` in every lane, keeping its type."""
    vector = Vector(types.unliteral(value), lanes.literal_value)
    return vector(value, lanes), lambda c, b, _, values: _spread(c, b, values[0], value, vector)


@intrinsic
def cast(_: Any, vector: Any, like: Any) -> Any:
    """Integer lanes cut or widened to the type of the array `like`."""
    bits = like.dtype.bitwidth
    result = Vector(like.dtype, vector.lanes)
    return result(vector, like), lambda _, builder, __, values: _resized(builder, values[0], bits)


@intrinsic
def paired(_: Any, vector: Any) -> Any:
    """The same bits as half as many lanes of twice the width."""
    result = Vector(types.Integer.from_bitwidth(2 * vector.lane.bitwidth, False), vector.lanes // 2)
    return result(vector), lambda c, b, _, values: b.bitcast(values[0], c.get_value_type(result))


@intrinsic
def where(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        holds = _resized(builder, values[0], 1)
        return builder.select(holds, _spread(context, builder, values[1], chosen, other), values[2])

    return other(condition, chosen, other), emit


@intrinsic
def bits(_: Any, condition: Any) -> Any:
    """A condition over 64 lanes as one integer, with lane 0 in the lowest bit."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.bitcast(_resized(builder, values[0], 1), ir.IntType(64))

    return types.int64(condition), emit


@intrinsic
def count_bits(_: Any, value: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])


@intrinsic
def lowest_bit(_: Any, value: Any) -> Any:
    return types.int64(types.int64), lambda _, b, __, values: b.cttz(values[0], cgutils.false_bit)


@intrinsic
def absolute(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _, b, __, values: _call(b, "fabs", values[0].type, values[0])


@intrinsic
def square_root(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _, b, __, values: _call(b, "sqrt", values[0].type, values[0])


@intrinsic
def multiply_add(_: Any, vector: Any, factor: Any, addend: Any) -> Any:
    """It rounds once or twice, as the processor likes, so it is only for bounded estimates."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        factors = _spread(context, builder, values[1], factor, vector)
        return _call(builder, "fmuladd", factors.type, values[0], factors, values[2])

    return vector(vector, factor, addend), emit


@intrinsic
def pair_products(_: Any, vector: Any, pair: Any) -> Any:
    """Each two of 32 signed 16-bit lanes times the halves of a 32-bit `pair`, and then summed."""
    result = Vector(types.int32, vector.lanes // 2)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        factors = builder.bitcast(
            _spread(context, builder, values[1], pair, result), values[0].type
        )
        features = context.codegen().magic_tuple()[2].split(",")
        # Left to itself, LLVM widens a loop's weights once, and narrows them again at each use.
        if "+avx512bw" in features:
            return _x86(builder, "avx512.pmaddw.d.512", values[0], factors)
        if "+avx2" in features:
            low, high = (
                _x86(
                    builder,
                    "avx2.pmadd.wd",
                    *(_picked(builder, half, v) for v in (values[0], factors)),
                )
                for half in (range(16), range(16, 32))
            )
            return _picked(builder, range(16), low, high)
        wide = ir.VectorType(ir.IntType(32), 32)
        products = builder.mul(builder.sext(values[0], wide), builder.sext(factors, wide))
        return builder.add(*(_picked(builder, range(k, 32, 2), products) for k in (0, 1)))

    return (result(vector, pair), emit) if vector.lanes == 32 else None


def _picked(builder: Any, lanes: range, *vectors: Any) -> Any:
    picks = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(vectors[0], vectors[-1], picks)


def _x86(builder: Any, name: str, left: Any, right: Any) -> Any:
    sums = ir.VectorType(ir.IntType(32), left.type.count // 2)
    signature = ir.FunctionType(sums, [left.type] * 2)
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.x86.{name}")
    return builder.call(function, [left, right])


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of integer lanes, which does not wrap."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        wide = _resized(builder, values[0], 2 * vector.lane.bitwidth)
        result = _call(builder, "vector.reduce.add", wide.type.element, wide)
        return builder.zext(result, ir.IntType(64))

    return types.int64(vector), emit


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return _call(builder, "vector.reduce.umax", values[0].type.element, values[0])

    return vector.lane(vector), emit


def _lanewise(on_integers: Any, on_floats: Any = None, compares: bool = False) -> Any:
    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            second = _spread(context, builder, values[1], right, left)
            result = (on_floats if _is_float(second) else on_integers)(builder, values[0], second)
            return _resized(builder, result, 8) if compares else result

        return (Vector(types.uint8, left.lanes) if compares else left)(left, right), emit

    return operation


def _comparison(sign: str) -> Any:
    return _lanewise(
        lambda builder, left, right: builder.icmp_unsigned(sign, left, right),
        lambda builder, left, right: builder.fcmp_ordered(sign, left, right),
        compares=True,
    )


def _extreme(sign: str) -> Any:
    return _lanewise(
        lambda b, left, right: b.select(b.icmp_unsigned(sign, left, right), left, right),
        lambda b, left, right: b.select(b.fcmp_ordered(sign, left, right), left, right),
    )


def _high_product(builder: Any, left: Any, right: Any) -> Any:
    width = left.type.element.width
    product = builder.mul(_resized(builder, left, 2 * width), _resized(builder, right, 2 * width))
    return _resized(builder, builder.lshr(product, ir.Constant(product.type, width)), width)


def _bind(symbols: tuple[Callable[..., Any], ...], operation: Any) -> None:
    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: operation(left, right)) if isinstance(left, Vector) else None

    for symbol in symbols:
        overload(symbol, strict=False, jit_options={"forceinline": True})(choose)


high_product = _lanewise(_high_product)
maximum, minimum = _extreme(">"), _extreme("<")
_bind((operator.add, operator.iadd), _lanewise(ir.IRBuilder.add, ir.IRBuilder.fadd))
_bind((operator.sub,), _lanewise(ir.IRBuilder.sub, ir.IRBuilder.fsub))
_bind((operator.mul,), _lanewise(ir.IRBuilder.mul, ir.IRBuilder.fmul))
_bind((operator.and_,), _lanewise(ir.IRBuilder.and_))
_bind((operator.lshift,), _lanewise(ir.IRBuilder.shl))
_bind((operator.rshift,), _lanewise(ir.IRBuilder.lshr))
_bind((operator.lt,), _comparison("<"))
_bind((operator.gt,), _comparison(">"))
_bind((operator.eq,), _comparison("=="))
