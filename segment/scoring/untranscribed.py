"""Scoring only the speech that has no transcript, and the letter error rate of spelled tokens."""

import numpy as np

from segment.alignment.letters import split_letters
from segment.core.arrays import Array
from segment.core.intervals import Intervals, encode_time_keys
from segment.core.ragged import RaggedArray
from segment.numerics.edit_distance import count_edits
from segment.scoring.gold import remove_silence
from segment.scoring.ratios import compute_ratio


def find_transcribed_spans(transcripts: Intervals, utterances: Intervals) -> Intervals:
    """Return the union of `transcripts` and the `utterances` that they overlap."""
    spans = transcripts.sort_rows().merge_overlaps()
    first_rows, end_rows = spans.find_overlapping_rows(utterances)
    touched = utterances.select_rows(first_rows < end_rows)
    rows = ((*row[:3], "") for table in (spans, touched) for row in table.to_rows())
    return Intervals.from_rows(rows).sort_rows().merge_overlaps()


def remove_spans(table: Intervals, spans: Intervals) -> Intervals:
    """Drop the rows of `table` whose midpoints lie in `spans`, and the recordings that keep none."""
    spans = spans.select_recordings(table.recording_names)
    table = table.select_rows(spans.find_covering_rows(_encode_midpoints(table)) < 0)
    return table.select_recordings([table.recording_names[i] for i in np.unique(table.recordings)])


def compute_letter_error_rate(words: Intervals, gold: Intervals, speech: Intervals) -> float | None:
    """Return the edit distance between the labels of `words` and of `gold`, per letter of `gold`.

    Spaces, case, punctuation and marks do not count. The texts are compared in each span of `speech`,
    in the recordings that `gold` covers.
    """
    names = gold.recording_names
    speech = speech.select_recordings(names).sort_rows().merge_overlaps()
    # A word belongs to the span whose neighbourhood, up to the middle of each pause, contains it.
    is_first = np.diff(speech.recordings, prepend=-1) != 0
    edges = np.where(is_first, -1, (speech.starts + np.roll(speech.ends, 1)) / 2)

    def group_letters(table: Intervals) -> RaggedArray:
        table = table.select_recordings(names).sort_rows()
        texts = ["".join(map("".join, split_letters(name))) for name in table.label_names] or [""]
        letters = RaggedArray.from_arrays(
            np.array(list(map(ord, each)), np.int64) for each in texts
        )
        letters = letters.select_utterances(table.labels)
        groups = np.searchsorted(
            encode_time_keys(speech.recordings, edges), _encode_midpoints(table)
        )
        return RaggedArray.from_groups(
            letters.values, groups[letters.utterance_indices], len(edges) + 1
        )

    expected = group_letters(remove_silence(gold))
    return compute_ratio(count_edits(group_letters(words), expected), len(expected.values))


def _encode_midpoints(table: Intervals) -> Array:
    return encode_time_keys(table.recordings, (table.starts + table.ends) / 2)
