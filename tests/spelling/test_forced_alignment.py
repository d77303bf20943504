"""Locating and aligning transcripts, on frames drawn from a known model."""

import numpy as np

from segment.core.intervals import Intervals
from segment.core.ragged import RaggedArray
from segment.core.transcripts import TranscriptSpan
from segment.spelling.forced_alignment import align_located_transcripts, locate_transcripts
from segment.spelling.letter_table import count_steps

ALPHABET = "aŋβдεkmo"


def locate_spans(spans, utterance_rows):
    utterances = Intervals.from_rows((*row, "") for row in utterance_rows)
    transcripts = [TranscriptSpan(*span, "x", "") for span in spans]
    located = locate_transcripts(
        transcripts, utterances, count_steps(utterances.ends - utterances.starts)
    )
    return [np.column_stack(each).tolist() for each in located]


def make_corpus(rng, recording_count):
    """Return recordings of one utterance each, their steps, and each one's (start, end, word) rows."""
    utterances, recordings = [], {}
    for index in range(recording_count):
        labels, recordings[f"r{index:02d}"] = [], (rows := [])
        for _ in range(6):
            letters, start = rng.permutation(len(ALPHABET))[:3], len(labels)
            labels += np.repeat(letters, 2 * rng.integers(3, 7, 3)).tolist()
            rows.append((start / 100, len(labels) / 100, "".join(ALPHABET[i] for i in letters)))
        utterances.append(
            3 * np.eye(len(ALPHABET))[labels] + rng.normal(0, 0.5, (len(labels), len(ALPHABET)))
        )
    table = Intervals.from_rows((key, 0, rows[-1][1], "") for key, rows in recordings.items())
    return table, RaggedArray.from_arrays(utterances), recordings


def align_spans(transcripts, table, steps):
    located = locate_transcripts(transcripts, table, steps.lengths)
    return align_located_transcripts(transcripts, located, steps, None)


def test_transcripts_take_the_parts_of_utterances_that_they_cover():
    utterances = [("a", 0, 1), ("a", 2, 3), ("b", 0, 4), ("b", 5, 6)]
    spans = [("a", 0, np.inf), ("b", 0, 1.5), ("b", 1.4, 5.05), ("b", 4.2, 4.8), ("c", 0, 1)]
    expected = [[[0, 0, 100], [1, 0, 100]], [[2, 0, 150]], [[2, 150, 400]], [], []]
    assert locate_spans(spans, utterances) == expected


def test_overlapping_speakers_keep_their_own_utterances():
    utterances = [("a", 0, 5), ("a", 1, 2), ("a", 4, 8)]
    assert locate_spans(utterances, utterances) == [[[0, 0, 500]], [[1, 0, 100]], [[2, 0, 400]]]


def test_shifted_and_overlong_lines_are_left_out_and_the_others_aligned():
    table, steps, recordings = make_corpus(np.random.default_rng(0), 40)
    texts = [" ".join(row[2] for row in rows) for rows in recordings.values()]
    texts[5], texts[6], texts[9] = texts[6], texts[7], "moka " * 40
    transcripts = [
        TranscriptSpan(key, 0, np.inf, text, "")
        for key, text in zip(recordings, texts, strict=True)
    ]
    aligned = align_spans(transcripts, table, steps)
    assert sorted(aligned.rejections) == [5, 6, 9]
    assert "too many letters" in aligned.rejections[9]
    expected = [
        row for i, rows in enumerate(recordings.values()) if i not in (5, 6, 9) for row in rows
    ]
    letters = aligned.letters
    assert list(map(aligned.orthography.format_word, letters.words)) == [row[2] for row in expected]
    errors = letters.starts[letters.is_word_start] - [100 * row[0] for row in expected]
    assert np.mean(np.abs(errors) < 3.5) > 0.85


def test_word_times_are_kept_even_for_a_word_too_short_for_its_letters():
    table, steps, recordings = make_corpus(np.random.default_rng(1), 10)
    transcripts = [
        TranscriptSpan(key, *row, "", True) for key, rows in recordings.items() for row in rows
    ]
    transcripts[2] = transcripts[2]._replace(
        text="".join(5 * letter for letter in transcripts[2].text)
    )
    aligned = align_spans(transcripts, table, steps)
    assert not aligned.rejections
    starts = aligned.letters.starts[aligned.letters.is_word_start]
    assert np.allclose(starts, [100 * each.start for each in transcripts])
