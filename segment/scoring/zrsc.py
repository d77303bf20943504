"""The metrics of the Zero Resource Speech Challenge's track 2, as in zerospeech-tde 2.0.3.

No list of fragment pairs is built. Gold tiers must be sorted and free of overlaps. Throughout,
the transcription of fragment ``i`` is the rows ``phone_starts[i]:phone_ends[i]`` of `phones`.
"""

import numpy as np

from segment.core.arrays import (
    Array,
    BoolArray,
    IntArray,
    compute_offsets,
    compute_row_ids,
    concatenate_ranges,
)
from segment.core.intervals import NOISE, SILENCE, Intervals
from segment.scoring.edits import compute_mean_edit_distance
from segment.scoring.ratios import Scores, compute_precision_recall, compute_ratio
from segment.scoring.strings import compute_string_ids, find_phone_ranges


def compute_zrsc_scores(fragments: Intervals, phones: Intervals, words: Intervals | None) -> Scores:
    """Compute NED, coverage and the grouping, boundary, token and type scores of `fragments`.

    `fragments` is labelled by class. All tables must have the same recording indices. Boundary,
    token and type scores need `words`, and count only the recordings that have rows in it.
    """
    phone_starts, phone_ends = find_phone_ranges(fragments, phones)
    has_phones = phone_starts < phone_ends
    fragments = fragments.select_rows(has_phones)
    phone_starts, phone_ends = phone_starts[has_phones], phone_ends[has_phones]
    scores = {
        "ned": _compute_ned(fragments, phone_starts, phone_ends, phones),
        "coverage": _compute_coverage(phone_starts, phone_ends, phones),
    }
    if words is not None:
        rows = np.flatnonzero(np.isin(fragments.recordings, words.recordings))
        words = words.select_rows(~words.match_labels(SILENCE))
        span_ids = compute_row_ids(
            fragments.recordings[rows], fragments.starts[rows], fragments.ends[rows]
        )
        rows = rows[np.unique(span_ids, return_index=True)[1]]
        scores |= _score_boundaries(
            phones.start_keys[phone_starts[rows]], phones.end_keys[phone_ends[rows] - 1], words
        )
        scores |= _score_tokens_and_types(
            fragments.select_rows(rows), phone_starts[rows], phone_ends[rows], phones, words
        )
    return scores | _score_grouping(fragments, phone_starts, phone_ends, phones)


def _compute_ned(
    fragments: Intervals, phone_starts: IntArray, phone_ends: IntArray, phones: Intervals
) -> float | None:
    """Return the NED of the transcriptions, with silence removed from them."""
    keep_mask = ~phones.match_labels(SILENCE)
    new_indices = compute_offsets(keep_mask)
    return compute_mean_edit_distance(
        phones.labels[keep_mask],
        new_indices[phone_starts],
        new_indices[phone_ends],
        fragments.labels,
    )


def _compute_coverage(
    phone_starts: IntArray, phone_ends: IntArray, phones: Intervals
) -> float | None:
    """Return the fraction of `phones`, excluding silence and noise, that is in a transcription."""
    start_counts = np.bincount(phone_starts, minlength=len(phones) + 1)
    end_counts = np.bincount(phone_ends, minlength=len(phones) + 1)
    is_covered = np.cumsum(start_counts - end_counts)[:-1] > 0
    is_speech = ~phones.match_labels(SILENCE, NOISE)
    return compute_ratio((is_covered & is_speech).sum(), is_speech.sum())


def _score_boundaries(start_keys: Array, end_keys: Array, words: Intervals) -> Scores:
    """Match the transcriptions' `start_keys` to word starts, and their `end_keys` to word ends."""

    def select_matches(keys: Array, gold_keys: Array) -> Array:
        return keys[np.searchsorted(gold_keys, keys) != np.searchsorted(gold_keys, keys, "right")]

    hit_count = _count_distinct(
        select_matches(start_keys, words.start_keys), select_matches(end_keys, words.end_keys)
    )
    hypothesis_count = _count_distinct(start_keys, end_keys)
    gold_count = _count_distinct(words.start_keys, words.end_keys)
    return compute_precision_recall("boundary", hit_count, hypothesis_count, gold_count)


def _score_tokens_and_types(
    fragments: Intervals,
    phone_starts: IntArray,
    phone_ends: IntArray,
    phones: Intervals,
    words: Intervals,
) -> Scores:
    """Count a fragment as a hit if it has the phones of the word that it covers most.

    Coverage is the fraction of the word's duration. Ties are resolved in favour of the earliest.
    """
    start_rows, end_rows = words.find_overlapping_rows(fragments)
    pair_counts = end_rows - start_rows  # a pair is a fragment and a word that overlap
    fragment_rows = np.repeat(np.arange(len(fragments)), pair_counts)
    word_rows = concatenate_ranges(start_rows, end_rows)
    word_starts, word_ends = words.starts[word_rows], words.ends[word_rows]
    overlaps = np.minimum(fragments.ends[fragment_rows], word_ends)
    overlaps = overlaps - np.maximum(fragments.starts[fragment_rows], word_starts)
    order = np.lexsort((-overlaps / (word_ends - word_starts), fragment_rows))
    best_pairs = order[compute_offsets(pair_counts)[:-1][pair_counts > 0]]
    fragment_rows, word_rows = fragment_rows[best_pairs], word_rows[best_pairs]
    word_phone_starts, word_phone_ends = phones.find_overlapping_rows(words)
    string_ids = compute_string_ids(
        phones.labels,
        np.append(phone_starts, word_phone_starts),
        np.append(phone_ends, word_phone_ends),
    )
    fragment_strings, word_strings = np.split(string_ids, [len(fragments)])
    hit_rows = word_rows[fragment_strings[fragment_rows] == word_strings[word_rows]]
    token_scores = compute_precision_recall(
        "token", _count_distinct(hit_rows), len(fragments), len(words)
    )
    hit_count, type_count = _count_distinct(word_strings[hit_rows]), _count_distinct(words.labels)
    # Hits are phone strings but types are spellings, so pronunciation variants could exceed them.
    type_scores = compute_precision_recall(
        "type", hit_count, _count_distinct(fragment_strings), type_count, min(hit_count, type_count)
    )
    return token_scores | type_scores


def _score_grouping(
    fragments: Intervals, phone_starts: IntArray, phone_ends: IntArray, phones: Intervals
) -> Scores:
    """Compare the fragments that share a class with those that share a transcription."""
    string_ids = compute_string_ids(phones.labels, phone_starts, phone_ends)
    # The official scorer identifies a fragment by its phones and their times, not its recording.
    fragment_ids = compute_string_ids(
        compute_row_ids(phones.starts, phones.ends, phones.labels), phone_starts, phone_ends
    )
    hypothesis_mask = np.bincount(fragments.labels)[fragments.labels] > 1
    gold_mask = _has_disjoint_group_member(fragments, string_ids)
    hit_mask = _has_disjoint_group_member(fragments, compute_row_ids(fragments.labels, string_ids))
    counts = (
        _count_distinct(fragment_ids[mask]) for mask in (hit_mask, hypothesis_mask, gold_mask)
    )
    return compute_precision_recall("grouping", *counts)


def _has_disjoint_group_member(fragments: Intervals, group_ids: IntArray) -> BoolArray:
    """Return the mask of the fragments whose group has a member that they do not overlap."""
    order = np.argsort(group_ids, kind="stable")
    group_starts = compute_offsets(np.bincount(group_ids))[:-1]
    latest_starts = np.maximum.reduceat(fragments.start_keys[order], group_starts)[group_ids]
    earliest_ends = np.minimum.reduceat(fragments.end_keys[order], group_starts)[group_ids]
    return (latest_starts >= fragments.end_keys) | (earliest_ends <= fragments.start_keys)


def _count_distinct(*arrays: Array) -> int:
    """Count the distinct values in the concatenation of `arrays`."""
    values = np.sort(np.concatenate(arrays), kind="stable")
    return int((values[1:] != values[:-1]).sum()) + bool(len(values))
