"""Scores against gold in which speakers overlap."""

from itertools import pairwise

import numpy as np
import pytest

from segment.core.intervals import Intervals, encode_names
from segment.core.speaker_intervals import attach_speakers
from segment.scoring.layers import LayeredGold
from segment.scoring.summary import compute_scores


def make_tier(rows, use_speakers=True):
    """Build a sorted tier of (recording, start, end, label, speaker) rows."""
    tier = Intervals.from_rows(row[:4] for row in rows)
    if use_speakers:
        tier = attach_speakers(tier, *encode_names([row[4] for row in rows]))
    return tier.sort_rows()


def make_conversation(rng):
    """Return the phone and word rows of three speakers who overlap at random, on a 10 ms grid."""
    phones, words = [], []
    for speaker in "abc":
        times = (np.cumsum(rng.integers(3, 15, 121)) + rng.integers(300)) / 100
        for first in range(0, 120, 3):
            if rng.random() < 0.6:
                words.append(("r", times[first], times[first + 3], f"{speaker}{first}", speaker))
                phones += [
                    ("r", *span, f"{speaker}{rng.integers(5)}", speaker)
                    for span in pairwise(times[first : first + 4])
                ]
    return phones, words


@pytest.mark.parametrize("use_speakers", [True, False])
def test_overlapping_gold_scores_perfectly_against_itself(use_speakers):
    for seed in range(10):
        phone_rows, word_rows = make_conversation(np.random.default_rng(seed))
        phones, words = (make_tier(rows, use_speakers) for rows in (phone_rows, word_rows))
        scores = compute_scores(make_tier(word_rows, False), phones=phones, words=words)
        for key in "word_token_fscore", "word_boundary_fscore":
            assert scores[key] == 1
        # Without speakers, two phones that start together may be exchanged.
        for key in "token_fscore", "boundary_fscore", "coverage", "word_purity":
            assert scores[key] > (0.97 if use_speakers else 0.93), (key, seed)
        scores = compute_scores(make_tier(phone_rows, False), phones=phones)
        assert scores["phone_boundary_fscore"] == 1 and scores["purity"] > 0.97


def test_layers_keep_every_row_and_never_overlap():
    phone_rows, word_rows = make_conversation(np.random.default_rng(0))
    tiers = {"phones": make_tier(phone_rows, False), "words": make_tier(word_rows, False)}
    gold = LayeredGold.from_tiers(tiers)
    for name, tier in gold.tiers.items():
        assert len(tier) == len(tiers[name])
        assert (tier.start_keys[1:] >= tier.end_keys[:-1]).all()


def test_known_speaker_decides_over_better_fit():
    rows = [("r", 0, 1, "x", "ana"), ("r", 0.5, 0.75, "y", "bo"), ("r", 2, 3, "x", "ana")]
    fragments = Intervals.from_rows([("r", 0.5, 0.8, "0"), ("r", 2, 3, "0")])
    speech = Intervals.from_rows([("r", 0, 3, "Ana"), ("r", 0.5, 0.75, "Bo")])
    assert compute_scores(fragments, phones=make_tier(rows))["ned"] == 1
    assert compute_scores(fragments, phones=make_tier(rows), speech=speech)["ned"] == 0


def test_silence_of_one_speaker_does_not_hide_the_other():
    rows = [("r", 0, 1, "x", "a"), ("r", 1, 2, "SIL", "a")]
    rows += [("r", 0, 1.2, "SIL", "b"), ("r", 1.2, 2, "y", "b")]
    fragments = Intervals.from_rows([("r", 0, 1, "0"), ("r", 1.2, 2, "1")])
    scores = compute_scores(fragments, phones=make_tier(rows))
    assert (scores["coverage"], scores["purity"], scores["ari"]) == (1, 1, 1)


def test_speakers_change_nothing_in_recording_without_overlap():
    rows = [("r", 0, 0.2, "x", "a"), ("r", 0.2, 0.4, "y", "b"), ("r", 0.4, 0.6, "x", "a")]
    fragments = Intervals.from_rows([("r", 0, 0.4, "0"), ("r", 0.2, 0.6, "0")])
    overlap_rows = [("s", 0, 1, "x", "a"), ("s", 0.5, 1.5, "x", "b")]
    expected = compute_scores(fragments, phones=make_tier(rows, False))
    assert compute_scores(fragments, phones=make_tier(rows)) == expected
    assert (
        compute_scores(fragments, phones=make_tier(rows + overlap_rows))["ned"] == expected["ned"]
    )


def test_boundary_after_nested_utterance_is_counted():
    phones = Intervals.from_rows([("r", 0, 2, "x"), ("r", 2, 3, "y")])
    speech = Intervals.from_rows([("r", 0, 3, "ana"), ("r", 1, 1.5, "bo")])
    assert compute_scores(phones, phones=phones, speech=speech)["phone_boundary_recall"] == 1
