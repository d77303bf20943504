import numpy as np
import pytest
from scipy.sparse import csr_array

from segment.numerics.kmeans import compute_bisection_labels, fit_bisecting_kmeans, fit_kmeans
from segment.numerics.nearest_centroid import find_nearest_centroids


def test_fit_kmeans_converges_to_cluster_means():
    points = np.random.default_rng(0).normal(size=(300, 2)).astype(np.float32)
    rng = np.random.default_rng(1)
    centroids = fit_kmeans(points, cluster_count=7, iteration_count=200, rng=rng)
    labels = find_nearest_centroids(points, centroids)[0]
    expected = [points[labels == k].mean(axis=0) for k in range(7)]
    np.testing.assert_allclose(centroids, expected, atol=1e-5)


def compute_reference_bisection(points, cluster_count, rng):
    clusters = [np.arange(len(points))]
    while len(clusters) < cluster_count:
        largest_index = int(np.argmax(list(map(len, clusters))))
        members = clusters.pop(largest_index)
        left, right = (int(rng.random() * len(members)) for _ in range(2))
        means = points[members[[left, (right + (right == left)) % len(members)]]]
        for _ in range(10):
            sides = ((points[members, None] - means) ** 2).sum(axis=2).argmin(axis=1)
            means = np.array([points[members[sides == side]].mean(axis=0) for side in (0, 1)])
        clusters[largest_index:largest_index] = [members[sides == 0], members[sides == 1]]
    return {frozenset(members.tolist()) for members in clusters}


@pytest.mark.parametrize("convert_points", [np.asarray, csr_array])
@pytest.mark.parametrize("seed", range(3))
def test_bisection_splits_largest_cluster_by_two_means(convert_points, seed):
    points = np.random.default_rng(seed).normal(size=(200, 5)).clip(0).astype(np.float32)
    points += np.eye(200, 5, dtype=np.float32)
    points[:, 0] += np.linspace(0.1, 0.2, 200)
    cluster_counts, rng = [4, 12], np.random.default_rng(seed)
    labels_per_count = compute_bisection_labels(
        convert_points(points), cluster_counts=cluster_counts, iteration_count=10, rng=rng
    )
    for labels, cluster_count in zip(labels_per_count, cluster_counts, strict=True):
        actual = {frozenset(np.flatnonzero(labels == k).tolist()) for k in range(cluster_count)}
        expected = compute_reference_bisection(points, cluster_count, np.random.default_rng(seed))
        assert actual == expected


def test_bisection_returns_at_most_one_centroid_per_distinct_point():
    points = np.repeat(np.eye(3, dtype=np.float32), [500, 1, 1], axis=0)
    centroids = fit_bisecting_kmeans(
        points, cluster_count=10, iteration_count=10, rng=np.random.default_rng(0)
    )
    assert sorted(centroids.tolist()) == sorted(np.eye(3).tolist())
