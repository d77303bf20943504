"""Fixed-size embeddings of segments, by downsampling."""

from functools import lru_cache

import numpy as np

from segment.core.arrays import FloatArray, IntArray, compute_offsets
from segment.core.ragged import RaggedArray
from segment.numerics.jit import jit_fastmath_kernel
from segment.numerics.lattice import Lattice
from segment.numerics.simd import (
    SIMD_WIDTH,
    broadcast_scalar,
    load_vector,
    multiply_add,
    store_vector,
)


def embed_candidates(
    frames: RaggedArray, landmarks: RaggedArray, lattice: Lattice, *, point_count: int
) -> FloatArray:
    """Embed each candidate of `lattice`, whose `landmarks` are given as indices into `frames`.

    A candidate includes the frames at both of its landmarks, but none of the next utterance.
    """
    utterance_indices = landmarks.utterance_indices
    last_frames = frames.lengths[utterance_indices] - 1
    rows = frames.offsets[utterance_indices] + np.minimum(landmarks.values, last_frames)
    return downsample_segments(
        frames.values, rows[lattice.starts], rows[lattice.ends] + 1, point_count=point_count
    )


def downsample_segments(
    frames: FloatArray, starts: IntArray, ends: IntArray, *, point_count: int
) -> FloatArray:
    """Resample each segment to `point_count` frames by the Fourier method, and L2-normalise it.

    Parameters
    ----------
    frames : shape (n_frames, n_dims)
    starts, ends : shape (n_segments,)
        Rows of `frames`; `ends` are exclusive.

    Returns
    -------
    embeddings : shape (n_segments, point_count * n_dims)
        A segment of zeros becomes the unit vector with equal components.
    """
    lengths, length_indices = np.unique(ends - starts, return_inverse=True)
    matrices = [_compute_resampling_matrix(length, point_count) for length in lengths.tolist()]
    weights = np.concatenate(matrices, axis=None)
    weight_offsets = compute_offsets(lengths * point_count)[length_indices]
    dimension = frames.shape[1]
    padded_frames = np.zeros((len(frames), -(-dimension // SIMD_WIDTH) * SIMD_WIDTH), np.float32)
    padded_frames[:, :dimension] = frames
    embeddings = np.empty((len(starts), point_count, dimension), np.float32)
    _resample_segments(padded_frames, starts, ends, weights, weight_offsets, embeddings)
    return embeddings.reshape(len(starts), -1)


@lru_cache(maxsize=1024)
def _compute_resampling_matrix(length: int, point_count: int) -> FloatArray:
    """Compute the (point_count, length) matrix that truncates or zero-pads a DFT."""
    harmonics = np.arange(min(length, point_count) // 2 + 1)
    gains = np.where((harmonics == 0) | (2 * harmonics == length), 1, 2) / length
    inverse_dft = np.exp(2j * np.pi * np.outer(np.arange(point_count) / point_count, harmonics))
    forward_dft = np.exp(-2j * np.pi * np.outer(harmonics, np.arange(length) / length))
    return np.asarray((inverse_dft * gains @ forward_dft).real, np.float32)


@jit_fastmath_kernel
def _resample_segments(
    padded_frames: FloatArray,
    starts: IntArray,
    ends: IntArray,
    weights: FloatArray,
    weight_offsets: IntArray,
    out: FloatArray,
) -> None:
    """Write each segment's embedding to `out`, of shape (n_segments, n_points, n_dims).

    The flattened resampling matrix of segment ``i`` starts at ``weights[weight_offsets[i]]``.
    """
    _, point_count, dimension = out.shape
    width = padded_frames.shape[1]
    sums = np.empty((point_count, width), np.float32)
    for i in range(len(starts)):
        length = ends[i] - starts[i]
        for point in range(0, point_count, 2):  # two independent sums hide the latency of each
            next_point = min(point + 1, point_count - 1)
            first_weights = weights[weight_offsets[i] + point * length :]
            second_weights = weights[weight_offsets[i] + next_point * length :]
            for dim in range(0, width, SIMD_WIDTH):
                first_sum = second_sum = broadcast_scalar(0.0)
                for t in range(length):
                    frame = load_vector(padded_frames, (starts[i] + t) * width + dim)
                    first_sum = multiply_add(frame, broadcast_scalar(first_weights[t]), first_sum)
                    second_sum = multiply_add(
                        frame, broadcast_scalar(second_weights[t]), second_sum
                    )
                store_vector(sums, point * width + dim, first_sum)
                store_vector(sums, next_point * width + dim, second_sum)
        squared_norm = np.float32(0)
        for value in sums.ravel():
            squared_norm += value * value
        scale, fill_value = (
            (1 / np.sqrt(squared_norm), 0.0)
            if squared_norm
            else (0.0, (point_count * dimension) ** -0.5)
        )
        for point in range(point_count):
            for dim in range(dimension):
                out[i, point, dim] = sums[point, dim] * scale + fill_value
