"""Query-by-example search with subsequence dynamic time warping."""

from itertools import pairwise

import numpy as np

from segment.core.arrays import BoolArray, FloatArray, IntArray, normalize_l2
from segment.core.parallel import map_threads
from segment.core.ragged import RaggedArray
from segment.numerics.jit import jit_fastmath_kernel

_BLOCK_FRAMES = 4096
_UTTERANCES_PER_TASK = 256
_STEP_PENALTY = np.float32(0.05)  # for each step that is not diagonal


def find_subsequence_matches(
    query: FloatArray, unit_frames: RaggedArray, *, match_count: int
) -> tuple[IntArray, IntArray, FloatArray]:
    """Find the `match_count` best non-overlapping matches of `query`, best first.

    A match lies within one utterance, and is from half to twice as long as the query.

    Parameters
    ----------
    query : shape (n_query_frames, n_dimensions)
    unit_frames : values of shape (n_frames, n_dimensions)
        The L2-normalised frames to search.

    Returns
    -------
    starts, ends : shape (n_matches,)
        Row indices into ``unit_frames.values``; the ends are exclusive.
    scores : shape (n_matches,)
        The mean cosine similarity of the query's frames to their aligned frames, less penalties.
    """
    query_length, frame_count = len(query), len(unit_frames.values)
    query_columns = np.ascontiguousarray(normalize_l2(query).T, np.float32)
    is_utterance_start = np.zeros(frame_count + 1, bool)
    is_utterance_start[unit_frames.offsets] = True
    # The total and the length in frames of the best match that ends at each frame.
    match_totals, match_lengths = np.empty((2, frame_count), np.float32)

    def align_range(frame_range: tuple[int, int]) -> None:
        path_totals, path_lengths = np.full((2, 3, query_length), -np.inf, np.float32)
        for block_start in range(*frame_range, _BLOCK_FRAMES):
            block = slice(block_start, min(block_start + _BLOCK_FRAMES, frame_range[1]))
            _extend_paths(
                np.asarray(unit_frames.values[block]) @ query_columns,
                is_utterance_start[block],
                block_start,
                path_totals,
                path_lengths,
                match_totals[block],
                match_lengths[block],
            )

    task_offsets = [*unit_frames.offsets[:-1:_UTTERANCES_PER_TASK].tolist(), frame_count]
    map_threads(align_range, list(pairwise(task_offsets)))
    # A selected match suppresses at most 4 * query_length other end frames.
    candidate_count = min(match_count * (4 * query_length + 1), frame_count)
    candidates = np.argpartition(-match_totals, candidate_count - 1)[:candidate_count]
    is_matched = np.zeros(frame_count, bool)
    matches: list[tuple[int, int]] = []
    for last_frame in candidates[np.lexsort((candidates, -match_totals[candidates]))].tolist():
        if len(matches) == match_count or match_totals[last_frame] == -np.inf:
            break
        end = last_frame + 1
        start = end - int(match_lengths[last_frame])
        if not is_matched[start:end].any():
            is_matched[start:end] = True
            matches.append((start, end))
    starts, ends = np.array(matches, np.int64).reshape(-1, 2).T
    return starts, ends, match_totals[ends - 1] / query_length


@jit_fastmath_kernel
def _extend_paths(
    cosines: FloatArray,
    is_utterance_start: BoolArray,
    block_start: int,
    path_totals: FloatArray,
    path_lengths: FloatArray,
    match_totals: FloatArray,
    match_lengths: FloatArray,
) -> None:
    """Extend the best path to each query frame over one block of frames.

    Parameters
    ----------
    cosines : shape (n_block_frames, n_query_frames)
    is_utterance_start : shape (n_block_frames,)
    block_start
        The index of the block's first frame.
    path_totals, path_lengths : shape (3, n_query_frames)
        Ring buffers for the last three frames, which carry over to the next block.
    match_totals, match_lengths : shape (n_block_frames,)
        Outputs: the values of the paths that reach the last query frame.
    """
    query_length = cosines.shape[1]
    for t in range(len(cosines)):
        frame = block_start + t
        current, one_back, two_back = frame % 3, (frame + 2) % 3, (frame + 1) % 3
        if is_utterance_start[t]:
            path_totals[:] = -np.inf
        row = cosines[t]
        path_totals[current, 0], path_lengths[current, 0] = row[0], 1
        for i in range(1, query_length):
            best_total, length = path_totals[one_back, i - 1], path_lengths[one_back, i - 1] + 1
            slow_total = path_totals[two_back, i - 1] - _STEP_PENALTY  # 2 frames, 1 query frame
            if slow_total > best_total:
                best_total, length = slow_total, path_lengths[two_back, i - 1] + 2
            if i > 1 and path_totals[one_back, i - 2] + row[i - 1] - _STEP_PENALTY > best_total:
                best_total = path_totals[one_back, i - 2] + row[i - 1] - _STEP_PENALTY
                length = path_lengths[one_back, i - 2] + 1
            path_totals[current, i], path_lengths[current, i] = best_total + row[i], length
        match_totals[t] = path_totals[current, query_length - 1]
        match_lengths[t] = path_lengths[current, query_length - 1]
