"""Placing decoded audio frames at the times that a player shows."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from segment.core.arrays import Array
from segment.core.limits import MAX_RECORDING_HOURS
from segment.io.audio_types import BLOCK_SAMPLES, CorruptAudioError

# Timestamps jitter, so an offset is corrected only if this many consecutive frames share it.
_LOOKAHEAD_FRAMES = 12
_MIN_OFFSET_SECONDS = 0.015
_MAX_JITTER_SECONDS = 0.1
_TIMESTAMP_RESOLUTION_SECONDS = 0.001


class TimedFrame(NamedTuple):
    """`samples` of shape (n_samples, n_channels) at `sample_rate`, and their timestamp in seconds."""

    samples: Array
    sample_rate: int
    time: float | None


def align_frames(
    frames: Iterable[TimedFrame], origin: float, max_gap_seconds: float
) -> Iterator[TimedFrame]:
    """Yield `frames` with silence in their gaps, so that each is ``time - origin`` from the start.

    A small overlap, as from clock drift, is removed. A jump back, or forward by more than
    `max_gap_seconds`, is a reset of the clock: the audio continues without a gap.
    """
    # Each queued frame has its lag: its timestamp less the duration of all frames before it.
    queue: deque[tuple[TimedFrame, float]] = deque()
    decoded_seconds, lag, applied_lag = 0.0, origin, origin
    is_first, surplus_samples = True, 0
    for new_frame in chain(frames, [None]):
        if new_frame is not None:
            lag = lag if new_frame.time is None else new_frame.time - decoded_seconds
            queue.append((new_frame, lag))
            decoded_seconds += len(new_frame.samples) / new_frame.sample_rate
        while len(queue) > (0 if new_frame is None else _LOOKAHEAD_FRAMES):
            frame, frame_lag = queue.popleft()
            offset = frame_lag - applied_lag
            if is_first:
                offset, is_first = offset * (abs(offset) > _TIMESTAMP_RESOLUTION_SECONDS), False
            elif abs(offset) > _MIN_OFFSET_SECONDS:
                offset = _find_shared_offset(offset, [later - applied_lag for _, later in queue])
            else:
                offset = 0
            applied_lag += offset
            if 0 < offset <= max_gap_seconds:
                yield from _generate_silence(frame, offset)
            elif -_MAX_JITTER_SECONDS <= offset < 0:
                surplus_samples += round(-offset * frame.sample_rate)
            if surplus_samples:
                samples = frame.samples[surplus_samples:]
                surplus_samples -= len(frame.samples) - len(samples)
                frame = frame._replace(samples=samples)
            yield frame


def _find_shared_offset(offset: float, later_offsets: list[float]) -> float:
    """Return the part of a frame's `offset` that `later_offsets` share, or 0 if it is jitter."""
    nearest_offset = (min if offset > 0 else max)([offset, *later_offsets])
    is_confirmed = len(later_offsets) == _LOOKAHEAD_FRAMES
    min_offset = _MIN_OFFSET_SECONDS if is_confirmed else _MAX_JITTER_SECONDS
    return nearest_offset if nearest_offset * np.sign(offset) > min_offset else 0


def _generate_silence(frame: TimedFrame, seconds: float) -> Iterator[TimedFrame]:
    """Yield `seconds` of silence in the format of `frame`."""
    if seconds > 3600 * MAX_RECORDING_HOURS:
        raise CorruptAudioError(f"the audio has a gap of {seconds / 3600:.0f} hours")
    for remaining_count in range(round(seconds * frame.sample_rate), 0, -BLOCK_SAMPLES):
        shape = min(remaining_count, BLOCK_SAMPLES), frame.samples.shape[1]
        yield TimedFrame(np.zeros(shape, frame.samples.dtype), frame.sample_rate, None)
