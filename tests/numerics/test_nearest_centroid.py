import numpy as np
import pytest

from segment.numerics.nearest_centroid import (
    PACKED_BLOCK_SIZE,
    compute_all_scores,
    find_nearest_centroids,
)


@pytest.mark.parametrize("seed", range(12))
def test_nearest_centroids_and_scores_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    point_count, centroid_count, dimension = rng.integers(1, 80, 3)
    points = rng.normal(size=(point_count, dimension)).astype(np.float32)
    centroids = rng.normal(size=(centroid_count, dimension)).astype(np.float32)
    reference_distances = ((points[:, None] - centroids) ** 2).sum(axis=2)
    labels, squared_distances = find_nearest_centroids(points, centroids)
    assert labels.tolist() == reference_distances.argmin(axis=1).tolist()
    np.testing.assert_allclose(squared_distances, reference_distances.min(axis=1), atol=1e-3)
    rows = np.arange(point_count)
    scores = compute_all_scores(points, rows, centroids, np.ones(centroid_count, np.float32))
    np.testing.assert_allclose(
        scores[rows // PACKED_BLOCK_SIZE, :centroid_count, rows % PACKED_BLOCK_SIZE],
        points @ centroids.T + 1,
        atol=1e-4,
    )


def test_tie_selects_lowest_centroid_index():
    centroids = np.r_[np.zeros((2, 3)), np.ones((20, 3))]
    labels, _ = find_nearest_centroids(np.ones((1, 3)), centroids)
    assert labels.tolist() == [2]
