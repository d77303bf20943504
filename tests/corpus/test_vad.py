"""Voice activity detection and utterance splitting."""

import numpy as np
import pytest
from scipy.signal import lfilter

from segment.core.arrays import find_runs
from segment.corpus.vad import (
    LEVEL_FRAME_SHIFT,
    compute_levels,
    detect_speech,
    split_at_quietest_points,
)


@pytest.mark.parametrize("gain", [0.01, 0.1, 1])
def test_detect_speech_is_invariant_to_gain(speech_samples, gain):
    word, pause = speech_samples[2400:20000], np.zeros(16000)
    samples = np.r_[pause, word, pause, word, pause] + np.random.default_rng(0).normal(
        0, 0.003, 83200
    )
    actual = detect_speech(compute_levels((samples * gain * 32767).astype(np.int16)))
    np.testing.assert_allclose(actual, [(1, 2.1), (3.1, 4.2)], atol=0.08)


def test_detect_speech_ignores_silence_and_stationary_noise():
    noise = np.random.default_rng(0).normal(0, 3000, 160000).astype(np.int16)
    for samples in noise, np.zeros(16000, np.int16), noise[:100]:
        assert detect_speech(compute_levels(samples)) == []


def test_split_at_quietest_points_selects_level_minima():
    levels = np.full(5000, 60.0)
    levels[1195:1205], levels[3095:3105] = 30, 20
    assert split_at_quietest_points(0, 50, levels, max_seconds=20) == pytest.approx([0, 12, 31, 50])
    assert max(np.diff(split_at_quietest_points(0, 50, np.zeros(5000), max_seconds=20))) <= 20


@pytest.mark.parametrize("noise_pole", [0, 0.9])
def test_detect_speech_tracks_drifting_gain_at_10_db_snr(speech_samples, noise_pole):
    rng, word = np.random.default_rng(0), speech_samples[2400:20000]
    word = word / word.std()
    starts = np.cumsum(rng.integers(180, 400, 820)) * 160
    samples = lfilter([1], [1, -noise_pole], rng.standard_normal(40 * 60 * 16000, np.float32))
    samples *= 10**-0.5 / samples.std()
    for start in (starts := starts[starts < len(samples) - 32000]):
        samples[start : start + len(word)] += word
    gains = 300 * 10 ** (0.6 * np.sin(np.arange(2400) / 50))
    blocks = (samples.reshape(2400, -1) * gains[:, None]).astype(np.int16).reshape(40, -1)
    actual = detect_speech(np.concatenate([compute_levels(block) for block in blocks]))
    np.testing.assert_allclose(actual, starts[:, None] / 16000 + [0, 1.1], atol=0.15)


def test_detect_speech_splits_long_recording_into_chunks_at_pauses():
    rng = np.random.default_rng(0)
    speech_mask = np.arange(2 * 360_000 + 5000) % 330 < 250
    levels = (np.where(speech_mask, 60, 20) + rng.normal(size=len(speech_mask))).astype(np.float16)
    actual = np.array(detect_speech(levels))
    expected = np.column_stack(find_runs(speech_mask)) * LEVEL_FRAME_SHIFT
    np.testing.assert_allclose(actual, expected, atol=0.06)
