"""Layers, utterances and gold transcriptions of tokens."""

import numpy as np

from segment.core.intervals import Intervals
from segment.export.tokens import (
    assign_layers,
    find_utterance_indices,
    transcribe_tokens,
    trim_rounding_overlaps,
)


def test_assign_layers_matches_first_fit_reference():
    rng = np.random.default_rng(0)
    starts, lengths = rng.integers(0, 200, 300), rng.integers(1, 6, 300)
    tokens = Intervals.from_rows(
        (rng.choice(["a", "b"]), start, start + length, "x")
        for start, length in zip(starts, lengths, strict=True)
    ).sort_rows()
    reference = []
    for recording, start, end, _ in tokens.to_rows():
        occupied_layers = {
            layer
            for earlier_recording, earlier_end, layer in reference
            if earlier_recording == recording and earlier_end > start
        }
        reference.append((recording, end, min(set(range(99)) - occupied_layers)))
    assert assign_layers(tokens).tolist() == [layer for _, _, layer in reference]


def test_trim_rounding_overlaps_prevents_second_layer():
    tokens = trim_rounding_overlaps(
        Intervals.from_rows([("a", 0, 1.0001, "x"), ("a", 1, 2, "y"), ("b", 0, 1, "x")])
    )
    assert tokens.ends.tolist() == [1, 2, 1]
    assert not assign_layers(tokens).any()


def test_find_utterance_indices_returns_utterance_containing_whole_token():
    utterances = Intervals.from_rows(
        [("a", 0, 9, "ann"), ("a", 2, 3, "bea"), ("b", 1.00004, 2, "ann")]
    )
    spans = [("a", 1, 2.5), ("a", 2, 3), ("a", 2.5, 4), ("a", 5, 6), ("b", 1, 2)]
    tokens = Intervals.from_rows((*span, "x") for span in spans)
    assert find_utterance_indices(tokens, utterances).tolist() == [0, 1, 0, 0, 2]


def test_transcribe_tokens_omits_silence_and_marginal_overlaps():
    gold = Intervals.from_rows(
        [("a", 0, 1, "x"), ("a", 1, 2, "SIL"), ("a", 2, 3, "y"), ("a", 3, 4, "z")]
    )
    spans = [(0.1, 0.2), (0.4, 3.01), (1.2, 1.8), (2.9, 4), (5, 6)]
    tokens = Intervals.from_rows(("a", *span, "0") for span in spans)
    expected_by_tier = {"phones": ["x", "x y", "", "y z", ""], "words": ["x", "x y", "", "z", ""]}
    for tier, expected in expected_by_tier.items():
        assert [row[3] for row in transcribe_tokens(tokens, gold, tier).to_rows()] == expected
