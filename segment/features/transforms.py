"""Feature transforms: deltas, speaker and channel normalisation, and PCA projection."""

import numpy as np

from segment.core.arrays import BoolArray, FloatArray, IntArray, compute_row_ids
from segment.core.ragged import RaggedArray


def append_deltas(frames: RaggedArray, *, order: int) -> RaggedArray:
    """Append time derivatives up to `order`, as Kaldi's add-deltas does with two frames per side.

    Returns
    -------
    frames : shape (n_frames, (order + 1) * n_dims)
    """
    if order == 0:
        return frames
    utterance_indices, rows = frames.utterance_indices, np.arange(len(frames.values))
    first_rows = frames.offsets[utterance_indices]
    last_rows = frames.offsets[utterance_indices + 1] - 1
    derivatives, taps = [frames.values], np.ones(1)
    for _ in range(order):
        taps = np.convolve(taps, np.arange(-2, 3) / 10)
        derivative = np.zeros_like(frames.values)
        for lag, tap in enumerate(taps.tolist(), -(len(taps) // 2)):
            derivative += tap * frames.values[np.clip(rows + lag, first_rows, last_rows)]
        derivatives.append(derivative)
    return frames.with_values(np.hstack(derivatives))


def compute_cmvn_statistics(frames: FloatArray) -> FloatArray:
    """Accumulate CMVN statistics, in Kaldi's layout, from `frames` of shape (n_frames, n_dims).

    Returns
    -------
    statistics : shape (2, n_dims + 1)
        Row 0 holds the sums and then the frame count, row 1 the sums of squares and then 0.
        The statistics of several matrices are merged by addition.
    """
    statistics = np.zeros((2, frames.shape[1] + 1))
    statistics[0, :-1] = frames.sum(axis=0, dtype=np.float64)
    statistics[1, :-1] = np.einsum("ij,ij->j", frames, frames, dtype=np.float64)
    statistics[0, -1] = len(frames)
    return statistics


def apply_cmvn(frames: RaggedArray, statistics: FloatArray, speakers: IntArray) -> RaggedArray:
    """Normalise each speaker's frames to zero mean and unit variance.

    A constant dimension becomes 0, since scaling it would only amplify rounding errors.

    Parameters
    ----------
    frames : shape (n_frames, n_dims)
    statistics : shape (n_speakers, 2, n_dims + 1)
        Each speaker's result of `compute_cmvn_statistics`.
    speakers : shape (n_utterances,)
        Index into `statistics` of each utterance.
    """
    moments = statistics[:, :, :-1] / statistics[:, :1, -1:]
    means, variances = moments[:, 0], moments[:, 1] - moments[:, 0] ** 2
    has_variance = variances > 1e-10 * moments[:, 1]
    scales = (has_variance / np.sqrt(np.where(has_variance, variances, 1))).astype(np.float32)
    means = means.astype(np.float32)
    normalized = frames.with_values(np.empty(frames.values.shape, np.float32))
    for source, target, speaker in zip(frames, normalized, speakers, strict=True):
        np.subtract(source, means[speaker], out=target)
        target *= scales[speaker]
    return normalized


def subtract_channel_means(
    frames: RaggedArray,
    periods: IntArray,
    speakers: IntArray,
    *,
    frame_shift: float,
    speech_mask: BoolArray | None = None,
) -> RaggedArray:
    """Subtract the mean of each speaker in each period, which reflects microphone and room.

    Each mean includes a prior of one second of zeros, so a short clip keeps its phonetic content.

    Parameters
    ----------
    frames : shape (n_frames, n_dims)
    periods, speakers : shape (n_utterances,)
        Index of each utterance's recording period, and of its speaker.
    frame_shift
        Seconds between frames.
    speech_mask : shape (n_frames,), optional
        The frames that enter the means; by default all.
    """
    weights = np.ones(len(frames.values), bool) if speech_mask is None else speech_mask
    channel_ids, starts = compute_row_ids(periods, speakers), frames.offsets[:-1]
    sums = np.zeros((channel_ids.max() + 1, frames.values.shape[1]))
    np.add.at(sums, channel_ids, np.add.reduceat(frames.values * weights[:, None], starts))
    frame_counts = np.bincount(channel_ids, np.add.reduceat(weights, starts, dtype=np.int64))
    means = sums / (frame_counts[:, None] + 1 / frame_shift)
    return frames.with_values(
        frames.values - means.astype(np.float32)[channel_ids[frames.utterance_indices]]
    )
