"""Pooling and smoothing over neighbouring frames."""

import numpy as np

from segment.features.context import pool_segments, smooth_gaussian
from tests.helpers import make_random_frames


def test_pool_segments_divides_each_frame_between_two_parts():
    rng = np.random.default_rng(0)
    frames, weights = rng.normal(size=(30, 3)).astype(np.float32), rng.uniform(0.1, 1, 30)
    for start, end in (0, 1), (3, 5), (2, 30):
        frame_weights = weights[start:end]
        fractions = (frame_weights.cumsum() - frame_weights / 2) / frame_weights.sum()
        positions = (fractions * 4 - 0.5).clip(0, 3)
        part_weights = np.maximum(1 - np.abs(positions - np.arange(4)[:, None]), 0) * frame_weights
        actual = pool_segments(
            frames, np.array([start]), np.array([end]), part_count=4, weights=weights
        )
        np.testing.assert_allclose(actual[0], (part_weights @ frames[start:end]).ravel(), atol=1e-5)


def test_smooth_gaussian_stays_within_each_utterance():
    frames = make_random_frames(np.random.default_rng(0), [1, 2, 9], 3)
    constants = frames.with_values(frames.utterance_indices.astype(float))
    np.testing.assert_allclose(smooth_gaussian(constants, sigma=2), constants.values, atol=1e-6)
