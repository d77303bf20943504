"""MFCC and PLP, against Kaldi and against reference implementations of their formulas."""

import numpy as np
import pytest
import scipy.linalg
from scipy.signal import lfilter

from segment.core.ragged import RaggedArray
from segment.features.cepstra import (
    _compute_lpc_cepstra,
    compute_log_mel,
    compute_mfcc_frames,
    compute_plp_frames,
)
from segment.features.config import MfccConfig, PlpConfig
from tests.baselines import compute_native_mfcc


@pytest.mark.parametrize(
    "config",
    [
        MfccConfig(),
        MfccConfig(window="hamming", num_mel_bins=24, use_energy=False),
        MfccConfig(
            window="rectangular", preemphasis=0, high_freq=-400, num_mel_bins=40, num_ceps=40
        ),
        MfccConfig(
            frame_shift=0.002, frame_length=0.016, low_freq=133, high_freq=6855, cepstral_lifter=0
        ),
    ],
)
def test_compute_mfcc_frames_matches_kaldi(speech_samples, config):
    utterances = [
        speech_samples[:30_001],
        speech_samples[30_001:],
        speech_samples[8000:8400],
        np.zeros(800, np.float32),
    ]
    frames = compute_mfcc_frames(RaggedArray.from_arrays(utterances), config)
    for actual, samples in zip(frames, utterances, strict=True):
        np.testing.assert_allclose(actual, compute_native_mfcc(samples, config), atol=5e-3)


def test_duran_config_gives_twelve_l2_normalized_coefficients(speech_samples):
    frames = compute_mfcc_frames(
        RaggedArray.from_arrays([speech_samples]),
        MfccConfig(frame_shift=0.002, drop_first=True, unit_length=True),
    )
    assert frames.values.shape == (1 + (len(speech_samples) - 400) // 32, 12)
    np.testing.assert_allclose(np.linalg.norm(frames.values, axis=1), 1, atol=1e-5)


def test_compute_mfcc_frames_zero_pads_utterance_shorter_than_frame(speech_samples):
    samples = speech_samples[8000:8100]
    actual, expected, _ = compute_mfcc_frames(
        RaggedArray.from_arrays([samples, np.pad(samples, (0, 300)), speech_samples]), MfccConfig()
    )
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_lpc_cepstra_match_all_pole_spectrum():
    autocorrelation = np.fft.irfft(np.random.default_rng(0).uniform(0.2, 3, 17))[:13]
    predictor = scipy.linalg.solve_toeplitz(autocorrelation[:-1], autocorrelation[1:])
    prediction_error = autocorrelation[0] - predictor @ autocorrelation[1:]
    spectrum = prediction_error / np.abs(np.fft.rfft(np.r_[1, -predictor], 4096)) ** 2
    expected = np.fft.irfft(np.log(spectrum))[:13]
    actual = _compute_lpc_cepstra(autocorrelation[:, None])[:, 0]
    np.testing.assert_allclose(actual, expected, atol=1e-9)


def test_compute_plp_frames_matches_definition(speech_samples):
    frame = speech_samples[8000:8400].astype(float) * 32768
    power = np.abs(np.fft.rfft((frame - frame.mean()) * np.hamming(400), 512)[:129]) ** 2
    barks, loudness = 6 * np.arcsinh(np.arange(129) * 31.25 / 600), []
    for centre in np.linspace(0, barks[-1], 17):
        z, f2 = barks - centre, (600 * np.sinh(centre / 6)) ** 2
        response = np.select([z < -0.5, z > 0.5], [10 ** (z + 0.5), 10 ** (-2.5 * (z - 0.5))], 1)
        equal_loudness = (f2 / (f2 + 1.6e5)) ** 2 * (f2 + 1.44e6) / (f2 + 9.61e6)
        loudness.append((power @ response * equal_loudness) ** (1 / 3))
    autocorrelation = np.fft.irfft([loudness[1], *loudness[1:-1], loudness[-2]])[:13]
    actual, silence = compute_plp_frames(
        RaggedArray.from_arrays([speech_samples[8000:8400], np.zeros(400, np.float32)]),
        PlpConfig(window="hamming"),
    )
    np.testing.assert_allclose(actual, _compute_lpc_cepstra(autocorrelation[:, None]).T, atol=1e-4)
    assert np.isfinite(silence).all()


def test_masking_subtracts_delayed_moving_average(speech_samples):
    audio = RaggedArray.from_arrays([speech_samples[:20000], speech_samples[20000:]])
    actual = compute_log_mel(audio, MfccConfig(masking=0.4))[0]
    decay = np.exp(-0.01 / 0.028)
    for log_mel, masked in zip(compute_log_mel(audio, MfccConfig())[0], actual, strict=True):
        averages = lfilter(
            [0, 0, 0, 0, 1 - decay], [1, -decay], energies := np.exp(log_mel), axis=0
        )
        expected = np.log(np.maximum(energies - 0.4 * averages, 0.15 * energies))
        np.testing.assert_allclose(masked, expected, atol=1e-3)
