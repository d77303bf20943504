"""Deltas, CMVN and channel normalisation."""

import numpy as np
import pytest

from segment.core.ragged import RaggedArray
from segment.features.transforms import (
    append_deltas,
    apply_cmvn,
    compute_cmvn_statistics,
    subtract_channel_means,
)
from tests.helpers import make_random_frames


def compute_reference_deltas(values):
    return sum(lag * values[2 + lag : len(values) - 2 + lag] for lag in range(-2, 3)) / 10


def test_append_deltas_matches_regression_within_each_utterance():
    frames = make_random_frames(np.random.default_rng(0), [1, 3, 30], 2)
    for actual, values in zip(append_deltas(frames, order=2), frames, strict=True):
        deltas = compute_reference_deltas(np.pad(values, ((4, 4), (0, 0)), "edge"))
        expected = np.hstack([values, deltas[2:-2], compute_reference_deltas(deltas)])
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_apply_cmvn_normalizes_per_speaker_and_zeroes_constant_dimensions():
    frames = make_random_frames(np.random.default_rng(0), [20, 30, 40], 3)
    frames.values[:, 2] = 7.3
    statistics = np.stack(
        [
            compute_cmvn_statistics(frames[0]) + compute_cmvn_statistics(frames[2]),
            compute_cmvn_statistics(frames[1]),
        ]
    )
    normalized = apply_cmvn(frames, statistics, np.array([0, 1, 0]))
    for values in np.vstack([normalized[0], normalized[2]]), normalized[1]:
        np.testing.assert_allclose(
            [values.mean(axis=0), values.std(axis=0)], [[0, 0, 0], [1, 1, 0]], atol=1e-5
        )


def test_subtract_channel_means_groups_by_period_and_speaker():
    frames = RaggedArray.from_arrays(np.full((100, 1), value, np.float32) for value in (2, 4, 6, 8))
    actual = subtract_channel_means(
        frames, np.array([0, 0, 0, 1]), np.array([0, 1, 0, 0]), frame_shift=0.01
    )
    assert [values[0, 0] for values in actual] == pytest.approx([2 - 8 / 3, 2, 6 - 8 / 3, 4])
