import numpy as np
import pytest

from segment.numerics.ann_index import build_ann_index, search_ann_index
from segment.numerics.nearest_centroid import compute_centroid_biases


@pytest.mark.parametrize("dimension", [6, 15, 600])
def test_search_finds_most_nearest_centroids_and_keeps_better_current_labels(dimension):
    rng = np.random.default_rng(dimension)
    basis = rng.normal(size=(6, dimension))
    points, centroids = ((rng.normal(size=(n, 6)) @ basis).astype(np.float32) for n in (300, 4000))
    biases = compute_centroid_biases(centroids)
    reference_scores = points @ centroids.T + biases
    expected_labels = reference_scores.argmax(axis=1)
    index = build_ann_index(centroids, rng)
    labels, scores = search_ann_index(index, points, centroids, biases, np.full(300, -1))
    assert (labels == expected_labels).mean() > 0.7
    np.testing.assert_allclose(
        scores, reference_scores[np.arange(300), labels], rtol=1e-3, atol=1e-2
    )
    labels, _ = search_ann_index(index, points, centroids, biases, expected_labels)
    assert (labels == expected_labels).all()
