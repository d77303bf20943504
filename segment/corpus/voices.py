"""Clustering utterances by voice, so that each voice is normalised by its own statistics.

A turn is embedded as its mean cepstrum and its median pitch. The cepstrum is whitened by how frames
vary within turns, so a distance is comparable between corpora. Turns are bisected while their two
halves are far apart. Voices that are alike stay together, which costs normalisation little.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from segment.core.arrays import FloatArray, IntArray
from segment.core.parallel import map_blocks, map_threads
from segment.core.shards import AudioSource
from segment.features.config import MfccConfig
from segment.features.mel import build_dct_matrix, build_mel_filters
from segment.io.datadir import Utterance

_FRAME_SAMPLES, _SHIFT_SAMPLES, _FFT_SIZE = 640, 400, 1024
_MEL_BIN_COUNT = 40
_CEPSTRA = slice(2, 24)  # the first two follow the gain and the microphone more than the voice
_PITCH_BINS = slice(4, 129)  # up to 2 kHz
_PITCH_LAGS = slice(20, 135)  # at 8 kHz: 400 to 60 Hz
_PITCH_UNIT = 0.15  # the difference of log pitch that counts as a distance of 1
# A recording with no more speech than this is one turn. In a longer one, a turn ends at a long pause,
# or at any pause once it is long enough to embed.
_MAX_SINGLE_TURN_SECONDS = 8.0
_MAX_PAUSE_SECONDS = 0.35
_TURN_SECONDS = 1.5
_MAX_ANALYSED_SECONDS = 4.0  # of each turn
_PROBE_TURN_COUNT = 120  # that decide whether there are several voices
_MIN_VOICE_SECONDS = 8.0
_MIXED_DISTANCE = 2.2  # between the halves of turns that plainly mix voices
_VOICE_DISTANCE = 1.8  # at which such turns are divided further


class _TurnStatistics(NamedTuple):
    seconds: float
    mean: FloatArray
    scatter: FloatArray  # of the cepstra around their mean
    frame_count: int
    log_pitch: float


def cluster_voices(utterances: Sequence[Utterance], audio: AudioSource) -> IntArray:
    """Return the voice of each of `utterances`, numbered from 0 in order of first appearance.

    `utterances` are sorted by recording and time. All get voice 0 if a sample of them
    does not plainly mix voices.
    """
    voices = np.zeros(len(utterances), np.int64)
    if sum(each.end - each.start for each in utterances) < 2 * _MIN_VOICE_SECONDS:
        return voices
    turn_starts = _find_turn_starts(utterances)
    turns = np.split(np.arange(len(utterances)), turn_starts[1:])

    def measure_turn(index: int) -> _TurnStatistics:
        return _measure_turn([utterances[row] for row in turns[index]], audio)

    probe_indices = np.random.default_rng(0).permutation(len(turns))[:_PROBE_TURN_COUNT].tolist()
    probe = map_threads(measure_turn, probe_indices)
    whitening = _fit_whitening(probe)
    if _bisect_turns(*_embed_turns(probe, whitening), _MIXED_DISTANCE) is None:
        return voices

    def embed_turns(block: slice) -> tuple[FloatArray, FloatArray]:
        return _embed_turns(list(map(measure_turn, range(len(turns))[block])), whitening)

    parts = map_blocks(embed_turns, len(turns), _PROBE_TURN_COUNT)
    labels = _divide_turns(*map(np.concatenate, zip(*parts, strict=True)))
    _, first_indices, labels = np.unique(labels, return_index=True, return_inverse=True)
    return np.repeat(first_indices.argsort().argsort()[labels], list(map(len, turns)))


def sum_recording_seconds(utterances: Iterable[Utterance]) -> dict[str, float]:
    """Return the total duration of each recording's `utterances`."""
    seconds: dict[str, float] = defaultdict(float)
    for utterance in utterances:
        seconds[utterance.recording] += utterance.end - utterance.start
    return seconds


def _find_turn_starts(utterances: Sequence[Utterance]) -> list[int]:
    """Return the index of each of `utterances` that starts a turn, which has one voice."""
    recording_seconds = sum_recording_seconds(utterances)
    starts = [0]
    for index, current in enumerate(utterances[1:], 1):
        previous = utterances[index - 1]
        is_divisible = recording_seconds[current.recording] > _MAX_SINGLE_TURN_SECONDS
        ends_turn = (
            current.start - previous.end > _MAX_PAUSE_SECONDS
            or previous.end - utterances[starts[-1]].start > _TURN_SECONDS
        )
        if current.recording != previous.recording or (is_divisible and ends_turn):
            starts.append(index)
    return starts


def _measure_turn(utterances: Sequence[Utterance], audio: AudioSource) -> _TurnStatistics:
    starts, ends = np.array([(each.start, each.end) for each in utterances]).T
    durations = np.diff(np.minimum(np.cumsum(ends - starts), _MAX_ANALYSED_SECONDS), prepend=0)
    samples = np.concatenate(audio.read_spans(utterances[0].recording, starts, starts + durations))
    samples = np.pad(samples.astype(np.float32), (0, max(_FRAME_SAMPLES - len(samples), 0)))
    frames = sliding_window_view(samples, _FRAME_SAMPLES)[::_SHIFT_SAMPLES]
    window, mel_filters, dct_matrix = _build_transforms()
    spectra = scipy.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * window, _FFT_SIZE)
    powers = spectra.real**2 + spectra.imag**2 + np.float32(1)
    cepstra = np.log(powers @ mel_filters) @ dct_matrix
    residuals = cepstra - (mean := cepstra.mean(axis=0))
    return _TurnStatistics(
        max((ends - starts).sum(), 0.001),
        mean,
        residuals.T @ residuals,
        len(frames),
        _find_log_pitch(powers),
    )


@cache
def _build_transforms() -> tuple[FloatArray, FloatArray, FloatArray]:
    config = MfccConfig(num_mel_bins=_MEL_BIN_COUNT, frame_length=0.04)
    return (
        np.hanning(_FRAME_SAMPLES).astype(np.float32),
        build_mel_filters(config).astype(np.float32),
        build_dct_matrix(_MEL_BIN_COUNT, _CEPSTRA.stop)[:, _CEPSTRA],
    )


def _find_log_pitch(powers: FloatArray) -> float:
    """Return the median log pitch of the frames of `powers`, weighted by their periodicity."""
    magnitudes = np.pad(np.sqrt(powers[:, _PITCH_BINS]), ((0, 0), (_PITCH_BINS.start, 0)))
    autocorrelations = scipy.fft.irfft(magnitudes, _FFT_SIZE // 2)
    peaks = autocorrelations[:, _PITCH_LAGS] / autocorrelations[:, :1]
    lags = peaks.argmax(axis=1) + _PITCH_LAGS.start
    order = lags.argsort()
    weights = np.cumsum(np.maximum(peaks.max(axis=1)[order] - 0.25, 0.001) ** 2)
    return -float(np.log(lags[order[np.searchsorted(weights, weights[-1] / 2)]]))


def _fit_whitening(turns: Sequence[_TurnStatistics]) -> FloatArray:
    covariance = sum(each.scatter for each in turns) / sum(each.frame_count for each in turns)
    return np.linalg.inv(np.linalg.cholesky(covariance + 0.05 * np.eye(len(turns[0].mean)))).T


def _embed_turns(
    turns: Sequence[_TurnStatistics], whitening: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the embedding and the duration in seconds of each of `turns`."""
    seconds, means, _, _, log_pitches = zip(*turns, strict=True)
    embeddings = np.column_stack([np.array(means) @ whitening, np.divide(log_pitches, _PITCH_UNIT)])
    return embeddings, np.array(seconds)


def _bisect_turns(
    embeddings: FloatArray, seconds: FloatArray, min_distance: float
) -> IntArray | None:
    """Return each turn's half by weighted 2-means, or None if the halves are too close or too short."""
    weights = np.minimum(seconds, _MAX_ANALYSED_SECONDS)
    centred = embeddings - weights @ embeddings / weights.sum()
    sides = centred @ np.linalg.eigh(centred.T * weights @ centred)[1][:, -1] > 0
    for _ in range(8):
        if sides.all() or not sides.any():
            return None
        means = _compute_weighted_means(centred, weights, sides.astype(np.int64))
        sides = (centred - means.mean(axis=0)) @ (means[1] - means[0]) > 0
    # The mean of a short turn depends on its words, and short turns can be divided by those.
    reliability = min(weights @ weights / weights.sum() / _TURN_SECONDS, 1)
    is_distant = np.linalg.norm(means[1] - means[0]) * np.sqrt(reliability) >= min_distance
    is_long = min(seconds[sides].sum(), seconds[~sides].sum()) >= _MIN_VOICE_SECONDS
    return sides.astype(np.int64) if is_distant and is_long else None


def _divide_turns(embeddings: FloatArray, seconds: FloatArray) -> IntArray:
    """Bisect the turns recursively, and then move each to the nearest of the resulting means."""
    labels, pending = np.zeros(len(seconds), np.int64), [np.arange(len(seconds))]
    while pending:
        rows = pending.pop()
        if (sides := _bisect_turns(embeddings[rows], seconds[rows], _VOICE_DISTANCE)) is not None:
            labels[rows[sides == 1]] = labels.max() + 1
            pending += [rows[sides == 0], rows[sides == 1]]
    for _ in range(3):
        labels = np.unique(labels, return_inverse=True)[1]
        means = _compute_weighted_means(
            embeddings, np.minimum(seconds, _MAX_ANALYSED_SECONDS), labels
        )
        blocks = np.array_split(embeddings, 1 + len(labels) // 4096)
        offsets = np.square(means).sum(axis=1) / 2
        labels = np.concatenate([(block @ means.T - offsets).argmax(axis=1) for block in blocks])
    return labels


def _compute_weighted_means(
    points: FloatArray, weights: FloatArray, labels: IntArray
) -> FloatArray:
    sums = np.zeros((labels.max() + 1, points.shape[1]))
    np.add.at(sums, labels, points * weights[:, None])
    return np.asarray(sums / np.bincount(labels, weights)[:, None])
