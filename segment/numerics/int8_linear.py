"""A linear layer in 8-bit integers, for x86 processors with AVX2.

AVX2 multiplies bytes and adds pairs of products in 16 bits. Libraries widen every such sum to 32 bits,
which costs a second multiplication. Here the weights are scaled so that a block of eight sums cannot
overflow 16 bits, and only the block's total is widened. The integer product is exact.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from segment.core.arrays import Array, FloatArray
from segment.numerics.jit import jit_fastmath_kernel
from segment.numerics.simd import define_intrinsic

_INPUT_LIMIT, _ZERO_POINT = 127, 128
_WEIGHT_LIMIT = 63  # two products with unsigned bytes must fit in 16 bits
_TILE_ROWS, _TILE_COLUMNS = 4, 16  # whose 16-bit sums stay in eight registers
_STEP_COUNT = 8  # in a block; a step multiplies four inputs
_BLOCK_INPUTS = 4 * _STEP_COUNT
_PANEL_ROWS = 16 * _TILE_ROWS  # whose inputs stay in the cache while the weights pass


def is_int8_supported(weight_shape: tuple[int, ...]) -> bool:
    """Return whether `Int8Linear` works on this processor for a weight of `weight_shape`."""
    is_aligned = not (weight_shape[0] % _TILE_COLUMNS or weight_shape[1] % _BLOCK_INPUTS)
    return is_aligned and bool(binding.get_host_cpu_features().get("avx2"))


class Int8Linear:
    """Approximates ``inputs @ weight.T + bias``, with a scale for each input row and each output.

    `weight` has the shape (n_outputs, n_inputs).
    """

    def __init__(self, weight: FloatArray, bias: FloatArray) -> None:
        # Axes: tile, column, block, step, 16-bit lane of the column, product in the lane.
        lanes = weight.reshape(
            -1, _TILE_COLUMNS, weight.shape[1] // _BLOCK_INPUTS, _STEP_COUNT, 2, 2
        )
        max_lane_sum = (2**15 - 1) // _INPUT_LIMIT - _STEP_COUNT  # less what rounding may add
        scales = np.maximum(
            np.abs(lanes).max(axis=(2, 3, 4, 5)) / _WEIGHT_LIMIT,
            np.abs(lanes).sum(axis=(3, 5)).max(axis=(2, 3)) / max_lane_sum,
        ).clip(1e-30)
        integers = np.rint(lanes / scales[:, :, None, None, None, None]).astype(np.int8)
        self._weights = np.ascontiguousarray(integers.transpose(0, 2, 3, 1, 4, 5))
        # A block's sums start at minus the zero point's share, and may wrap around until it ends.
        self._offsets = (-_ZERO_POINT * self._weights.sum(axis=(2, 5))).astype(np.int16)
        self._scales, self._bias = scales.ravel().astype(np.float32), bias.astype(np.float32)

    def __call__(self, inputs: FloatArray) -> FloatArray:
        """Map float32 `inputs`, of shape (n_rows, n_inputs), to the shape (n_rows, n_outputs)."""
        row_count = len(inputs) + -len(inputs) % _TILE_ROWS
        integers = np.zeros((row_count, inputs.shape[1]), np.uint8)
        scales = np.zeros(row_count, np.float32)
        outputs = np.empty((row_count, len(self._bias)), np.float32)
        inputs = np.ascontiguousarray(inputs)
        _quantize_rows(inputs, inputs.view(np.int32), integers, scales)
        _multiply_tiles(
            integers, scales, self._weights, self._offsets, self._scales, self._bias, outputs
        )
        return outputs[: len(inputs)]


@jit_fastmath_kernel
def _quantize_rows(values: FloatArray, bits: Array, integers: Array, scales: FloatArray) -> None:
    """Write `integers` and `scales`. `bits` is `values` as int32, whose maximum can be vectorised."""
    for row in range(len(values)):
        max_bits = np.int32(1 << 23)  # the smallest normal float
        for column in range(values.shape[1]):
            max_bits = max(max_bits, np.int32(bits[row, column] & np.int32(0x7FFFFFFF)))
        maximum = np.int32(max_bits).view(np.float32)
        scales[row], factor = (
            maximum / _INPUT_LIMIT,
            np.float32(_INPUT_LIMIT / np.maximum(maximum, 1e-30)),
        )
        for column in range(values.shape[1]):
            integers[row, column] = np.int32(
                values[row, column] * factor + np.float32(_ZERO_POINT + 0.5)
            )


def _emit_block(
    builder: Any,
    inputs: Any,
    start: Any,
    stride: Any,
    weights: Any,
    offsets: Any,
    block: Any,
    sums: Any,
) -> Any:
    """Add one `block` of a tile to its int32 `sums`. The tile's rows of `inputs` begin at `start`."""
    int8s, int16s, int32s = (ir.VectorType(ir.IntType(bits), 256 // bits) for bits in (8, 16, 32))
    multiply_bytes, multiply_words = (
        cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(result, [operand] * 2), f"llvm.x86.avx2.{name}"
        )
        for name, operand, result in [("pmadd.ub.sw", int8s, int16s), ("pmadd.wd", int16s, int32s)]
    )

    def get_pointer(data: Any, value_type: Any, *indices: Any) -> Any:
        pointer = builder.bitcast(data, value_type.as_pointer())
        for index in indices:
            pointer = builder.gep(pointer, [block.type(index) if isinstance(index, int) else index])
        return pointer

    def load_block_vector(data: Any, vector_type: Any, block_size: int, index: int) -> Any:
        first = builder.mul(block, block.type(block_size))
        return builder.load(get_pointer(data, vector_type, first, index), align=1)

    def pin_value(value: Any) -> Any:
        """Pass `value` through empty assembly, or LLVM reorders the sums and runs out of registers."""
        return builder.asm(ir.FunctionType(int16s, [int16s]), "", "=x,0", [value], side_effect=True)

    halves, rows = range(2), range(_TILE_ROWS)
    totals = [[load_block_vector(offsets, int16s, 2, half) for half in halves]] * _TILE_ROWS
    for step in range(_STEP_COUNT):
        columns = [load_block_vector(weights, int8s, 2 * _STEP_COUNT, 2 * step + h) for h in halves]
        for row in rows:
            row_data = builder.gep(
                inputs, [builder.add(start, builder.mul(stride, stride.type(row)))]
            )
            four_inputs = builder.load(get_pointer(row_data, ir.IntType(32), step), align=1)
            vector = builder.insert_element(int32s(None), four_inputs, ir.IntType(32)(0))
            vector = builder.bitcast(builder.shuffle_vector(vector, vector, int32s(None)), int8s)
            totals[row] = [
                pin_value(builder.add(total, builder.call(multiply_bytes, [vector, column])))
                for total, column in zip(totals[row], columns, strict=True)
            ]
    for row in rows:
        for half in halves:
            pointer = get_pointer(sums, int32s, 2 * row + half)
            widened = builder.call(multiply_words, [totals[row][half], int16s([1] * 16)])
            builder.store(builder.add(builder.load(pointer, align=4), widened), pointer, align=4)
    return block


_add_block = define_intrinsic(
    lambda inputs, _, __, weights, offsets, ___, sums: (
        (types.intp, inputs, types.intp, types.intp, weights, offsets, types.intp, sums)
    ),
    _emit_block,
)


@jit_fastmath_kernel
def _multiply_tiles(
    inputs: Array,
    input_scales: FloatArray,
    weights: Array,
    offsets: Array,
    weight_scales: FloatArray,
    bias: FloatArray,
    outputs: FloatArray,
) -> None:
    (row_count, input_count), block_count = inputs.shape, weights.shape[1]
    sums = np.empty((_TILE_ROWS, _TILE_COLUMNS), np.int32)
    for panel in range(0, row_count, _PANEL_ROWS):
        for tile in range(len(weights)):
            for first_row in range(panel, min(panel + _PANEL_ROWS, row_count), _TILE_ROWS):
                sums[:] = 0
                for block in range(block_count):
                    start = first_row * input_count + block * _BLOCK_INPUTS
                    _add_block(
                        inputs,
                        start,
                        input_count,
                        weights,
                        offsets,
                        tile * block_count + block,
                        sums,
                    )
                for row in range(_TILE_ROWS):
                    scale = input_scales[first_row + row]
                    for index in range(_TILE_COLUMNS):
                        column = np.uint64(tile * _TILE_COLUMNS + index)
                        outputs[np.uint64(first_row + row), column] = (
                            np.float32(sums[row, index]) * scale * weight_scales[column]
                            + bias[column]
                        )
