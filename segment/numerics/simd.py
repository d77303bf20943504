"""A SIMD vector of float32 values for kernels, on any processor that LLVM supports.

numba vectorises single loops, but cannot keep a tile of accumulators or a filter's state in
registers. These intrinsics can. `load_vector` and `store_vector` index a contiguous float32 array
as if it were flat, without bounds checks. Vectors also support ``+`` and ``*``.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

SIMD_WIDTH = 16 if binding.get_host_cpu_features().get("avx512f") else 8
_LLVM_VECTOR = ir.VectorType(ir.FloatType(), SIMD_WIDTH)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="SimdVector")


_VECTOR = _VectorType()
register_model(_VectorType)(
    lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _LLVM_VECTOR)
)


def define_intrinsic(get_signature: Callable[..., Any], emit_code: Callable[..., Any]) -> Any:
    """Define a function that kernels can call.

    `get_signature` maps the argument types to (return type, *parameter types). `emit_code` takes
    an LLVM builder and the arguments, with each array replaced by its data pointer.
    """

    def resolve_types(_: Any, *argument_types: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, packed_arguments: Any) -> Any:
            arguments = cgutils.unpack_tuple(builder, packed_arguments[0])
            operands = [
                context.make_array(numba_type)(context, builder, argument).data
                if isinstance(numba_type, types.Array)
                else argument
                for numba_type, argument in zip(signature.args[0].types, arguments, strict=True)
            ]
            return emit_code(builder, *operands)

        return_type, *parameter_types = get_signature(*argument_types)
        return return_type(types.StarArgTuple.from_types(parameter_types)), generate_code

    return intrinsic(resolve_types)


def _emit_vector_pointer(builder: Any, data: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), _LLVM_VECTOR.as_pointer())


def _emit_load(builder: Any, data: Any, index: Any) -> Any:
    return builder.load(_emit_vector_pointer(builder, data, index), align=4)


def _emit_store(builder: Any, data: Any, index: Any, vector: Any) -> Any:
    builder.store(vector, _emit_vector_pointer(builder, data, index), align=4)
    return vector


def _emit_broadcast(builder: Any, scalar: Any) -> Any:
    undefined = ir.Constant(_LLVM_VECTOR, ir.Undefined)
    vector = builder.insert_element(undefined, scalar, ir.IntType(32)(0))
    zero_indices = ir.VectorType(ir.IntType(32), SIMD_WIDTH)(None)
    return builder.shuffle_vector(vector, undefined, zero_indices)


def _emit_where_greater(builder: Any, left: Any, right: Any, if_true: Any, if_false: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), if_true, if_false)


def _make_llvm_call_emitter(llvm_name: str) -> Callable[..., Any]:
    def emit_call(builder: Any, *vectors: Any) -> Any:
        function_type = ir.FunctionType(_LLVM_VECTOR, [_LLVM_VECTOR] * len(vectors))
        function = cgutils.get_or_insert_function(
            builder.module, function_type, f"llvm.{llvm_name}.v{SIMD_WIDTH}f32"
        )
        return builder.call(function, vectors)

    return emit_call


def _get_elementwise_signature(*argument_types: Any) -> tuple[Any, ...]:
    return (_VECTOR,) * (1 + len(argument_types))


def _define_operator(python_operator: Any, instruction: str) -> None:
    type_callable(python_operator)(
        lambda _: lambda left, right: _VECTOR if left == right == _VECTOR else None
    )
    lower_builtin(python_operator, _VECTOR, _VECTOR)(
        lambda _, builder, __, operands: getattr(builder, instruction)(*operands)
    )


load_vector = define_intrinsic(lambda array, index: (_VECTOR, array, types.intp), _emit_load)
store_vector = define_intrinsic(
    lambda array, index, vector: (_VECTOR, array, types.intp, _VECTOR), _emit_store
)
broadcast_scalar = define_intrinsic(lambda scalar: (_VECTOR, types.float32), _emit_broadcast)
multiply_add = define_intrinsic(_get_elementwise_signature, _make_llvm_call_emitter("fmuladd"))
compute_sqrt = define_intrinsic(_get_elementwise_signature, _make_llvm_call_emitter("sqrt"))
where_greater = define_intrinsic(_get_elementwise_signature, _emit_where_greater)
_define_operator(operator.add, "fadd")
_define_operator(operator.mul, "fmul")
