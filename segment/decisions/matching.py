"""Relating decided spans to the tokens at the same times."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from segment.core.arrays import BoolArray, FloatArray, IntArray, concatenate_ranges
from segment.core.intervals import MIN_OVERLAP_SECONDS, Intervals
from segment.decisions.records import RecordingLookup, Span

MIN_MATCH = 0.5
"""The intersection over union above which a span and a token are the same token."""


class Overlaps(NamedTuple):
    """Pairs of a query and a token row that overlap, with their intersection over union."""

    queries: IntArray
    rows: IntArray
    matches: FloatArray


class TokenIndex:
    """Queries by time on sorted `tokens`, which may overlap. They cost nothing for other tokens."""

    def __init__(self, tokens: Intervals) -> None:
        self.tokens = tokens
        self._max_end_keys = np.maximum.accumulate(tokens.end_keys)

    def find_overlaps(self, spans: Intervals) -> Overlaps:
        """Return the pairs of `spans` and tokens, sorted by span and row."""
        tokens = self.tokens
        first_rows = np.searchsorted(self._max_end_keys, spans.start_keys, "right")
        end_rows = np.maximum(np.searchsorted(tokens.start_keys, spans.end_keys), first_rows)
        rows = concatenate_ranges(first_rows, end_rows)
        queries = np.repeat(np.arange(len(spans)), end_rows - first_rows)
        starts = np.sort([tokens.starts[rows], spans.starts[queries]], axis=0)
        ends = np.sort([tokens.ends[rows], spans.ends[queries]], axis=0)
        seconds = ends[0] - starts[1]
        mask = seconds > MIN_OVERLAP_SECONDS
        return Overlaps(queries[mask], rows[mask], (seconds / (ends[1] - starts[0]))[mask])

    def match_spans(self, spans: Intervals, min_match: float = MIN_MATCH) -> IntArray:
        """Return the row of the token that is most like each of `spans`, or -1 below `min_match`."""
        queries, rows, matches = self.find_overlaps(spans)
        order = np.argsort(matches, kind="stable")
        order = order[matches[order] > min_match]
        best_rows = np.full(len(spans), -1)
        best_rows[queries[order]] = rows[order]
        return best_rows

    def trim_tokens(self, spans: Intervals) -> tuple[IntArray, FloatArray, FloatArray, BoolArray]:
        """Shorten the tokens that `spans` displace. Return their rows, new times, and whether they remain.

        A span replaces the token that is most like it, and any that it covers by half. A token that
        overlapped the replaced one already is another speaker's, or another match, and is left alone.
        """
        tokens, (queries, rows, _) = self.tokens, self.find_overlaps(spans)
        best_rows = self.match_spans(spans, 0)[queries]
        shared_seconds = np.minimum(tokens.ends[rows], tokens.ends[best_rows]) - np.maximum(
            tokens.starts[rows], tokens.starts[best_rows]
        )
        mask = (rows == best_rows) | (shared_seconds <= MIN_OVERLAP_SECONDS)
        rows, pair_indices = np.unique(rows[mask], return_inverse=True)
        span_starts, span_ends = spans.starts[queries[mask]], spans.ends[queries[mask]]
        starts, ends = tokens.starts[rows], tokens.ends[rows]
        durations = ends - starts
        is_before = span_starts + span_ends < (starts + ends)[pair_indices]
        np.maximum.at(starts, pair_indices[is_before], span_ends[is_before])
        np.minimum.at(ends, pair_indices[~is_before], span_starts[~is_before])
        return rows, starts, ends, 2 * (ends - starts) > durations


def locate_spans(
    spans: Collection[Span], labels: Collection[int], lookup: RecordingLookup, like: Intervals
) -> tuple[Intervals, BoolArray]:
    """Return those `spans` that lie in the recordings of `lookup` and `like`, and their mask."""
    recordings = np.array([lookup.find_index(span.recording) for span in spans], np.int64)
    starts, ends = (np.array([span[column] for span in spans], float) for column in (1, 2))
    table = Intervals(
        like.recording_names, recordings, starts, ends, [], np.array(list(labels), np.int64)
    )
    return table.select_rows(recordings >= 0), recordings >= 0
