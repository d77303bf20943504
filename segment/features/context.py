"""Operations over neighbouring frames: splicing, smoothing and pooling.

No context window crosses the start or the end of an utterance.
"""

from collections.abc import Sequence

import numpy as np

from segment.core.arrays import FloatArray, IntArray
from segment.core.ragged import RaggedArray
from segment.numerics.jit import jit_fastmath_kernel, jit_kernel


def get_context_indices(frames: RaggedArray, lags: Sequence[int]) -> IntArray:
    """Return the row of the frame at each of `lags` from each frame, clamped to its utterance.

    Returns
    -------
    rows : shape (n_frames, n_lags)
        Indices into ``frames.values``.
    """
    return _compute_context_indices(frames.offsets, np.array(lags, np.int64))


def smooth_gaussian(values: RaggedArray, *, sigma: float) -> FloatArray:
    """Smooth `values`, of shape (n_frames,), with a Gaussian of standard deviation `sigma` frames."""
    radius = int(3 * sigma)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    context_rows = get_context_indices(values, range(-radius, radius + 1))
    return values.values.astype(np.float32)[context_rows] @ (taps / taps.sum()).astype(np.float32)


def pool_segments(
    frames: FloatArray,
    starts: IntArray,
    ends: IntArray,
    *,
    part_count: int,
    weights: FloatArray | None = None,
) -> FloatArray:
    """Sum each segment's frames into overlapping parts of equal weight, and concatenate the parts.

    Each frame is divided linearly between the two parts whose centres are nearest to it.

    Parameters
    ----------
    frames : shape (n_frames, n_dims)
    starts, ends : shape (n_segments,)
        First row and exclusive last row of each segment.
    part_count
        Number of parts per segment.
    weights : shape (n_frames,), optional
        Scales both a frame's values and its duration, so a frame of low weight occupies a small
        fraction of its segment. The default is 1.

    Returns
    -------
    vectors : shape (n_segments, part_count * n_dims)
    """
    weights = np.ones(len(frames)) if weights is None else weights
    # The extra part only receives zeros, and saves the kernel a bounds check.
    part_sums = np.zeros((len(starts), part_count + 1, frames.shape[1]), np.float32)
    frames = np.require(frames, np.float32, ["C", "W"])
    _accumulate_parts(frames, weights.astype(np.float32), starts, ends, part_sums)
    return part_sums[:, :part_count].reshape(len(starts), part_count * frames.shape[1])


@jit_kernel
def _compute_context_indices(offsets: IntArray, lags: IntArray) -> IntArray:
    rows = np.empty((offsets[-1], len(lags)), np.int64)
    for u in range(len(offsets) - 1):
        for row in range(offsets[u], offsets[u + 1]):
            for k in range(len(lags)):
                rows[row, k] = min(max(row + lags[k], offsets[u]), offsets[u + 1] - 1)
    return rows


@jit_fastmath_kernel
def _accumulate_parts(
    frames: FloatArray, weights: FloatArray, starts: IntArray, ends: IntArray, part_sums: FloatArray
) -> None:
    part_count = part_sums.shape[1] - 1
    for i in range(len(starts)):
        total_weight = cumulative_weight = 0.0
        for row in range(starts[i], ends[i]):
            total_weight += weights[row]
        for row in range(starts[i], ends[i]):
            fraction = (cumulative_weight + weights[row] / 2) / total_weight
            position = min(max(fraction * part_count - 0.5, 0), part_count - 1)
            cumulative_weight += weights[row]
            frame = frames[row]
            left_part, right_part = part_sums[i, int(position)], part_sums[i, int(position) + 1]
            right_weight = np.float32(weights[row] * (position - int(position)))
            left_weight = weights[row] - right_weight
            for dim in range(len(frame)):
                left_part[dim] += left_weight * frame[dim]
            for dim in range(len(frame)):
                right_part[dim] += right_weight * frame[dim]
