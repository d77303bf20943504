"""Boundariness from distances between frames (Duran et al. 2011, sections 5.1, 5.2 and 6).

Each measure maps frames of shape (n_frames, n_dims) to scores of shape (n_frames,). Score ``t`` is
for the boundary before frame ``t``, and distances are 0 before an utterance's first frame. Every
`width` is in frames, and no window crosses the start or the end of an utterance.
"""

import numpy as np

from segment.core.arrays import FloatArray, IntArray, normalize_l2
from segment.core.ragged import RaggedArray
from segment.features.context import get_context_indices
from segment.numerics.jit import jit_fastmath_kernel, jit_kernel


def compute_frame_distances(frames: RaggedArray) -> RaggedArray:
    """Compute b_d: the Euclidean distance of each frame from the previous frame."""
    return compute_minimum_pair_distances(frames, width=1)


def compute_minimum_pair_distances(frames: RaggedArray, *, width: int) -> RaggedArray:
    """Compute b_m: the minimum distance from any of `width` frames before to any of `width` after."""
    rows, vectors = np.arange(len(frames.values))[:, None], _require_float32(frames.values)
    return frames.with_values(_compute_minimum_distances(vectors, rows, frames.offsets, width))


def compute_extended_context_distances(
    frames: RaggedArray, *, rho: float, width: int, centroids: FloatArray | None = None
) -> RaggedArray:
    """Compute b_e: b_m on each frame spliced with its left and right context frames.

    Parameters
    ----------
    frames : shape (n_frames, n_dims)
    rho
        Distance threshold of `find_context_frames`.
    width
        Number of frames compared on each side of a boundary.
    centroids : shape (n_frames, n_dims), optional
        Codebook vector of each frame. If given, these are compared instead of `frames`.
    """
    left_rows, right_rows = find_context_frames(frames, rho=rho)
    rows = np.stack([left_rows, np.arange(len(left_rows)), right_rows], axis=1)
    vectors = _require_float32(frames.values if centroids is None else centroids)
    return frames.with_values(_compute_minimum_distances(vectors, rows, frames.offsets, width))


def find_context_frames(frames: RaggedArray, *, rho: float) -> tuple[IntArray, IntArray]:
    """Find the closest frame in time, on each side, whose distance from a frame exceeds `rho`.

    Where there is none, the utterance's first or last frame is used.

    Returns
    -------
    left_rows, right_rows : shape (n_frames,)
        Indices into ``frames.values``, made non-decreasing.
    """
    values = _require_float32(frames.values)
    return (
        _find_context_rows(values, frames.offsets, rho, -1),
        _find_context_rows(values, frames.offsets, rho, 1),
    )


def measure_context_distances(frames: RaggedArray, rows: IntArray, *, context: int) -> FloatArray:
    """Measure how far the features move from sampled frames, as the input of `estimate_rho`.

    Parameters
    ----------
    frames : shape (n_frames, n_dims)
    rows : shape (n_rows,)
        Indices into ``frames.values`` of the sampled frames.
    context
        Target lag of the context frames, in frames.

    Returns
    -------
    context_distances : shape (n_sides, 2)
        The maximum distance within ``context - 1`` frames and within `context` frames, for each
        side of each sampled frame that has `context` more frames in its utterance.
    """
    utterance_indices = np.searchsorted(frames.offsets, rows, "right") - 1
    values, distances = _require_float32(frames.values), []
    for direction, available_frames in (
        (-1, rows - frames.offsets[utterance_indices]),
        (1, frames.offsets[utterance_indices + 1] - 1 - rows),
    ):
        usable_rows = rows[available_frames >= context]
        distances.append(_compute_maximum_distances(values, usable_rows, direction, context))
    return np.concatenate(distances)


def estimate_rho(context_distances: FloatArray) -> float:
    """Estimate the ρ that gives the median context lag for which `context_distances` were measured.

    A context frame lies within c frames exactly when the maximum distance within c frames exceeds
    ρ. So any ρ between the medians of the two columns is valid; this returns their midpoint.
    """
    return float(np.median(context_distances, axis=0).mean()) if len(context_distances) else 0.0


def compute_window_mean_distances(frames: RaggedArray, *, width: int) -> RaggedArray:
    """Compute the distance between the means of the `width` frames before and the `width` after."""
    values = _require_float32(frames.values)
    return frames.with_values(_compute_mean_distances(values, frames.offsets, width))


def compute_change_scores(frames: RaggedArray, *, width: int) -> RaggedArray:
    """Compute `compute_window_mean_distances` as a fraction of each utterance's maximum."""
    distances = compute_window_mean_distances(frames, width=width).values
    maxima = np.maximum.reduceat(distances, frames.offsets[:-1])
    return frames.with_values(distances / np.repeat(np.maximum(maxima, 1e-6), frames.lengths))


def compute_dissimilarity_scores(frames: RaggedArray, *, width: int) -> RaggedArray:
    """Average adjacent frames' cosine distances over `width`, and standardise them per utterance."""
    unit_frames = frames.with_values(normalize_l2(frames.values))
    cosine_distances = compute_window_mean_distances(unit_frames, width=1).values ** 2 / 2
    rows = get_context_indices(frames, range(-(width // 2), width - width // 2))
    rows += frames.positions[rows] == 0  # the first frame has no predecessor, so use the second
    averages = np.append(cosine_distances, np.float32(0))[rows].mean(axis=1)
    return RaggedArray.from_arrays(
        (scores - scores.mean()) / (scores.std() + 1e-6) for scores in frames.with_values(averages)
    )


def _require_float32(values: FloatArray) -> FloatArray:
    return np.require(values, np.float32, ["C", "W"])


@jit_fastmath_kernel
def _compute_mean_distances(values: FloatArray, offsets: IntArray, width: int) -> FloatArray:
    distances, difference = np.zeros(len(values), np.float32), np.empty(values.shape[1], np.float32)
    for u in range(len(offsets) - 1):
        first_row, last_row = offsets[u], offsets[u + 1] - 1
        for t in range(first_row + 1, last_row + 1):
            difference[:] = 0
            for lag in range(width):
                right, left = values[min(t + lag, last_row)], values[max(t - 1 - lag, first_row)]
                for dim in range(len(difference)):
                    difference[dim] += right[dim] - left[dim]
            squared_norm = np.float32(0)
            for dim in range(len(difference)):
                squared_norm += difference[dim] * difference[dim]
            distances[t] = np.sqrt(squared_norm) / width
    return distances


@jit_fastmath_kernel
def _compute_squared_distance(values: FloatArray, row: int, other_row: int) -> float:
    squared_distance = np.float32(0)
    for dim in range(values.shape[1]):
        difference = values[row, dim] - values[other_row, dim]
        squared_distance += difference * difference
    return squared_distance  # type: ignore[return-value]


@jit_kernel
def _compute_maximum_distances(
    values: FloatArray, rows: IntArray, direction: int, context: int
) -> FloatArray:
    maxima = np.zeros((len(rows), 2), np.float32)
    for i, row in enumerate(rows):
        for lag in range(1, context + 1):
            distance = np.sqrt(_compute_squared_distance(values, row, row + direction * lag))
            maxima[i, 0] = maxima[i, 1]
            maxima[i, 1] = max(maxima[i, 1], distance)
    return maxima


@jit_kernel
def _find_context_rows(
    values: FloatArray, offsets: IntArray, rho: float, direction: int
) -> IntArray:
    """Search in `direction` (-1 or 1), never past the context row of the neighbour on that side."""
    context_rows = np.empty(len(values), np.int64)
    for u in range(len(offsets) - 1):
        limit = offsets[u] if direction < 0 else offsets[u + 1] - 1
        for row in range(limit, limit - direction * (offsets[u + 1] - offsets[u]), -direction):
            other_row = row
            while (
                other_row != limit
                and _compute_squared_distance(values, row, other_row) <= rho * rho
            ):
                other_row += direction
            context_rows[row] = limit = other_row
    return context_rows


@jit_kernel
def _compute_minimum_distances(
    values: FloatArray, rows: IntArray, offsets: IntArray, width: int
) -> FloatArray:
    """Compute b_m, where frame t is ``values[rows[t]].ravel()``.

    The inner loops run over time, so that they vectorise.
    """
    distances = np.zeros(len(rows), np.float32)
    for u in range(len(offsets) - 1):
        frame_count = offsets[u + 1] - offsets[u]
        # Element [lag, t] is the squared distance between frames t and t + lag.
        squared_distances = np.zeros((min(2 * width, frame_count), frame_count), np.float32)
        column = np.empty(frame_count, np.float32)
        for part in range(rows.shape[1]):
            for dim in range(values.shape[1]):
                for t in range(frame_count):
                    column[t] = values[rows[offsets[u] + t, part], dim]
                for lag in range(1, len(squared_distances)):
                    shifted, sums = column[lag:], squared_distances[lag]
                    for t in range(frame_count - lag):
                        sums[t] += (shifted[t] - column[t]) * (shifted[t] - column[t])
        minima = np.full(frame_count, np.inf, np.float32)
        for lag in range(1, len(squared_distances)):
            # The earlier frame of a pair lies `left_lag` frames before the boundary.
            for left_lag in range(max(1, lag - width + 1), min(width, lag) + 1):
                shifted_minima, sums = minima[left_lag:], squared_distances[lag]
                for t in range(frame_count - lag):
                    shifted_minima[t] = min(shifted_minima[t], sums[t])
        for t in range(1, frame_count):
            distances[offsets[u] + t] = np.sqrt(minima[t])
    return distances
