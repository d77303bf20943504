"""Distance-based boundariness, against reference implementations of the formulas."""

import numpy as np
import pytest

from segment.boundariness.distances import (
    compute_change_scores,
    compute_dissimilarity_scores,
    compute_extended_context_distances,
    compute_frame_distances,
    compute_minimum_pair_distances,
    compute_window_mean_distances,
    estimate_rho,
    measure_context_distances,
)
from segment.core.arrays import normalize_l2
from segment.core.ragged import RaggedArray
from tests.helpers import make_random_frames


def compute_reference_mpd(values, width):
    return [
        min(
            (
                np.linalg.norm(left - right)
                for left in values[max(t - width, 0) : t]
                for right in values[t : t + width]
            ),
            default=0,
        )
        for t in range(len(values))
    ]


def find_reference_context(values, rho):
    exceeds_rho, n = np.linalg.norm(values[:, None] - values, axis=2) > rho, len(values)
    left = [max((j for j in range(t) if exceeds_rho[t, j]), default=0) for t in range(n)]
    right = [
        min((j for j in range(t + 1, n) if exceeds_rho[t, j]), default=n - 1) for t in range(n)
    ]
    return np.array(left), np.array(right)


@pytest.mark.parametrize("seed", range(6))
def test_distance_measures_match_published_formulas(seed):
    rng = np.random.default_rng(seed)
    frames = make_random_frames(rng, [1, 2, 40, 17], 3)
    width, rho = int(rng.integers(1, 11)), rng.uniform(1, 5)
    centroids = frames.with_values(frames.values.round())
    actual = (
        compute_frame_distances(frames),
        compute_minimum_pair_distances(frames, width=width),
        compute_extended_context_distances(frames, rho=rho, width=width),
        compute_extended_context_distances(
            frames, rho=rho, width=width, centroids=centroids.values
        ),
    )
    for u, values in enumerate(frames):
        left, right = find_reference_context(values, rho)
        left, right = np.maximum.accumulate(left), np.minimum.accumulate(right[::-1])[::-1]
        expected = [
            np.r_[0, np.linalg.norm(np.diff(values, axis=0), axis=1)],
            compute_reference_mpd(values, width),
        ]
        expected += [
            compute_reference_mpd(np.hstack([vectors[left], vectors, vectors[right]]), width)
            for vectors in (values, centroids[u])
        ]
        np.testing.assert_allclose([scores[u] for scores in actual], expected, atol=1e-4)


@pytest.mark.parametrize("context", [1, 4, 10])
def test_estimate_rho_gives_requested_median_context_lag(context):
    frames = make_random_frames(np.random.default_rng(0), [900], 12)
    rho = estimate_rho(measure_context_distances(frames, np.arange(900), context=context))
    lags = np.abs(np.array(find_reference_context(frames.values, rho)) - np.arange(900))
    assert np.median(lags[:, 30:-30]) == context


def test_window_mean_distances_stay_within_each_utterance():
    frames = make_random_frames(np.random.default_rng(0), [1, 2, 9], 3)
    for values, actual in zip(frames, compute_window_mean_distances(frames, width=2), strict=True):
        padded = np.pad(values, ((2, 2), (0, 0)), "edge")
        expected = [
            np.linalg.norm(padded[t + 2 : t + 4].mean(0) - padded[t : t + 2].mean(0))
            for t in range(1, len(values))
        ]
        np.testing.assert_allclose(actual, [0, *expected], atol=1e-5)


def test_change_scores_peak_at_step():
    frames = RaggedArray.from_arrays([np.repeat(np.eye(2, dtype=np.float32), [13, 9], axis=0)])
    assert compute_change_scores(frames, width=3).values.argmax() == 13


def test_dissimilarity_scores_are_standardized_mean_cosine_distances():
    frames = make_random_frames(np.random.default_rng(0), [1, 20], 5)
    unit_frames = normalize_l2(frames[1])
    cosine_distances = 1 - (unit_frames[1:] * unit_frames[:-1]).sum(axis=1)
    averages = np.convolve(np.pad(cosine_distances, (2, 1), "edge"), np.ones(3) / 3, "valid")
    actual = compute_dissimilarity_scores(frames, width=3)
    assert actual[0].tolist() == [0]
    np.testing.assert_allclose(actual[1], (averages - averages.mean()) / averages.std(), atol=1e-3)
