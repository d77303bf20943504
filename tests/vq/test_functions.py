"""The array functions of stage 2."""

import numpy as np
import pytest

from segment.core.errors import InputError
from segment.vq.functions import fit_codebook, quantize_frames

FRAMES = np.random.default_rng(0).normal(size=(300, 4))


@pytest.mark.parametrize("method", ["bisecting", "kmeans"])
def test_fit_codebook_returns_cluster_means(method):
    clusters = [FRAMES[:100] + 20, FRAMES[100:]]
    codebook = fit_codebook(clusters, method=method, size=2)
    expected = [cluster.mean(axis=0) for cluster in clusters]
    np.testing.assert_allclose(codebook[np.argsort(-codebook[:, 0])], expected, atol=1e-4)


@pytest.mark.parametrize("method", ["bisecting", "kmeans"])
def test_fit_codebook_is_determined_by_seed(method):
    first, repeated, reseeded = (
        fit_codebook(FRAMES, method=method, seed=seed, size=8) for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, repeated)
    assert not np.array_equal(first, reseeded)


def test_fit_codebook_samples_frames_per_code():
    codebook = fit_codebook(FRAMES, size=8, frames_per_code=1)
    assert codebook.shape == (8, 4)
    np.testing.assert_allclose(codebook, FRAMES[quantize_frames(codebook, FRAMES)], atol=1e-6)


def test_fit_codebook_is_limited_by_distinct_frames():
    assert fit_codebook(np.tile(FRAMES[:3], (10, 1))).shape == (3, 4)


def test_quantize_frames_matches_brute_force():
    codebook = np.random.default_rng(1).normal(size=(20, 4))
    expected = np.linalg.norm(FRAMES[:, None] - codebook, axis=2).argmin(axis=1)
    np.testing.assert_array_equal(quantize_frames(FRAMES, codebook), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "k-means"}, "unknown method 'k-means'; did you mean 'kmeans'"),
        ({"size": 1}, "size must be"),
        ({"seed": -1}, "seed must be a non-negative integer"),
    ],
)
def test_fit_codebook_rejects_invalid_options(options, message):
    with pytest.raises(InputError, match=message):
        fit_codebook(FRAMES, **options)


def test_quantize_frames_rejects_dimension_mismatch():
    with pytest.raises(InputError, match="frames has dimension 4, but codebook has dimension 3"):
        quantize_frames(FRAMES, FRAMES[:, :3])
