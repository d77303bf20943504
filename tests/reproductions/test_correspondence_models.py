from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from segment.core.ragged import RaggedArray
from segment.reproductions.correspondence_models import LinearModel, WarpedModel, align_linearly


def test_align_linearly_matches_argmin_of_paper():
    for n, m in np.ndindex(12, 12):
        expected = [
            min(range(m + 1), key=lambda j: abs((j + 1) * (n + 1) - (i + 1) * (m + 1)))
            for i in range(n + 1)
        ]
        assert align_linearly(n + 1, m + 1).tolist() == expected


def test_linear_model_matches_equation_17_with_smoothing_and_noise_threshold():
    rng = np.random.default_rng(0)
    tokens = [rng.integers(10, size=length) for length in rng.integers(3, 9, 6)]
    frame_counts, pair_counts = Counter(), Counter()
    for pair in combinations(tokens, 2):
        phone_pairs = [
            phone_pair
            for a, b in (pair, pair[::-1])
            for phone_pair in zip(a, b[align_linearly(len(a), len(b))], strict=True)
        ]
        frame_counts.update(phone_pairs)
        pair_counts.update(set(phone_pairs))
    assert min(pair_counts.values()) <= 2 < max(pair_counts.values())
    counts = Counter({key: count for key, count in frame_counts.items() if pair_counts[key] > 2})
    frames, probe = np.concatenate(tokens), rng.integers(10, size=7)

    def compute_log_probability(a, b):
        conditional = (counts[a, b] + 1) / (sum(counts[phone, b] for phone in range(10)) + 10)
        return np.log(conditional * np.mean(frames == b))

    expected = [
        sum(map(compute_log_probability, probe, token[align_linearly(7, len(token))]))
        for token in tokens
    ]
    model = LinearModel.fit(list(combinations(tokens, 2)), phone_count=10, symmetric=True)
    assert model.score_tokens(probe, RaggedArray.from_arrays(tokens)) == pytest.approx(expected)


def test_warped_model_recovers_mapping_between_inventories():
    rng = np.random.default_rng(0)
    mapping, words = rng.permutation(12), [rng.permutation(12)[:5] for _ in range(15)]

    def sample_token(word):
        return np.repeat(word, rng.integers(1, 12, 5))

    pairs = [(sample_token(word), sample_token(mapping[word])) for word in words for _ in range(5)]
    model = WarpedModel.fit(pairs, phone_count=12)
    assert model.gains.argmax(axis=1).tolist() == mapping.tolist()
    initial_model = WarpedModel.fit(pairs, phone_count=12, iteration_count=0)
    assert model.gains.max(axis=1).mean() > initial_model.gains.max(axis=1).mean()
    stored_tokens = RaggedArray.from_arrays(sample_token(mapping[word]) for word in words)
    predictions = [model.score_tokens(sample_token(word), stored_tokens).argmax() for word in words]
    assert predictions == list(range(15))
