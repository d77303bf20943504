"""The array functions of stage 3."""

import numpy as np
import pytest

from segment.boundariness.config import SonorityConfig
from segment.boundariness.distances import (
    compute_change_scores,
    compute_dissimilarity_scores,
    compute_minimum_pair_distances,
)
from segment.boundariness.functions import (
    compute_change,
    compute_dissimilarity,
    compute_distance,
    compute_mpd,
    compute_sonority,
)
from segment.boundariness.sonority import compute_negative_sonority
from segment.core.errors import InputError
from segment.core.ragged import RaggedArray
from segment.features.functions import compute_envelopes
from tests.helpers import make_random_frames

UTTERANCES = make_random_frames(np.random.default_rng(0), [1, 2, 60], 5)


def test_compute_distance_matches_formula():
    for frames in UTTERANCES:
        expected = np.r_[0, np.linalg.norm(np.diff(frames, axis=0), axis=1)]
        np.testing.assert_allclose(compute_distance(frames), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("function", "reference", "default_width"),
    [
        (compute_mpd, compute_minimum_pair_distances, 2),
        (compute_change, compute_change_scores, 6),
        (compute_dissimilarity, compute_dissimilarity_scores, 12),
    ],
)
def test_windowed_measures_equal_ragged_functions(function, reference, default_width):
    for options, width in (
        ({"frame_shift": 0.01}, default_width),
        ({"frame_shift": 0.02, "width": 0.1}, 5),
    ):
        for frames, expected in zip(UTTERANCES, reference(UTTERANCES, width=width), strict=True):
            np.testing.assert_array_equal(function(frames, **options), expected, strict=True)


@pytest.mark.parametrize("options", [{}, {"frequency": 7.0, "q": 0.8, "bands": 4}])
def test_compute_sonority_equals_ragged_function(speech_samples, options):
    envelopes = compute_envelopes(np.pad(speech_samples, 8000))
    expected = compute_negative_sonority(
        RaggedArray.from_arrays([envelopes]), SonorityConfig(**options), frame_shift=0.01
    )
    actual = compute_sonority(envelopes, frame_shift=0.01, **options)
    np.testing.assert_array_equal(actual, expected.values, strict=True)


@pytest.mark.parametrize(
    ("function", "frames", "options", "message"),
    [
        (compute_change, np.ones(9), {"frame_shift": 0.01}, "frames must have shape"),
        (compute_change, np.ones((9, 2)), {"frame_shift": 10}, "frame_shift .* seconds"),
        (compute_mpd, np.ones((9, 2)), {"frame_shift": 0}, "frame_shift must be a positive"),
        (compute_mpd, np.ones((9, 2)), {"frame_shift": 0.01, "width": 3}, "width must be"),
        (compute_sonority, UTTERANCES[2], {"frame_shift": 0.01}, "envelopes must not be negative"),
    ],
)
def test_measures_reject_invalid_arguments(function, frames, options, message):
    with pytest.raises(InputError, match=message):
        function(frames, **options)
