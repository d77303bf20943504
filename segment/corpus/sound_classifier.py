"""A small packaged network that tells speech from music and noise.

Its inputs lie below 4 kHz and do not depend on the gain. They are the levels of a few bands, and how
long the spectrum's fine structure lasts: a note holds its partials, while those of a voice glide.
"""

import math
from functools import cache
from pathlib import Path

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from segment import SAMPLE_RATE
from segment.core.arrays import Array, ArrayDict, FloatArray, normalize_l2
from segment.core.parallel import map_blocks
from segment.core.shards import AudioSource
from segment.io.npz import read_arrays

FRAME_SAMPLES = 640
"""Samples per frame of the features and the scores."""
DILATIONS = (1, 2, 4, 8, 1)
"""The distance in frames between the three taps of each residual layer."""
WEIGHTS_PATH = Path(__file__).parent / "weights/sounds.npz"
_WINDOW_SAMPLES = 1024
_BIN_COUNT = 4000 * _WINDOW_SAMPLES // SAMPLE_RATE
_LEVEL_BAND_STARTS = np.array([4, 10, 18, 28, 40, 54, 72, 94, 120, 150, 184, 220])
_DETAIL_BANDS = (slice(4, 44), slice(44, 120), slice(120, 230))
_DETAIL_LAGS = (1, 2, 4)
_ENVELOPE_BINS = 15
_PEAK_RADIUS_FRAMES = 15
_BLOCK_FRAMES = 1500
_MARGIN_FRAMES = 40  # more than the features and the network look ahead
_LEVEL_RANGE = 10.0  # in natural logarithms of power


def compute_sound_features(samples: Array) -> FloatArray:
    """Compute the network's input, of shape (n_frames, 25), from `samples` on the int16 scale."""
    frame_count = max(1, -(-len(samples) // FRAME_SAMPLES))
    padded = np.zeros(frame_count * FRAME_SAMPLES + _WINDOW_SAMPLES, np.float32)
    padded[(_WINDOW_SAMPLES - FRAME_SAMPLES) // 2 :][: len(samples)] = samples
    frames = sliding_window_view(padded, _WINDOW_SAMPLES)[::FRAME_SAMPLES][:frame_count]
    spectra = scipy.fft.rfft(frames * np.hanning(_WINDOW_SAMPLES).astype(np.float32))[
        :, :_BIN_COUNT
    ]
    powers = spectra.real**2 + spectra.imag**2 + np.float32(10)
    levels = np.log(np.add.reduceat(powers, _LEVEL_BAND_STARTS, axis=1))
    padded_peaks = np.pad(levels.max(axis=1), _PEAK_RADIUS_FRAMES)
    peaks = sliding_window_view(padded_peaks, 2 * _PEAK_RADIUS_FRAMES + 1).max(axis=1)
    columns = [np.maximum((levels - peaks[:, None]) / _LEVEL_RANGE, -1) * 2 + 1]
    detail = np.log(powers) @ _build_detail_filter()
    for band in _DETAIL_BANDS:
        unit_detail = normalize_l2(detail[:, band])
        columns.append(detail[:, band].std(axis=1) - 1)
        for lag in _DETAIL_LAGS:
            correlations = np.einsum("ij,ij->i", unit_detail[lag:], unit_detail[:-lag])
            columns.append(np.pad(correlations, (lag // 2, lag))[:frame_count])
    cepstra = scipy.fft.dct(normalize_l2(detail[:, :128]), norm="ortho")
    return np.column_stack([*columns, cepstra[:, 8:60].max(axis=1)]).astype(np.float32)


def score_non_speech(samples: Array) -> FloatArray:
    """Return each frame's log odds that its sound is music or noise. They mean nothing in silence."""
    weights = _load_weights()
    hidden = compute_sound_features(samples) @ weights["input_weight"] + weights["input_bias"]
    for index, dilation in enumerate(DILATIONS):
        padded = np.zeros((len(hidden) + 2 * dilation, hidden.shape[1]), np.float32)
        np.maximum(hidden, 0, out=padded[dilation:-dilation])
        for tap, weight in enumerate(weights[f"weight_{index}"]):
            hidden += padded[tap * dilation :][: len(hidden)] @ weight
        hidden += weights[f"bias_{index}"]
    return np.asarray(np.maximum(hidden, 0) @ weights["output_weight"] + weights["output_bias"])


def score_recording(audio: AudioSource, recording: str, duration: float) -> FloatArray:
    """Apply `score_non_speech` to a `recording` of `duration` seconds, in blocks that overlap."""
    margin, frame_shift = _MARGIN_FRAMES, FRAME_SAMPLES / SAMPLE_RATE

    def score_block(block: slice) -> FloatArray:
        first = max(block.start - margin, 0)
        times = np.array([[first], [block.stop + margin]]) * frame_shift
        [samples] = audio.read_spans(recording, *np.minimum(times, duration))
        return score_non_speech(samples)[block.start - first : block.stop - first]

    frame_count = max(1, math.ceil(duration / frame_shift - 1e-6))
    return np.concatenate(map_blocks(score_block, frame_count, _BLOCK_FRAMES))


@cache
def _build_detail_filter() -> FloatArray:
    """Build the matrix that subtracts a log spectrum's moving average."""
    bins = np.arange(_BIN_COUNT)
    window = np.abs(bins[:, None] - bins) <= _ENVELOPE_BINS // 2
    return (np.eye(_BIN_COUNT) - window / window.sum(axis=0)).astype(np.float32)


@cache
def _load_weights() -> ArrayDict:
    return {name: array.astype(np.float32) for name, array in read_arrays(WEIGHTS_PATH).items()}
