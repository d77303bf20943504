"""Word token scores, which compare the times of fragments with those of gold words."""

import numpy as np

from segment.core.arrays import IntArray
from segment.core.intervals import Intervals
from segment.numerics.jit import jit_kernel
from segment.scoring.boundaries import encode_microseconds
from segment.scoring.ratios import Scores, compute_precision_recall

_TOLERANCE_MICROSECONDS = 50_000


def compute_word_token_scores(fragments: Intervals, words: Intervals) -> Scores:
    """Match `fragments` one to one with `words` whose start and end are both within 50 ms.

    `words` must be sorted, hold no silence, and have the recording indices of `fragments`.
    """
    starts, word_starts = (encode_microseconds(t.recordings, t.starts) for t in (fragments, words))
    ends, word_ends = (encode_microseconds(t.recordings, t.ends) for t in (fragments, words))
    first_rows = np.searchsorted(word_starts, starts - _TOLERANCE_MICROSECONDS)
    stop_rows = np.searchsorted(word_starts, starts + _TOLERANCE_MICROSECONDS, "right")
    hit_count = _count_matches(first_rows, stop_rows, ends, word_ends)
    return compute_precision_recall("word_token", hit_count, len(fragments), len(words))


@jit_kernel
def _count_matches(
    first_rows: IntArray, stop_rows: IntArray, ends: IntArray, word_ends: IntArray
) -> int:
    """Match each fragment to the first free word of ``first_rows:stop_rows`` whose end is near.

    Fragments take their turns in the order of their last candidates. This gives a maximum matching
    where words do not overlap, because a fragment's candidates are then consecutive.
    """
    last_rows = stop_rows - 1
    for i in range(len(ends)):
        while (
            last_rows[i] >= first_rows[i]
            and abs(word_ends[last_rows[i]] - ends[i]) > _TOLERANCE_MICROSECONDS
        ):
            last_rows[i] -= 1
    fragment_rows = np.flatnonzero(last_rows >= first_rows)
    is_matched = np.zeros(len(word_ends), np.bool_)
    for i in fragment_rows[np.argsort(last_rows[fragment_rows], kind="mergesort")]:
        for row in range(first_rows[i], last_rows[i] + 1):
            if not is_matched[row] and abs(word_ends[row] - ends[i]) <= _TOLERANCE_MICROSECONDS:
                is_matched[row] = True
                break
    return int(is_matched.sum())
