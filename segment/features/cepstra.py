"""MFCC and PLP features."""

import math

import numpy as np

from segment.core.arrays import FloatArray, IntArray, normalize_l2
from segment.core.ragged import RaggedArray
from segment.features.config import CepstraConfig, MfccConfig, PlpConfig
from segment.features.mel import build_dct_matrix, build_mel_filters, compute_bin_frequencies
from segment.features.spectra import ENERGY_FLOOR, compute_band_energies
from segment.features.transforms import append_deltas
from segment.numerics.jit import jit_kernel

_MASKING_DELAY_SECONDS = 0.04  # the energy since then counts as direct sound
_MASKING_DECAY_SECONDS = 0.028
_MASKING_FLOOR = 0.15  # of a band's energy, which always remains


def compute_cepstra(
    audio: RaggedArray, config: MfccConfig | PlpConfig, warp_matrices: FloatArray | None = None
) -> RaggedArray:
    """Call `compute_mfcc_frames` or `compute_plp_frames`, depending on the type of `config`."""
    if isinstance(config, PlpConfig):
        return compute_plp_frames(audio, config)
    return compute_mfcc_frames(audio, config, warp_matrices)


def compute_mfcc_frames(
    audio: RaggedArray, config: MfccConfig, warp_matrices: FloatArray | None = None
) -> RaggedArray:
    """Compute Kaldi's MFCCs.

    Parameters
    ----------
    audio : shape (n_samples,)
        16 kHz samples in [-1, 1].
    warp_matrices : shape (n_utterances, num_mel_bins, num_mel_bins), optional
        VTLN matrices. Each utterance's log mel energies are right-multiplied by its matrix.

    Returns
    -------
    frames : shape (n_frames, n_dims)
    """
    log_mel, frame_energies = compute_log_mel(audio, config)
    if warp_matrices is not None:
        log_mel = RaggedArray.from_arrays(map(np.matmul, log_mel, warp_matrices))
    cepstra = log_mel.values @ build_dct_matrix(
        config.num_mel_bins, config.num_ceps, config.cepstral_lifter
    )
    if config.use_energy:
        cepstra[:, 0] = np.log(np.maximum(frame_energies, ENERGY_FLOOR))
    return _postprocess_cepstra(log_mel.with_values(cepstra), config)


def compute_log_mel(audio: RaggedArray, config: MfccConfig) -> tuple[RaggedArray, FloatArray]:
    """Compute log mel filterbank energies from `audio`, 16 kHz samples in [-1, 1].

    Returns
    -------
    log_mel : shape (n_frames, num_mel_bins)
    frame_energies : shape (n_frames,)
        Total energy of each frame, on a linear scale.
    """
    bands, frame_energies = compute_band_energies(audio, build_mel_filters(config), config)
    if config.masking:
        decay = math.exp(-config.frame_shift / _MASKING_DECAY_SECONDS)
        delay = max(1, round(_MASKING_DELAY_SECONDS / config.frame_shift))
        _subtract_recent_energy(bands.values, bands.offsets, config.masking, delay, decay)
    return bands.with_values(np.log(np.maximum(bands.values, ENERGY_FLOOR))), frame_energies


def compute_plp_frames(audio: RaggedArray, config: PlpConfig) -> RaggedArray:
    """Compute PLP cepstra (Hermansky 1990), without RASTA filtering.

    Parameters
    ----------
    audio : shape (n_samples,)
        16 kHz samples in [-1, 1].

    Returns
    -------
    frames : shape (n_frames, n_dims)
    """
    bands, _ = compute_band_energies(audio, _build_bark_filters(config), config)
    loudness = np.cbrt(np.maximum(bands.values, ENERGY_FLOOR), dtype=np.float64)
    # Half of the first and of the last filter is out of range, so those bands copy their neighbours.
    loudness[:, [0, -1]] = loudness[:, [1, -2]]
    autocorrelation = np.fft.irfft(loudness)[:, : config.num_ceps]
    cepstra = _compute_lpc_cepstra(np.ascontiguousarray(autocorrelation.T)).T
    return _postprocess_cepstra(
        bands.with_values(np.ascontiguousarray(cepstra, np.float32)), config
    )


@jit_kernel
def _subtract_recent_energy(
    energies: FloatArray, offsets: IntArray, share: float, delay: int, decay: float
) -> None:
    """Subtract, in place, a `share` of each band's exponential moving average of `delay` frames ago."""
    for u in range(len(offsets) - 1):
        frames = energies[offsets[u] : offsets[u + 1]]
        original, averages = frames.copy(), np.zeros(frames.shape[1], np.float32)
        for t in range(delay, len(frames)):
            for band in range(len(averages)):
                averages[band] = decay * averages[band] + (1 - decay) * original[t - delay, band]
                energy = original[t, band]
                frames[t, band] = max(energy - share * averages[band], _MASKING_FLOOR * energy)


def _postprocess_cepstra(frames: RaggedArray, config: CepstraConfig) -> RaggedArray:
    """Apply the options `drop_first`, `deltas` and `unit_length`, in that order."""
    if config.drop_first:
        frames = frames.with_values(np.ascontiguousarray(frames.values[:, 1:]))
    frames = append_deltas(frames, order=config.deltas)
    return frames.with_values(normalize_l2(frames.values)) if config.unit_length else frames


def _build_bark_filters(config: PlpConfig) -> FloatArray:
    """Build critical-band filters about one Bark apart, weighted for equal loudness."""
    bin_frequencies = compute_bin_frequencies(config)
    max_bark = 6 * np.arcsinh(config.high_freq / 600)
    centre_barks = np.linspace(0, max_bark, int(np.ceil(max_bark)) + 1)
    bark_offsets = 6 * np.arcsinh(bin_frequencies / 600)[:, None] - centre_barks
    responses = 10 ** np.minimum(0, np.minimum(bark_offsets + 0.5, -2.5 * (bark_offsets - 0.5)))
    squared_hz = (600 * np.sinh(centre_barks / 6)) ** 2
    equal_loudness = (
        (squared_hz / (squared_hz + 1.6e5)) ** 2 * (squared_hz + 1.44e6) / (squared_hz + 9.61e6)
    )
    return responses * equal_loudness * (bin_frequencies <= config.high_freq)[:, None]


def _compute_lpc_cepstra(autocorrelation: FloatArray) -> FloatArray:
    """Fit an all-pole model by the Levinson-Durbin recursion, and return its cepstra.

    `autocorrelation` and the result both have shape (num_ceps, n_frames).
    """
    predictor = np.zeros_like(autocorrelation)
    prediction_error = autocorrelation[0].copy()
    for n in range(1, len(predictor)):
        prediction = (predictor[1:n] * autocorrelation[n - 1 : 0 : -1]).sum(axis=0)
        reflection = (autocorrelation[n] - prediction) / prediction_error
        predictor[1:n] -= reflection * predictor[n - 1 : 0 : -1]
        predictor[n] = reflection
        prediction_error *= 1 - reflection**2
    cepstra = predictor.copy()
    for n in range(2, len(predictor)):
        cepstra[n] += np.arange(1, n) / n @ (cepstra[1:n] * predictor[n - 1 : 0 : -1])
    cepstra[0] = np.log(prediction_error)
    return cepstra
