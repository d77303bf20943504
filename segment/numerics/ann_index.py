"""Approximate nearest-centroid search with a faiss IVF index and 4-bit product quantisation.

The index only proposes candidates, which are re-ranked by their exact scores. A search probes a
fixed number of inverted lists of a fixed mean size, so only the selection of those lists becomes
slower as the centroid count grows.
"""

from typing import Any

import numpy as np

from segment.core.arrays import Array, FloatArray, IntArray
from segment.numerics.jit import jit_fastmath_kernel
from segment.numerics.kmeans import fit_kmeans

_INVERTED_LIST_SIZE = 200  # centroids per list, on average
_PROBE_COUNT = 12
_RERANK_CANDIDATE_COUNT = 8
_MAX_SUBQUANTIZER_COUNT = 256  # each encodes one or two dimensions, or more to keep this limit
# The last (serialised, deserialised) index, because consecutive searches mostly use the same one.
_index_cache: list[tuple[Array, Any]] = []


def build_ann_index(centroids: FloatArray, rng: np.random.Generator) -> Array:
    """Build the index of at least 16 `centroids`, serialised so that other jobs can receive it."""
    import faiss

    subvector_size = max(
        1 + (centroids.shape[1] > 64), -(-centroids.shape[1] // _MAX_SUBQUANTIZER_COUNT)
    )
    subquantizer_count = -(-centroids.shape[1] // subvector_size)
    dimension = subquantizer_count * subvector_size
    centroids = _pad_columns(centroids, dimension)
    shuffled_centroids = centroids[rng.permutation(len(centroids))]
    list_count = 1 + len(centroids) // _INVERTED_LIST_SIZE
    coarse_centroids = fit_kmeans(
        shuffled_centroids[: list_count * _INVERTED_LIST_SIZE // 2],
        cluster_count=list_count,
        iteration_count=6,
        rng=rng,
    )
    index: Any = faiss.index_factory(
        dimension, f"IVF{len(coarse_centroids)},PQ{subquantizer_count}x4fs"
    )
    index.quantizer.add(coarse_centroids)
    index.pq.cp.niter, index.pq.cp.min_points_per_centroid, index.nprobe = 6, 1, _PROBE_COUNT
    index.train(shuffled_centroids[:2048])
    index.add(centroids)
    return np.asarray(faiss.serialize_index(index))


def search_ann_index(
    index: Array,
    points: FloatArray,
    centroids: FloatArray,
    biases: FloatArray,
    current_labels: IntArray,
) -> tuple[IntArray, FloatArray]:
    """Find each point's highest-scoring centroid among the candidates that `index` proposes.

    Parameters
    ----------
    index
        The result of `build_ann_index` for `centroids`.
    points : shape (n_points, n_dimensions)
    centroids : shape (n_centroids, n_dimensions)
    biases : shape (n_centroids,)
    current_labels : shape (n_points,)
        Each point's current centroid, or -1. It is always a candidate, so no score gets worse.

    Returns
    -------
    labels : shape (n_points,)
    scores : shape (n_points,)
    """
    faiss_index = _deserialize_index(index)
    candidates = faiss_index.search(_pad_columns(points, faiss_index.d), _RERANK_CANDIDATE_COUNT)[1]
    return _rerank_candidates(
        points, centroids, biases, np.column_stack([current_labels, candidates])
    )


def _deserialize_index(index: Array) -> Any:
    import faiss

    for cached_index, faiss_index in _index_cache[:]:
        if cached_index is index:
            return faiss_index
    faiss_index = faiss.deserialize_index(index)
    _index_cache[:] = [(index, faiss_index)]
    return faiss_index


def _pad_columns(rows: FloatArray, column_count: int) -> FloatArray:
    padding = column_count - rows.shape[1]
    return np.pad(rows, ((0, 0), (0, padding))) if padding else rows


@jit_fastmath_kernel
def _rerank_candidates(
    points: FloatArray, centroids: FloatArray, biases: FloatArray, candidates: IntArray
) -> tuple[IntArray, FloatArray]:
    """Return each point's best candidate and its exact score. Candidate -1 counts as centroid 0."""
    labels, scores = np.zeros(len(points), np.int32), np.full(len(points), -np.inf, np.float32)
    for i in range(len(points)):
        for k in candidates[i]:
            score = biases[max(k, 0)]
            for dim in range(points.shape[1]):
                score += points[i, dim] * centroids[max(k, 0), dim]
            if score > scores[i]:
                labels[i], scores[i] = max(k, 0), score
    return labels, scores
