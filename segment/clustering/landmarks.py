"""The boundaries of stage 4, as the methods of stage 5 read them."""

import numpy as np

from segment.core.arrays import FloatArray, IntArray
from segment.core.intervals import encode_time_keys
from segment.core.ragged import RaggedArray
from segment.core.shards import Shard
from segment.core.timing import FrameTiming
from segment.core.tokens import Tokens
from segment.numerics.lattice import Lattice
from segment.segmentation.boundaries import convert_boundaries_to_segments


def convert_boundaries_to_times(
    boundaries: RaggedArray, timing: FrameTiming, durations: FloatArray
) -> RaggedArray:
    """Convert frame indices to seconds. An utterance's first becomes 0 and its last its duration."""
    times = timing.convert_boundaries_to_seconds(boundaries)
    np.clip(times.values, 0, durations[times.utterance_indices], out=times.values)
    times.values[times.offsets[:-1]], times.values[times.offsets[1:] - 1] = 0, durations
    return times


def load_landmarks(shard: Shard) -> RaggedArray:
    """Load stage 4's boundaries, in seconds from the start of each utterance."""
    boundaries = shard.load_table("segmentation", "boundaries")
    return convert_boundaries_to_times(
        boundaries, shard.get_timing("segmentation"), shard.durations
    )


def load_landmark_frames(shard: Shard, input_name: str, frame_counts: IntArray) -> RaggedArray:
    """Load stage 4's boundaries as frame indices of the input `input_name`.

    `frame_counts` is the number of frames that this input has in each utterance.
    """
    boundaries = shard.load_table("segmentation", "boundaries")
    times = shard.get_timing("segmentation").convert_boundaries_to_seconds(boundaries)
    frames = shard.get_timing(input_name).convert_seconds_to_boundaries(times, frame_counts)
    frames.values[frames.offsets[:-1]], frames.values[frames.offsets[1:] - 1] = 0, frame_counts
    return frames


def load_kept_indices(shard: Shard) -> IntArray:
    """Load the indices, among all segments of `shard`, of those that stage 4 kept."""
    return np.flatnonzero(shard.load_table("segmentation", "kept").values)


def drop_gap_tokens(tokens: Tokens, shard: Shard) -> Tokens:
    """Drop the `tokens` that contain the midpoint of no kept segment of stage 4."""
    segments, kept = convert_boundaries_to_segments(load_landmarks(shard)), load_kept_indices(shard)
    if len(kept) == len(segments.values):
        return tokens
    midpoints = encode_time_keys(
        segments.utterance_indices[kept], segments.values[kept].mean(axis=1)
    )
    first, last = (
        np.searchsorted(midpoints, encode_time_keys(tokens.utterance_indices, times))
        for times in tokens.spans.T
    )
    return tokens.select_rows(first < last)


def extract_tokens(lattice: Lattice, landmarks: RaggedArray, labels: IntArray) -> Tokens:
    """Return the candidates whose `labels` are not -1, with spans in the unit of `landmarks`."""
    rows = np.flatnonzero(labels >= 0)
    endpoints = np.stack([lattice.starts[rows], lattice.ends[rows]], axis=1)
    utterance_indices = landmarks.utterance_indices[endpoints[:, 0]]
    return Tokens(utterance_indices, landmarks.values[endpoints], labels[rows])


def compute_frame_spans(boundaries: RaggedArray, frames: RaggedArray) -> tuple[IntArray, IntArray]:
    """Return the rows of ``frames.values`` at which each segment starts and ends.

    Every segment gets at least one frame.
    """
    segments = convert_boundaries_to_segments(boundaries)
    first_rows = frames.offsets[segments.utterance_indices]
    starts = np.minimum(segments.values[:, 0], frames.lengths[segments.utterance_indices] - 1)
    return first_rows + starts, first_rows + np.maximum(segments.values[:, 1], starts + 1)
