"""Short-time power spectra, with Kaldi's framing and windowing."""

import numpy as np
import scipy.fft

from segment.core.arrays import FloatArray, IntArray, compute_offsets
from segment.core.ragged import RaggedArray
from segment.features.config import CepstraConfig
from segment.features.mel import convert_seconds_to_samples
from segment.numerics.jit import jit_fastmath_kernel

INT16_SCALE = 32768.0
ENERGY_FLOOR = float(np.finfo(np.float32).eps)
_BLOCK_FRAMES = 256  # the spectra of one block fit in the CPU cache


def compute_band_energies(
    audio: RaggedArray, filters: FloatArray, config: CepstraConfig
) -> tuple[RaggedArray, FloatArray]:
    """Apply a filterbank to the power spectrum of each frame.

    Only complete frames are used, except that an utterance shorter than one frame is padded with
    zeros, so that every utterance has a frame. Energies are on the int16 scale.

    Parameters
    ----------
    audio : shape (n_samples,)
        16 kHz samples in [-1, 1].
    filters : shape (n_fft_bins, n_bands)

    Returns
    -------
    band_energies : shape (n_frames, n_bands)
    frame_energies : shape (n_frames,)
        Energy of each frame before pre-emphasis and windowing.
    """
    length_samples = convert_seconds_to_samples(config.frame_length)
    shift_samples = convert_seconds_to_samples(config.frame_shift)
    samples = np.require(audio.values, np.float32, ["C", "W"])
    offsets = compute_offsets(1 + np.maximum(audio.lengths - length_samples, 0) // shift_samples)
    band_energies = RaggedArray(np.empty((offsets[-1], filters.shape[1]), np.float32), offsets)
    utterance_indices = band_energies.utterance_indices
    frame_starts = audio.offsets[utterance_indices] + shift_samples * band_energies.positions
    utterance_ends = audio.offsets[utterance_indices + 1]
    frame_energies = np.empty(len(frame_starts), np.float32)
    window = _build_window(config.window, length_samples)
    filter_weights = filters.astype(np.float32)
    frames = np.zeros((_BLOCK_FRAMES, 2 * (len(filters) - 1)), np.float32)
    power = np.empty((_BLOCK_FRAMES, len(filters)), np.float32)
    for block_start in range(0, len(frame_starts), _BLOCK_FRAMES):
        block = slice(block_start, block_start + _BLOCK_FRAMES)
        frame_count = len(frame_energies[block])
        _extract_frames(
            samples,
            frame_starts[block],
            utterance_ends[block],
            window,
            config.preemphasis,
            frames,
            frame_energies[block],
        )
        _compute_power(scipy.fft.rfft(frames[:frame_count]).view(np.float32).ravel(), power.ravel())
        np.matmul(power[:frame_count], filter_weights, out=band_energies.values[block])
    return band_energies, frame_energies


def _build_window(name: str, length_samples: int) -> FloatArray:
    """Build the window function `name`, multiplied by `INT16_SCALE`."""
    hanning = np.hanning(length_samples)
    windows = {
        "povey": hanning**0.85,
        "hamming": np.hamming(length_samples),
        "hanning": hanning,
        "rectangular": np.ones(length_samples),
    }
    return (INT16_SCALE * windows[name]).astype(np.float32)


@jit_fastmath_kernel
def _extract_frames(
    samples: FloatArray,
    frame_starts: IntArray,
    utterance_ends: IntArray,
    window: FloatArray,
    preemphasis: float,
    frames: FloatArray,
    frame_energies: FloatArray,
) -> None:
    """Fill `frames` and `frame_energies`: remove DC, measure energy, pre-emphasise, then window."""
    length, coefficient = len(window), np.float32(preemphasis)
    for row in range(len(frame_starts)):
        raw = samples[frame_starts[row] : min(frame_starts[row] + length, utterance_ends[row])]
        if len(raw) < length:
            padded = np.zeros(length, np.float32)
            for i in range(len(raw)):
                padded[i] = raw[i]
            raw = padded
        sample_sum = energy = np.float32(0)
        for i in range(length):
            sample_sum += raw[i]
        mean = sample_sum / np.float32(length)
        for i in range(length):
            energy += (raw[i] - mean) * (raw[i] - mean)
        frame_energies[row] = energy * INT16_SCALE**2
        dc_offset, frame = mean - coefficient * mean, frames[row]
        frame[0] = (raw[0] - coefficient * raw[0] - dc_offset) * window[0]
        for i in range(length - 1):
            frame[i + 1] = (raw[i + 1] - coefficient * raw[i] - dc_offset) * window[i + 1]


@jit_fastmath_kernel
def _compute_power(spectrum: FloatArray, power: FloatArray) -> None:
    """Fill `power` from `spectrum`, whose real and imaginary parts are interleaved."""
    for i in range(len(spectrum) // 2):
        power[i] = spectrum[2 * i] * spectrum[2 * i] + spectrum[2 * i + 1] * spectrum[2 * i + 1]
