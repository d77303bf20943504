"""Voice activity detection (VAD), and splitting long utterances at energy minima."""

from itertools import pairwise

import numpy as np
import scipy.fft

from segment import SAMPLE_RATE
from segment.core.arrays import Array, BoolArray, FloatArray, compute_offsets, find_runs
from segment.corpus.sound_classifier import FRAME_SAMPLES

LEVEL_FRAME_SHIFT = 0.01
"""Seconds per frame of `compute_levels`. The frames do not overlap."""
_FRAME_SAMPLES = round(LEVEL_FRAME_SHIFT * SAMPLE_RATE)
_DIGITAL_SILENCE_DB = -20.0

_BAND_START_BINS = np.array([1, 3, 5, 7, 10, 14, 19, 26, 35, 48, 64])  # FFT bins of 100 Hz
_MIN_SNR_DB = 5.0  # a frame closer to the noise floor cannot trigger a VAD segment
_DYNAMIC_RANGE_DB = 26.0  # a VAD segment ends this far below loud speech, however low the noise
_MAX_GAP_FRAMES = 9  # a gap this short, such as a stop closure, does not end a VAD segment
_MIN_SEGMENT_FRAMES = 12
# A VAD segment this short is a part of a near neighbour, such as the release of a final stop.
_MAX_FRAGMENT_FRAMES = 25
_MAX_FRAGMENT_GAP_FRAMES = 16
# A run of frames that are likelier music or noise is muted if it reaches this mean and this length.
_NON_SPEECH_LOG_ODDS = 2.0
_MIN_NON_SPEECH_FRAMES = 20
_NOISE_WINDOW_FRAMES = 600
_SPEECH_WINDOW_FRAMES = 2000
_CHUNK_FRAMES = 360_000  # one hour; a longer recording is split at a quiet point to bound memory


def compute_levels(samples: Array) -> FloatArray:
    """Compute the level of each complete 10 ms frame, excluding DC and the lowest frequencies.

    Each band is weighted by the inverse of its noise floor, so that noise of any colour masks
    little speech.

    Parameters
    ----------
    samples : shape (n_samples,)
        int16 samples at 16 kHz.

    Returns
    -------
    levels : shape (n_samples // 160,)
        Levels in dB. Digital silence is -20.
    """
    frames = samples[: len(samples) // _FRAME_SAMPLES * _FRAME_SAMPLES].reshape(-1, _FRAME_SAMPLES)
    frames = frames.astype(np.float32)
    frames -= frames.mean(axis=1, keepdims=True)
    frames *= np.hamming(_FRAME_SAMPLES).astype(np.float32) / _FRAME_SAMPLES
    spectra = scipy.fft.rfft(frames)
    band_powers = np.add.reduceat(spectra.real**2 + spectra.imag**2, _BAND_START_BINS, axis=1)
    levels = np.full(len(band_powers), _DIGITAL_SILENCE_DB, np.float32)
    audible_mask = band_powers.sum(axis=1) > 0.01
    if audible_mask.any():
        band_powers = band_powers[audible_mask]
        noise_floors = (
            np.percentile(_compute_moving_average(band_powers, 5)[::2], 10, axis=0) + 1e-3
        )
        weights = np.exp(np.log(noise_floors).mean()) / noise_floors
        levels[audible_mask] = np.maximum(
            10 * np.log10(band_powers @ weights), _DIGITAL_SILENCE_DB + 1
        )
    return levels


def mute_non_speech(levels: FloatArray, log_odds: FloatArray) -> FloatArray:
    """Return `levels` with digital silence where a recording has music or noise.

    `log_odds` is the output of `segment.corpus.sound_classifier` for the recording.
    """
    frame_ratio = FRAME_SAMPLES // _FRAME_SAMPLES
    centres = (np.arange(len(log_odds)) + 0.5) * frame_ratio - 0.5
    frame_log_odds = np.interp(np.arange(len(levels)), centres, log_odds)
    muted_levels = levels.copy()
    for start, end in zip(*find_runs(frame_log_odds > 0), strict=True):
        is_certain = frame_log_odds[start:end].mean() >= _NON_SPEECH_LOG_ODDS
        if is_certain and end - start >= _MIN_NON_SPEECH_FRAMES:
            muted_levels[start:end] = _DIGITAL_SILENCE_DB
    return muted_levels


def detect_speech(levels: FloatArray) -> list[tuple[float, float]]:
    """Detect speech by hysteresis thresholding.

    Both thresholds lie between the local noise floor and the local level of loud speech. A VAD
    segment must reach the upper threshold, and extends while it stays above the lower one.

    Parameters
    ----------
    levels : shape (n_frames,)
        The output of `compute_levels` for a recording.

    Returns
    -------
    segments
        The (start, end) of each VAD segment, in seconds.
    """
    chunk_starts = [0]
    while len(levels) - chunk_starts[-1] > _CHUNK_FRAMES + _SPEECH_WINDOW_FRAMES:
        search_start = chunk_starts[-1] + _CHUNK_FRAMES - _SPEECH_WINDOW_FRAMES
        search_levels = levels[search_start : search_start + _SPEECH_WINDOW_FRAMES].astype(float)
        chunk_starts.append(search_start + int(_compute_moving_average(search_levels, 21).argmin()))
    return [
        ((chunk_start + start) * LEVEL_FRAME_SHIFT, (chunk_start + end) * LEVEL_FRAME_SHIFT)
        for chunk_start, chunk_end in pairwise([*chunk_starts, len(levels)])
        for start, end in _detect_chunk_segments(levels[chunk_start:chunk_end].astype(np.float32))
    ]


def _detect_chunk_segments(levels: FloatArray) -> list[tuple[int, int]]:
    """Return the start frame and exclusive end frame of each VAD segment in `levels`."""
    audible_mask = levels > _DIGITAL_SILENCE_DB
    if audible_mask.sum() < _MIN_SEGMENT_FRAMES:
        return []
    smoothed_powers = _compute_moving_average(10 ** (levels / 10.0), 5)
    levels = np.where(audible_mask, 10 * np.log10(smoothed_powers), _DIGITAL_SILENCE_DB)
    noise_db = _compute_moving_percentile(levels, audible_mask, _NOISE_WINDOW_FRAMES, 5)
    if not (above_noise_mask := levels > noise_db + _MIN_SNR_DB).any():
        return []
    snr_db = _compute_moving_percentile(
        levels - noise_db, above_noise_mask, _SPEECH_WINDOW_FRAMES, 90
    )
    lower_threshold = noise_db + np.maximum(
        np.maximum(0.15 * snr_db, 1.8), snr_db - _DYNAMIC_RANGE_DB
    )
    upper_threshold = np.maximum(
        lower_threshold + 0.2 * (noise_db + snr_db - lower_threshold), noise_db + _MIN_SNR_DB
    )
    # Noise masks stop closures and word endings, so gaps and the hangover grow as the SNR falls.
    masked_db = np.maximum(_DYNAMIC_RANGE_DB - snr_db, 0)
    starts, ends = find_runs(levels > lower_threshold)
    cumulative_triggers = compute_offsets(levels > upper_threshold)
    segments: list[list[int]] = []
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        if cumulative_triggers[end] == cumulative_triggers[start]:
            continue
        max_gap = _MAX_GAP_FRAMES + min(1.5 * masked_db[start], 12)
        if end - start <= _MAX_FRAGMENT_FRAMES:
            max_gap = max(max_gap, _MAX_FRAGMENT_GAP_FRAMES)
        if segments and start - segments[-1][1] <= max_gap:
            segments[-1][1] = end
        else:
            segments.append([start, end])
    hangover_frames = (masked_db / 4).astype(int)
    return [
        (max(start - 1, 0), min(end + int(hangover_frames[end - 1]), len(levels)))
        for start, end in segments
        if end - start >= _MIN_SEGMENT_FRAMES
    ]


def is_silent(levels: FloatArray, spans: list[tuple[float, float]]) -> bool:
    """Return whether all `spans`, in seconds, stay at the noise floor of a recording with speech.

    `levels` is the output of `compute_levels` for the whole recording.
    """
    audible_levels = levels[levels > _DIGITAL_SILENCE_DB].astype(np.float32)
    if not len(audible_levels):
        return False
    noise_db, loud_db = np.percentile(audible_levels, [5, 95])
    if loud_db - noise_db < 2 * _MIN_SNR_DB:
        return False
    for start, end in spans:
        first_frame = max(round(start / LEVEL_FRAME_SHIFT), 0)
        span_levels = levels[first_frame : round(end / LEVEL_FRAME_SHIFT)].astype(np.float32)
        if not len(span_levels) or np.percentile(span_levels, 90) > noise_db + 1.5 * _MIN_SNR_DB:
            return False
    return True


def _compute_moving_average(values: FloatArray, window_frames: int) -> FloatArray:
    """Average `values` along axis 0 over a centred window of odd length, repeating the edge frames."""
    padding = window_frames // 2
    padded = np.concatenate([values[:1]] * padding + [values] + [values[-1:]] * padding)
    return np.mean([padded[lag : lag + len(values)] for lag in range(window_frames)], axis=0)


def _compute_moving_percentile(
    values: FloatArray, include_mask: BoolArray, window_frames: int, percentile: float
) -> FloatArray:
    """Return, for each frame, a `percentile` of the nearest `window_frames` values in `include_mask`.

    It is evaluated six times per window length, and interpolated linearly in between.
    """
    frame_indices = np.flatnonzero(include_mask)
    window_frames = min(window_frames, len(frame_indices))
    hop, rank = max(window_frames // 6, 1), round(percentile / 100 * (window_frames - 1))
    windows = np.lib.stride_tricks.sliding_window_view(values[frame_indices], window_frames)[::hop]
    window_centres = frame_indices[np.arange(len(windows)) * hop + window_frames // 2]
    return np.interp(np.arange(len(values)), window_centres, np.partition(windows, rank)[:, rank])


def split_at_quietest_points(
    start: float, end: float, levels: FloatArray, *, max_seconds: float
) -> list[float]:
    """Split an utterance recursively at its quietest point until no part exceeds `max_seconds`.

    Boundaries are at least one second apart. Ties go to the most central point.

    Parameters
    ----------
    start, end
        Seconds from the start of the recording.
    levels : shape (n_frames,)
        The output of `compute_levels` for the whole recording.

    Returns
    -------
    boundaries
        Increasing times in seconds, including `start` and `end`.
    """
    boundaries, pending_ends = [start], [end]
    while pending_ends:
        if pending_ends[-1] - boundaries[-1] <= max_seconds + 1e-6:
            boundaries.append(pending_ends.pop())
            continue
        first_frame = round((boundaries[-1] + 1) / LEVEL_FRAME_SHIFT)
        last_frame = round((pending_ends[-1] - 1) / LEVEL_FRAME_SHIFT)
        window_sums = np.convolve(levels[first_frame - 5 : last_frame + 4], np.ones(10), "valid")
        minima = np.flatnonzero(window_sums == window_sums.min())
        central_minimum = int(minima[np.abs(minima - len(window_sums) / 2).argmin()])
        pending_ends.append((first_frame + central_minimum) * LEVEL_FRAME_SHIFT)
    return boundaries
