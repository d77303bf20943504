"""Gammatone envelopes and the theta oscillator, against the published algorithm."""

import numpy as np
import scipy.signal

from segment.boundariness.config import SonorityConfig
from segment.boundariness.sonority import compute_negative_sonority
from segment.core.ragged import RaggedArray
from segment.features.config import EnvelopesConfig
from segment.features.envelopes import compute_envelope_frames
from segment.numerics.peaks import find_peak_mask


def compute_reference_sonority(samples, delay_ms):
    """Run the published algorithm at 1 kHz, and compensate a delay of `delay_ms`."""
    amplitudes, sample_indices, w = [], np.arange(len(samples)), 2 * np.pi * 5 / 1000
    for centre_hz in 50 * 150 ** (np.arange(20) / 19):
        beta = 1.019 * 24.7 * (0.00437 * centre_hz + 1) * 2 * np.pi / 16000
        a = np.exp(-beta)
        demodulated = samples * np.exp(-2j * np.pi * centre_hz * sample_indices / 16000)
        filtered = scipy.signal.lfilter([1, 4 * a, 4 * a * a], np.poly([a] * 4), demodulated)
        envelope = np.abs(filtered) * beta**4 / 3
        force = np.pad(scipy.signal.resample_poly(envelope, 1, 16), (0, delay_ms))
        amplitude = scipy.signal.lfilter([w * w], [1, -(2 - w / 0.5 - w * w), 1 - w / 0.5], force)
        amplitudes.append(amplitude[delay_ms:])
    sonority = np.log10(np.sort(np.array(amplitudes), axis=0)[-8:] + 1e-5).sum(axis=0)
    return (sonority - sonority.min()) / np.ptp(sonority)


def compute_scores(samples):
    envelopes = compute_envelope_frames(RaggedArray.from_arrays([samples]), EnvelopesConfig())
    return compute_negative_sonority(envelopes, SonorityConfig(), frame_shift=0.01)


def test_sonority_matches_published_algorithm(speech_samples):
    samples = speech_samples[1600:57600]
    errors = np.abs(-compute_scores(samples).values - compute_reference_sonority(samples, 64)[::10])
    # The envelopes are sampled every 10 ms and the reference every 1 ms, so sharp onsets differ.
    assert errors.max() < 0.05
    assert np.percentile(errors, 95) < 0.01


def test_sonority_minima_have_no_delay():
    times = np.arange(64000) / 16000
    noise = np.random.default_rng(0).normal(0, 0.1, len(times))
    scores = compute_scores((noise * (1.2 - np.cos(2 * np.pi * times))).astype(np.float32))
    minimum_times = np.flatnonzero(find_peak_mask(scores, prominence=0.05, edge=20)) * 0.01
    np.testing.assert_allclose(minimum_times, [1, 2, 3], atol=0.025)


def test_digital_silence_has_no_sonority_minima():
    scores = compute_scores(np.zeros(32000, np.float32))
    assert not find_peak_mask(scores, prominence=0.01, edge=5).any()
