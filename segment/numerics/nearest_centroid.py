"""Scores of points against centroids: the inner loop of VQ, k-means, ES-KMeans and BES-GMM.

The score of point x and centroid c is ``x.c + bias``. With a bias of ``-|c|^2 / 2``, the nearest
centroid has the highest score. A score is bit-identical whichever other points and centroids are
scored with it, so work can be split or skipped without changing a result.
"""

from typing import Any

import numpy as np

from segment.core.arrays import FloatArray, IntArray
from segment.core.parallel import map_blocks
from segment.numerics.jit import jit_inline, jit_kernel
from segment.numerics.simd import (
    SIMD_WIDTH,
    broadcast_scalar,
    load_vector,
    multiply_add,
    store_vector,
    where_greater,
)

PACKED_BLOCK_SIZE = 2 * SIMD_WIDTH  # points that are scored together, as a low and a high vector
_MULTIPLICATIONS_PER_TASK = 1 << 27  # a few milliseconds: enough to amortise starting a thread
_CACHED_VALUE_COUNT = (
    1 << 19
)  # centroid values that stay in the CPU cache during a pass over points
_TILE_SIZE = 6  # centroids that are scored together; 12 accumulators fit any CPU's registers


def find_nearest_centroids(
    points: FloatArray, centroids: FloatArray
) -> tuple[IntArray, FloatArray]:
    """Find each point's nearest centroid. Ties are resolved in favour of the lowest index.

    Parameters
    ----------
    points : shape (n_points, n_dimensions)
    centroids : shape (n_centroids, n_dimensions)

    Returns
    -------
    labels : shape (n_points,)
    squared_distances : shape (n_points,)
    """
    if points.shape[1:] != centroids.shape[1:] or not len(centroids):
        raise ValueError(
            "centroids must be non-empty and have the dimension of points, got shapes "
            f"{centroids.shape} and {points.shape}"
        )
    points, centroids = (np.require(rows, np.float32, ["C", "W"]) for rows in (points, centroids))
    labels, scores = find_nearest_centroids_of_rows(points, np.arange(len(points)), centroids)
    return labels, np.maximum(np.einsum("ij,ij->i", points, points) - 2 * scores, 0)


def find_nearest_centroids_of_rows(
    points: FloatArray, rows: IntArray, centroids: FloatArray
) -> tuple[IntArray, FloatArray]:
    """Find the nearest centroid of each of ``points[rows]``, using all idle workers.

    Returns
    -------
    labels : shape (n_rows,)
    scores : shape (n_rows,)
    """
    biases, centroid_indices = compute_centroid_biases(centroids), np.arange(len(centroids))
    labels, scores = np.empty(len(rows), np.int32), np.empty(len(rows), np.float32)

    def score_block(block: slice) -> None:
        labels[block], scores[block] = find_best_scores(
            points, rows[block], centroids, biases, centroid_indices
        )

    packed_blocks_per_task = 1 + _MULTIPLICATIONS_PER_TASK // (PACKED_BLOCK_SIZE * centroids.size)
    map_blocks(score_block, len(rows), PACKED_BLOCK_SIZE * packed_blocks_per_task)
    return labels, scores


def compute_centroid_biases(centroids: FloatArray) -> FloatArray:
    """Return ``-|c|^2 / 2`` for each centroid c, with which the nearest has the highest score."""
    return -0.5 * np.einsum("ij,ij->i", centroids, centroids)


@jit_kernel
def _allocate_packed_block(dimension: int) -> FloatArray:
    """Allocate a packed block, aligned so that no vector load spans two cache lines."""
    buffer = np.zeros((dimension + 1) * PACKED_BLOCK_SIZE, np.float32)
    padding = -(np.int64(buffer.ctypes.data) // 4) % SIMD_WIDTH
    return buffer[padding : padding + dimension * PACKED_BLOCK_SIZE]


@jit_kernel
def _pack_points(packed_block: FloatArray, points: FloatArray, rows: IntArray) -> None:
    """Copy ``points[rows]`` into `packed_block`, transposed so that each point fills one lane."""
    for lane in range(len(rows)):
        point = points[rows[lane]]
        for dim in range(len(point)):
            packed_block[dim * PACKED_BLOCK_SIZE + lane] = point[dim]


@jit_inline
def _accumulate_products(sums: Any, low: Any, high: Any, centroid_value: float) -> Any:
    factor = broadcast_scalar(centroid_value)
    return multiply_add(low, factor, sums[0]), multiply_add(high, factor, sums[1])


@jit_inline
def _broadcast_to_pair(scalar: float) -> Any:
    vector = broadcast_scalar(scalar)
    return vector, vector


@jit_inline
def _score_tile(
    packed_block: FloatArray,
    centroids: FloatArray,
    biases: FloatArray,
    centroid_indices: IntArray,
    tile_start: int,
) -> Any:
    """Score `packed_block` against six of `centroid_indices`, from position `tile_start`.

    Past the end of `centroid_indices`, the last is repeated. Returns six (low, high) vector pairs.
    """
    last_position = len(centroid_indices) - 1
    k0 = centroid_indices[tile_start]
    k1 = centroid_indices[min(tile_start + 1, last_position)]
    k2 = centroid_indices[min(tile_start + 2, last_position)]
    k3 = centroid_indices[min(tile_start + 3, last_position)]
    k4 = centroid_indices[min(tile_start + 4, last_position)]
    k5 = centroid_indices[min(tile_start + 5, last_position)]
    sums0, sums1 = _broadcast_to_pair(biases[k0]), _broadcast_to_pair(biases[k1])
    sums2, sums3 = _broadcast_to_pair(biases[k2]), _broadcast_to_pair(biases[k3])
    sums4, sums5 = _broadcast_to_pair(biases[k4]), _broadcast_to_pair(biases[k5])
    for dim in range(centroids.shape[1]):
        low = load_vector(packed_block, dim * PACKED_BLOCK_SIZE)
        high = load_vector(packed_block, dim * PACKED_BLOCK_SIZE + SIMD_WIDTH)
        sums0 = _accumulate_products(sums0, low, high, centroids[k0, dim])
        sums1 = _accumulate_products(sums1, low, high, centroids[k1, dim])
        sums2 = _accumulate_products(sums2, low, high, centroids[k2, dim])
        sums3 = _accumulate_products(sums3, low, high, centroids[k3, dim])
        sums4 = _accumulate_products(sums4, low, high, centroids[k4, dim])
        sums5 = _accumulate_products(sums5, low, high, centroids[k5, dim])
    return sums0, sums1, sums2, sums3, sums4, sums5


@jit_inline
def _update_best(best: Any, score: Any, position: Any) -> Any:
    """Return the (score, position) vectors `best`, updated in the lanes where `score` is higher."""
    best_score, best_position = best
    return (
        where_greater(score, best_score, score, best_score),
        where_greater(score, best_score, position, best_position),
    )


@jit_kernel
def find_best_scores(
    points: FloatArray,
    rows: IntArray,
    centroids: FloatArray,
    biases: FloatArray,
    centroid_indices: IntArray,
) -> tuple[IntArray, FloatArray]:
    """Find the highest-scoring of ``centroids[centroid_indices]`` for each of ``points[rows]``.

    Parameters
    ----------
    points : shape (n_points, n_dimensions)
    centroids : shape (n_centroids, n_dimensions)
    biases : shape (n_centroids,)

    Returns
    -------
    labels : shape (n_rows,)
        Indices into `centroids`.
    scores : shape (n_rows,)
    """
    labels, scores = np.empty(len(rows), np.int32), np.empty(len(rows), np.float32)
    lane_scores, lane_positions = np.empty((2, PACKED_BLOCK_SIZE), np.float32)
    packed_block = _allocate_packed_block(points.shape[1])
    chunk_size = _TILE_SIZE * (1 + _CACHED_VALUE_COUNT // (_TILE_SIZE * points.shape[1]))
    for chunk_start in range(0, len(centroid_indices), chunk_size):
        chunk_end = min(chunk_start + chunk_size, len(centroid_indices))
        for block_start in range(0, len(rows), PACKED_BLOCK_SIZE):
            _pack_points(packed_block, points, rows[block_start : block_start + PACKED_BLOCK_SIZE])
            best_low = best_high = broadcast_scalar(-np.inf), broadcast_scalar(chunk_start)
            for tile_start in range(chunk_start, chunk_end, _TILE_SIZE):
                tile = _score_tile(packed_block, centroids, biases, centroid_indices, tile_start)
                for k in range(_TILE_SIZE):
                    position = broadcast_scalar(tile_start + k)
                    best_low = _update_best(best_low, tile[k][0], position)
                    best_high = _update_best(best_high, tile[k][1], position)
            store_vector(lane_scores, 0, best_low[0])
            store_vector(lane_scores, SIMD_WIDTH, best_high[0])
            store_vector(lane_positions, 0, best_low[1])
            store_vector(lane_positions, SIMD_WIDTH, best_high[1])
            for lane in range(min(PACKED_BLOCK_SIZE, len(rows) - block_start)):
                if chunk_start == 0 or lane_scores[lane] > scores[block_start + lane]:
                    labels[block_start + lane] = centroid_indices[int(lane_positions[lane])]
                    scores[block_start + lane] = lane_scores[lane]
    return labels, scores


@jit_kernel
def compute_all_scores(
    points: FloatArray, rows: IntArray, centroids: FloatArray, biases: FloatArray
) -> FloatArray:
    """Score each of ``points[rows]`` against every centroid.

    Returns
    -------
    scores : shape (n_packed_blocks, n_centroids + padding, PACKED_BLOCK_SIZE)
        The score of ``rows[i]`` and centroid ``k`` is at
        ``[i // PACKED_BLOCK_SIZE, k, i % PACKED_BLOCK_SIZE]``.
    """
    centroid_indices = np.arange(len(centroids))
    block_count = -(-len(rows) // PACKED_BLOCK_SIZE)
    scores = np.empty((block_count, len(centroids) + _TILE_SIZE, PACKED_BLOCK_SIZE), np.float32)
    packed_block = _allocate_packed_block(points.shape[1])
    for block_index in range(block_count):
        block_start = block_index * PACKED_BLOCK_SIZE
        _pack_points(packed_block, points, rows[block_start : block_start + PACKED_BLOCK_SIZE])
        block_scores = scores[block_index]
        for tile_start in range(0, len(centroids), _TILE_SIZE):
            tile = _score_tile(packed_block, centroids, biases, centroid_indices, tile_start)
            for k in range(_TILE_SIZE):
                offset = (tile_start + k) * PACKED_BLOCK_SIZE
                store_vector(block_scores, offset, tile[k][0])
                store_vector(block_scores, offset + SIMD_WIDTH, tile[k][1])
    return scores
