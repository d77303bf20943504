from itertools import pairwise

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from segment.scoring import score_segments


@pytest.mark.parametrize(
    ("span", "expected"),
    [((1.05, 1.35), 1), ((0.95, 1.45), 1), ((1.051, 1.4), 0), ((1.0, 1.451), 0), ((0, 1), 0)],
)
def test_hit_has_both_edges_within_50_ms_of_a_word(span, expected):
    scores = score_segments([[(*span, 0)]], words=[[(0, 1, "SIL"), (1, 1.4, "cat")]])
    assert scores["word_token_fscore"] == expected


def test_word_is_matched_once_and_recording_without_gold_is_left_out():
    segments = {"a": [(1, 1.4, 0), (1.01, 1.4, 1), (2, 3, 1), (3, 4, 1)], "b": [(1, 1.4, 0)]}
    scores = score_segments(segments, words={"a": [(1, 1.4, "cat"), (1.4, 2, "dog")]})
    assert (scores["word_token_precision"], scores["word_token_recall"]) == (0.25, 0.5)


def test_hit_count_equals_maximum_matching():
    rng = np.random.default_rng(0)
    for _ in range(100):
        words = np.array(list(pairwise(np.cumsum(rng.integers(2, 9, 16)))))
        starts = rng.integers(0, 80, 15)
        spans = np.column_stack([starts, starts + rng.integers(1, 12, 15)])
        is_near = (np.abs(spans[:, None] - words) <= 5).all(axis=2)
        expected = is_near[linear_sum_assignment(is_near, maximize=True)].sum()
        segments, gold = ([[(*span, "x") for span in table / 100]] for table in (spans, words))
        assert score_segments(segments, words=gold)["word_token_recall"] == expected / 15
