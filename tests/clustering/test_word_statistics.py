"""The word rate, the size of the vocabulary and the durations of phones, on synthetic languages."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from segment.clustering.durations import divide_runs, fit_durations
from segment.clustering.lexicon import cluster_tokens
from segment.clustering.vocabulary import merge_divided_words
from segment.clustering.word_rate import (
    SuccessorSimilarities,
    compare_successors,
    estimate_syllables_per_word,
)
from segment.core.arrays import normalize_l2
from segment.core.ragged import RaggedArray
from segment.numerics.nearest_centroid import find_nearest_centroids


def compute_language_cohesion(word_syllables, utterance_count=200):
    """Return the cohesion of random sentences of 150 words that are made of 60 syllables."""
    rng = np.random.default_rng(0)
    syllables, words = rng.normal(size=(60, 12, 16)), rng.integers(60, size=(150, word_syllables))
    sentences = (
        words[rng.integers(150, size=12 // word_syllables)] for _ in range(utterance_count)
    )
    frames = RaggedArray.from_arrays(syllables[each].reshape(-1, 16) for each in sentences)
    noisy = frames.with_values(frames.values + rng.normal(size=frames.values.shape))
    return compare_successors(noisy, frames.positions % 12 == 0, rng).cohesion


def test_cohesion_is_zero_for_monosyllables_and_positive_for_longer_words():
    assert compute_language_cohesion(1) == pytest.approx(0, abs=0.01)
    assert compute_language_cohesion(2) > 0.05


def test_cohesion_is_zero_if_speech_is_too_short():
    assert compute_language_cohesion(2, utterance_count=20) == 0


@pytest.mark.parametrize(
    ("first", "second", "stretch_syllables", "expected"),
    [
        (0, 0, 10, 1),
        (0.45, 0.3, 10, 1),
        (0.4, 0.2, 10, 2),
        (0.4, 0, 10, 2),
        (0.9, 0.6, 10, 3.5),
        (0.9, 0.6, 2.36, 2),
        (0.9, 0.6, 0.5, 1),
    ],
)
def test_syllables_per_word_follow_cohesion_within_limits(
    first, second, stretch_syllables, expected
):
    stretches = np.repeat([stretch_syllables, 10], 50)
    actual = estimate_syllables_per_word(SuccessorSimilarities(first, second), stretches)
    assert actual == pytest.approx(expected)


def cluster_vocabulary(word_count, speaker_count):
    """Return the words of 1,500 tokens, and their classes before and after `merge_divided_words`."""
    rng = np.random.default_rng(0)
    words, speakers = rng.integers(word_count, size=1500), rng.integers(speaker_count, size=1500)
    accents = 0.6 * rng.normal(size=(word_count, speaker_count, 32))[words, speakers]
    points = rng.normal(size=(word_count, 32))[words] + accents + rng.normal(0, 0.3, (1500, 32))
    embeddings = normalize_l2(points.astype(np.float32))
    entries = cluster_tokens(embeddings, class_count=130, rng=rng)
    labels = find_nearest_centroids(embeddings, entries.means)[0]
    merged = merge_divided_words(entries, embeddings, speakers, rng)
    return words, entries.classes[labels], merged.classes[labels]


def test_small_vocabulary_gets_one_class_for_each_word():
    words, _, classes = cluster_vocabulary(10, 6)
    assert classes.max() < 13
    assert adjusted_rand_score(words, classes) > 0.9


@pytest.mark.parametrize("speaker_count", [1, 6])
def test_large_vocabulary_keeps_its_classes(speaker_count):
    _, expected, actual = cluster_vocabulary(300, speaker_count)
    np.testing.assert_equal(actual, expected)


def test_fit_durations_recovers_log_normal_parameters():
    rng = np.random.default_rng(0)
    classes, expected = rng.integers(2, size=20_000), np.array([[-2.5, 0.35], [-1.8, 0.6]])
    seconds = np.exp(rng.normal(*expected[classes].T))
    np.testing.assert_allclose(fit_durations(seconds, classes, 2), expected, atol=0.02)


def test_divide_runs_divides_long_run_at_candidates_or_else_marks_it_as_noise():
    runs = RaggedArray.from_arrays([np.zeros(length, int) for length in (10, 60, 220)])
    candidate_mask = np.isin(np.arange(290), [5, 25, 40, 55])
    durations = np.array([[np.log(0.1), 0.3]])
    starts, is_noise = divide_runs(durations, runs, candidate_mask, np.zeros(290), frame_shift=0.01)
    assert starts.tolist() == [0, 10, 25, 40, 55, 70]
    assert is_noise.tolist() == [False] * 5 + [True]
