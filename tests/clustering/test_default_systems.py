"""The phone loop and the lexicon, against brute-force references and on a synthetic language."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score

from segment.boundariness.surprise import compute_surprise_cues, fit_surprise
from segment.clustering.config import LexiconConfig, PhoneLoopConfig
from segment.clustering.lexicon import merge_by_average_linkage
from segment.clustering.methods.sampled import Lexicon, PhoneLoop
from segment.clustering.pair_mining import mine_frame_pairs
from segment.clustering.phone_loop import run_viterbi
from segment.clustering.phones import merge_units
from segment.clustering.speech import Speech, fit_feature_scales
from segment.clustering.word_costs import CUE_WEIGHTS
from segment.core.arrays import normalize_l2
from segment.core.ragged import RaggedArray
from segment.pipeline.scratch import MemoryScratch
from tests.clustering.helpers import make_fit_context
from tests.helpers import make_random_frames

WEIGHT_KEYS = " ".join(f"weight_{name}" for name in CUE_WEIGHTS)
SURPRISE_KEYS = " ".join(
    f"{scale}_{table}"
    for scale in ("short", "long")
    for table in ("axes", "codebook", "following", "preceding", "onsets", "offsets", "usual")
)


class SyntheticCorpus(NamedTuple):
    """Frames, with each frame's phone, its word, and whether a word starts there."""

    frames: RaggedArray
    phones: np.ndarray
    words: np.ndarray
    word_start_mask: np.ndarray


@pytest.fixture(scope="module")
def synthetic_corpus():
    """Noisy frames of 12 words that are made of 8 phones."""
    rng = np.random.default_rng(0)
    phone_means = rng.normal(size=(8, 6))
    pronunciations = [rng.permutation(8)[: rng.integers(3, 6)] for _ in range(12)]
    utterances = [
        [
            (phone, word, phone_index == frame_index == 0)
            for word in rng.integers(12, size=6)
            for phone_index, phone in enumerate(pronunciations[word])
            for frame_index in range(rng.integers(6, 10))
        ]
        for _ in range(120)
    ]
    gold = RaggedArray.from_arrays(map(np.array, utterances))
    phones, words, word_starts = gold.values.T
    values = phone_means[phones] - phone_means.mean(axis=0) + rng.normal(0, 0.25, (len(phones), 6))
    frames = gold.with_values(values.astype(np.float32))
    return SyntheticCorpus(frames, phones, words, word_starts.astype(bool))


def make_speech(frames, landmark_interval):
    """Return `frames` as two speakers' speech, with a landmark every `landmark_interval` frames."""
    landmark_mask = frames.positions % landmark_interval == 0
    return Speech(frames, 0.01, np.arange(len(frames)) % 2, landmark_mask)


def fit_model(method, speech, scratch=None):
    scales = fit_feature_scales(speech.frames.values, 1)
    return method.fit_sample(speech, scales, make_fit_context(scratch=scratch))


@pytest.mark.parametrize("chain_length", [1, 2])
@pytest.mark.parametrize("seed", range(4))
def test_run_viterbi_matches_brute_force(chain_length, seed):
    rng, state_count = np.random.default_rng(seed), 2 * chain_length
    scores, bonuses = rng.normal(size=(5, state_count)), rng.normal(size=5)
    log_stay, log_leave = -rng.random(state_count), -rng.random(state_count)
    transition_scores = -rng.random((2, 2))

    def score_step(t, source, target, starts_unit):
        if starts_unit and source >= state_count - 2 and target < 2:
            return log_leave[source] + transition_scores[source % 2, target] + bonuses[t]
        if not starts_unit and target in (source, source + 2):
            return log_stay[source] if target == source else log_leave[source]
        return -np.inf

    def score_path(states, start_mask):
        partial_unit_count = int(states[0] >= 2) + int(states[4] < state_count - 2)
        steps = (score_step(t, states[t - 1], states[t], start_mask[t]) for t in range(1, 5))
        return scores[range(5), states].sum() - 10 * partial_unit_count + sum(steps)

    paths = product(product(range(state_count), repeat=5), product([True], *[[False, True]] * 4))
    states, start_mask = np.empty(5, np.int32), np.zeros(5, bool)
    arrays = (
        array.astype(np.float32) for array in (log_stay, log_leave, transition_scores, bonuses)
    )
    run_viterbi(scores.astype(np.float32), np.array([0, 5]), *arrays, states, start_mask)
    assert score_path(states, start_mask) == pytest.approx(max(score_path(*path) for path in paths))


def test_merge_units_merges_cooccurring_units():
    pairs = np.array([(0, 2)] * 9 + [(1, 3)] * 7 + [(0, 1), (4, 4), (4, 4)])
    classes = merge_units(np.arange(5), pairs, unit_count=6, class_count=3)
    assert classes[:5].tolist() == [0, 1, 0, 1, 2]


def test_mine_frame_pairs_matches_phones_within_and_between_speakers(synthetic_corpus):
    frames, phones, _, _ = synthetic_corpus
    speakers = np.arange(len(frames)) % 2
    pairs = mine_frame_pairs(frames, speakers, frame_shift=0.01, rng=np.random.default_rng(0))
    assert (phones[pairs[:, 0]] == phones[pairs[:, 1]]).mean() > 0.97
    is_cross_speaker = np.diff(speakers[frames.utterance_indices[pairs]]).any(axis=1)
    assert is_cross_speaker.mean() == pytest.approx(0.5, abs=0.05)


def test_surprise_is_higher_at_word_boundaries_than_at_phone_boundaries(synthetic_corpus):
    frames, phones, _, word_start_mask = synthetic_corpus
    model = fit_surprise(frames, frame_shift=0.01, rng=np.random.default_rng(0))
    cues = compute_surprise_cues(model, frames, frame_shift=0.01)
    scores = cues["short"] + 2 * cues["long"] + (cues["onset"] + cues["offset"]) / 3
    word_boundary_scores = scores[word_start_mask & (frames.positions > 0)]
    phone_boundary_scores = scores[(np.diff(phones, prepend=0) != 0) & ~word_start_mask]
    assert np.median(word_boundary_scores) > np.percentile(phone_boundary_scores, 90)


def test_merge_by_average_linkage_matches_scipy():
    rng = np.random.default_rng(0)
    means, sizes = normalize_l2(rng.normal(size=(60, 5))), rng.integers(1, 4, 60)
    expected = fcluster(linkage(np.repeat(means, sizes, 0), "average", "cosine"), 9, "maxclust")
    actual = np.repeat(merge_by_average_linkage(means, sizes, 9), sizes)
    assert adjusted_rand_score(expected, actual) == 1


@pytest.mark.parametrize(
    ("method", "landmark_interval", "tier"),
    [
        (PhoneLoop(PhoneLoopConfig(units=14, classes=8)), 8, "phones"),
        (Lexicon(LexiconConfig(classes=16, steps=60, rounds=1)), 30, "words"),
    ],
)
def test_method_recovers_synthetic_units_from_regular_landmarks(
    synthetic_corpus, method, landmark_interval, tier
):
    speech = make_speech(synthetic_corpus.frames, landmark_interval)
    starts, classes = method.decode_speech(fit_model(method, speech), speech)
    labels = np.repeat(classes, np.diff(starts, append=len(speech.landmark_mask)))
    assert adjusted_rand_score(getattr(synthetic_corpus, tier), labels) > 0.6


@pytest.mark.parametrize(
    ("method", "checkpoint_count"),
    [(PhoneLoop(PhoneLoopConfig(units=14, classes=8)), 7), (Lexicon(LexiconConfig(steps=20)), 6)],
)
def test_training_resumes_from_every_checkpoint_to_identical_model(
    synthetic_corpus, method, checkpoint_count
):
    speech = make_speech(synthetic_corpus.frames.select_utterances(np.arange(40)), 12)
    scratch = MemoryScratch()
    with patch.object(scratch, "save_arrays") as save_mock:
        expected = fit_model(method, speech, scratch).to_arrays()
    assert save_mock.call_count == checkpoint_count
    for saved_count in range(1, checkpoint_count + 1):
        scratch = MemoryScratch()
        for call in save_mock.call_args_list[:saved_count]:
            scratch.save_arrays(*call.args)
        with patch.object(scratch, "save_arrays") as resumed_save_mock:
            np.testing.assert_equal(fit_model(method, speech, scratch).to_arrays(), expected)
        assert resumed_save_mock.call_count == checkpoint_count - saved_count


@pytest.mark.parametrize(
    ("method", "keys"),
    [
        (
            PhoneLoop(PhoneLoopConfig()),
            "emphasis gaussians stay leave transitions classes durations",
        ),
        (
            Lexicon(LexiconConfig()),
            "standard emphasis layer_0 layer_1 layer_2 centre word_seconds sonority_axis change "
            f"{WEIGHT_KEYS} {SURPRISE_KEYS} embedding_mean embedding_axes means sizes classes",
        ),
    ],
    ids=["phoneloop", "lexicon"],
)
@pytest.mark.parametrize("pca_arrays", [{}, {"pca_mean": np.ones(5), "pca_axes": np.eye(5, 3)}])
def test_model_round_trips_through_stored_keys(method, keys, pca_arrays):
    speech = make_speech(make_random_frames(np.random.default_rng(0), [200], 3), 9)
    arrays = replace(fit_model(method, speech), **pca_arrays).to_arrays()
    assert set(arrays) == {*keys.split(), *pca_arrays}
    loaded_model = method.model_type.from_arrays(arrays)
    np.testing.assert_equal(loaded_model.to_arrays(), arrays)
    np.testing.assert_equal(loaded_model.pca_arrays, pca_arrays)


@pytest.mark.parametrize("lengths", [[1], [1, 1], [3, 40], [200]])
@pytest.mark.parametrize("method", [PhoneLoop(PhoneLoopConfig()), Lexicon(LexiconConfig())])
@pytest.mark.parametrize("scale", [0, 1])
def test_method_labels_every_frame_of_tiny_corpus(method, lengths, scale):
    frames = make_random_frames(np.random.default_rng(0), lengths, 3)
    speech = make_speech(frames.with_values(frames.values * scale), 9)
    model = fit_model(method, speech)
    starts, classes = method.decode_speech(model, speech)
    assert all(np.isfinite(array).all() for array in model.to_arrays().values())
    assert set(frames.offsets[:-1]) <= set(starts) and len(classes) == len(starts)
