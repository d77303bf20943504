"""Set operations on the time spans of one recording."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence

import numpy as np

from segment.core.arrays import FloatArray

Span = tuple[float, float]
"""A start and an end, in seconds."""

# Annotators and VAD disagree about the edges of a turn by up to this much.
_MIN_REMAINDER_SECONDS = 0.3
_ADJACENCY_SECONDS = 0.2


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """Sort `spans`, and merge those that overlap. Spans that only touch stay separate."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def sum_durations(spans: Iterable[Span]) -> float:
    """Return the total seconds of `spans`."""
    return sum(end - start for start, end in spans)


def measure_overlaps(spans: Sequence[Span], covering_spans: Iterable[Span]) -> FloatArray:
    """Return, for each of `spans`, the seconds of it that `covering_spans` cover."""
    edges = np.array(merge_spans(covering_spans)).ravel()
    if not len(edges):
        return np.zeros(len(spans))
    increments = np.diff(edges, prepend=edges[0])
    increments[::2] = 0  # the gaps
    covered_seconds = np.interp(np.reshape(spans, (-1, 2)), edges, increments.cumsum())
    return np.asarray(covered_seconds[:, 1] - covered_seconds[:, 0])


def subtract_spans(spans: Iterable[Span], covering_spans: Iterable[Span]) -> list[Span]:
    """Return the parts of `spans` outside `covering_spans`, except short ones next to those."""
    covered = merge_spans(covering_spans)
    gap_starts = [-math.inf, *(end for _, end in covered)]
    gap_ends = [*(start for start, _ in covered), math.inf]
    remainders = []
    for span_start, span_end in spans:
        for gap in range(bisect_right(gap_ends, span_start), bisect_left(gap_starts, span_end)):
            start, end = max(span_start, gap_starts[gap]), min(span_end, gap_ends[gap])
            distance = min(start - gap_starts[gap], gap_ends[gap] - end)
            if end - start >= _MIN_REMAINDER_SECONDS or distance >= _ADJACENCY_SECONDS:
                remainders.append((start, end))
    return remainders
