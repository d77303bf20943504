"""Peak picking, the rank threshold and the length filter."""

import numpy as np
import pytest

from segment.core.ragged import RaggedArray
from segment.numerics.peaks import find_peak_mask
from segment.segmentation.boundaries import (
    convert_boundaries_to_segments,
    convert_mask_to_boundaries,
    filter_segment_lengths,
    find_rank_threshold,
    rank_scores,
)


@pytest.mark.parametrize("seed", range(5))
def test_find_rank_threshold_gives_exact_mean_length_across_shards(seed):
    rng = np.random.default_rng(seed)
    shards = [
        RaggedArray.from_arrays(
            rng.integers(-3, 3, n).astype(np.float32) for n in rng.integers(1, 400, 4)
        )
        for _ in range(5)
    ]
    ranks = [rank_scores(shard, shard.positions > 0, rng) for shard in shards]
    scores = RaggedArray.concatenate_utterances(shards)
    threshold = find_rank_threshold(
        ranks, frame_count=len(scores.values), utterance_count=20, mean_length=30
    )
    boundary_mask = np.concatenate(ranks) >= threshold
    boundaries = convert_mask_to_boundaries(scores.with_values(boundary_mask))
    segments = convert_boundaries_to_segments(boundaries)
    assert len(segments.values) == np.ceil(len(boundary_mask) / 30)
    rejected_mask = ~boundary_mask & (scores.positions > 0)
    assert scores.values[boundary_mask].min() >= scores.values[rejected_mask].max()


def test_rank_scores_breaks_ties_at_random():
    scores = RaggedArray.from_arrays([np.zeros(3000, np.float32)])
    ranks = rank_scores(scores, scores.positions > 0, np.random.default_rng(0))
    threshold = find_rank_threshold([ranks], frame_count=3000, utterance_count=1, mean_length=10)
    assert np.histogram(np.flatnonzero(ranks >= threshold), 3, (0, 3000))[0].min() > 70


def test_filter_segment_lengths_has_inclusive_limits():
    boundaries = RaggedArray.from_arrays([np.cumsum([0, 14, 15, 200, 201]), np.array([0, 20])])
    keep_mask = filter_segment_lengths(boundaries, min_frames=0.03 / 0.002, max_frames=0.4 / 0.002)
    assert keep_mask.values.tolist() == [0, 1, 1, 0, 1]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"prominence": 0, "edge": 0}, [2, 5, 8, 10, 12]),
        ({"prominence": 1, "edge": 0}, [2, 5, 10]),
        ({"prominence": 0, "edge": 3}, [5, 8, 10]),
        ({"prominence": 0, "edge": 0, "spacing": 3}, [2, 10]),
    ],
)
def test_find_peak_mask_applies_prominence_edge_and_spacing(options, expected):
    scores = RaggedArray.from_arrays(
        [np.array([9, 0, 5, 0, 3, 3, 3, 0, 4, 3.5, 6, 0, 1, 0, 8], np.float32)] * 2
    )
    peak_mask = scores.with_values(find_peak_mask(scores, **options))
    assert np.flatnonzero(peak_mask[1]).tolist() == expected
