"""Mixing channels without cancelling speech, in files and in arrays."""

import numpy as np
import pytest

from segment.corpus.in_memory import read_samples
from segment.features import convert_samples
from segment.io.audio import read_audio
from segment.io.audio_types import BLOCK_SAMPLES
from tests.helpers import write_audio


@pytest.fixture(params=["file", "array", "convert_samples"])
def mix_channels(request, tmp_path):
    """Mix 16 kHz channels by one of the three routes, and return floats."""

    def compute_mix(*channels):
        samples = np.stack(channels, axis=1).astype(np.float32)
        if request.param == "convert_samples":
            return convert_samples(samples)
        if request.param == "array":
            return read_samples(samples, 16000, "samples") / 32768
        return read_audio(write_audio(tmp_path / "a.wav", samples, subtype="FLOAT")) / 32768

    return compute_mix


def compute_gains(actual, reference):
    """Return the ratio of the amplitudes in each quarter second in which `reference` has speech."""
    actual_levels, levels = (
        samples[: len(samples) // 4000 * 4000].reshape(-1, 4000).std(axis=1)
        for samples in (actual, reference)
    )
    return (actual_levels / np.maximum(levels, 1e-9))[levels > 0.1 * levels.max()]


def test_ordinary_stereo_gives_the_mean(mix_channels, speech_samples):
    speech = np.pad(0.5 * speech_samples, 16000)
    noise = np.random.default_rng(0).normal(0, 1e-3, (2, len(speech)))
    for left, right in [
        (speech + noise[0] + 0.02, 0.7 * speech + noise[1] - 0.02),
        (speech, speech[::-1]),
        (speech, np.roll(speech, 3)),
        (speech, 0 * speech),
        (speech + 0.2 * speech[::-1], speech[::-1] + 0.2 * np.roll(speech, 40)),
    ]:
        np.testing.assert_allclose(mix_channels(left, right), (left + right) / 2, atol=2**-15)


def test_fricative_that_cancels_alone_keeps_the_mean(mix_channels, speech_samples):
    noise = np.random.default_rng(0).normal(0, 0.01, 2400)
    fricative = np.pad(np.diff(noise, 4), 16000)
    left = np.append(speech_samples, fricative)
    right = np.roll(left, 1)
    np.testing.assert_allclose(mix_channels(left, right), (left + right) / 2, atol=2**-15)


@pytest.mark.parametrize("gains", [(1, -1), (1, -0.5), (1, -1, 0), (1, 1, -1, -1)])
def test_inverted_channels_give_the_first(mix_channels, speech_samples, gains):
    actual = mix_channels(*(gain * speech_samples for gain in gains))
    np.testing.assert_allclose(actual, speech_samples, atol=2**-15)


@pytest.mark.parametrize("sample_count", [4000, 30000])
def test_partial_inversion_is_repaired_across_blocks(mix_channels, speech_samples, sample_count):
    left = np.roll(np.tile(speech_samples, 13), BLOCK_SAMPLES - 8000)
    right = left.copy()
    right[BLOCK_SAMPLES - 1234 :][:sample_count] *= -1
    np.testing.assert_allclose(mix_channels(left, right), left, atol=2**-15)


def test_speaker_in_one_channel_survives_inversion_of_another(mix_channels, speech_samples):
    silence = 0 * speech_samples
    left, right = np.append(speech_samples, silence), np.append(-speech_samples, speech_samples)
    assert compute_gains(mix_channels(left, right), right).min() > 0.49


@pytest.mark.parametrize("delay_samples", [8, 16, 24, 40, 80])
@pytest.mark.parametrize("polarity", [1, -1])
def test_delay_between_microphones_cancels_no_speech(
    mix_channels, speech_samples, delay_samples, polarity
):
    actual = mix_channels(speech_samples, polarity * np.roll(speech_samples, delay_samples))
    assert compute_gains(actual, speech_samples).min() > 0.33
