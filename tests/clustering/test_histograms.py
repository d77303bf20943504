"""Histograms of codes."""

import numpy as np

from segment.clustering.histograms import classify_histograms, compute_code_histograms
from segment.numerics.nearest_centroid import find_nearest_centroids


def test_histograms_match_example_of_duran_et_al():
    codes, spans = np.array([16] * 5 + [226] * 15 + [3]), (np.array([0, 20]), np.array([20, 21]))
    histograms = compute_code_histograms(codes, *spans, code_count=1000, norm="sum")
    assert (histograms[0, 16], histograms[0, 226], histograms[1, 3], histograms.nnz) == (
        0.25,
        0.75,
        1,
        3,
    )
    unit_vectors = compute_code_histograms(codes, *spans, code_count=1000, norm="length").toarray()
    np.testing.assert_allclose(np.linalg.norm(unit_vectors, axis=1), 1, atol=1e-6)
    centroids = np.random.default_rng(0).random((30, 1000), np.float32)
    assert (
        classify_histograms(histograms, centroids).tolist()
        == find_nearest_centroids(histograms.toarray(), centroids)[0].tolist()
    )
