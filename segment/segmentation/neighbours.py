"""Nearest neighbour search among short windows of speech, and diagonal runs of neighbour pairs.

A window's id is the row of its centre frame among all frames of the corpus.
"""

from typing import Any

import numpy as np

from segment.core.arrays import FloatArray, IntArray, normalize_l2
from segment.core.ragged import RaggedArray
from segment.numerics.jit import jit_kernel
from segment.numerics.kmeans import fit_bisecting_kmeans

INDEX_DIMENSION = 64
"""The number of principal components in which windows are indexed."""
INVERTED_LIST_SIZE = 256
"""The mean number of windows per inverted list of the index, for any corpus size."""
_PART_COUNT = 6
_PROBE_COUNT = 8  # inverted lists searched per query
_HNSW_LINK_COUNT = 16


def embed_windows(frames: RaggedArray, *, width: int, stride: int) -> tuple[IntArray, FloatArray]:
    """Embed each window of `width` frames, `stride` frames apart, that fits in its utterance.

    Returns
    -------
    centre_rows : shape (n_windows,)
    vectors : shape (n_windows, n_parts * n_dims)
        The concatenated mean frames of up to six equal parts of each window.
    """
    starts = np.flatnonzero(
        (frames.positions % stride == 0)
        & (frames.positions + width <= frames.lengths[frames.utterance_indices])
    )
    part_offsets = np.linspace(0, width, min(_PART_COUNT, width) + 1).round().astype(np.int64)
    means = np.empty((len(starts), len(part_offsets) - 1, frames.values.shape[1]), np.float32)
    values = np.require(frames.values, np.float32, ["C", "W"])
    _compute_part_means(values, starts, part_offsets, means)
    return starts + width // 2, means.reshape(len(starts), means.shape[1] * means.shape[2])


@jit_kernel
def _compute_part_means(
    frames: FloatArray, starts: IntArray, part_offsets: IntArray, means: FloatArray
) -> None:
    sums = np.empty(frames.shape[1])
    for window, start in enumerate(starts):
        for part in range(len(part_offsets) - 1):
            sums[:] = 0
            for row in range(start + part_offsets[part], start + part_offsets[part + 1]):
                for dim in range(len(sums)):
                    sums[dim] += frames[row, dim]
            for dim in range(len(sums)):
                means[window, part, dim] = sums[dim] / (part_offsets[part + 1] - part_offsets[part])


def project_windows(vectors: FloatArray, mean: FloatArray, axes: FloatArray) -> FloatArray:
    """Subtract `mean` from `vectors`, project them on the PCA `axes`, and L2-normalise them."""
    return normalize_l2((vectors - mean) @ axes)


def create_window_index(
    sample: FloatArray, *, expected_count: int, rng: np.random.Generator
) -> Any:
    """Create an empty faiss index for about `expected_count` vectors, trained on `sample`.

    The inverted lists have a fixed mean size and are selected through an HNSW graph, so a search
    takes logarithmic time.
    """
    import faiss

    centroids = fit_bisecting_kmeans(
        sample,
        cluster_count=max(1, expected_count // INVERTED_LIST_SIZE),
        iteration_count=5,
        rng=rng,
    )
    index: Any = faiss.index_factory(
        sample.shape[1], f"IVF{len(centroids)}_HNSW{_HNSW_LINK_COUNT},SQfp16"
    )
    index.quantizer.add(centroids)
    index.is_trained, index.nprobe = True, _PROBE_COUNT
    return index


def find_neighbours(
    index: Any,
    rows: IntArray,
    vectors: FloatArray,
    *,
    neighbour_count: int,
    min_distance: int,
    stride: int,
) -> tuple[IntArray, IntArray]:
    """Pair each query window with its nearest neighbours in `index`.

    Parameters
    ----------
    rows : shape (n_queries,)
        Id of each query window.
    vectors : shape (n_queries, n_dims)
    neighbour_count
        Maximum number of neighbours per query.
    min_distance
        Minimum number of frames between a query and its neighbour.
    stride
        Frames between indexed windows, which bounds how many results `min_distance` excludes.

    Returns
    -------
    query_rows, neighbour_rows : shape (n_pairs,)
    """
    candidates = index.search(vectors, neighbour_count + 1 + 2 * (min_distance // stride))[1]
    keep_mask = (candidates >= 0) & (np.abs(candidates - rows[:, None]) >= min_distance)
    keep_mask &= np.cumsum(keep_mask, axis=1) <= neighbour_count
    return np.broadcast_to(rows[:, None], candidates.shape)[keep_mask], candidates[keep_mask]


def find_diagonal_seeds(
    left_rows: IntArray, right_rows: IntArray, *, stride: int, min_run_length: int
) -> IntArray:
    """Find runs of neighbour pairs along a diagonal, and return the middle pair of each.

    A run may drift by one diagonal, and may skip two consecutive windows.

    Parameters
    ----------
    left_rows, right_rows : shape (n_pairs,)
        The result of `find_neighbours`.
    stride
        Frames between windows.
    min_run_length
        Minimum number of pairs in a run.

    Returns
    -------
    seeds : shape (n_seeds, 3)
        The earlier row, the later row, and the number of pairs in the run.
    """
    seeds = []
    for phase in (0, stride):  # two interleaved sets of bands, so that no run is split in both
        bands = (right_rows - left_rows + phase) // (2 * stride)
        order = np.lexsort((left_rows, bands))
        gaps = np.diff(left_rows[order])
        break_mask = (np.diff(bands[order]) != 0) | (gaps > 3 * stride)
        run_starts = np.flatnonzero(np.append(True, break_mask))
        run_lengths = np.diff(np.append(run_starts, len(order)))
        keep_mask = run_lengths >= min_run_length
        middle_indices = order[(run_starts + run_lengths // 2)[keep_mask]]
        seed_rows = np.sort([left_rows[middle_indices], right_rows[middle_indices]], axis=0).T
        seeds.append(np.column_stack([seed_rows, run_lengths[keep_mask]]))
    return np.concatenate(seeds)
