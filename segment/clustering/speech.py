"""The input of the phone loop and of the lexicon, and the scaling of its features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segment.core.arrays import BoolArray, FloatArray, IntArray
from segment.core.ragged import RaggedArray
from segment.features.context import smooth_gaussian


class Speech(NamedTuple):
    """The frames of some utterances, with their speakers and the landmarks of stage 4.

    Attributes
    ----------
    frames : shape (n_frames, n_dims)
    frame_shift
        Seconds between frames.
    speakers : shape (n_utterances,)
    landmark_mask : shape (n_frames,)
        Whether a segment starts at each frame; true for the first frame of every utterance.
    """

    frames: RaggedArray
    frame_shift: float
    speakers: IntArray
    landmark_mask: BoolArray

    def compute_landmark_proximity(self, sigma_seconds: float) -> FloatArray:
        """Score each frame: about 1 at an inner landmark, with a Gaussian decay around it."""
        inner_mask = self.frames.with_values(self.landmark_mask & (self.frames.positions > 0))
        sigma = sigma_seconds / self.frame_shift
        gain = np.float32(max(sigma * np.sqrt(2 * np.pi), 1))
        return smooth_gaussian(inner_mask, sigma=sigma) * gain

    def select_frames(self, frame_mask: BoolArray) -> "Speech":
        """Return the frames in `frame_mask`. Each run of them within an utterance is an utterance."""
        rows = np.flatnonzero(frame_mask)
        start_mask = (np.diff(rows, prepend=-2) > 1) | (self.frames.positions[rows] == 0)
        starts = np.flatnonzero(start_mask)
        return Speech(
            RaggedArray(self.frames.values[rows], np.append(starts, len(rows))),
            self.frame_shift,
            self.speakers[self.frames.utterance_indices[rows[starts]]],
            self.landmark_mask[rows] | start_mask,
        )

    @classmethod
    def concatenate_parts(cls, parts: Sequence["Speech"]) -> "Speech":
        """Put the utterances of `parts` end to end."""
        frames, frame_shifts, speakers, landmark_masks = zip(*parts, strict=True)
        return cls(
            RaggedArray.concatenate_utterances(frames),
            frame_shifts[0],
            np.concatenate(speakers),
            np.concatenate(landmark_masks),
        )


class FeatureScales(NamedTuple):
    """Two alternative factors for each feature dimension.

    Attributes
    ----------
    unit_variance : shape (n_dims,)
        Standardises the features.
    distance : shape (n_dims,)
        Scales the features for distances, which work best halfway (geometrically) between the
        original scale and equal variances.
    """

    unit_variance: FloatArray
    distance: FloatArray


def fit_feature_scales(frames: FloatArray, cmvn_deviations: FloatArray) -> FeatureScales:
    """Fit the scales of `frames`, whose dimensions CMVN has divided by `cmvn_deviations`."""
    deviations = frames.std(axis=0, dtype=np.float64) + 1e-6
    original_deviations = deviations * cmvn_deviations + 1e-12
    distance_scales = np.sqrt(original_deviations / original_deviations.mean()) / deviations
    return FeatureScales((1 / deviations).astype(np.float32), distance_scales.astype(np.float32))


def scale_frames(frames: RaggedArray, scales: FloatArray) -> RaggedArray:
    """Multiply each dimension of `frames` by its entry in `scales`."""
    return frames.with_values(frames.values * scales)
