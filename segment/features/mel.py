"""The frequencies of FFT bins, the mel filterbank, and the DCT of its log energies."""

import numpy as np

from segment import SAMPLE_RATE
from segment.core.arrays import FloatArray
from segment.features.config import CepstraConfig, MfccConfig


def convert_seconds_to_samples(seconds: float) -> int:
    """Return the nearest number of 16 kHz samples to `seconds`."""
    return round(seconds * SAMPLE_RATE)


def compute_bin_frequencies(config: CepstraConfig) -> FloatArray:
    """Return the frequency of each FFT bin in Hz, for a frame padded to a power of two."""
    fft_size = 1 << (convert_seconds_to_samples(config.frame_length) - 1).bit_length()
    return np.fft.rfftfreq(fft_size, 1 / SAMPLE_RATE)


def compute_mel_centres(config: MfccConfig) -> FloatArray:
    """Return the centre frequency of each mel band, in Hz."""
    return 700 * np.expm1(_compute_mel_edges(config)[1:-1])


def build_mel_filters(config: MfccConfig) -> FloatArray:
    """Build triangular filters, of shape (n_fft_bins, num_mel_bins)."""
    bin_mels, edges = np.log1p(compute_bin_frequencies(config) / 700), _compute_mel_edges(config)
    return np.maximum(1 - np.abs(bin_mels[:, None] - edges[1:-1]) / (edges[1] - edges[0]), 0)


def build_dct_matrix(bin_count: int, cepstrum_count: int, lifter: float = 0) -> FloatArray:
    """Build the orthonormal DCT-II that maps log energies to cepstra. `lifter` 0 means no liftering.

    Returns
    -------
    matrix : shape (bin_count, cepstrum_count)
    """
    orders = np.arange(cepstrum_count)
    phases = np.pi / bin_count * np.outer(np.arange(bin_count) + 0.5, orders)
    matrix = np.sqrt(2 / bin_count) * np.cos(phases)
    matrix[:, 0] /= np.sqrt(2)
    if lifter:
        matrix *= 1 + lifter / 2 * np.sin(np.pi * orders / lifter)
    return matrix.astype(np.float32)


def _compute_mel_edges(config: MfccConfig) -> FloatArray:
    """Return the ``num_mel_bins + 2`` corners of the triangular filters, as log(1 + Hz / 700)."""
    high_freq = config.high_freq if config.high_freq > 0 else SAMPLE_RATE / 2 + config.high_freq
    return np.linspace(
        np.log1p(config.low_freq / 700), np.log1p(high_freq / 700), config.num_mel_bins + 2
    )
