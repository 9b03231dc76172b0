"""64-byte SIMD vectors for numba kernels. LLVM maps them to whatever the processor has."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

BYTES = 64


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, BYTES * 8 // dtype.bitwidth
        super().__init__(f"Vector({dtype})")

    @property
    def llvm(self) -> Any:
        return ir.VectorType(ir.IntType(self.dtype.bitwidth), self.count)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [index])
    return builder.bitcast(first, Vector(array_type.dtype).llvm.as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def _call(builder: Any, name: str, vector: Vector, arguments: Any) -> Any:
    kind = ir.FunctionType(vector.llvm, [vector.llvm] * len(arguments))
    full_name = f"llvm.{name}.v{vector.count}i{vector.dtype.bitwidth}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), arguments)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector that starts at `array[index]`. Bounds are not checked."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=1)

    return Vector(array.dtype)(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=1)

    return types.void(array, types.intp, vector), build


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
larger = _lanewise("smax")
differing_bits, either_bits = _lanewise("xor"), _lanewise("or_")
