"""Strings of phones, represented as index ranges into one array of labels."""

import numpy as np

from segment.core.arrays import BoolArray, IntArray
from segment.core.intervals import Intervals


def compute_string_ids(labels: IntArray, starts: IntArray, ends: IntArray) -> IntArray:
    """Give each string ``labels[start:end]`` an id from 0, which only equal strings share."""
    string_ids = np.zeros(len(starts), np.int64)
    lengths, radix = ends - starts, int(labels.max(initial=0)) + 2
    active_rows, position = np.arange(len(starts)), 0
    while len(active_rows):
        # Append as many labels to each id as fit in 63 bits, then renumber the ids compactly.
        keys, capacity = string_ids[active_rows], 2**62 // (int(string_ids.max()) + 1)
        while capacity >= radix:
            indices = np.minimum(starts[active_rows] + position, len(labels) - 1)
            keys = keys * radix + np.where(position < lengths[active_rows], labels[indices] + 1, 0)
            capacity, position = capacity // radix, position + 1
        string_ids[active_rows] = string_ids.max() + 1 + np.unique(keys, return_inverse=True)[1]
        active_rows = active_rows[lengths[active_rows] > position]
    return np.unique(string_ids, return_inverse=True)[1]


def find_phone_ranges(fragments: Intervals, phones: Intervals) -> tuple[IntArray, IntArray]:
    """Find the rows of `phones` that transcribe each of `fragments`.

    A partly covered phone is included if the fragment covers 30 ms of it, or half of a phone that
    is shorter than 60 ms.

    Returns
    -------
    start_rows, end_rows : shape (n_fragments,)
        The end is exclusive. The transcription is empty if ``start_row >= end_row``.
    """

    def is_included(phone_rows: IntArray) -> BoolArray:
        starts, ends = phones.starts[phone_rows], phones.ends[phone_rows]
        overlaps = np.minimum(fragments.ends, ends) - np.maximum(fragments.starts, starts)
        # Exactly these comparisons reproduce the official scorer's rounding to milliseconds.
        return np.where(
            ends - starts > 0.0595, 1000 * overlaps >= 29.5, overlaps / (ends - starts) >= 0.5
        )

    start_rows, end_rows = phones.find_overlapping_rows(fragments)
    return (
        start_rows + ~is_included(np.minimum(start_rows, len(phones) - 1)),
        end_rows - ~is_included(end_rows - 1),
    )
