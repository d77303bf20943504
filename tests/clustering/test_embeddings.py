"""Downsampled embeddings."""

import numpy as np
import pytest
import scipy.signal

from segment.clustering.embeddings import downsample_segments, embed_candidates
from segment.core.arrays import normalize_l2
from segment.core.ragged import RaggedArray
from segment.numerics.lattice import build_lattice
from tests.helpers import make_random_frames


@pytest.mark.parametrize("point_count", [1, 5, 10])
@pytest.mark.parametrize("dimension", [3, 13, 39])
def test_downsample_segments_matches_scipy_resample(point_count, dimension):
    frames = make_random_frames(np.random.default_rng(0), [60], dimension).values
    ends = np.arange(4, 53)
    expected = [scipy.signal.resample(frames[3:end], point_count).ravel() for end in ends]
    actual = downsample_segments(frames, np.full_like(ends, 3), ends, point_count=point_count)
    np.testing.assert_allclose(actual, normalize_l2(np.array(expected)), atol=1e-5)


def test_embed_candidates_includes_end_frame_within_utterance():
    frames = make_random_frames(np.random.default_rng(0), [20, 20], 2)
    landmarks = RaggedArray.from_arrays([np.array([0, 8, 20])] * 2)
    lattice = build_lattice(landmarks.with_values(landmarks.values / 100), max_span=2, min_length=0)
    starts, ends = np.array([0, 8, 0]), np.array([9, 20, 20])
    expected = downsample_segments(frames.values, starts, ends, point_count=10)
    actual = embed_candidates(frames, landmarks, lattice, point_count=10)
    np.testing.assert_array_equal(actual[:3], expected)
