"""The letter aligner, on frames drawn from a known model."""

from itertools import product

import numpy as np
import pytest

from segment.alignment.hmm import (
    IN_LETTER,
    IN_PAUSE,
    LETTER_START,
    WORD_START,
    align_transcripts,
    find_chain_path,
)
from segment.alignment.letters import join_graphemes, split_graphemes, split_letters
from segment.core.ragged import RaggedArray
from tests.helpers import expect_error


@pytest.mark.parametrize("seed", range(5))
def test_path_matches_exhaustive_search(seed):
    chain, frame_count, penalty = np.array([0, 1, 2, 0, 1, 0]), 7, 0.5
    densities = np.random.default_rng(seed).normal(size=(frame_count, 3))

    events = np.random.default_rng(seed + 9).normal(size=(frame_count, 4))

    def score_path(path):
        kinds = np.where(np.isin(path, [1, 4]), WORD_START, LETTER_START)
        kinds = np.where(np.diff(path, prepend=0), kinds, IN_LETTER)
        frames, kinds = np.arange(frame_count), np.where(chain[path], kinds, IN_PAUSE)
        return (densities[frames, chain[path]] + events[frames, kinds]).sum() - penalty * (
            3 in path
        )

    paths = (np.cumsum(steps) for steps in product(range(3), repeat=frame_count))
    valid_paths = [path for path in paths if {1, 2, 4} <= set(path) and path[-1] < len(chain)]
    actual = find_chain_path(densities, events, chain, np.zeros(frame_count, int), 1, penalty)
    assert actual.tolist() == list(max(valid_paths, key=score_path))


def test_flat_start_recovers_word_times_and_exposes_wrong_transcript():
    rng, alphabet = np.random.default_rng(0), list("aŋβдこ")
    means = dict(zip(["", *alphabet], 3 * np.eye(6), strict=True))
    transcripts, utterances, expected_spans = [], [], []
    for _ in range(60):
        letters, labels, spans = np.tile(rng.permutation(alphabet), 2).tolist(), [], []
        transcripts.append([letters[:2], letters[2:6], letters[6:9]])
        for word in transcripts[-1]:
            labels += [""] * rng.choice([0, 12])
            start = len(labels)
            labels += [letter for letter in word for _ in range(rng.integers(4, 12))]
            spans.append((start, len(labels)))
        expected_spans.append(spans)
        utterances.append(np.array([means[label] for label in labels]))
    frames = RaggedArray.from_arrays(utterances)
    pause_mask = frames.values[:, 0] > 0
    frames = frames.with_values(frames.values + rng.normal(scale=0.5, size=frames.values.shape))
    transcripts[-3:] = [[word[::-1] for word in transcripts[-3]], [], [alphabet * 50]]
    *alignments, wrong, empty, too_long = align_transcripts(frames, transcripts, pause_mask)
    errors = np.array([each.word_spans for each in alignments]) - expected_spans[:-3]
    assert np.mean(np.abs(errors) <= 1) > 0.97
    assert all(len(each.letter_spans) == 9 for each in alignments)
    assert wrong.misfit > 2 * max(each.misfit for each in alignments)
    assert wrong.misfit > wrong.chance_misfit / 2 > 2 * max(each.misfit for each in alignments)
    assert empty is None and too_long is None


def test_band_follows_a_path_through_more_states_than_its_width():
    rng = np.random.default_rng(0)
    chain = np.r_[0, np.tile([1, 2, 3], 700), 0]
    expected = np.repeat(np.arange(1, 2101), np.r_[np.full(400, 4), rng.integers(1, 4, 1700)])
    densities = np.where(chain[expected, None] == np.arange(4), 0.0, -9.0)
    diagonal = np.linspace(1, 2100, len(expected)).astype(int)
    actual = find_chain_path(densities, np.zeros((len(expected), 4)), chain, diagonal, 3, 1.0)
    assert np.array_equal(actual, expected)


def test_transcripts_without_letters_are_rejected():
    frames = RaggedArray.from_arrays([np.zeros((5, 2))])
    with expect_error("no transcript"):
        align_transcripts(frames, [split_letters("[noise] ...")], np.zeros(5, bool))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ñandú", ["nandu"]),
        ("N\u0303andu\u0301", ["nandu"]),
        ("Да, ЙДИ!", ["да", "иди"]),
        ("किला", ["किला"]),
        ("“Tʰa\u02d0˥—ma35,ni³” {cough} 7", ["ta", "ma", "ni", "7"]),
        ("... [only a\ncomment] ?!", []),
    ],
)
def test_split_letters_reads_any_alphabet(text, expected):
    assert ["".join(word) for word in split_letters(text)] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Nga\u0301, l\u2019ɛ́ m' a-bo.", "Ngá l'ɛ́ m' a-bo"),
        ("he said \u2018no way\u2019 (twice)", "he said no way"),
        ("'quoted line'", "quoted line"),
        ("\u02bbāina tʰa\u02d0˥ 한글", "\u02bbāina tʰa\u02d0˥ 한글"),
    ],
)
def test_graphemes_keep_the_written_words(text, expected):
    assert " ".join(map(join_graphemes, split_graphemes(text))) == expected
