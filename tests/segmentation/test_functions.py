"""The array functions of stage 4."""

from itertools import pairwise

import numpy as np
import pytest

from segment.core.errors import InputError
from segment.core.ragged import RaggedArray
from segment.numerics.peaks import find_peak_mask
from segment.segmentation.functions import (
    find_peak_boundaries,
    find_threshold_boundaries,
    find_threshold_segments,
)

SCORES = np.random.default_rng(0).normal(size=200).astype(np.float32)


def select_highest(candidates, boundary_count):
    """Return the `boundary_count` candidates with the highest scores, between the two ends."""
    return [0, *sorted(candidates[np.argsort(-SCORES[candidates])[:boundary_count]]), len(SCORES)]


@pytest.mark.parametrize(
    ("options", "frame_options"),
    [
        ({}, {"prominence": 0.01, "edge": 5}),
        (
            {"prominence": 1, "edge": 0.2, "spacing": 0.04},
            {"prominence": 1, "edge": 20, "spacing": 4},
        ),
    ],
)
def test_find_peak_boundaries_equals_ragged_function(options, frame_options):
    peaks = np.flatnonzero(find_peak_mask(RaggedArray.from_arrays([SCORES]), **frame_options))
    assert find_peak_boundaries(SCORES, frame_shift=0.01, **options).tolist() == [0, *peaks, 200]


def test_find_peak_boundaries_keeps_highest_peaks_for_mean_length():
    peaks = find_peak_boundaries(SCORES, frame_shift=0.01)[1:-1]
    actual = find_peak_boundaries(SCORES, frame_shift=0.01, mean_length=0.2)
    assert actual.tolist() == select_highest(peaks, 9)


@pytest.mark.parametrize(
    ("options", "segment_count"),
    [({}, 34), ({"mean_length": 5}, 1), ({"mean_length": 0.002}, 200)],
)
def test_find_threshold_boundaries_selects_highest_scores(options, segment_count):
    actual = find_threshold_boundaries(SCORES, frame_shift=0.01, **options)
    assert actual.tolist() == select_highest(np.arange(1, 200), segment_count - 1)


def test_find_threshold_boundaries_breaks_ties_by_seed():
    first, repeated, reseeded = (
        find_threshold_boundaries(np.zeros(200), frame_shift=0.01, seed=seed).tolist()
        for seed in (1, 1, 2)
    )
    assert first == repeated != reseeded


def test_find_threshold_segments_applies_length_limits():
    boundaries = find_threshold_boundaries(SCORES, frame_shift=0.01)
    expected = [[start, end] for start, end in pairwise(boundaries) if 3 <= end - start <= 8]
    assert find_threshold_segments(SCORES, frame_shift=0.01, max_length=0.08).tolist() == expected


@pytest.mark.parametrize("function", [find_peak_boundaries, find_threshold_boundaries])
def test_single_frame_is_one_segment(function):
    assert function([0.0], frame_shift=0.01).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("function", "scores", "options", "message"),
    [
        (find_peak_boundaries, SCORES[:, None], {}, r"boundariness must have shape \(n_frames,\)"),
        (find_peak_boundaries, [0, np.inf], {}, "boundariness must not contain NaN or infinite"),
        (find_threshold_boundaries, SCORES, {"prominence": 1}, "unknown option 'prominence'"),
        (find_threshold_boundaries, SCORES, {"min_length": 0.1}, "use find_threshold_segments"),
    ],
)
def test_boundary_functions_reject_invalid_arguments(function, scores, options, message):
    with pytest.raises(InputError, match=message):
        function(scores, frame_shift=0.01, **options)
