"""Mining of aligned frame pairs from short segments that are spoken more than once.

Candidate segments start and end at peaks of the spectral change rate. Each is paired with its
nearest neighbours, and the most similar pairs are aligned by DTW.
"""

from itertools import product
from typing import Any

import numpy as np

from segment.boundariness.distances import compute_change_scores
from segment.core.arrays import BoolArray, FloatArray, IntArray, normalize_l2
from segment.core.parallel import map_threads
from segment.core.ragged import RaggedArray
from segment.core.timing import convert_seconds_to_frames
from segment.features.context import pool_segments
from segment.numerics.dtw import find_dtw_path
from segment.numerics.jit import jit_kernel
from segment.numerics.pca import fit_pca
from segment.numerics.peaks import find_peak_mask
from segment.segmentation.neighbours import (
    INDEX_DIMENSION,
    create_window_index,
    find_neighbours,
    project_windows,
)

_SEGMENT_SECONDS = 0.32  # the target length; a segment may be 0.7 to 1.5 times as long
_PART_COUNT = 6
_NEIGHBOUR_COUNT = 2
_KEEP_FRACTION = 0.35  # of the segment pairs: twice this by embedding, then half of those by DTW
_WARP_PENALTY = 0.1


def mine_frame_pairs(
    frames: RaggedArray, speakers: IntArray, *, frame_shift: float, rng: np.random.Generator
) -> IntArray:
    """Find pairs of frames that are aligned in two similar segments.

    A segment's nearest neighbour is nearly always from the same speaker. So the speakers are split
    into two groups, and as many pairs are taken between the groups as within them.

    Parameters
    ----------
    frames : shape (n_frames, n_dims)
    speakers : shape (n_utterances,)
        Speaker index of each utterance.
    frame_shift
        Seconds between frames.

    Returns
    -------
    pairs : shape (n_pairs, 2)
        Indices into ``frames.values``.
    """
    segment_frames = convert_seconds_to_frames(_SEGMENT_SECONDS, frame_shift)
    starts, ends = _find_candidate_segments(frames, segment_frames, frame_shift)
    if len(starts) < 2:
        return np.zeros((0, 2), np.int32)
    step = 1 + len(starts) // 20_000
    mean, axes = fit_pca(
        pool_segments(frames.values, starts[::step], ends[::step], part_count=_PART_COUNT),
        component_count=INDEX_DIMENSION,
    )
    embeddings = project_windows(
        pool_segments(frames.values, starts, ends, part_count=_PART_COUNT), mean, axes
    )
    group_ids = _split_speakers(speakers[frames.utterance_indices[starts]])
    groups = [members for group in (0, 1) if len(members := np.flatnonzero(group_ids == group))]
    search_indexes = [
        create_window_index(embeddings[members[::2]], expected_count=len(members), rng=rng)
        for members in groups
    ]
    unit_frames = normalize_l2(frames.values)

    def fill_index(group: int) -> None:
        search_indexes[group].add_with_ids(embeddings[groups[group]], starts[groups[group]])

    def search_index(task: tuple[IntArray, Any]) -> IntArray:
        query_indices, index = task
        start_pairs = find_neighbours(
            index,
            starts[query_indices],
            embeddings[query_indices],
            neighbour_count=_NEIGHBOUR_COUNT,
            min_distance=segment_frames,
            stride=segment_frames,
        )
        left, right = np.searchsorted(starts, start_pairs)
        cosines = np.einsum("ij,ij->i", embeddings[left], embeddings[right])
        matches = np.stack([starts[left], ends[left], starts[right], ends[right]], axis=1)
        frame_pairs, path_lengths, similarities = _align_matches(
            unit_frames, matches[_select_top_fraction(cosines, 2 * _KEEP_FRACTION)]
        )
        return frame_pairs[np.repeat(_select_top_fraction(similarities, 0.5), path_lengths)]

    map_threads(fill_index, range(len(groups)))
    return np.concatenate(map_threads(search_index, list(product(groups, search_indexes))))


def _find_candidate_segments(
    frames: RaggedArray, target_frames: int, frame_shift: float
) -> tuple[IntArray, IntArray]:
    """Pair each boundary with the one nearest to `target_frames` later; return starts and ends."""
    scores = compute_change_scores(frames, width=convert_seconds_to_frames(0.03, frame_shift))
    spacing = convert_seconds_to_frames(0.02, frame_shift)
    peak_mask = find_peak_mask(scores, prominence=0.08, edge=spacing, spacing=spacing)
    starts = np.flatnonzero(peak_mask | (frames.positions == 0))
    boundaries = np.append(starts, len(frames.values))
    end_indices = np.searchsorted((boundaries[:-1] + boundaries[1:]) / 2, starts + target_frames)
    ends = np.minimum(boundaries[end_indices], frames.offsets[frames.utterance_indices[starts] + 1])
    keep_mask = (ends - starts >= 0.7 * target_frames) & (ends - starts <= 1.5 * target_frames)
    return starts[keep_mask], ends[keep_mask]


def _split_speakers(segment_speakers: IntArray) -> IntArray:
    """Return each segment's group, 0 or 1.

    Speakers are assigned, in descending order of segment count, to the group with fewer segments.
    """
    segment_counts, group_sizes = np.bincount(segment_speakers), [0, 0]
    speaker_groups = np.zeros(len(segment_counts), np.int64)
    for speaker in np.argsort(-segment_counts, kind="stable"):
        speaker_groups[speaker] = group_sizes[1] < group_sizes[0]
        group_sizes[speaker_groups[speaker]] += segment_counts[speaker]
    return speaker_groups[segment_speakers]


def _select_top_fraction(scores: FloatArray, fraction: float) -> BoolArray:
    return scores >= np.quantile(scores, 1 - fraction) if len(scores) else np.zeros(0, bool)


@jit_kernel
def _align_matches(
    unit_frames: FloatArray, matches: IntArray
) -> tuple[IntArray, IntArray, FloatArray]:
    """Align the two segments of each (start, end, start, end) row of `matches` by DTW.

    Returns
    -------
    frame_pairs : shape (n_pairs, 2)
        Rows of `unit_frames` along all paths, concatenated.
    path_lengths, similarities : shape (n_matches,)
        The number of pairs on each path, and their mean cosine.
    """
    capacity = 0
    for i in range(len(matches)):
        capacity += matches[i, 1] - matches[i, 0] + matches[i, 3] - matches[i, 2]
    frame_pairs, pair_count = np.empty((capacity, 2), np.int32), 0
    path_lengths = np.empty(len(matches), np.int64)
    similarities = np.zeros(len(matches), np.float32)
    for i in range(len(matches)):
        left_start, right_start = matches[i, 0], matches[i, 2]
        cosines = (
            unit_frames[left_start : matches[i, 1]] @ unit_frames[right_start : matches[i, 3]].T
        )
        path = find_dtw_path(cosines, _WARP_PENALTY)
        path_lengths[i] = len(path)
        for step in range(len(path)):
            frame_pairs[pair_count, 0] = left_start + path[step, 0]
            frame_pairs[pair_count, 1] = right_start + path[step, 1]
            similarities[i] += cosines[path[step, 0], path[step, 1]] / len(path)
            pair_count += 1
    return frame_pairs[:pair_count], path_lengths, similarities
