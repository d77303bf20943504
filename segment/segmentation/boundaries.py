"""Boundaries from boundariness: a threshold for a target mean segment length.

Boundaries are frame indices. Those of an utterance of n frames begin with 0 and end with n.
"""

from collections.abc import Iterable

import numpy as np

from segment.core.arrays import Array, BoolArray, compute_offsets
from segment.core.ragged import RaggedArray

_UNREACHABLE_RANK = np.uint64(2**64 - 1)


def rank_scores(scores: RaggedArray, eligible_mask: BoolArray, rng: np.random.Generator) -> Array:
    """Map `scores` to integer sort keys that preserve their order and break ties at random.

    Returns
    -------
    ranks : shape (n_frames,), uint64
        Comparable across shards; 0 where `eligible_mask` is false.
    """
    bits = (scores.values.astype(np.float32) + np.float32(0)).view(np.uint32)  # -0 becomes 0
    sortable_bits = np.where(bits >> 31, ~bits, bits | 0x80000000).astype(np.uint64)
    tie_breakers = rng.integers(1 << 32, size=len(bits), dtype=np.uint64)
    return np.where(eligible_mask, sortable_bits << np.uint64(32) | tie_breakers, np.uint64(0))


def find_rank_threshold(
    shard_ranks: Iterable[Array], *, frame_count: int, utterance_count: int, mean_length: float
) -> Array:
    """Find the minimum rank of a boundary that gives a target mean segment length.

    The threshold gives exactly ``ceil(frame_count / mean_length)`` segments, if enough frames are
    eligible (Duran et al. 2011, section 3.4). Only the highest ranks so far are held in memory.

    Parameters
    ----------
    shard_ranks
        The result of `rank_scores` for each shard.
    frame_count, utterance_count
        Totals over all shards.
    mean_length
        Target mean segment length, in frames.

    Returns
    -------
    threshold : shape (), uint64
    """
    boundary_count = int(np.ceil(frame_count / mean_length - 1e-9)) - utterance_count
    if boundary_count <= 0:
        return np.array(_UNREACHABLE_RANK)
    candidates, lower_bound = [np.zeros(0, np.uint64)], np.uint64(0)
    for ranks in shard_ranks:
        candidates.append(ranks[ranks > lower_bound])
        if sum(map(len, candidates)) > 2 * boundary_count:
            candidates = [
                np.partition(np.concatenate(candidates), -boundary_count)[-boundary_count:]
            ]
            lower_bound = candidates[0][0]
    top_ranks = np.sort(np.concatenate(candidates))[-boundary_count:]
    return np.array(top_ranks.min(initial=_UNREACHABLE_RANK))


def convert_mask_to_boundaries(boundary_mask: RaggedArray) -> RaggedArray:
    """Return the indices where `boundary_mask` is true, plus each utterance's start and end."""
    extended_mask = RaggedArray(
        np.insert(boundary_mask.values, boundary_mask.offsets[1:], True),
        compute_offsets(boundary_mask.lengths + 1),
    )
    extended_mask.values[extended_mask.offsets[:-1]] = True
    rows = np.flatnonzero(extended_mask.values)
    return RaggedArray(
        extended_mask.positions[rows].astype(np.int32), np.searchsorted(rows, extended_mask.offsets)
    )


def convert_boundaries_to_segments(boundaries: RaggedArray) -> RaggedArray:
    """Return the (start, end) between consecutive `boundaries`, with shape (n_segments, 2)."""
    starts = np.delete(boundaries.values, boundaries.offsets[1:] - 1)
    ends = np.delete(boundaries.values, boundaries.offsets[:-1])
    return RaggedArray(np.stack([starts, ends], axis=1), compute_offsets(boundaries.lengths - 1))


def filter_segment_lengths(
    boundaries: RaggedArray, *, min_frames: float, max_frames: float
) -> RaggedArray:
    """Apply the length filter of Duran et al. (2011) to the segments between `boundaries`.

    Returns
    -------
    keep_mask : shape (n_segments,)
        True for lengths from `min_frames` to `max_frames`, inclusive.
    """
    segments = convert_boundaries_to_segments(boundaries)
    lengths = segments.values[:, 1] - segments.values[:, 0]
    return segments.with_values((lengths >= min_frames - 1e-9) & (lengths <= max_frames + 1e-9))
