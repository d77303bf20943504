"""Vocal tract length normalisation."""

import numpy as np
import pytest

from segment.core.ragged import RaggedArray
from segment.features.cepstra import compute_log_mel
from segment.features.config import MfccConfig
from segment.features.vtln import (
    WARP_FACTORS,
    compute_warp_matrices,
    find_best_warps,
    fit_vtln_codebook,
)

CONFIG = MfccConfig(num_mel_bins=40)
IDENTITY_INDEX = 6


def estimate_warps(speaker_log_mels):
    codebook = fit_vtln_codebook(speaker_log_mels, CONFIG, np.random.default_rng(0))
    return find_best_warps(speaker_log_mels, codebook, CONFIG)


def test_find_best_warps_recovers_speed_perturbation(speech_samples):
    times = np.arange(len(speech_samples))
    audio = RaggedArray.from_arrays(
        np.interp(times[:60000] * speed, times, speech_samples) for speed in (0.92, 1.08)
    )
    slow_factor, fast_factor = WARP_FACTORS[estimate_warps(list(compute_log_mel(audio, CONFIG)[0]))]
    assert fast_factor / slow_factor == pytest.approx(1.17, abs=0.05)


def test_warp_matrix_of_factor_one_is_identity():
    np.testing.assert_allclose(compute_warp_matrices(CONFIG)[IDENTITY_INDEX], np.eye(40), atol=1e-6)


def test_find_best_warps_leaves_silence_unwarped():
    assert estimate_warps([np.zeros((5, 40), np.float32)]) == [IDENTITY_INDEX]
