"""Eight floats as one value, which LLVM turns into the vector instructions of any processor.

It vectorises a long loop by itself, but leaves a short one over tests or classes scalar. Each
function here says in NumPy what its compiled form does. `+`, `-`, `*` and `/` work lane by lane.
"""

import operator
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from .._utils._arrays import Array

LANES = 8
_CACHE_LINE = 64


def load(array: Array, at: int) -> Array:
    """Return a run of a contiguous array, counting in runs."""
    return np.array(array.reshape(-1, LANES)[at])


def store(array: Array, at: int, lanes: Array) -> None:
    array.reshape(-1, LANES)[at] = lanes


def add(array: Array, at: int, lanes: Array) -> None:
    array.reshape(-1, LANES)[at] += lanes


def zero_lanes() -> Array:
    """They have single precision."""
    return np.zeros(LANES, np.float32)


def absolute(lanes: Array) -> Array:
    return np.asarray(np.abs(lanes))


def is_positive(lanes: Array) -> Array:
    return (lanes > 0).astype(lanes.dtype)


def bits_above(lanes: Array, number: float) -> int:
    """Return a byte whose lowest bit is for the first lane."""
    return int(np.packbits(lanes > number, bitorder="little")[0])


def lowest_bit(word: int) -> int:
    """Return its place, in a word that is not 0."""
    return (word & -word).bit_length() - 1


def lane_of(lanes: Array, lane: int) -> float:
    return float(lanes[lane])


def total(lanes: Array) -> float:
    return float(lanes.sum())


def padded(n_scores: int) -> int:
    """Return the width of a row of scores: one alone, or whole runs."""
    if n_scores == 1:
        return 1
    return -(-n_scores // LANES) * LANES


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
    return _aligned(np.zeros, shape, dtype)


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> Array:
    return _aligned(np.empty, shape, dtype)


def _aligned(make: Callable[..., Array], shape: tuple[int, ...], dtype: Any) -> Array:
    """NumPy's arrays start anywhere, and a run across two cache lines takes twice as long."""
    if shape[-1] == 1:
        return make(shape, dtype)
    size = prod(shape)
    flat = make(size + _CACHE_LINE // 4, dtype)
    first = -flat.__array_interface__["data"][0] % _CACHE_LINE // flat.itemsize
    return flat[first : first + size].reshape(shape)


def widened(values: Array) -> Array:
    """Return contiguous floats whose last axis is `padded` with zeros."""
    if values.shape[-1] == 1:
        return np.ascontiguousarray(values, dtype=np.float64)
    wide = aligned_zeros((*values.shape[:-1], padded(values.shape[-1])))
    wide[..., : values.shape[-1]] = values
    return wide


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def _compiles(function: Any, typer: Any, *kinds: Any) -> Callable[[Any], Any]:
    """`typer` gives the type of the result from those of the arguments."""
    type_callable(function)(lambda context: typer)
    return lower_builtin(function, *kinds)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    at = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, at, builder.sdiv(array.nitems, at.type(LANES)))
    vector = context.get_value_type(_Lanes(kind.dtype))
    return builder.gep(builder.bitcast(array.data, vector.as_pointer()), [at])


def _shuffled(builder: Any, lanes: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(lanes, lanes, ir.VectorType(ir.IntType(32), LANES)(order))


def _second(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Return the second argument as lanes like the first, also if it is one number."""
    left, right = arguments
    lanes, other = signature.args
    if other == lanes:
        return right
    number = context.cast(builder, right, other, lanes.dtype)
    return _shuffled(
        builder, builder.insert_element(left.type(None), number, cgutils.int32_t(0)), [0] * LANES
    )


@_compiles(load, lambda array, at: _Lanes(array.dtype), types.Array, types.Integer)
def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_pointer(context, builder, signature, arguments), align=4)


@_compiles(store, lambda array, at, lanes: types.none, types.Array, types.Integer, _Lanes)
def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=4)
    return context.get_dummy_value()


@_compiles(add, lambda array, at, lanes: types.none, types.Array, types.Integer, _Lanes)
def _add(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer = _pointer(context, builder, signature, arguments)
    builder.store(builder.fadd(builder.load(pointer, align=4), arguments[2]), pointer, align=4)
    return context.get_dummy_value()


@_compiles(zero_lanes, lambda: _Lanes(types.float32))
def _zero_lanes(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.get_value_type(signature.return_type)(None)


@_compiles(absolute, lambda lanes: lanes, _Lanes)
def _absolute(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    lanes = arguments[0]
    negated = builder.fneg(lanes)
    return builder.select(builder.fcmp_ordered(">", lanes, negated), lanes, negated)


@_compiles(is_positive, lambda lanes: lanes, _Lanes)
def _is_positive(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    lanes = arguments[0]
    zeros = arguments[0].type(None)
    return builder.select(builder.fcmp_ordered(">", lanes, zeros), lanes.type([1.0] * LANES), zeros)


@_compiles(bits_above, lambda lanes, number: types.intp, _Lanes, types.Float)
def _bits_above(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    signs = builder.fcmp_ordered(">", arguments[0], _second(context, builder, signature, arguments))
    return builder.zext(builder.bitcast(signs, ir.IntType(LANES)), cgutils.intp_t)


@_compiles(lowest_bit, lambda word: word, types.Integer)
def _lowest_bit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.cttz(arguments[0], cgutils.true_bit)


@_compiles(lane_of, lambda lanes, lane: lanes.dtype, _Lanes, types.Integer)
def _lane_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_element(*arguments)


@_compiles(total, lambda lanes: lanes.dtype, _Lanes)
def _total(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    lanes = arguments[0]
    for distance in (4, 2, 1):
        lanes = builder.fadd(lanes, _shuffled(builder, lanes, [i ^ distance for i in range(LANES)]))
    return builder.extract_element(lanes, ir.IntType(32)(0))


def _define_arithmetic(operation: Any, instruction: str) -> None:
    @_compiles(operation, lambda a, b: a if isinstance(a, _Lanes) else None, _Lanes, types.Any)
    def apply(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        second = _second(context, builder, signature, arguments)
        return getattr(builder, instruction)(arguments[0], second)


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
_define_arithmetic(operator.truediv, "fdiv")
