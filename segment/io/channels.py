"""Detecting where the mean of a recording's channels cancels sound, and using one channel there.

The mean cancels if a channel has inverted polarity, or if the microphones are half a period apart.
The measure is the power of the channels' sum over the sum of their powers. For two channels it is 2
if they are equal, 1 if they are independent or one is silent, and 0 if they are opposite.
"""

import numpy as np

from segment.core.arrays import Array, FloatArray, IntArray

_FRAME_SECONDS = 0.02
_ANALYSIS_RATE = 4000  # samples per second that are enough to estimate a power
# A window of this many frames cancels if its ratio is lower. Chance lowers a short window's more.
_MAX_RATIO_BY_FRAME_COUNT = {25: 0.25, 5: 0.02}
# Half of its frames must be under this too: a fricative alone cancels in ordinary stereo.
_MAX_FRAME_RATIO = 0.7
_MAX_RECORDING_RATIO = 0.7  # below this overall, the same limit holds for every window
_MIN_IN_PHASE_RATIO = 1.8
_MIN_RELATIVE_POWER = 1e-4  # a window this far below the loudest holds no speech
_MIN_CHANNEL_POWER = 0.25  # of the loudest channel's, for a channel that replaces the mean
_SMOOTHING_FRAMES = 5
_MARGIN_FRAMES = 3
_USE_MEAN = -1


class ChannelSelection:
    """For each frame of `frame_samples`, the index of the channel that replaces the mean, or -1."""

    def __init__(self, channel_indices: IntArray, frame_samples: int) -> None:
        self._channel_indices, self._frame_samples = channel_indices, frame_samples

    def repair_mean(self, mean: FloatArray, samples: FloatArray, start: int) -> FloatArray:
        """Return `mean` with the selected channels of `samples`, cross-faded over one frame.

        Parameters
        ----------
        mean : shape (n_samples,)
        samples : shape (n_samples, n_channels)
        start
            The index in the recording of the first of `samples`.
        """
        positions = np.arange(start, start + len(mean)) / self._frame_samples - 0.5
        first_frame = min(max(start // self._frame_samples - 1, 0), len(self._channel_indices) - 1)
        indices = self._channel_indices[first_frame:][: len(mean) // self._frame_samples + 4]
        frames = first_frame + np.arange(len(indices))
        repaired = np.zeros_like(mean)
        for index in np.unique(indices):
            source = mean if index == _USE_MEAN else samples[:, index]
            repaired += np.interp(positions, frames, indices == index) * source
        return repaired


class CancellationDetector:
    """Accumulates the frame powers of a recording at `sample_rate`, block by block."""

    def __init__(self, sample_rate: float) -> None:
        # Subsampling without a filter preserves powers and correlations, and costs nothing.
        self._stride = max(int(sample_rate // _ANALYSIS_RATE), 1)
        self._frame_length = max(round(_FRAME_SECONDS * sample_rate / self._stride), 2)
        self._sample_count = 0
        self._remainder: list[FloatArray] = []
        self._powers: list[FloatArray] = []

    def add_block(self, samples: FloatArray) -> None:
        """Add the next `samples`, of shape (n_samples, n_channels)."""
        subsampled = samples[-self._sample_count % self._stride :: self._stride].T
        self._sample_count += len(samples)
        channels = np.ascontiguousarray(np.concatenate([*self._remainder, subsampled], axis=1))
        frame_count = channels.shape[1] // self._frame_length
        self._remainder = [channels[:, frame_count * self._frame_length :].copy()]
        frames = channels[:, : frame_count * self._frame_length].reshape(
            len(channels), frame_count, self._frame_length
        )
        # The variance ignores DC offsets, which often have opposite signs.
        self._powers.append(np.vstack([frames.var(axis=2), frames.sum(axis=0).var(axis=1)]))

    def select_channels(self) -> ChannelSelection | None:
        """Return the channels to use instead of the mean, or None if the mean never cancels."""
        if not sum(powers.size for powers in self._powers):
            return None
        powers = np.concatenate(self._powers, axis=1)
        channel_powers, sum_power = powers[:-1], powers[-1]
        total_power = channel_powers.sum(axis=0)
        cancelled_mask = _find_cancelled_frames(sum_power, total_power)
        if not cancelled_mask.any():
            return None
        # A selection extends until the channels are in phase, or another channel is much louder.
        smoothed_powers = np.array([_sum_windows(row, _SMOOTHING_FRAMES) for row in powers])
        free_mask = smoothed_powers[-1] <= _MIN_IN_PHASE_RATIO * smoothed_powers[:-1].sum(axis=0)
        min_power = _MIN_CHANNEL_POWER * smoothed_powers[:-1].max(axis=0)
        channel_indices = np.full(len(sum_power), _USE_MEAN)
        for index in _rank_channels(channel_powers[:, cancelled_mask].sum(axis=1)):
            eligible_mask = free_mask & (smoothed_powers[index] >= min_power)
            run_indices = np.cumsum(~eligible_mask)
            selected_mask = eligible_mask & np.isin(
                run_indices, run_indices[eligible_mask & cancelled_mask]
            )
            selected_mask = _sum_windows(selected_mask, 2 * _MARGIN_FRAMES + 1) > 0
            channel_indices[selected_mask & (channel_indices == _USE_MEAN)] = index
            free_mask &= ~selected_mask
        return ChannelSelection(channel_indices, self._stride * self._frame_length)


def _find_cancelled_frames(sum_power: FloatArray, total_power: FloatArray) -> Array:
    """Return a mask of the frames at the centre of a window in which the mean cancels."""
    is_recording_cancelled = sum_power.sum() < _MAX_RECORDING_RATIO * total_power.sum()
    cancelled_mask = np.zeros(len(sum_power), bool)
    low_ratio_mask = sum_power < _MAX_FRAME_RATIO * total_power
    for frame_count, max_ratio in _MAX_RATIO_BY_FRAME_COUNT.items():
        window_power = _sum_windows(total_power, frame_count)
        limit = window_power * (_MAX_RECORDING_RATIO if is_recording_cancelled else max_ratio)
        cancelled_mask |= (
            (_sum_windows(sum_power, frame_count) < limit)
            & (_sum_windows(low_ratio_mask, frame_count) > frame_count / 2)
            & (window_power > _MIN_RELATIVE_POWER * window_power.max())
        )
    return cancelled_mask


def _rank_channels(powers: FloatArray) -> IntArray:
    """Return the channel indices from loud to quiet. Those within 1 dB of the loudest stay in order."""
    return np.argsort(-np.minimum(powers, 0.8 * powers.max()), kind="stable")


def _sum_windows(values: Array, frame_count: int) -> FloatArray:
    """Sum `values` over a centred window of `frame_count` frames, which is odd."""
    return np.convolve(values, np.ones(frame_count))[frame_count // 2 :][: len(values)]
