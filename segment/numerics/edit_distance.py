"""Levenshtein distance between sequences of integers."""

import numpy as np

from segment.core.arrays import Array, IntArray
from segment.core.ragged import RaggedArray
from segment.numerics.jit import jit_inline

LANE_COUNT = 256
MAX_PATTERN_LENGTH = 32
"""The most symbols in a pattern of `compute_lane_distances`: one for each bit."""


@jit_inline
def compute_edit_distance(left: IntArray, right: IntArray, row: IntArray) -> int:
    """Return the distance between `left` and `right`. `row` is a buffer that is longer than `left`."""
    for k in range(len(left) + 1):
        row[k] = k
    for symbol in right:
        diagonal = row[0]
        row[0] += 1
        for k in range(len(left)):
            cost = min(diagonal + (left[k] != symbol), min(row[k], row[k + 1]) + 1)
            diagonal, row[k + 1] = row[k + 1], cost
    return row[len(left)]  # type: ignore[no-any-return]


@jit_inline
def compute_lane_distances(
    match_bits: Array, length_masks: Array, text: IntArray, work: Array, out: IntArray
) -> None:
    """Write to `out` the distance from `text` to each of many patterns, one in each SIMD lane.

    This is Myers's bit-parallel algorithm (1999): a column of the table is held as the two bit
    vectors of its positive and its negative steps. The casts keep the lanes 32 bits wide.

    Parameters
    ----------
    match_bits : uint32, shape (n_symbols, `LANE_COUNT`)
        Bit k is set if that symbol is at position k of the lane's pattern.
    length_masks : uint32, shape (n_patterns,)
        As many low bits are set as the pattern has symbols.
    work : uint32, shape (2, `LANE_COUNT`)
    """
    lane_count, rises, falls = len(length_masks), work[0], work[1]
    for lane in range(lane_count):
        rises[lane], falls[lane] = 0xFFFFFFFF, 0
    for symbol in text:
        matches = match_bits[symbol]
        for lane in range(lane_count):
            rise, fall = rises[lane], falls[lane]
            match = np.uint32(matches[lane] | fall)
            is_level = np.uint32((np.uint32((match & rise) + rise) ^ rise) | match)
            row_rise = np.uint32(np.uint32(fall | ~(is_level | rise)) << 1 | 1)
            row_fall = np.uint32(np.uint32(rise & is_level) << 1)
            rises[lane], falls[lane] = row_fall | ~(is_level | row_rise), row_rise & is_level
    for lane in range(lane_count):
        mask = length_masks[lane]
        out[lane] = len(text) + _count_bits(rises[lane] & mask) - _count_bits(falls[lane] & mask)


@jit_inline
def _count_bits(value: np.unsignedinteger) -> np.int32:
    bits = np.uint32(value)
    bits = np.uint32(bits - ((bits >> 1) & 0x55555555))
    bits = np.uint32((bits & 0x33333333) + ((bits >> 2) & 0x33333333))
    bits = np.uint32(np.uint32(bits + (bits >> 4)) & 0x0F0F0F0F)
    return np.int32(np.uint32(bits * np.uint32(0x01010101)) >> 24)


def count_edits(left: RaggedArray, right: RaggedArray) -> int:
    """Sum the distances between the corresponding sequences of `left` and `right`."""
    row = np.empty(left.lengths.max(initial=0) + 1, np.int64)
    return sum(compute_edit_distance(*pair, row) for pair in zip(left, right, strict=True))
