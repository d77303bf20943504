"""K-means by Lloyd's algorithm, and bisecting k-means (Steinbach, Karypis and Kumar 2000)."""

import heapq
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from segment.core.arrays import FloatArray, IntArray
from segment.numerics.jit import jit_fastmath_kernel, jit_kernel
from segment.numerics.nearest_centroid import find_nearest_centroids

_CsrArrays = tuple[IntArray, IntArray, FloatArray]  # row offsets, column indices and values


def fit_kmeans(
    points: FloatArray, *, cluster_count: int, iteration_count: int, rng: np.random.Generator
) -> FloatArray:
    """Fit centroids by at most `iteration_count` Lloyd iterations, starting from random points.

    Parameters
    ----------
    points : shape (n_points, n_dimensions)

    Returns
    -------
    centroids : shape (n_centroids, n_dimensions)
        At most `cluster_count`, because empty clusters are dropped.
    """
    centroids = points[rng.choice(len(points), min(cluster_count, len(points)), replace=False)]
    for _ in range(iteration_count):
        previous_centroids = centroids
        centroids = compute_cluster_means(points, find_nearest_centroids(points, centroids)[0])
        if np.array_equal(previous_centroids, centroids):
            break
    return centroids


def fit_bisecting_kmeans(
    points: FloatArray | csr_array,
    *,
    cluster_count: int,
    iteration_count: int,
    rng: np.random.Generator,
) -> FloatArray:
    """Fit centroids by repeatedly splitting the largest cluster with 2-means.

    Parameters
    ----------
    points : shape (n_points, n_dimensions), dense or sparse
    iteration_count
        The maximum number of 2-means iterations per split.

    Returns
    -------
    centroids : shape (n_centroids, n_dimensions)
        Fewer than `cluster_count` only if there are fewer distinct points.
    """
    [labels] = compute_bisection_labels(
        points, cluster_counts=[cluster_count], iteration_count=iteration_count, rng=rng
    )
    return compute_cluster_means(points, labels)


def compute_bisection_labels(
    points: FloatArray | csr_array,
    *,
    cluster_counts: list[int],
    iteration_count: int,
    rng: np.random.Generator,
) -> list[IntArray]:
    """Run bisecting k-means once, and return the labels at each of the increasing `cluster_counts`.

    Each array of labels has shape (n_points,). See `fit_bisecting_kmeans` for the parameters.
    """
    matrix = _convert_to_csr(points)
    point_count, dimension = matrix.shape
    csr_arrays = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data
    order, labels = np.arange(point_count), np.zeros(point_count, np.int64)
    heap = [(-point_count, 0)]  # each cluster's negated size, and its start in `order`
    current_count, labels_per_count = 1, []
    for target_count in cluster_counts:
        while current_count < target_count and heap:
            negated_size, start = heapq.heappop(heap)
            members = order[start : start - negated_size]
            left_size = _bisect_cluster(
                csr_arrays, dimension, members, iteration_count, rng.random(), rng.random()
            )
            if 0 < left_size < len(members):
                heapq.heappush(heap, (-left_size, start))
                heapq.heappush(heap, (left_size - len(members), start + left_size))
                labels[members[left_size:]] = current_count
                current_count += 1
        labels_per_count.append(labels.copy())
    return labels_per_count


def compute_cluster_means(points: FloatArray | csr_array, labels: IntArray) -> FloatArray:
    """Return the mean of `points` in each non-empty cluster, in the order of the labels."""
    sizes = np.bincount(labels)
    sums = compute_cluster_sums(points, labels, len(sizes))
    return np.asarray(sums[sizes > 0] / sizes[sizes > 0, None], np.float32)


def compute_cluster_sums(
    points: FloatArray | csr_array,
    labels: IntArray,
    cluster_count: int,
    *,
    rows: IntArray | None = None,
) -> FloatArray:
    """Sum the points of each cluster.

    Parameters
    ----------
    points : shape (n_points, n_dimensions), dense or sparse
    labels : shape (n_rows,)
        The cluster of each of ``points[rows]``.
    rows : shape (n_rows,), optional
        The indices of the points to sum; by default, all.

    Returns
    -------
    sums : shape (cluster_count, n_dimensions)
    """
    rows = np.arange(len(labels)) if rows is None else rows
    membership = csr_array(
        (np.ones(len(labels), np.float32), (labels, rows)), (cluster_count, points.shape[0])
    )
    sums: Any = membership @ points
    return sums if isinstance(sums, np.ndarray) else sums.toarray()


def _convert_to_csr(points: FloatArray | csr_array) -> csr_array:
    if not isinstance(points, np.ndarray):
        return points.astype(np.float32, copy=False)
    point_count, dimension = points.shape
    columns = np.tile(np.arange(dimension, dtype=np.int32), point_count)
    values = np.require(points, np.float32, ["C", "W"]).ravel()
    offsets = np.arange(point_count + 1, dtype=np.int32) * dimension
    return csr_array((values, columns, offsets), points.shape)


@jit_fastmath_kernel
def _compute_row_dot(points: _CsrArrays, row: int, vector: FloatArray) -> float:
    offsets, columns, values = points
    total = np.float32(0)
    for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
        total += values[entry] * vector[columns[entry]]
    return total  # type: ignore[return-value]


@jit_kernel
def _add_scaled_row(points: _CsrArrays, row: int, weight: float, vector: FloatArray) -> None:
    offsets, columns, values = points
    for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
        vector[columns[entry]] += weight * values[entry]


@jit_kernel
def _bisect_cluster(
    points: _CsrArrays,
    dimension: int,
    members: IntArray,
    iteration_count: int,
    left_uniform: float,
    right_uniform: float,
) -> int:
    """Split `members` by 2-means, partition them in place, and return the left side's size.

    The initial means are two distinct points, selected by the uniform random numbers
    `left_uniform` and `right_uniform`.
    """
    size = len(members)
    means, sums = np.zeros((2, dimension)), np.zeros((2, dimension))
    _add_scaled_row(points, members[int(left_uniform * size)], 1.0, means[0])
    for step in range(size):
        means[1] = 0
        _add_scaled_row(points, members[(int(right_uniform * size) + step) % size], 1.0, means[1])
        if _are_different(means[0], means[1]):
            break
    for row in members:
        _add_scaled_row(points, row, 1.0, sums[0])
    sides, right_size = np.zeros(size, np.int8), 0
    normal = np.empty(dimension, np.float32)  # of the hyperplane midway between the means
    for _ in range(iteration_count):
        threshold, moved_count = 0.0, 0
        for dim in range(dimension):
            normal[dim] = means[1, dim] - means[0, dim]
            threshold += normal[dim] * (means[1, dim] + means[0, dim]) / 2
        for i in range(size):
            side = int(_compute_row_dot(points, members[i], normal) > threshold)
            if side != sides[i]:
                _add_scaled_row(points, members[i], -1.0, sums[1 - side])
                _add_scaled_row(points, members[i], 1.0, sums[side])
                sides[i] = side
                right_size += 2 * side - 1
                moved_count += 1
        if moved_count == 0 or right_size == 0 or right_size == size:
            break
        for dim in range(dimension):
            means[0, dim] = sums[0, dim] / (size - right_size)
            means[1, dim] = sums[1, dim] / right_size
    write_indices = np.array([0, size - right_size])
    for i, row in enumerate(members.copy()):
        members[write_indices[sides[i]]] = row
        write_indices[sides[i]] += 1
    return size - right_size


@jit_kernel
def _are_different(left: FloatArray, right: FloatArray) -> bool:
    for dim in range(len(left)):  # noqa: SIM110 (numba cannot compile generator expressions)
        if left[dim] != right[dim]:
            return True
    return False
