"""Explicit SIMD for numba kernels: vectors of numbers that LLVM maps onto any processor.

numba's automatic vectoriser will not keep a block of sums in registers, which a matrix product
needs to approach the processor's peak. Each lane is computed on its own, so results do not depend
on the width of a vector.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol, cast

from llvmlite import binding, ir
from numba.core import cgutils, codegen, config, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from wallzero._support.arrays import Array


def _register_width() -> int:
    features = config.CPU_FEATURES
    if features is None:
        features = codegen.get_host_cpu_features()
    return 16 if "+avx512f" in features else 8  # AVX2; or NEON, with its 32 registers in pairs


REGISTER = _register_width()
"""The floats in one register."""
PANEL = 2 * REGISTER
"""The columns of a matrix product that are computed together."""
_IS_X86 = binding.get_process_triple().startswith("x86")


class Vector(Protocol):
    def __add__(self, other: "Vector") -> "Vector": ...

    def __sub__(self, other: "Vector") -> "Vector": ...

    def __mul__(self, other: "Vector") -> "Vector": ...


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, lane: Any, width: int) -> None:
        super().__init__(f"{lane}x{width}")
        self.lane, self.width = lane, width

    @property
    def is_float(self) -> bool:
        return isinstance(self.lane, types.Float)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        lane = manager.lookup(vector.lane).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.width))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


def _broadcast(builder: Any, scalar: Any, vector_type: Any) -> Any:
    undefined = ir.Constant(vector_type, ir.Undefined)
    first_lane = builder.insert_element(undefined, scalar, ir.IntType(32)(0))
    all_zero = ir.Constant(ir.VectorType(ir.IntType(32), vector_type.count), None)
    return builder.shuffle_vector(first_lane, undefined, all_zero)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    """Emit a call of the LLVM intrinsic `name` on vectors of floats."""
    kind = vectors[0].type
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    function = cgutils.get_or_insert_function(
        builder.module, signature, f"llvm.{name}.v{kind.count}f32"
    )
    return builder.call(function, vectors)


def _zeros_of(lane: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    def _zeros(_: Any, width: Any) -> Any:
        return _VectorType(lane, width.literal_value)(width), emit

    return intrinsic(prefer_literal=True)(_zeros)


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _load(_: Any, array: Any, offset: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = context.get_value_type(signature.return_type).as_pointer()
        address = _address(context, builder, array, *arguments[:2])
        return builder.load(builder.bitcast(address, pointer), align=4)

    return _VectorType(array.dtype, width.literal_value)(array, types.intp, width), emit


@intrinsic  # type: ignore[untyped-decorator]
def _element(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments))

    return array.dtype(array, types.intp), emit


@intrinsic  # type: ignore[untyped-decorator]
def _store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, value = _address(context, builder, array, *arguments[:2]), arguments[2]
        builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=4)

    return types.void(array, types.intp, vector), emit


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_add(_: Any, factor: Any, vector: Any, addend: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factors = _broadcast(builder, arguments[0], arguments[1].type)
        if vector.is_float:
            return _call(builder, "fmuladd", factors, *arguments[1:])
        return builder.add(builder.mul(factors, arguments[1]), arguments[2])

    return vector(vector.lane, vector, addend), emit


@intrinsic  # type: ignore[untyped-decorator]
def _relu(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero = ir.Constant(arguments[0].type, None)
        # Written so that a NaN passes through and is noticed.
        return builder.select(builder.fcmp_ordered(">", zero, arguments[0]), zero, arguments[0])

    return vector(vector), emit


@intrinsic  # type: ignore[untyped-decorator]
def _where_positive(_: Any, test: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero = ir.Constant(arguments[0].type, None)
        return builder.select(builder.fcmp_ordered(">", arguments[0], zero), arguments[1], zero)

    return vector(test, vector), emit


@intrinsic  # type: ignore[untyped-decorator]
def _larger_magnitude(_: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # Without their signs, floats are ordered as their bits are, and a NaN is the largest.
        words = ir.VectorType(ir.IntType(32), first.width)
        bits = [builder.and_(builder.bitcast(each, words), words(2**31 - 1)) for each in arguments]
        larger = builder.select(builder.icmp_signed(">", *bits), *bits)
        return builder.bitcast(larger, arguments[0].type)

    return first(first, second), emit


@intrinsic  # type: ignore[untyped-decorator]
def _to_floats(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sitofp(arguments[0], context.get_value_type(signature.return_type))

    return _VectorType(types.float32, vector.width)(vector), emit


@intrinsic  # type: ignore[untyped-decorator]
def _to_int16(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rounded = _call(builder, "rint", arguments[0])
        return builder.fptosi(rounded, context.get_value_type(signature.return_type))

    return _VectorType(types.int16, vector.width)(vector), emit


@intrinsic  # type: ignore[untyped-decorator]
def _dot_pairs(_: Any, array: Any, offset: Any, pairs: Any) -> Any:
    width = pairs.width // 2

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, pairs = ir.IntType(32), arguments[2]
        words, wide = ir.VectorType(word, width), ir.VectorType(word, 2 * width)
        address = _address(context, builder, array, *arguments[:2])
        even, odd = (words(list(range(first, 2 * width, 2))) for first in (0, 1))
        if _IS_X86:  # LLVM knows this pattern as one instruction, pmaddwd.
            pair = builder.load(builder.bitcast(address, word.as_pointer()), align=2)
            repeated = builder.bitcast(_broadcast(builder, pair, words), pairs.type)
            products = builder.mul(builder.sext(repeated, wide), builder.sext(pairs, wide))
            terms = [builder.shuffle_vector(products, products, lanes) for lanes in (even, odd)]
        else:  # NEON has none like it, but one that multiplies, widens and adds: smlal.
            terms = []
            for index, lanes in enumerate((even, odd)):
                half = builder.shuffle_vector(pairs, pairs, lanes)
                factor = builder.load(builder.gep(address, [word(index)]))
                factors = builder.sext(_broadcast(builder, factor, half.type), words)
                terms.append(builder.mul(factors, builder.sext(half, words)))
        return builder.add(*terms)

    return _VectorType(types.int32, width)(array, types.intp, pairs), emit


def _define_operator(operation: Callable[..., Any], instruction: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        return left if isinstance(left, _VectorType) and left == right else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        prefix = "f" if signature.return_type.is_float else ""
        return getattr(builder, prefix + instruction)(*arguments)

    type_callable(operation)(lambda _: typer)
    lower_builtin(operation, _VectorType, _VectorType)(emit)


_define_operator(operator.add, "add")
_define_operator(operator.iadd, "add")
_define_operator(operator.sub, "sub")
_define_operator(operator.mul, "mul")

# Offsets count elements from the start of a contiguous array, and are not checked.
zeros = cast(Callable[[int], Vector], _zeros_of(types.float32))
int16_zeros = cast(Callable[[int], Vector], _zeros_of(types.int16))
int32_zeros = cast(Callable[[int], Vector], _zeros_of(types.int32))
load = cast(Callable[[Array, int, int], Vector], _load)
element = cast(Callable[[Array, int], float], _element)
store = cast(Callable[[Array, int, Vector], None], _store)
multiply_add = cast(Callable[[float, Vector, Vector], Vector], _multiply_add)
relu = cast(Callable[[Vector], Vector], _relu)
where_positive = cast(Callable[[Vector, Vector], Vector], _where_positive)
"""The second vector in the lanes where the first is positive, and zero in the others."""
larger_magnitude = cast(Callable[[Vector, Vector], Vector], _larger_magnitude)
"""The larger absolute value in each lane, or NaN if either is NaN."""
to_floats = cast(Callable[[Vector], Vector], _to_floats)
to_int16 = cast(Callable[[Vector], Vector], _to_int16)
"""Rounds floats to the nearest integers, which must fit."""
dot_pairs = cast(Callable[[Array, int, Vector], Vector], _dot_pairs)
"""The int32 dot product of the two int16 at an offset with each pair of a vector's lanes."""
