"""64-byte SIMD vectors for numba kernels. LLVM maps them to whatever the processor has."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from cellkin.core.compute.matrices import Array

BYTES = 64


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int | None = None) -> None:
        self.dtype, self.count = dtype, count or BYTES * 8 // dtype.bitwidth
        super().__init__(f"Vector({dtype}, {self.count})")

    @property
    def llvm(self) -> Any:
        return ir.VectorType(ir.IntType(self.dtype.bitwidth), self.count)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def aligned(size: int, dtype: type) -> Array:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    room = np.empty(size * np.dtype(dtype).itemsize + BYTES, np.uint8)
    return room[-room.ctypes.data % BYTES :][: len(room) - BYTES].view(dtype)


def _address(context: Any, builder: Any, array_type: Any, vector: Vector, arguments: Any) -> Any:
    data = context.make_array(array_type)(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), vector.llvm.as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def _call(builder: Any, name: str, vector: Vector, arguments: Any) -> Any:
    kind = ir.FunctionType(vector.llvm, [vector.llvm] * len(arguments))
    full_name = f"llvm.{name}.v{vector.count}i{vector.dtype.bitwidth}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), arguments)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector that starts at `array[index]`. Bounds are not checked."""
    vector = Vector(array.dtype)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, vector, arguments), align=1)

    return vector(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, vector, arguments), align=1)

    return types.void(array, types.intp, vector), build


@intrinsic
def prefetch_line(_: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, array, Vector(types.uint8), arguments)
        values = [builder.bitcast(address, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), values
        )

    return types.void(array, types.intp), build


@numba.njit(inline="always")
def prefetch(array: Array, start: int, stop: int) -> None:
    """Start to load `array[start:stop]` into the cache."""
    for index in range(np.int64(start), np.int64(stop), BYTES // array.itemsize):
        prefetch_line(array, index)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """`value` in every lane."""
    vector = Vector(value)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        single = builder.insert_element(vector.llvm(None), arguments[0], ir.IntType(32)(0))
        return _shuffle(builder, single, single, [0] * vector.count)

    return vector(value), build


@intrinsic(prefer_literal=True)
def shift(_: Any, vector: Any, steps: Any, fill: Any) -> Any:
    """Move every lane up by a constant number of steps, and take the lowest from `fill`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = vector.count - steps.literal_value
        return _shuffle(
            builder, arguments[2], arguments[0], list(range(first, first + vector.count))
        )

    return vector(vector, steps, fill), build


@intrinsic
def widen(_: Any, vector: Any) -> Any:
    """The same lanes as unsigned numbers of twice the bits."""
    wide = Vector(types.Integer.from_bitwidth(2 * vector.dtype.bitwidth, False), vector.count)
    return wide(vector), lambda _, builder, __, arguments: builder.zext(arguments[0], wide.llvm)


@intrinsic
def count_bits(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _, builder, __, arguments: _call(
        builder, "ctpop", vector, arguments
    )


@intrinsic
def lanes_below(_: Any, vector: Any, limit: Any) -> Any:
    """A number with one bit set for each lane that is under the limit's."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.icmp_signed("<", *arguments), ir.IntType(vector.count))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(vector, limit), build


def _lanewise(name: str) -> Any:
    def typed(_: Any, first: Any, second: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            if hasattr(builder, name):
                return getattr(builder, name)(*arguments)
            return _call(builder, name, first, arguments)

        return first(first, second), build

    return intrinsic(typed)


add, subtract = _lanewise("sadd.sat"), _lanewise("ssub.sat")  # both saturate
plus, larger = _lanewise("add"), _lanewise("smax")
differing_bits, either_bits = _lanewise("xor"), _lanewise("or_")
