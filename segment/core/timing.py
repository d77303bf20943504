"""The single conversion between frame indices and seconds."""

from dataclasses import dataclass

import numpy as np

from segment.core.arrays import FloatArray, IntArray
from segment.core.ragged import RaggedArray


def convert_seconds_to_frames(seconds: float, frame_shift: float) -> int:
    """Convert the duration `seconds` to the nearest frame count, which is at least 1."""
    return max(1, round(seconds / frame_shift))


@dataclass(frozen=True)
class FrameTiming:
    """The times of frames and boundaries, in seconds from the start of their utterance.

    Frame ``i`` of utterance ``u`` is centred at ``first_centres[u] + i * frame_shift``.
    Boundary ``i`` lies half a frame shift before the centre of frame ``i``.
    """

    frame_shift: float
    first_centres: FloatArray

    def convert_boundaries_to_seconds(self, boundaries: RaggedArray) -> RaggedArray:
        """Convert each utterance's boundary indices to times."""
        first_centres = self.first_centres[boundaries.utterance_indices]
        return boundaries.with_values(first_centres + (boundaries.values - 0.5) * self.frame_shift)

    def convert_seconds_to_boundaries(
        self, seconds: RaggedArray, frame_counts: IntArray
    ) -> RaggedArray:
        """Convert times to the nearest boundary indices, from 0 to the utterance's frame count."""
        utterance_indices = seconds.utterance_indices
        positions = (
            seconds.values - self.first_centres[utterance_indices]
        ) / self.frame_shift + 0.5
        # The epsilon rounds a time midway between two boundaries up, despite floating-point error.
        boundaries = np.floor(positions + 0.500001).clip(0, frame_counts[utterance_indices])
        return seconds.with_values(boundaries.astype(np.int64))

    def compute_frame_centres(self, frames: RaggedArray) -> RaggedArray:
        """Return the time of the centre of each of `frames`."""
        return frames.with_values(
            self.first_centres[frames.utterance_indices] + frames.positions * self.frame_shift
        )

    def interpolate_frames(self, frames: RaggedArray, seconds: RaggedArray) -> FloatArray:
        """Interpolate linearly between the two nearest frames at each time.

        Parameters
        ----------
        frames : values of shape (n_frames, n_dimensions)
        seconds : values of shape (n_times,)
            Times in the same utterances. A time outside the frame centres takes the nearest frame.

        Returns
        -------
        interpolated : shape (n_times, n_dimensions)
        """
        utterance_indices = seconds.utterance_indices
        last_indices = frames.lengths[utterance_indices] - 1
        positions = (seconds.values - self.first_centres[utterance_indices]) / self.frame_shift
        positions = positions.clip(0, last_indices)
        left_indices, offsets = positions.astype(np.int64), frames.offsets[utterance_indices]
        left_frames = frames.values[offsets + left_indices]
        right_frames = frames.values[offsets + np.minimum(left_indices + 1, last_indices)]
        weights = (positions - left_indices).astype(np.float32)[:, None]
        return np.asarray(left_frames + (right_frames - left_frames) * weights)
