"""Leaving transcribed speech out of the scores, and the letter error rate."""

from segment.core.intervals import Intervals
from segment.scoring.untranscribed import (
    compute_letter_error_rate,
    find_transcribed_spans,
    remove_spans,
)

SPEECH = Intervals.from_rows([("a", 0, 2, ""), ("a", 4, 6, ""), ("b", 0, 2, "")])
GOLD = Intervals.from_rows(
    [("a", 0, 1, "Ngá"), ("a", 1, 2, "wa"), ("a", 4, 6, "mwana"), ("b", 0, 2, "lo")]
)


def test_whole_utterances_with_any_transcript_are_left_out():
    transcripts = Intervals.from_rows([("a", 0.2, 0.8, ""), ("b", 0, 9, "")])
    actual = remove_spans(GOLD, find_transcribed_spans(transcripts, SPEECH))
    assert (actual.recording_names, actual.to_rows()) == (["a"], [("a", 4, 6, "mwana")])


def test_letter_error_rate_ignores_spaces_case_and_marks():
    words = [("a", 0, 2, "ngawá"), ("a", 3.8, 5, "mwa"), ("a", 5, 6, "ndi"), ("c", 0, 1, "no gold")]
    # "mwandi" has two errors, and the two letters of "lo" are missing.
    assert compute_letter_error_rate(Intervals.from_rows(words), GOLD, SPEECH) == 4 / 12
