"""Boundary metrics with a tolerance in time."""

import math

import numpy as np

from segment.core.arrays import BoolArray, FloatArray, IntArray
from segment.core.intervals import Intervals
from segment.numerics.jit import jit_kernel
from segment.scoring.ratios import Scores, compute_precision_recall

# Times are integers, so that a distance of exactly 20 ms does not depend on floating-point error.
_TOLERANCE_MICROSECONDS = 20_000
_UTTERANCE_MARGIN_MICROSECONDS = 15_000


def encode_microseconds(recordings: IntArray, seconds: FloatArray) -> IntArray:
    """Convert times to microseconds, offset by ``recording << 40`` so that recordings never meet."""
    return (recordings.astype(np.int64) << 40) + np.rint(seconds * 1e6).astype(np.int64)


def find_inner_boundaries(tier: Intervals, speech: Intervals) -> IntArray:
    """Find the distinct boundaries of `tier` in `speech` that are over 15 ms from any row's edge.

    Returns
    -------
    boundaries : shape (n_boundaries,)
        Increasing results of `encode_microseconds`.
    """
    times = [encode_microseconds(tier.recordings, column) for column in (tier.starts, tier.ends)]
    boundaries = np.sort(np.concatenate(times), kind="stable")
    boundaries = boundaries[np.diff(boundaries, prepend=boundaries[:1] - 1) > 0]
    starts, ends = (
        np.sort(encode_microseconds(speech.recordings, column))
        for column in (speech.starts, speech.ends)
    )
    is_inside = np.searchsorted(starts, boundaries) > np.searchsorted(ends, boundaries)
    edges = np.sort(np.append(starts, ends))
    return boundaries[is_inside & ~_is_near(boundaries, edges, _UTTERANCE_MARGIN_MICROSECONDS)]


def compute_strict_scores(prefix: str, hypothesis: IntArray, gold: IntArray) -> Scores:
    """Return precision, recall, F-score and R-value for one-to-one matching within 20 ms.

    `hypothesis` and `gold` are results of `find_inner_boundaries`. Keys start with `prefix`.
    """
    return _compute_boundary_scores(prefix, _count_strict_hits(hypothesis, gold), hypothesis, gold)


def compute_lenient_scores(prefix: str, hypothesis: IntArray, gold: IntArray) -> Scores:
    """Score as `compute_strict_scores` does, but let one boundary match several.

    This is the lenient scheme of Strgar and Harwath (2022).
    """
    hit_count = _count_lenient_hits(hypothesis, gold)
    gold_hit_count = _count_lenient_hits(gold, hypothesis)
    return _compute_boundary_scores(prefix, hit_count, hypothesis, gold, gold_hit_count)


def _compute_boundary_scores(
    prefix: str,
    hit_count: int,
    hypothesis: IntArray,
    gold: IntArray,
    gold_hit_count: int | None = None,
) -> Scores:
    scores = compute_precision_recall(prefix, hit_count, len(hypothesis), len(gold), gold_hit_count)
    recall, r_value = scores[f"{prefix}_recall"], None
    if recall is not None:
        over_segmentation = len(hypothesis) / len(gold) - 1
        r1 = math.hypot(1 - recall, over_segmentation)
        r2 = abs(recall - 1 - over_segmentation) / math.sqrt(2)
        r_value = 1 - (r1 + r2) / 2
    return scores | {f"{prefix}_rvalue": r_value}


def _count_lenient_hits(queries: IntArray, targets: IntArray) -> int:
    return int(_is_near(queries, targets, _TOLERANCE_MICROSECONDS).sum())


def _is_near(queries: IntArray, targets: IntArray, tolerance: int) -> BoolArray:
    """Return the mask of the `queries` that have one of the sorted `targets` within `tolerance`."""
    starts = np.searchsorted(targets, queries - tolerance)
    return starts < np.searchsorted(targets, queries + tolerance, "right")


@jit_kernel
def _count_strict_hits(hypothesis: IntArray, gold: IntArray) -> int:
    """Match each hypothesis boundary to the earliest unmatched gold one within the tolerance."""
    hit_count = gold_index = 0
    for time in hypothesis:
        while gold_index < len(gold) and gold[gold_index] < time - _TOLERANCE_MICROSECONDS:
            gold_index += 1
        if gold_index < len(gold) and gold[gold_index] <= time + _TOLERANCE_MICROSECONDS:
            hit_count += 1
            gold_index += 1
    return hit_count
