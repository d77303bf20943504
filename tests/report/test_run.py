"""The feature and boundariness readers that the pipeline passes to the report."""

import numpy as np
import pytest

from tests.export.stage_7 import open_system


def test_read_frames_matches_full_feature_table(exported_recipe):
    utterance_indices = np.array([9, 0, 9, 20])
    frame_indices = np.array([[0, 3], [5, 1], [7, 7], [2, 4]])
    with open_system(exported_recipe, "words") as (summary, tables):
        timing = tables.feature_timing
        times = timing.first_centres[utterance_indices, None] + timing.frame_shift * frame_indices
        actual = summary.features.read_frames(utterance_indices, times)
    expected = [
        tables.features[utterance_index][indices]
        for utterance_index, indices in zip(utterance_indices, frame_indices, strict=True)
    ]
    np.testing.assert_array_equal(actual, expected)


def test_read_curve_matches_full_boundariness_table(exported_recipe):
    with open_system(exported_recipe, "words") as (summary, tables):
        times, values = summary.boundariness.read_curve(9)
    np.testing.assert_array_equal(values, tables.boundariness[9])
    timing = tables.boundariness_timing
    assert times[0] == pytest.approx(timing.first_centres[9] - timing.frame_shift / 2)
