"""N-gram boundariness, against counts taken in plain Python."""

from collections import Counter

import numpy as np
import pytest

from segment.boundariness.prediction import (
    NgramCounts,
    compute_entropy_scores,
    compute_transition_scores,
    fit_entropy_model,
    fit_transition_model,
)
from segment.core.ragged import RaggedArray


@pytest.fixture
def shards():
    rng = np.random.default_rng(0)
    return [RaggedArray.from_arrays(rng.integers(4, size=n) for n in (1, 30, 50)) for _ in range(2)]


def count_ngrams(shards, order):
    return NgramCounts.merge_counts(NgramCounts.from_codes(shard, order=order) for shard in shards)


def list_trigrams(codes):
    """Return the trigram that ends at each frame, with -1 before the start of an utterance."""
    return [
        trigram
        for values in codes
        for trigram in zip([-1, -1, *values], [-1, *values], values, strict=False)
    ]


def test_transition_scores_use_counts_within_utterances(shards):
    codes = RaggedArray.concatenate_utterances(shards)
    bigrams = [trigram[1:] for trigram in list_trigrams(codes)]
    bigram_counts, history_counts = Counter(bigrams), Counter(bigram[0] for bigram in bigrams)
    expected = [-bigram_counts[bigram] / history_counts[bigram[0]] for bigram in bigrams]
    actual = compute_transition_scores(codes, fit_transition_model(count_ngrams(shards, 2)))
    np.testing.assert_allclose(actual.values, expected, atol=1e-6)


def test_entropy_scores_use_counts_within_utterances(shards):
    codes = RaggedArray.concatenate_utterances(shards)
    trigrams = list_trigrams(codes)
    histories = [trigram[:2] for trigram in trigrams]
    trigram_counts, history_counts = Counter(trigrams), Counter(histories)
    distributions = [
        [trigram_counts[(*history, code)] / history_counts[history] for code in range(4)]
        for history in histories
    ]
    expected = [-sum(p * np.log(p) for p in distribution if p) for distribution in distributions]
    actual = compute_entropy_scores(codes, fit_entropy_model(count_ngrams(shards, 3)))
    np.testing.assert_allclose(actual.values, expected, atol=1e-6)


def test_unseen_transition_scores_zero(shards):
    model = fit_transition_model(count_ngrams(shards, 2))
    codes = RaggedArray.from_arrays([np.array([1, 9])])
    assert compute_transition_scores(codes, model).values[1] == 0
