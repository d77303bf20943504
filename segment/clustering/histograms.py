"""Induced phones: clusters of the segments' histograms of codes (Duran et al. 2011, section 3.4)."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array, vstack

from segment.core.arrays import FloatArray, IntArray, compute_offsets, concatenate_ranges
from segment.numerics.kmeans import fit_bisecting_kmeans
from segment.numerics.nearest_centroid import compute_centroid_biases

KMEANS_ITERATION_COUNT = 10
"""The maximum number of 2-means iterations per bisection."""
_MAX_BLOCK_SCORES = 1 << 18


def compute_code_histograms(
    codes: IntArray, starts: IntArray, ends: IntArray, *, code_count: int, norm: str
) -> csr_array:
    """Count the codes in each segment.

    Parameters
    ----------
    codes : shape (n_frames,)
    starts, ends : shape (n_segments,)
        Indices into `codes`; `ends` are exclusive.
    norm
        "sum" scales each histogram to a sum of 1, and "length" to an L2 norm of 1.

    Returns
    -------
    histograms : shape (n_segments, code_count)
    """
    segment_codes = codes[concatenate_ranges(starts, ends)]
    histograms = csr_array(
        (np.ones(len(segment_codes), np.float32), segment_codes, compute_offsets(ends - starts)),
        (len(starts), code_count),
    )
    histograms.sum_duplicates()
    rows = np.repeat(np.arange(len(starts)), np.diff(histograms.indptr))
    norms = ends - starts if norm == "sum" else np.sqrt(np.bincount(rows, histograms.data**2))
    histograms.data /= norms[rows]
    return histograms


def fit_histogram_centroids(
    blocks: Iterable[csr_array], *, fraction: float, class_count: int, rng: np.random.Generator
) -> FloatArray:
    """Fit at most `class_count` centroids to a random `fraction` of each block of histograms."""
    samples = []
    for histograms in blocks:
        row_count = histograms.shape[0]
        rows = rng.permutation(row_count)[: int(np.ceil(fraction * row_count))]
        samples.append(histograms[np.sort(rows)])
    return fit_bisecting_kmeans(
        vstack(samples, format="csr"),
        cluster_count=class_count,
        iteration_count=KMEANS_ITERATION_COUNT,
        rng=rng,
    )


def classify_histograms(histograms: csr_array, centroids: FloatArray) -> IntArray:
    """Find each histogram's nearest centroid, in time proportional to its non-zero counts."""
    columns, biases = np.ascontiguousarray(centroids.T), compute_centroid_biases(centroids)
    labels = np.empty(histograms.shape[0], np.int32)
    block_size = max(1, _MAX_BLOCK_SCORES // len(centroids))
    for start in range(0, len(labels), block_size):
        block = slice(start, start + block_size)
        labels[block] = (histograms[block] @ columns + biases).argmax(axis=1)
    return labels
