"""Token sampling and per-class statistics."""

from itertools import combinations

import numpy as np
import pytest

from segment.report.class_statistics import compute_tightness, sample_token_indices


def test_compute_tightness_matches_mean_pairwise_cosine():
    rng = np.random.default_rng(0)
    embeddings, classes = rng.normal(1, 1, (40, 6)), np.append(rng.choice([0, 3], 39), 2)
    tightness, typicality = compute_tightness(embeddings, classes, 5)
    normalized = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    for label in 0, 3:
        cosines = [left @ right for left, right in combinations(normalized[classes == label], 2)]
        assert tightness[label] == pytest.approx(np.mean(cosines))
    assert np.isnan(tightness[[1, 2, 4]]).all()
    expected = (normalized[classes == classes[0]][1:] @ normalized[0]).mean()
    assert typicality[0] == pytest.approx(expected)


def test_sample_token_indices_takes_one_pair_per_class_then_favours_large_classes():
    classes = np.repeat([0, 1, 2, 3], [1000, 50, 3, 1])
    for max_count, expected_counts in (4, [2, 2]), (7, [2, 2, 2, 1]), (27, [18, 6, 2, 1]):
        indices = sample_token_indices(classes, max_count, np.random.default_rng(0))
        assert np.bincount(classes[indices]).tolist() == expected_counts
        assert len(set(indices)) == max_count
