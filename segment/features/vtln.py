"""Vocal tract length normalisation (VTLN) without transcripts.

Each speaker's frequency axis is warped by the factor that minimises the quantisation error of that
speaker's frames under a codebook shared by all speakers.
"""

from collections.abc import Sequence

import numpy as np

from segment.core.arrays import FloatArray, IntArray
from segment.core.parallel import map_threads
from segment.features.config import MfccConfig
from segment.features.mel import build_dct_matrix, compute_mel_centres
from segment.numerics.kmeans import fit_kmeans
from segment.numerics.nearest_centroid import find_nearest_centroids

WARP_FACTORS = np.exp(np.linspace(-0.24, 0.24, 13))
"""The warped spectrum at frequency f is the original spectrum at f times the factor."""
# The knee of the piecewise linear warp, as a fraction of the highest frequency, which stays fixed.
_KNEE_FRACTION = 0.75
_CEPSTRUM_COUNT = 13
_CODEBOOK_SIZE = 64
_ROUND_COUNT = 3


def compute_warp_matrices(config: MfccConfig) -> FloatArray:
    """Build, for each of `WARP_FACTORS`, the matrix that right-multiplies log mel energies.

    Returns
    -------
    matrices : shape (n_factors, num_mel_bins, num_mel_bins)
    """
    centres_hz = compute_mel_centres(config)
    max_hz, matrices = centres_hz[-1] + (centres_hz[-1] - centres_hz[-2]), []
    for factor in WARP_FACTORS:
        knee_hz = _KNEE_FRACTION * max_hz / max(factor, 1)
        source_hz = np.interp(centres_hz, [0, knee_hz, max_hz], [0, knee_hz * factor, max_hz])
        matrices.append([np.interp(source_hz, centres_hz, row) for row in np.eye(len(centres_hz))])
    return np.array(matrices, np.float32)


def fit_vtln_codebook(
    speaker_log_mels: Sequence[FloatArray], config: MfccConfig, rng: np.random.Generator
) -> FloatArray:
    """Fit a codebook of warped, standardised cepstra.

    A codebook trained on a speaker's own frames favours that speaker's current warp. So the
    speakers are split into two folds, and each fold in turn is warped to the other's codebook.

    Parameters
    ----------
    speaker_log_mels : one array of shape (n_frames, num_mel_bins) per speaker
        A sample of the speaker's log mel energies.

    Returns
    -------
    codebook : shape (n_codes, n_cepstra)
    """
    transforms, identity_index = _build_warped_dct_matrices(config), len(WARP_FACTORS) // 2
    speaker_count = len(speaker_log_mels)
    warp_indices = np.full(speaker_count, identity_index)

    def fit_codebook(speakers: range) -> FloatArray:
        cepstra = [
            _standardize_cepstra(speaker_log_mels[speaker] @ transforms[warp_indices[speaker]])
            for speaker in speakers
        ]
        return fit_kmeans(
            np.concatenate(cepstra), cluster_count=_CODEBOOK_SIZE, iteration_count=8, rng=rng
        )

    for _ in range(_ROUND_COUNT if speaker_count > 1 else 0):
        for fold in 0, 1:
            codebook = fit_codebook(range(1 - fold, speaker_count, 2))
            warp_indices[fold::2] = find_best_warps(speaker_log_mels[fold::2], codebook, config)
        recentred = warp_indices - round(warp_indices.mean()) + identity_index
        warp_indices = np.clip(recentred, 0, len(WARP_FACTORS) - 1)
    return fit_codebook(range(speaker_count))


def find_best_warps(
    speaker_log_mels: Sequence[FloatArray], codebook: FloatArray, config: MfccConfig
) -> IntArray:
    """Find each speaker's warp with the least quantisation error; in a tie, the one nearest to 1.

    `speaker_log_mels` and `codebook` are the input and the result of `fit_vtln_codebook`.

    Returns
    -------
    warp_indices : shape (n_speakers,)
        Indices into `WARP_FACTORS`.
    """
    transforms = _build_warped_dct_matrices(config)
    search_order = np.argsort(np.abs(np.log(WARP_FACTORS)), kind="stable")

    def compute_errors(log_mel: FloatArray) -> list[float]:
        return [
            find_nearest_centroids(_standardize_cepstra(log_mel @ transforms[i]), codebook)[
                1
            ].mean()
            for i in search_order
        ]

    return search_order[np.argmin(map_threads(compute_errors, speaker_log_mels), axis=1)]


def _build_warped_dct_matrices(config: MfccConfig) -> FloatArray:
    """Build, for each of `WARP_FACTORS`, the matrix from log mel energies to warped cepstra."""
    cepstrum_count = min(_CEPSTRUM_COUNT, config.num_mel_bins)
    return compute_warp_matrices(config) @ build_dct_matrix(config.num_mel_bins, cepstrum_count)


def _standardize_cepstra(cepstra: FloatArray) -> FloatArray:
    return (cepstra - cepstra.mean(axis=0)) / (cepstra.std(axis=0) + np.float32(1e-3))
